#include "dsp/diversity/delay_line.h"

#include "dsp/base/kaiser.h"
#include "dsp/base/numbers.h"

// The best of more pieces is higher by chance, by about this for four times as many.
static const float SIGMAS_PER_SPLIT = 0.5f;

enum {
    SHORTEST_BURST_BLOCKS = 32,
    PIECES_PER_SPLIT = 4,
};

static const double STOPBAND_DB = 44; // as in dsp/frontend/channel_filter.c

enum {
    PREFETCH_SAMPLES = 4 * BLOCK_SAMPLES,
    // A CPU makes a load wait for a store to the same place in another page, so the rings begin at
    // different places in theirs.
    PAGE_FLOATS = 1024,
    RINGS = 2 * LINE_TAPS,
};

static void design_filter(struct delay_line *line, double cutoff_cycles)
{
    float taps[2 * LINE_FILTER_REACH + 1];
    kaiser_design((struct low_pass){cutoff_cycles, .stopband_db = STOPBAND_DB}, COUNT_OF(taps),
                  taps);
    for (int at = -LINE_FILTER_REACH; at <= LINE_FILTER_REACH; at++) {
        const float tap = 2 * (float)cutoff_cycles * taps[LINE_FILTER_REACH + at];
        line->filter.from_middle[abs(at)] = tap;
        line->noise_width_bit_rates += SAMPLES_PER_BIT * squared(tap);
    }
}

bool delay_line_open(struct delay_line *line, double capacity_bits, double half_width_bit_rates,
                     enum simd_level simd, struct error *error)
{
    const size_t blocks = (size_t)ceil(capacity_bits / BLOCK_BITS);
    *line = (struct delay_line){.kernels = diversity_kernels_for(simd),
                                .capacity = (int64_t)blocks * BLOCK_SAMPLES};
    design_filter(line, half_width_bit_rates / SAMPLES_PER_BIT);
    const size_t pages = (size_t)line->capacity / PAGE_FLOATS + 1;
    const size_t stride = pages * PAGE_FLOATS + PAGE_FLOATS / RINGS;
    float *rings = allocate_aligned(RINGS * stride * sizeof *rings, error);
    if (!rings)
        return false;
    for (size_t tap = 0; tap < LINE_TAPS; tap++) {
        line->re[tap] = rings + 2 * tap * stride;
        line->im[tap] = line->re[tap] + stride;
    }
    return (line->facts = allocate_aligned(blocks * sizeof *line->facts, error)) != NULL;
}

void delay_line_close(struct delay_line *line)
{
    free(line->re[0]);
    free(line->facts);
}

// Where a sample lies in the rings. Nearly all are in the latest lap, which saves a division.
static int64_t place_of(const struct delay_line *line, int64_t sample)
{
    const int64_t place = sample - line->lap_first;
    return place >= 0 && place < line->capacity ? place : sample % line->capacity;
}

static int64_t within(int64_t value, int64_t lowest, int64_t highest)
{
    return value < lowest ? lowest : value > highest ? highest : value;
}

// The ring has the samples from the line's oldest up to `end`.
static void read_ring(const struct delay_line *line, const float *ring, int64_t end, int64_t first,
                      size_t count, float *to)
{
    const size_t from = (size_t)within(line->oldest - first, 0, (int64_t)count);
    const size_t until = (size_t)within(end - first, (int64_t)from, (int64_t)count);
    if (until - from < count)
        memset(to, 0, count * sizeof *to);
    for (size_t done = from, length; done < until; done += length) {
        const size_t at = (size_t)place_of(line, first + (int64_t)done);
        length = fewer(until - done, (size_t)line->capacity - at);
        memcpy(to + done, ring + at, length * sizeof *to);
    }
}

void delay_line_read(const struct delay_line *line, enum line_tap tap, int64_t first, size_t count,
                     float *re, float *im)
{
    const int64_t end = line->end < line->written ? line->end : line->written;
    read_ring(line, line->re[tap], end, first, count, re);
    read_ring(line, line->im[tap], end, first, count, im);
}

struct block_view delay_line_view_block(const struct delay_line *line, enum line_tap tap,
                                        int64_t first, struct block_samples *spare)
{
    first -= BLOCK_MARGIN;
    if (first >= line->oldest && first + BLOCK_ROW <= line->end && line->end <= line->written) {
        const int64_t at = place_of(line, first);
        if (at + BLOCK_ROW <= line->capacity)
            return (struct block_view){line->re[tap] + at, line->im[tap] + at};
    }
    delay_line_read(line, tap, first, BLOCK_ROW, spare->re, spare->im);
    return (struct block_view){spare->re, spare->im};
}

static void filter_next_block(struct delay_line *line, float afc_offset_bit_rates)
{
    const int64_t at = place_of(line, line->end);
    const int64_t first = line->end - LINE_FILTER_REACH;
    const bool is_in_place = at > 0 && at + BLOCK_SAMPLES < line->capacity &&
                             first >= line->oldest &&
                             line->end + BLOCK_SAMPLES + LINE_FILTER_REACH <= line->written;
    const int64_t ahead = place_of(line, line->end + PREFETCH_SAMPLES);
    const float *parts[] = {line->re[TAP_UNFILTERED], line->im[TAP_UNFILTERED]};
    float *filtered[] = {line->re[TAP_FILTERED] + at, line->im[TAP_FILTERED] + at};
    for (size_t part = 0; part < COUNT_OF(parts); part++) {
        // A line is far larger than the cache, and a store that misses holds up later loads.
        for (int sample = 0; sample < BLOCK_SAMPLES; sample += WIDEST_LANES)
            for (int tap = 0; tap < LINE_TAPS; tap++)
                __builtin_prefetch((part == 0 ? line->re : line->im)[tap] + ahead + sample, 1);
        _Alignas(CACHE_LINE_BYTES) float reached[BLOCK_SAMPLES + 2 * LINE_FILTER_REACH];
        if (!is_in_place)
            read_ring(line, parts[part], line->written, first, COUNT_OF(reached), reached);
        line->kernels->filter(&line->filter,
                              is_in_place ? parts[part] + at : reached + LINE_FILTER_REACH,
                              filtered[part]);
    }
    line->facts[at / BLOCK_SAMPLES] = (struct block_facts){
        line->kernels->moments(filtered[0], filtered[1]), afc_offset_bit_rates};
    line->end += BLOCK_SAMPLES;
}

static void append(struct delay_line *line, const float *re, const float *im, size_t count,
                   float afc_offset_bit_rates)
{
    for (size_t done = 0, length; done < count; done += length) {
        const size_t at = (size_t)place_of(line, line->written);
        line->lap_first = line->written - (int64_t)at;
        length = fewer(count - done, (size_t)line->capacity - at);
        memcpy(line->re[TAP_UNFILTERED] + at, re + done, length * sizeof *re);
        memcpy(line->im[TAP_UNFILTERED] + at, im + done, length * sizeof *im);
        line->written += (int64_t)length;
    }
    // A block is overwritten whole, which may be ahead of the samples.
    const int64_t overwritten = line->written + BLOCK_SAMPLES - line->capacity;
    line->oldest = overwritten > line->oldest ? overwritten : line->oldest;
    while (line->end + BLOCK_SAMPLES + LINE_FILTER_REACH <= line->written)
        filter_next_block(line, afc_offset_bit_rates);
}

void delay_line_write(struct delay_line *line, const struct segment_samples *segment,
                      float afc_offset_bit_rates)
{
    float re[SEGMENT_SAMPLES], im[SEGMENT_SAMPLES];
    for (int bit = 0; bit < SEGMENT_BITS; bit++) {
        for (int sample = 0; sample < SAMPLES_PER_BIT; sample++) {
            re[bit * SAMPLES_PER_BIT + sample] = segment->re[sample][bit];
            im[bit * SAMPLES_PER_BIT + sample] = segment->im[sample][bit];
        }
    }
    append(line, re, im, SEGMENT_SAMPLES, afc_offset_bit_rates);
}

static float latest_afc_offset(const struct delay_line *line)
{
    return delay_line_facts(line, line->end - BLOCK_SAMPLES).afc_offset_bit_rates;
}

void delay_line_write_zeros(struct delay_line *line, int64_t count)
{
    static const float zeros[SEGMENT_SAMPLES];
    if (count > line->capacity) { // nothing would be left of what the line holds
        const int64_t skipped = (count / BLOCK_SAMPLES - 1) * BLOCK_SAMPLES;
        line->oldest = line->written += skipped;
        line->end += skipped;
        count -= skipped;
    }
    for (; count > 0; count -= SEGMENT_SAMPLES)
        append(line, zeros, zeros, fewer((size_t)count, SEGMENT_SAMPLES), latest_afc_offset(line));
}

void delay_line_rewind(struct delay_line *line, int64_t sample)
{
    line->written = sample;
    while (line->end > 0 && line->end + LINE_FILTER_REACH > sample)
        line->end -= BLOCK_SAMPLES;
}

void delay_line_release(struct delay_line *line)
{
    while (line->end < line->written)
        filter_next_block(line, latest_afc_offset(line));
}

struct block_facts delay_line_facts(const struct delay_line *line, int64_t first)
{
    // A block at either end of the samples counts, however little of it is there.
    if (first + BLOCK_SAMPLES <= line->oldest || first >= line->end || line->end <= line->oldest)
        return (struct block_facts){0};
    const int64_t middle = within(first + BLOCK_SAMPLES / 2, line->oldest, line->end - 1);
    return line->facts[place_of(line, middle) / BLOCK_SAMPLES];
}

bool delay_line_read_mixed(const struct delay_line *line, int64_t first, struct block_nco nco,
                           struct block_samples *block)
{
    if (delay_line_facts(line, first).moments.power == 0)
        return false;
    line->kernels->mix(delay_line_view_block(line, TAP_FILTERED, first, block), nco, block);
    return true;
}

struct signal_evidence delay_line_evidence(const struct delay_line *line, int64_t first, int blocks)
{
    // Against its own mean power, the envelope variance of n samples of noise is n / (n + 1).
    const float independent_samples = BLOCK_BITS * line->noise_width_bit_rates;
    const float on_noise = independent_samples / (independent_samples + 1);
    float sum = 0, counted = 0;
    for (int block = 0; block < blocks; block++, first += BLOCK_SAMPLES) {
        const struct block_moments moments = delay_line_facts(line, first).moments;
        if (moments.power == 0)
            continue;
        sum += 1 - moments.envelope_variance / on_noise;
        counted++;
    }
    counted = larger(counted, 1);
    return (struct signal_evidence){sum / counted, ENVELOPE_VARIANCE_SCATTER / sqrtf(counted)};
}

float delay_line_signal_sigmas(const struct delay_line *line, int64_t first, int blocks)
{
    float best = 0, penalty = 0;
    for (int length = blocks; length >= SHORTEST_BURST_BLOCKS; length /= PIECES_PER_SPLIT) {
        for (int64_t at = 0; at + length <= blocks; at += length) {
            const struct signal_evidence piece =
                delay_line_evidence(line, first + at * BLOCK_SAMPLES, length);
            best = larger(best, piece.share_squared / piece.deviation - penalty);
        }
        penalty += SIGMAS_PER_SPLIT;
    }
    return best;
}
