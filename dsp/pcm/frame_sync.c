#include "dsp/pcm/frame_sync.h"

#include "dsp/base/numbers.h"

// At 2 Mb/s, noise gives two 16-bit patterns in a row three times an hour, and three once in years.
enum {
    CHECK_FRAMES_AGAINST_NOISE = 2
};

bool frame_sync_open(struct frame_sync *sync, struct frame_format format,
                     struct frame_tolerances tolerances, const struct gap_list *gaps,
                     const struct pcm_kernels *kernels, struct frame_sink sink, struct error *error)
{
    *sync = (struct frame_sync){
        .format = format,
        .tolerances = tolerances,
        .gaps = gaps,
        .kernels = kernels,
        .sought = {.bits = (int)format.sync_bits, .allowed_errors = tolerances.search_errors},
        .sink = sink,
    };
    for (size_t bit = 0; bit < format.sync_bits; bit++)
        sync->sought.expected[bit] =
            -(uint32_t)(format.sync_pattern >> (format.sync_bits - 1 - bit) & 1);
    // Besides those held: the last one delivered, the one awaited, and room for its slip.
    const size_t frames = (size_t)(tolerances.check_frames + tolerances.flywheel_frames) + 3;
    const size_t bits = frames * format.frame_bits + WORD_BITS;
    return bit_history_open(&sync->history, bits, error) &&
           (tolerances.check_frames >= CHECK_FRAMES_AGAINST_NOISE ||
            noise_screen_open(&sync->screen, bits, error));
}

void frame_sync_close(struct frame_sync *sync)
{
    bit_history_close(&sync->history);
    noise_screen_close(&sync->screen);
}

static bool has_arrived(struct frame_sync *sync, uint64_t first_bit, size_t bits)
{
    sync->awaited_bit = first_bit + bits;
    return sync->awaited_bit <= sync->history.end_bit;
}

static int upright_errors_at(const struct frame_sync *sync, uint64_t bit)
{
    return count_ones(bit_history_read(&sync->history, bit, sync->format.sync_bits) ^
                      sync->format.sync_pattern);
}

static int errors_at(const struct frame_sync *sync, uint64_t bit)
{
    const int errors = upright_errors_at(sync, bit);
    return sync->is_inverted ? (int)sync->format.sync_bits - errors : errors;
}

static bool is_screened(const struct frame_sync *sync)
{
    return sync->screen.bits != NULL;
}

// For a frame that has arrived.
static bool is_noise(const struct frame_sync *sync, uint64_t first_bit)
{
    return !noise_screen_passes(&sync->screen, first_bit, sync->format.frame_bits);
}

static uint64_t next_pattern_bit(const struct frame_sync *sync)
{
    return sync->frame_bit + (uint64_t)sync->held_frames * sync->format.frame_bits;
}

static bool lies_across_gap(const struct frame_sync *sync, uint64_t first_bit)
{
    const struct bit_history *history = &sync->history;
    const uint64_t last_bit = first_bit + sync->format.frame_bits - 1;
    return sync->gaps->count > 0 &&
           gap_list_touches(sync->gaps, bit_history_time_tag(history, first_bit).first_sample,
                            bit_history_time_tag(history, last_bit).first_sample +
                                history->samples_per_bit,
                            history->samples_per_bit);
}

// False if the frame is left out.
static bool deliver(struct frame_sync *sync, uint64_t first_bit)
{
    if (lies_across_gap(sync, first_bit)) {
        sync->status.incomplete_frames++;
        return false;
    }
    const size_t frame_bits = sync->format.frame_bits;
    struct frame frame = {
        .time_tag = bit_history_time_tag(&sync->history, first_bit),
        .sync_errors = errors_at(sync, first_bit),
        .bytes = sync->bytes,
    };
    frame.time_tag.ebn0 = bit_history_word(&sync->history, first_bit + frame_bits / 2)->ebn0;

    struct bit_packer packer = {0};
    for (size_t done = 0; done < frame_bits; done += WORD_BITS) {
        const size_t count = fewer(frame_bits - done, WORD_BITS);
        const uint64_t bits = bit_history_read(&sync->history, first_bit + done, count) ^
                              (sync->is_inverted ? lowest_bits(count) : 0);
        frame.byte_count +=
            bit_packer_put(&packer, (uint32_t)bits, count, sync->bytes + frame.byte_count);
    }
    frame.byte_count += bit_packer_finish(&packer, sync->bytes + frame.byte_count);

    sync->status.frames++;
    sync->status.sync_errors += (uint64_t)frame.sync_errors;
    sync->sink.take(sync->sink.context, &frame);
    return true;
}

// The first place from `first_bit` on with the pattern, either way up; or else `end_bit`. The
// places between the two may touch MATCH_WORDS words at most.
static uint64_t find_pattern(const struct frame_sync *sync, uint64_t first_bit, uint64_t end_bit)
{
    const uint64_t origin_bit = first_bit - first_bit % WORD_BITS;
    const size_t count = (end_bit - origin_bit + WORD_BITS - 1) / WORD_BITS;
    uint32_t words[MATCH_WORDS + 1], places[MATCH_WORDS];
    for (size_t word = 0; word <= MATCH_WORDS; word++)
        words[word] = bit_history_word(&sync->history, origin_bit + word * WORD_BITS)->bits;
    sync->kernels->match(words, count, &sync->sought, places);

    places[0] &= UINT32_MAX >> (first_bit - origin_bit);
    for (size_t word = 0; word < count; word++)
        if (places[word])
            return fewer(origin_bit + word * WORD_BITS + (size_t)__builtin_clz(places[word]),
                         end_bit);
    return end_bit;
}

// These three take a step, and return false if they need more bits for it.

// It waits for the kernel's fill of bits, unless a frame could be delivered sooner.
static bool search(struct frame_sync *sync)
{
    const struct frame_format *format = &sync->format;
    const uint64_t first_bit = sync->search_bit;
    const size_t places = (size_t)MATCH_WORDS * WORD_BITS - first_bit % WORD_BITS;
    if (!has_arrived(sync, first_bit, fewer(places + format->sync_bits, format->frame_bits)))
        return false;
    const uint64_t end_bit =
        first_bit + fewer(sync->history.end_bit - format->sync_bits - first_bit + 1, places);
    sync->search_bit = find_pattern(sync, first_bit, end_bit);
    if (sync->search_bit == end_bit)
        return true;

    sync->frame_bit = sync->search_bit++;
    sync->is_inverted = upright_errors_at(sync, sync->frame_bit) > sync->tolerances.search_errors;
    sync->held_frames = 1;
    sync->status.state = FRAME_CHECK;
    return true;
}

static bool check(struct frame_sync *sync)
{
    if (is_screened(sync) && sync->held_frames == 1) {
        if (!has_arrived(sync, sync->frame_bit, sync->format.frame_bits))
            return false;
        if (is_noise(sync, sync->frame_bit)) {
            sync->status.noise_frames++; // also those met in lock, which the search finds again
            sync->status.state = FRAME_SEARCH;
            return true;
        }
    }
    if (sync->held_frames > sync->tolerances.check_frames) {
        sync->held_frames = 0; // following them from the first delivers them
        sync->status.state = FRAME_LOCK;
        sync->status.is_inverted = sync->is_inverted;
        return true;
    }
    const uint64_t bit = next_pattern_bit(sync);
    if (!has_arrived(sync, bit, sync->format.sync_bits))
        return false;
    if (errors_at(sync, bit) <= sync->tolerances.search_errors)
        sync->held_frames++;
    else
        sync->status.state = FRAME_SEARCH;
    return true;
}

// How far from `bit` the pattern lies. Only a pattern that the search would take can make a slip.
static int64_t find_slip(const struct frame_sync *sync, uint64_t bit)
{
    int fewest = sync->tolerances.search_errors + 1;
    if (errors_at(sync, bit) < fewest)
        return 0;
    int64_t found = 0;
    for (int64_t slip = -sync->tolerances.slip_bits; slip <= sync->tolerances.slip_bits; slip++) {
        const int errors = errors_at(sync, bit + (uint64_t)slip);
        if (errors < fewest) {
            fewest = errors;
            found = slip;
        }
    }
    return found;
}

// The slip may have come anywhere among them, so each lies where its own pattern fits better.
static void deliver_held(struct frame_sync *sync, int64_t slip)
{
    for (; sync->held_frames > 0; sync->held_frames--) {
        const uint64_t slipped_bit = sync->frame_bit + (uint64_t)slip;
        const bool has_slipped = errors_at(sync, slipped_bit) < errors_at(sync, sync->frame_bit);
        sync->status.flywheel_frames += deliver(sync, has_slipped ? slipped_bit : sync->frame_bit);
        sync->frame_bit += sync->format.frame_bits;
    }
}

static void lose_lock(struct frame_sync *sync)
{
    sync->status.state = FRAME_SEARCH;
    sync->status.lock_losses++;
}

static bool follow(struct frame_sync *sync)
{
    const struct frame_format *format = &sync->format;
    const uint64_t expected_bit = next_pattern_bit(sync);
    if (!has_arrived(sync, expected_bit, format->sync_bits + (size_t)sync->tolerances.slip_bits))
        return false;
    const int64_t slip = find_slip(sync, expected_bit);
    const uint64_t bit = expected_bit + (uint64_t)slip;
    const bool has_pattern = errors_at(sync, bit) <= sync->tolerances.lock_errors;
    if (has_pattern && is_screened(sync) && !has_arrived(sync, bit, format->frame_bits))
        return false;
    if (!has_pattern || (is_screened(sync) && is_noise(sync, bit))) {
        sync->status.state = FRAME_FLYWHEEL;
        if (++sync->held_frames > sync->tolerances.flywheel_frames)
            lose_lock(sync);
        return true;
    }

    deliver_held(sync, slip);
    sync->status.state = FRAME_LOCK;
    sync->status.slips += slip != 0;
    sync->frame_bit = bit;
    if (!has_arrived(sync, bit, format->frame_bits))
        return false;
    deliver(sync, bit);
    sync->frame_bit += format->frame_bits;
    sync->search_bit = bit + format->sync_bits;
    return true;
}

static void advance(struct frame_sync *sync)
{
    for (bool has_moved = true; has_moved;) {
        const enum frame_state state = sync->status.state;
        has_moved = state == FRAME_SEARCH  ? search(sync)
                    : state == FRAME_CHECK ? check(sync)
                                           : follow(sync);
    }
}

void frame_sync_take(struct frame_sync *sync, const struct data_run *run)
{
    bit_history_append(&sync->history, run);
    if (is_screened(sync))
        noise_screen_append(&sync->screen, run);
    if (sync->history.end_bit >= sync->awaited_bit)
        advance(sync);
}

void frame_sync_finish(struct frame_sync *sync)
{
    struct frame_status before = sync->status;
    while (sync->status.state == FRAME_CHECK || sync->status.state == FRAME_FLYWHEEL) {
        sync->status.state = FRAME_SEARCH;
        advance(sync);
    }
    before.noise_frames = sync->status.noise_frames;
    // The end of the input is no loss of lock, unless other frames have turned up.
    if (sync->status.frames == before.frames)
        sync->status = before;
    else
        sync->status.lock_losses += before.state == FRAME_FLYWHEEL;
}
