#include "dsp/diversity/alignment.h"

#include <math.h>
#include <string.h>

#include "dsp/diversity/tracking.h"

// In standard deviations of noise. Over a probe, an antenna at 0 dB shows 7.
static const float CLEAR_SIGNAL = 4, MAYBE_SIGNAL = 3, NO_SIGNAL = 2;
// Each search of a series comes this share of the series' age after the last.
static const double BACK_OFF = 0.5;
// Whatever the bound on look-ahead, a search needs the first of a new signal. The second bounds the
// delay lines for a wide range.
static const double SHORTEST_WAIT_BITS = 1024, LONGEST_WAIT_BITS = 1 << 17;
// The stages before a delay line give their samples in bursts, of up to this in all.
static const double FILL_AHEAD_BITS = 512, BURST_BITS = 12288;

enum {
    REVIEWS_PER_PROBE = 2,
    // A search costs about as much as four probes of signal do. The wait between two grows up to
    // this many probes, or ranges of delay.
    MOST_PROBES_APART = 32,
    MOST_RANGES_APART = 8,
    LEAST_BASELINE_BITS = 3072,         // over these, half a sample of error is 23 ppm
    SELECTION_BLOCKS = 64,              // between choices of the group
    NEAR_BLOCKS = 2 * SELECTION_BLOCKS, // that a choice looks at
};

static struct span span_before(const struct antenna_set *set, int index, int64_t end, int blocks)
{
    return (struct span){
        index, llround(antenna_position(set, index, end)) - (int64_t)blocks * BLOCK_SAMPLES,
        blocks};
}

static int group_size(const struct antenna_set *set, uint64_t group)
{
    int size = 0;
    for (int index = 0; index < set->count; index++)
        size += set->each[index].group == group && !set->each[index].has_run_out;
    return size;
}

// By how many samples the antenna's arrival puts it off its track, against the others that are not
// away. False if that is not known.
static bool find_arrival_error(const struct antenna_set *set, int index, double *samples)
{
    const struct antenna *antenna = &set->each[index];
    int reference = NO_INPUT;
    for (int other = 0; other < set->count; other++)
        if (other != index && !set->each[other].is_away && set->each[other].has_arrival &&
            (reference == NO_INPUT ||
             antenna_is_used(set, other) > antenna_is_used(set, reference)))
            reference = other;
    if (reference == NO_INPUT || !antenna->has_arrival)
        return false;
    *samples = set->each[reference].track.shift + set->each[reference].arrival_samples -
               antenna->track.shift - antenna->arrival_samples;
    return true;
}

// ---- The searches

struct review {
    const struct alignment *alignment;
    struct antenna_set *set;
    struct span probes[MAX_INPUTS];
    float sigmas[MAX_INPUTS];
};

// The best of the others that are used; or, if none of the used has a signal, the best of all.
static int choose_reference(const struct review *review, int searched)
{
    const struct antenna_set *set = review->set;
    bool must_be_used = antenna_is_used(set, searched);
    for (int index = 0; index < set->count; index++)
        must_be_used |= antenna_is_used(set, index) && review->sigmas[index] > MAYBE_SIGNAL;
    int best = NO_INPUT;
    for (int index = 0; index < set->count; index++)
        if (index != searched && !set->each[index].has_run_out &&
            (antenna_is_used(set, index) || (!must_be_used && !set->each[index].has_other_data)) &&
            (best == NO_INPUT || review->sigmas[index] > review->sigmas[best]))
            best = index;
    // The errors of weak matches would add up along a chain of references.
    const int strongest = set->strongest;
    const bool is_as_good = best != NO_INPUT && strongest != searched &&
                            antenna_is_used(set, best) && !set->each[strongest].has_run_out &&
                            2 * review->sigmas[strongest] > review->sigmas[best];
    return is_as_good ? strongest : best;
}

// The drift since an earlier match of the same two, if that is far enough back and a clock could
// drift so much. It is better than one search's, and a burst shows no other. This match then takes
// the place of that one, unless they are near.
static bool find_drift_since_last(struct antenna_set *set, int index, int reference,
                                  struct delay_match match, double *drift)
{
    double *own = &set->each[index].matched_samples[reference];
    double *others = &set->each[reference].matched_samples[index];
    const double baseline = match.at - *others;
    *drift = (match.at + match.shift - *own) / baseline - 1;
    const bool is_known = *own > 0 && *others > 0 && fabs(*drift) < MOST_DRIFT;
    if (!is_known || baseline > LEAST_BASELINE_BITS * SAMPLES_PER_BIT) {
        *own = match.at + match.shift;
        *others = match.at;
    }
    return is_known && baseline > LEAST_BASELINE_BITS * SAMPLES_PER_BIT;
}

static void join(const struct alignment *alignment, int index, int reference,
                 struct delay_match match)
{
    struct antenna_set *set = alignment->set;
    struct antenna *antenna = &set->each[index], *other = &set->each[reference];
    struct track *track = &antenna->track;
    const double ahead = match.at - antenna_position(set, reference, set->analysed_blocks);
    const double tracked_shift =
        track->shift - other->track.shift + (track->drift - other->track.drift) * ahead;
    const bool is_together = antenna->group == other->group;
    double drift;
    if (alignment->method->has_drift &&
        find_drift_since_last(set, index, reference, match, &drift) &&
        (match.is_burst || match.is_weak || is_together))
        match.drift = drift;
    else if (is_together && 2 * fabs(match.shift - tracked_shift) < SAMPLES_PER_BIT)
        return;
    track->shift = other->track.shift + match.shift - match.drift * ahead;
    track->drift = other->track.drift + match.drift;
    track->carrier_bit_rates = other->track.carrier_bit_rates + match.carrier_bit_rates;
    track->is_inverted = other->track.is_inverted != match.is_inverted;
    tracking_start(track, set->analysed_blocks + (int64_t)(ahead / BLOCK_SAMPLES));
    antenna->group = other->group;
    antenna->has_other_data = other->has_other_data;
    antenna->is_preferred = false;
    antenna->mismatch = 0;
    antenna->steady_updates = 0;
    set->strongest = set->strongest == index ? reference : set->strongest;
}

static struct delay_match search(const struct review *review, int index, int reference)
{
    const struct alignment *alignment = review->alignment;
    const struct delay_match match =
        alignment->method->search(alignment->context, review->probes[reference],
                                  review->probes[index], alignment->reach_blocks * BLOCK_BITS);
    if (match.is_found)
        join(alignment, index, reference, match);
    return match;
}

// For a live antenna that matches nothing where it is. Returns whether it was moved.
static bool move_to_arrival(const struct review *review, int index)
{
    double error_samples;
    if (!find_arrival_error(review->set, index, &error_samples) ||
        2 * fabs(error_samples) < review->alignment->limits.jitter_bits * SAMPLES_PER_BIT)
        return false;
    review->set->each[index].track.shift += error_samples;
    antenna_set_apart(review->set, index);
    return true;
}

// Whether the antenna matches enough of those that are left out to outvote the group in use.
static bool has_majority(const struct review *review, int index)
{
    const struct antenna_set *set = review->set;
    for (int other = index - 1; other >= 0 && group_size(set, set->each[index].group) == 1; other--)
        if (!antenna_is_used(set, other) && review->sigmas[other] > CLEAR_SIGNAL)
            search(review, index, other);
    return group_size(set, set->each[index].group) > group_size(set, set->used_group);
}

// Both have a clear signal, and the search has found no match.
static void judge_mismatch(const struct review *review, int index, int reference)
{
    const struct alignment *alignment = review->alignment;
    const struct alignment_method *method = alignment->method;
    struct antenna *antenna = &review->set->each[index];
    if ((antenna->search.is_settled && move_to_arrival(review, index)) ||
        !antenna_is_used(review->set, reference) ||
        (antenna->has_other_data && !method->doubts_lock))
        return;
    const bool has_lock = method->has_lock(alignment->context, review->probes[index]);
    if (!method->has_lock(alignment->context, review->probes[reference])) {
        antenna->is_preferred =
            !antenna->has_other_data && (has_lock || has_majority(review, index));
    } else if (has_lock) {
        const bool may_outvote = method->doubts_lock || review->set->analysed_blocks == 0;
        antenna->is_preferred = may_outvote && has_majority(review, index);
        antenna->has_other_data |= antenna->search.is_settled;
    }
}

// A series of searches begins anew whenever both antennas gain a signal.
static bool is_due(struct search_schedule *schedule, bool has_signals, int64_t horizon)
{
    if (!schedule->is_running || (has_signals && !schedule->had_signals))
        *schedule = (struct search_schedule){.first_block = horizon, .is_running = true};
    schedule->had_signals = has_signals;
    return horizon >= schedule->next_block;
}

// From this block on, a search has the whole range of delays to choose from.
static int64_t settling_block(const struct alignment *alignment,
                              const struct search_schedule *schedule)
{
    return schedule->first_block + alignment->reach_blocks + alignment->method->probe_blocks / 2;
}

static void schedule_next(const struct alignment *alignment, struct search_schedule *schedule)
{
    const int64_t now = alignment->set->horizon, settling = settling_block(alignment, schedule);
    const double longest = fmax(MOST_PROBES_APART * alignment->method->probe_blocks,
                                (double)(MOST_RANGES_APART * alignment->reach_blocks));
    const int64_t next =
        now + (int64_t)fmin(BACK_OFF * (double)(now - schedule->first_block), longest);
    schedule->is_settled = now >= settling;
    schedule->next_block = schedule->is_settled || next < settling ? next : settling;
}

static void review_antenna(const struct review *review, int index)
{
    struct antenna_set *set = review->set;
    struct search_schedule *schedule = &set->each[index].search;
    const int reference = choose_reference(review, index);
    if (reference == NO_INPUT)
        return;
    const bool is_together = set->each[index].group == set->each[reference].group;
    const float weaker = fminf(review->sigmas[index], review->sigmas[reference]);
    const float stronger = fmaxf(review->sigmas[index], review->sigmas[reference]);
    if (is_together ? schedule->is_over || set->horizon < schedule->next_block
                    : !is_due(schedule, weaker > CLEAR_SIGNAL, set->horizon))
        return;
    if (!is_together && weaker < CLEAR_SIGNAL && move_to_arrival(review, index))
        return;
    schedule_next(review->alignment, schedule);
    const struct delay_match match =
        stronger > MAYBE_SIGNAL ? search(review, index, reference) : (struct delay_match){0};
    if (match.is_found || is_together) {
        // One frame of fill may have matched another, before the true one could be reached.
        schedule->is_over =
            schedule->is_settled && match.is_found && !match.is_ambiguous && !match.is_weak;
        if (!schedule->is_settled && !match.is_weak)
            schedule->next_block = settling_block(review->alignment, schedule);
    } else if (weaker > CLEAR_SIGNAL) {
        judge_mismatch(review, index, reference);
    }
}

static bool needs_review(const struct antenna_set *set, int index)
{
    const struct antenna *antenna = &set->each[index];
    return !antenna->has_run_out && (!antenna_is_used(set, index) ||
                                     (antenna->search.is_running && !antenna->search.is_over &&
                                      group_size(set, set->used_group) > 1));
}

static void review_all(const struct alignment *alignment)
{
    struct antenna_set *set = alignment->set;
    bool is_needed = false;
    for (int index = 0; index < set->count; index++)
        is_needed |= needs_review(set, index);
    if (!is_needed)
        return;
    struct review review = {.alignment = alignment, .set = set};
    for (int index = 0; index < set->count; index++) {
        review.probes[index] =
            span_before(set, index, set->horizon, alignment->method->probe_blocks);
        review.sigmas[index] =
            alignment->method->signal_sigmas(alignment->context, review.probes[index]);
    }
    for (int index = 0; index < set->count; index++)
        if (needs_review(set, index))
            review_antenna(&review, index);
}

// Whether any antenna's delay is still to be found or confirmed.
static bool is_open(const struct antenna_set *set)
{
    for (int index = 0; index < set->count; index++) {
        const struct antenna *antenna = &set->each[index];
        if (needs_review(set, index) && !antenna->has_other_data &&
            !(antenna_is_used(set, index) && antenna->search.is_settled))
            return true;
    }
    return false;
}

// Samples that are lost without notice put an antenna ahead, and never behind. So the one that is
// now ahead of its track is to blame, and the output goes on with the other, without a slip. If
// they are too far apart to match, the loss shows in when the samples come.
static void settle_dispute(const struct alignment *alignment)
{
    struct antenna_set *set = alignment->set;
    const int strongest = set->strongest, other = set->disputed,
              blocks = alignment->method->probe_blocks;
    const struct span reference = span_before(set, strongest, set->horizon, blocks);
    const struct span span = span_before(set, other, set->horizon, blocks);
    const struct delay_match match = alignment->method->search(
        alignment->context, reference, span, alignment->reach_blocks * BLOCK_BITS);
    bool has_jumped = match.is_found
                          ? match.shift > (double)(span.first - reference.first + SAMPLES_PER_BIT)
                          : set->each[strongest].late_s > set->each[other].late_s;
    if (alignment->method->blames_strongest)
        has_jumped = alignment->method->blames_strongest(
            alignment->context,
            match.is_found ? match.shift - (double)(span.first - reference.first) : 0, has_jumped);
    set->has_dispute = false;
    set->each[strongest].mismatch = set->each[other].mismatch = 0;
    alignment->method->leave_out(alignment->context, has_jumped ? strongest : other);
    antenna_set_apart(set, has_jumped ? strongest : other);
}

// ---- The choice of the group

// The antenna with the clearest signal in the next blocks, among the used or among the others.
struct clearest {
    struct span span;
    float sigmas;
};

static struct clearest find_clearest(const struct alignment *alignment, bool is_used, int blocks)
{
    const struct antenna_set *set = alignment->set;
    const int64_t end = set->analysed_blocks + blocks;
    struct clearest best = {0};
    for (int index = 0; index < set->count; index++) {
        if (antenna_is_used(set, index) != is_used || set->each[index].has_other_data)
            continue;
        const struct span span =
            span_before(set, index, end < set->horizon ? end : set->horizon, blocks);
        const float sigmas = alignment->method->signal_sigmas(alignment->context, span);
        best = sigmas > best.sigmas ? (struct clearest){span, sigmas} : best;
    }
    return best;
}

static int choose_other(const struct alignment *alignment)
{
    struct antenna_set *set = alignment->set;
    for (int index = 0; index < set->count; index++)
        if (set->each[index].is_preferred && !antenna_is_used(set, index))
            return index;
    // Until there has been a signal, no bits can be lost, so one too weak for lock will do.
    const int blocks = set->has_had_signal ? NEAR_BLOCKS : alignment->method->probe_blocks;
    const float used_sigmas = find_clearest(alignment, true, blocks).sigmas;
    set->has_had_signal |= used_sigmas > CLEAR_SIGNAL;
    if (used_sigmas > (set->has_had_signal ? NO_SIGNAL : MAYBE_SIGNAL))
        return NO_INPUT;
    const struct clearest other = find_clearest(alignment, false, blocks);
    return other.sigmas > CLEAR_SIGNAL &&
                   (!set->has_had_signal ||
                    alignment->method->has_lock(alignment->context, other.span))
               ? other.span.antenna
               : NO_INPUT;
}

static void select_group(const struct alignment *alignment)
{
    struct antenna_set *set = alignment->set;
    bool has_others = false;
    for (int index = 0; index < set->count; index++)
        has_others |= !antenna_is_used(set, index);
    set->has_had_signal |= !has_others;
    const int other = has_others ? choose_other(alignment) : NO_INPUT;
    if (other == NO_INPUT)
        return;
    for (int index = 0; index < set->count; index++) {
        struct antenna *antenna = &set->each[index];
        if (antenna_is_used(set, index))
            antenna->search = (struct search_schedule){0};
        antenna->is_preferred = false;
        antenna->has_other_data &= antenna->group != set->each[other].group;
    }
    tracking_use_group(set, other);
}

// ---- The horizon

struct alignment alignment_make(const struct alignment_method *method, void *context,
                                struct antenna_set *set, int antennas, struct delay_limits limits)
{
    set->count = antennas;
    for (int index = 0; index < antennas; index++)
        set->each[index].group = set->next_group++;
    const double probe_bits = method->probe_blocks * BLOCK_BITS;
    const double reach_bits = limits.max_delay_bits + limits.jitter_bits;
    // Until the search that settles: the range, and some probes for the steps between reviews.
    double wait_bits = fmin(limits.max_delay_bits + 2 * probe_bits, LONGEST_WAIT_BITS);
    if (limits.longest_wait_bits > 0)
        wait_bits = fmin(wait_bits, fmax(limits.longest_wait_bits, SHORTEST_WAIT_BITS));
    const double fill_ahead_bits = FILL_AHEAD_BITS + (limits.jitter_bits > 0 ? reach_bits : 0);
    // A search reads back a probe and the range, and as far again to judge two delays alike.
    return (struct alignment){method,
                              context,
                              set,
                              limits,
                              .reach_blocks = (int64_t)ceil(reach_bits / BLOCK_BITS),
                              .wait_blocks = (int64_t)(wait_bits / BLOCK_BITS),
                              .fill_ahead_bits = fill_ahead_bits,
                              .line_bits = wait_bits + 2 * reach_bits + probe_bits +
                                           fill_ahead_bits + BURST_BITS};
}

int64_t alignment_needs(const struct alignment *alignment, int antenna)
{
    // The next block, and one more for the margins of what is read.
    return (int64_t)antenna_position(alignment->set, antenna, alignment->set->horizon + 2);
}

void alignment_step(const struct alignment *alignment)
{
    struct antenna_set *set = alignment->set;
    const struct alignment_method *method = alignment->method;
    const bool waits = set->has_dispute || (!set->has_signal && is_open(set));
    if (set->analysed_blocks + method->ahead_blocks + (waits ? alignment->wait_blocks : 0) >
        set->horizon) {
        if (set->has_dispute && method->ends_dispute && method->ends_dispute(alignment->context))
            set->has_dispute = false;
        if (++set->horizon % (method->probe_blocks / REVIEWS_PER_PROBE) == 0 && !set->has_dispute)
            review_all(alignment);
    } else if (set->has_dispute) {
        settle_dispute(alignment);
    } else {
        if (set->analysed_blocks % SELECTION_BLOCKS == 0)
            select_group(alignment);
        method->advance(alignment->context);
        for (int index = 0; index < set->count; index++)
            set->each[index].has_run_out =
                set->each[index].is_away &&
                (double)method->end_of(alignment->context, index, true) <=
                    antenna_position(set, index, set->analysed_blocks);
    }
}

// A search may move an antenna, so this is checked before the analysis too.
static bool have_reached_horizon(const struct alignment *alignment)
{
    bool has_any = false, have_all = true;
    for (int index = 0; index < alignment->set->count; index++) {
        const struct antenna *antenna = &alignment->set->each[index];
        const bool has_reached = alignment->method->end_of(alignment->context, index, false) >=
                                 alignment_needs(alignment, index);
        has_any |= has_reached;
        have_all &= has_reached || antenna->is_away;
    }
    return has_any && have_all;
}

void alignment_run(const struct alignment *alignment)
{
    while (have_reached_horizon(alignment))
        alignment_step(alignment);
}

void alignment_note_samples(const struct alignment *alignment, int antenna)
{
    alignment->set->each[antenna].is_away &=
        alignment->method->end_of(alignment->context, antenna, false) <
        alignment_needs(alignment, antenna);
}

struct output_end alignment_end(const struct alignment *alignment)
{
    const struct antenna_set *set = alignment->set;
    double of_used = 0, of_any = 0;
    for (int index = 0; index < set->count; index++) {
        const double left = (double)alignment->method->end_of(alignment->context, index, true) -
                            antenna_position(set, index, set->analysed_blocks);
        const double end = (double)(set->analysed_blocks * BLOCK_SAMPLES) +
                           left / (1 + set->each[index].track.drift);
        of_used = antenna_is_used(set, index) ? fmax(of_used, end) : of_used;
        of_any = set->each[index].has_other_data ? of_any : fmax(of_any, end);
    }
    return (struct output_end){llround(of_used), llround(of_any)};
}

void alignment_set_arrival(const struct alignment *alignment, int antenna, double first_sample,
                           double late_s)
{
    alignment->set->each[antenna].late_s = late_s;
    alignment->set->each[antenna].has_arrival = true;
    alignment->set->each[antenna].arrival_samples = first_sample;
}

void alignment_restart(const struct alignment *alignment, int antenna)
{
    alignment->set->has_dispute &=
        antenna != alignment->set->strongest && antenna != alignment->set->disputed;
    antenna_set_apart(alignment->set, antenna);
    struct antenna *restarted = &alignment->set->each[antenna];
    restarted->has_other_data = false;
    memset(restarted->matched_samples, 0, sizeof restarted->matched_samples);
}

void alignment_take_back(const struct alignment *alignment, int antenna, int64_t shift_alone)
{
    struct track *track = &alignment->set->each[antenna].track;
    double error_samples;
    alignment_restart(alignment, antenna);
    track->shift = find_arrival_error(alignment->set, antenna, &error_samples)
                       ? track->shift + error_samples
                       : (double)shift_alone;
    alignment->set->each[antenna].is_away = false;
}
