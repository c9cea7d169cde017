#include "daemon/pcmfm/demod/chunk_output.h"

#include <stdlib.h>
#include <string.h>

#include "dsp/base/segment.h"

bool tape_open(struct tape *tape, size_t bit_capacity, struct error *error)
{
    *tape =
        (struct tape){.bit_capacity = bit_capacity, .run_capacity = bit_capacity / SEGMENT_BITS};
    tape->soft = malloc(tape->bit_capacity * sizeof *tape->soft);
    tape->runs = malloc(tape->run_capacity * sizeof *tape->runs);
    return (tape->soft && tape->runs) ||
           error_set(error, "out of memory for a chunk's bits; lower --threads");
}

void tape_close(struct tape *tape)
{
    free(tape->soft);
    free(tape->runs);
}

void tape_erase(struct tape *tape)
{
    tape->bit_count = tape->run_count = tape->bits_before_lock = tape->played_runs = 0;
    tape->has_overflowed = false;
}

void tape_record(struct tape *tape, const struct soft_bits *decisions)
{
    tape->has_overflowed |= tape->run_count == tape->run_capacity ||
                            tape->bit_count + decisions->count > tape->bit_capacity;
    if (tape->has_overflowed)
        return;
    struct soft_bits *run = &tape->runs[tape->run_count++];
    *run = *decisions;
    run->soft = memcpy(tape->soft + tape->bit_count, decisions->soft,
                       decisions->count * sizeof *tape->soft);
    if (tape->bits_before_lock == tape->bit_count && !decisions->link.locked)
        tape->bits_before_lock += decisions->count;
    tape->bit_count += decisions->count;
}

void tape_cut(struct tape *tape, size_t bit)
{
    for (; tape->played_runs < tape->run_count; tape->played_runs++) {
        struct soft_bits *run = &tape->runs[tape->played_runs];
        if (run->first_bit + run->count <= bit)
            continue;
        const size_t cut = bit - run->first_bit;
        if (cut > 0 && tape->played_runs + 1 < tape->run_count)
            run->first_sample +=
                (run[1].first_sample - run->first_sample) * (double)cut / (double)run->count;
        run->first_bit += cut;
        run->soft += cut;
        run->count -= cut;
        return;
    }
}

const struct soft_bits *tape_play(struct tape *tape, double before_sample)
{
    const struct soft_bits *run = &tape->runs[tape->played_runs];
    if (tape->played_runs == tape->run_count || run->first_sample >= before_sample)
        return NULL;
    tape->played_runs++;
    return run;
}
