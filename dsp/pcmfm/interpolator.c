#include "dsp/pcmfm/interpolator.h"

static void take_tick(struct retimer *retimer, const struct clock_ticks *ticks,
                      struct timed_segment *segment)
{
    const struct clock_line line = RING_AT(retimer->lines, retimer->ticks_taken);
    retimer->bits_in_hand += TICK_BITS + retiming_whole_bits(retimer->line, line) +
                             ((double)line.lead_bits - (double)retimer->line.lead_bits);
    retimer->line = line;
    retiming_add_tick(segment, &RING_AT(ticks->ring, retimer->ticks_taken++), line);
}

static void complete_segment(struct retimer *retimer, const struct pcmfm_kernels *kernels,
                             const struct history *history, int64_t nominal,
                             struct timed_segments *segments)
{
    const int64_t index = retimer->segments_cut++;
    struct timed_segment *segment = &RING_AT(segments->ring, index);
    segment->power = kernels->base->mean_power(&segment->samples) + POWER_FLOOR;
    const struct nominal_segment *own = &RING_AT(history->segments.ring, nominal);
    const struct nominal_segment *dominant = nominal_dominant(&history->segments, nominal);
    retiming_describe(
        segment,
        dominant == own
            ? own
            : retiming_source(own, dominant, kernels->ripple(&segment->samples, segment->power)),
        retimer->line);

    if (index > 1)
        RING_AT(segments->ring, index - 1).stretch_start =
            timed_segments_begins_stretch(segments, index - 1)
                ? index - 1
                : RING_AT(segments->ring, index - 2).stretch_start;
    struct timed_segment *next = &RING_AT(segments->ring, index + 1);
    next->clock_line_sum = next->clock_line_variance = 0;
}

static void cut_half_segment(struct retimer *retimer, const struct pcmfm_kernels *kernels,
                             const struct history *history, struct timed_segments *segments)
{
    const struct ring_position from =
        retiming_position(retimer->ticks_taken - 1, retimer->line, retimer->bits_in_hand);
    struct timed_segment *segment = &RING_AT(segments->ring, retimer->segments_cut);
    kernels->interpolate(&history->samples, from, &segment->samples, retimer->bits_filled);
    retimer->bits_in_hand -= HALF_SEGMENT_BITS;
    if (retimer->bits_filled == 0)
        segment->first_sample = retiming_first_sample(from);
    else
        complete_segment(retimer, kernels, history, retiming_nominal_index(from), segments);
    retimer->bits_filled = HALF_SEGMENT_BITS - retimer->bits_filled;
}

bool retimer_step(struct retimer *retimer, const struct pcmfm_kernels *kernels,
                  struct clock_fitter *fitter, const struct clock_ticks *ticks,
                  const struct history *history, struct timed_segments *segments)
{
    if (retimer->bits_in_hand >= BITS_IN_HAND_TO_CUT) {
        cut_half_segment(retimer, kernels, history, segments);
        return true;
    }
    if (retimer->ticks_taken % CLOCK_BATCH_TICKS == 0 &&
        !clock_fitter_run(fitter, ticks, retimer->ticks_taken, &retimer->flywheel, retimer->lines))
        return false;
    take_tick(retimer, ticks, &RING_AT(segments->ring, retimer->segments_cut));
    return true;
}

struct expected_clock retimer_expects(const struct retimer *retimer, int64_t tick)
{
    const int64_t next_batch = (retimer->ticks_taken + CLOCK_BATCH_TICKS - 1) / CLOCK_BATCH_TICKS;
    return (struct expected_clock){
        .in_use = line_after(retimer->line, tick - (retimer->ticks_taken - 1)),
        .flywheel = line_after(retimer->flywheel.fit.line, tick - next_batch * CLOCK_BATCH_TICKS)};
}
