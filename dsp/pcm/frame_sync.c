// The PCM frame synchroniser. It finds the minor frames of IRIG 106 chapter 4 by the sync pattern
// that begins each, in either polarity. The standard defines the frames and recommends patterns;
// the four states are the usual strategy of telemetry frame synchronisers.
//
//            found             confirmed             missed
//   SEARCH --------> CHECK --------------> LOCK ------------> FLYWHEEL
//    ^  ^              |                     ^      found       |  |
//    |  +--- missed ---+                     +------------------+  |
//    +---------------------- missed too often ---------------------+
//
//   SEARCH    Correlates at every bit, and accepts up to `search_errors` wrong bits.
//   CHECK     Needs `check_frames` more patterns, a frame apart, as strictly.
//   LOCK      Expects each pattern, with up to `lock_errors`. One that lies up to `slip_bits` away
//             is a bit slip, and is followed.
//   FLYWHEEL  Keeps the frame timing through up to `flywheel_frames` missed patterns in a row.
//
// Unlike a hardware synchroniser, this one works on a history of the bits, and so can go back.
// The search resumes just after a false pattern, which therefore costs no true one. Frames are held
// in CHECK and FLYWHEEL, and delivered only if a later pattern confirms them. Where too few
// patterns are checked to rule out noise, each frame's soft bits must also pass the squelch
// (squelch.h).
//
// Each state is a function below: search, check, and track for both LOCK and FLYWHEEL.
#include "dsp/pcm/frame_sync.h"

#include "dsp/base/numbers.h"

// With fewer checks than this, the squelch is used. At 2 Mb/s and with a 16-bit pattern, noise
// passes one check three times an hour, and two checks only once in years.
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
        .pattern = {.bits = (int)format.sync_bits, .allowed_errors = tolerances.search_errors},
        .sink = sink,
    };
    for (size_t bit = 0; bit < format.sync_bits; bit++)
        sync->pattern.expected[bit] =
            -(uint32_t)(format.sync_pattern >> (format.sync_bits - 1 - bit) & 1);
    // The history holds three frames besides those in check or on the flywheel: the last one
    // delivered, the one awaited, and room for its slip.
    const size_t frames = (size_t)(tolerances.check_frames + tolerances.flywheel_frames) + 3;
    const size_t bits = frames * format.frame_bits + WORD_BITS;
    return bit_history_open(&sync->history, bits, error) &&
           (tolerances.check_frames >= CHECK_FRAMES_AGAINST_NOISE ||
            squelch_open(&sync->squelch, bits, error));
}

void frame_sync_close(struct frame_sync *sync)
{
    bit_history_close(&sync->history);
    squelch_close(&sync->squelch);
}

// Also notes how far the stream must get, so that no step is tried again before then.
static bool has_arrived(struct frame_sync *sync, uint64_t first_bit, size_t bits)
{
    sync->awaited_bit = first_bit + bits;
    return sync->awaited_bit <= sync->history.end_bit;
}

// The Hamming distance between the sync pattern and the bits from there on.
static int normal_errors_at(const struct frame_sync *sync, uint64_t bit)
{
    return count_ones(bit_history_read(&sync->history, bit, sync->format.sync_bits) ^
                      sync->format.sync_pattern);
}

// The same, in the polarity that the search found.
static int errors_at(const struct frame_sync *sync, uint64_t bit)
{
    const int errors = normal_errors_at(sync, bit);
    return sync->is_inverted ? (int)sync->format.sync_bits - errors : errors;
}

static bool has_squelch(const struct frame_sync *sync)
{
    return sync->squelch.bits != NULL;
}

// The whole frame must have arrived.
static bool is_noise(const struct frame_sync *sync, uint64_t first_bit)
{
    return !squelch_passes(&sync->squelch, first_bit, sync->format.frame_bits);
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

// Packs the frame in normal polarity and passes it on. Returns false if it is left out.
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

// The first place from `first_bit` on with the pattern in either polarity, or else `end_bit`. The
// places between the two may touch CORRELATOR_WORDS words at most.
static uint64_t find_pattern(const struct frame_sync *sync, uint64_t first_bit, uint64_t end_bit)
{
    const uint64_t origin_bit = first_bit - first_bit % WORD_BITS;
    const size_t count = (end_bit - origin_bit + WORD_BITS - 1) / WORD_BITS;
    uint32_t words[CORRELATOR_WORDS + 1], places[CORRELATOR_WORDS];
    for (size_t word = 0; word <= CORRELATOR_WORDS; word++)
        words[word] = bit_history_word(&sync->history, origin_bit + word * WORD_BITS)->bits;
    sync->kernels->correlate(words, count, &sync->pattern, places);

    places[0] &= UINT32_MAX >> (first_bit - origin_bit);
    for (size_t word = 0; word < count; word++)
        if (places[word])
            return fewer(origin_bit + word * WORD_BITS + (size_t)__builtin_clz(places[word]),
                         end_bit);
    return end_bit;
}

// The states. Each takes one step, and returns false if it needs more bits for that.

// For speed, it waits for as many bits as the correlator takes at once, but never for over a frame.
static bool search(struct frame_sync *sync)
{
    const struct frame_format *format = &sync->format;
    const uint64_t first_bit = sync->search_bit;
    const size_t places = (size_t)CORRELATOR_WORDS * WORD_BITS - first_bit % WORD_BITS;
    if (!has_arrived(sync, first_bit, fewer(places + format->sync_bits, format->frame_bits)))
        return false;
    const uint64_t end_bit =
        first_bit + fewer(sync->history.end_bit - format->sync_bits - first_bit + 1, places);
    sync->search_bit = find_pattern(sync, first_bit, end_bit);
    if (sync->search_bit == end_bit)
        return true;

    sync->frame_bit = sync->search_bit++;
    sync->is_inverted = normal_errors_at(sync, sync->frame_bit) > sync->tolerances.search_errors;
    sync->held_frames = 1;
    sync->status.state = FRAME_CHECK;
    return true;
}

static bool check(struct frame_sync *sync)
{
    if (has_squelch(sync) && sync->held_frames == 1) {
        if (!has_arrived(sync, sync->frame_bit, sync->format.frame_bits))
            return false;
        if (is_noise(sync, sync->frame_bit)) {
            sync->status.noise_frames++; // also those met in lock, which the search finds again
            sync->status.state = FRAME_SEARCH;
            return true;
        }
    }
    if (sync->held_frames > sync->tolerances.check_frames) {
        sync->held_frames = 0; // tracking starts at the first of them, and so delivers them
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

// Delivers the flywheel's frames. The slip may have come anywhere among them, so each is placed
// where its own pattern fits better.
static void deliver_held(struct frame_sync *sync, int64_t slip)
{
    for (; sync->held_frames > 0; sync->held_frames--) {
        const uint64_t slipped_bit = sync->frame_bit + (uint64_t)slip;
        const bool has_slipped = errors_at(sync, slipped_bit) < errors_at(sync, sync->frame_bit);
        sync->status.flywheel_frames += deliver(sync, has_slipped ? slipped_bit : sync->frame_bit);
        sync->frame_bit += sync->format.frame_bits;
    }
}

// LOCK and FLYWHEEL differ only in whether frames are being held.
static bool track(struct frame_sync *sync)
{
    const struct frame_format *format = &sync->format;
    const uint64_t expected_bit = next_pattern_bit(sync);
    if (!has_arrived(sync, expected_bit, format->sync_bits + (size_t)sync->tolerances.slip_bits))
        return false;
    const int64_t slip = find_slip(sync, expected_bit);
    const uint64_t bit = expected_bit + (uint64_t)slip;
    const bool has_pattern = errors_at(sync, bit) <= sync->tolerances.lock_errors;
    if (has_pattern && has_squelch(sync) && !has_arrived(sync, bit, format->frame_bits))
        return false;
    if (!has_pattern || (has_squelch(sync) && is_noise(sync, bit))) {
        const bool is_lost = ++sync->held_frames > sync->tolerances.flywheel_frames;
        sync->status.state = is_lost ? FRAME_SEARCH : FRAME_FLYWHEEL;
        sync->status.lock_losses += is_lost;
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
    sync->search_bit = bit + format->sync_bits; // where a loss of lock would resume
    return true;
}

static void advance(struct frame_sync *sync)
{
    for (bool has_moved = true; has_moved;) {
        const enum frame_state state = sync->status.state;
        has_moved = state == FRAME_SEARCH  ? search(sync)
                    : state == FRAME_CHECK ? check(sync)
                                           : track(sync);
    }
}

void frame_sync_take(struct frame_sync *sync, const struct soft_bits *bits)
{
    bit_history_append(&sync->history, bits);
    if (has_squelch(sync))
        squelch_append(&sync->squelch, bits);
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
