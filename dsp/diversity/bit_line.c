#include "dsp/diversity/bit_line.h"

#include "dsp/base/numbers.h"

// Receivers overrate themselves, so this many times the errors that they claim are allowed, and a
// share of the bits besides. But no more is allowed than lies halfway to pure chance.
static const float ERRORS_PER_CLAIMED = 3, UNCLAIMED_ERROR_RATE = 0.005f;
// Streams that disagree more than that still carry the same data, if they disagree at most this
// share as often as at any other delay. Two transmitters with the same fill agree alike at every
// frame.
static const float UNIQUE_SHARE = 0.6f;
// Above chance, in standard deviations. Unrelated streams reach 5 at some delay.
static const float MATCH_SIGMAS = 7;
// One delay beats another by this many disagreeing bits, and so many standard deviations more.
static const float BETTER_BITS = 0.5f, BETTER_SIGMAS = 3;
static const float RIVAL_SHARE = 0.6f; // of the highest peak, for another to be examined

enum {
    LONGEST_FRAME_BITS = 16384, // of IRIG 106
    TIE_PROBES = 4,             // that two delays are compared over, if one probe leaves them alike
};

bool bit_line_open(struct bit_line *line, double capacity_bits, bool is_unrated,
                   struct error *error)
{
    const size_t capacity = (size_t)ceil(capacity_bits);
    *line = (struct bit_line){is_unrated, (int64_t)capacity,
                              .llrs = allocate_aligned(2 * capacity * sizeof(float), error)};
    line->means = line->llrs ? line->llrs + capacity : NULL;
    return line->llrs != NULL;
}

void bit_line_close(struct bit_line *line)
{
    free(line->llrs);
}

void bit_line_write(struct bit_line *line, const bit_sample *samples, int64_t count)
{
    const int64_t skipped = !samples && count > line->capacity ? count - line->capacity : 0;
    line->written += skipped;
    int size = 0;
    float mean = 0; // all the bits of a DQE payload have the same
    for (int64_t done = skipped, at = line->written % line->capacity; done < count; done++) {
        const int sample = samples ? samples[done] : 0;
        if (abs(sample) != size) {
            size = abs(sample);
            mean = 1 - 2 / (1 + expf((float)size / LLR_STEPS));
        }
        line->llrs[at] = (float)sample / LLR_STEPS;
        line->means[at] = copysignf(mean, (float)sample);
        at = at + 1 < line->capacity ? at + 1 : 0;
    }
    line->written += count - skipped;
}

void bit_line_read(const struct bit_line *line, const float *ring, int64_t first, size_t count,
                   float *values)
{
    const int64_t oldest = line->written > line->capacity ? line->written - line->capacity : 0;
    const int64_t end =
        first + (int64_t)count < line->written ? first + (int64_t)count : line->written;
    memset(values, 0, count * sizeof *values);
    for (int64_t bit = first > oldest ? first : oldest, length; bit < end; bit += length) {
        const int64_t at = bit % line->capacity;
        length = end - bit < line->capacity - at ? end - bit : line->capacity - at;
        memcpy(values + (bit - first), ring + at, (size_t)length * sizeof *values);
    }
}

struct agreement agreement_of(const float *means, const float *other_means, size_t count,
                              float sign, float unclaimed_rate)
{
    struct agreement sums = {0};
    for (size_t at = 0; at < count; at++) {
        const float product = sign * means[at] * other_means[at];
        sums.weight += fabsf(product);
        sums.squares += squared(product);
        sums.disagreeing += larger(-product, 0);
    }
    const float expected = agreement_claimed(sums) + unclaimed_rate * sums.weight;
    sums.allowed = smaller(ERRORS_PER_CLAIMED * expected + UNCLAIMED_ERROR_RATE * sums.weight,
                           (expected + sums.weight / 2) / 2);
    return sums;
}

// ---- The search

// The place is counted back from the stream's end, so it is negative.
static void read_back(const struct searched_bits *bits, int64_t place, size_t count, float *means)
{
    bit_line_read(bits->line, bits->line->means, bits->end + place, count, means);
    for (size_t at = 0; at < count; at++) {
        const int64_t bit = bits->end + place + (int64_t)at;
        means[at] = bit >= bits->first && bit < bits->end ? means[at] : 0;
    }
}

static void read_means(const void *context, int64_t first, size_t count, float complex *values)
{
    float means[BIT_PROBE_BITS];
    for (size_t done = 0, length; done < count; done += length) {
        length = fewer(count - done, BIT_PROBE_BITS);
        read_back(context, first + (int64_t)done, length, means);
        for (size_t at = 0; at < length; at++)
            values[done + at] = means[at];
    }
}

struct candidate {
    int64_t delay; // of the other stream
    float coefficient, sign;
};

struct candidate_list {
    size_t count;
    struct candidate each[2 * (HIGHEST_PEAKS + NEAREST_PEAKS)];
    float highest;
};

// Looks for the newest bits of one stream in the past of the other, which would be ahead.
static void seek_behind(struct correlator_fft *correlator, struct searched_bits behind,
                        struct searched_bits ahead, int64_t reach_bits, int direction,
                        struct candidate_list *list)
{
    const struct peak_list found =
        correlator_fft_search(correlator, &(struct lag_search){{read_means, &behind},
                                                               {read_means, &ahead},
                                                               -BIT_PROBE_BITS,
                                                               -BIT_PROBE_BITS - reach_bits,
                                                               -BIT_PROBE_BITS,
                                                               -BIT_PROBE_BITS});
    for (const struct correlation_peak *peak = found.peaks; peak < found.peaks + found.count;
         peak++) {
        list->each[list->count++] =
            (struct candidate){direction * (-BIT_PROBE_BITS - peak->lag), peak->coefficient,
                               copysignf(1, crealf(peak->sum))};
        list->highest = larger(list->highest, peak->coefficient);
    }
}

// The rates are shares of the bits, beyond the disagreement that the streams claim. So a fade
// favours no delay.
struct verdict {
    struct candidate candidate;
    bool is_known; // both streams have bits there
    bool is_alike; // beyond chance
    bool is_as_claimed;
    float rate, chance_rate, margin;
};

struct searched_pair {
    struct searched_bits reference, other;
};

// Over the latest probes that both streams have at this delay.
static struct verdict examine(struct searched_pair pair, struct candidate candidate, int probes)
{
    const int64_t back = candidate.delay > 0 ? candidate.delay : 0;
    struct agreement sums = {0};
    float own_bias = 0, other_bias = 0; // streams that are mostly zeros agree by chance
    for (int64_t first = -back - (int64_t)probes * BIT_PROBE_BITS; first < -back;
         first += BIT_PROBE_BITS) {
        float own[BIT_PROBE_BITS], others[BIT_PROBE_BITS];
        read_back(&pair.reference, first, BIT_PROBE_BITS, own);
        read_back(&pair.other, first + candidate.delay, BIT_PROBE_BITS, others);
        const struct agreement part = agreement_of(own, others, BIT_PROBE_BITS, candidate.sign, 0);
        sums = (struct agreement){sums.weight + part.weight, sums.squares + part.squares,
                                  sums.disagreeing + part.disagreeing, sums.allowed + part.allowed};
        for (int at = 0; at < BIT_PROBE_BITS; at++) {
            own_bias += own[at] * fabsf(others[at]);
            other_bias += others[at] * fabsf(own[at]);
        }
    }
    if (sums.squares < 1)
        return (struct verdict){0};
    const float by_chance = candidate.sign * own_bias * other_bias / squared(sums.weight);
    const float excess = sums.weight * (1 - by_chance) - 2 * sums.disagreeing;
    const float deviation = sqrtf(sums.squares * larger(1 - squared(by_chance), 0));
    const float claimed_rate = agreement_claimed(sums) / sums.weight;
    return (struct verdict){candidate,
                            .is_known = true,
                            .is_alike = excess > MATCH_SIGMAS * larger(deviation, 1),
                            .is_as_claimed = sums.disagreeing < sums.allowed + 1,
                            .rate = sums.disagreeing / sums.weight - claimed_rate,
                            .chance_rate = (1 - by_chance) / 2 - claimed_rate,
                            .margin = (BETTER_BITS + BETTER_SIGMAS * sqrtf(2 * sums.disagreeing)) /
                                      sums.weight};
}

// 1 if the first is clearly better, -1 if the second is, or 0.
static int compare(struct verdict first, struct verdict second)
{
    const float lead = second.rate - first.rate;
    return fabsf(lead) <= larger(first.margin, second.margin) ? 0 : lead > 0 ? 1 : -1;
}

// Of the delays that match alike, the least. The verdict is all zeros if none does.
static struct verdict choose(struct searched_pair pair, const struct verdict *verdicts,
                             size_t count, bool *is_ambiguous)
{
    struct verdict best = {0};
    for (const struct verdict *tried = verdicts; tried < verdicts + count; tried++) {
        if (!tried->is_alike || !tried->is_as_claimed ||
            (best.is_known && tried->candidate.delay == best.candidate.delay))
            continue;
        int order = best.is_known ? compare(*tried, best) : 1;
        if (order == 0)
            order = compare(examine(pair, tried->candidate, TIE_PROBES),
                            examine(pair, best.candidate, TIE_PROBES));
        if (order == 0 ? llabs(tried->candidate.delay) < llabs(best.candidate.delay) : order > 0)
            best = *tried;
        *is_ambiguous = order == 0 || (order < 0 && *is_ambiguous);
    }
    return best;
}

// For streams that are worse than they claim.
static struct verdict choose_unique(const struct verdict *verdicts, size_t count)
{
    struct verdict best = {0};
    for (const struct verdict *tried = verdicts; tried < verdicts + count; tried++)
        if (tried->is_alike && (!best.is_known || tried->rate < best.rate))
            best = *tried;
    float rival_rate = best.chance_rate;
    for (const struct verdict *tried = verdicts; tried < verdicts + count; tried++)
        if (tried->is_known && tried->candidate.delay != best.candidate.delay)
            rival_rate = smaller(rival_rate, tried->rate);
    return best.rate < UNIQUE_SHARE * rival_rate && best.rate + best.margin < rival_rate
               ? best
               : (struct verdict){0};
}

struct bit_match bit_search(struct correlator_fft *correlator, struct searched_bits reference,
                            struct searched_bits other, int64_t reach_bits)
{
    const struct searched_pair pair = {reference, other};
    struct candidate_list list = {0};
    seek_behind(correlator, other, reference, reach_bits, 1, &list);
    seek_behind(correlator, reference, other, reach_bits, -1, &list);
    struct verdict verdicts[COUNT_OF(list.each)];
    size_t count = 0;
    for (const struct candidate *each = list.each; each < list.each + list.count; each++)
        if (each->coefficient >= RIVAL_SHARE * list.highest)
            verdicts[count++] = examine(pair, *each, 1);

    bool is_ambiguous = false;
    struct verdict best = choose(pair, verdicts, count, &is_ambiguous);
    // At the start, an earlier frame that would match as well may not be there yet.
    if (!best.is_known && (reference.end >= reach_bits || reference.end >= LONGEST_FRAME_BITS))
        best = choose_unique(verdicts, count);
    return (struct bit_match){
        {best.is_known, is_ambiguous, .at = (double)(reference.end * SAMPLES_PER_BIT),
         .shift = (double)((other.end + best.candidate.delay - reference.end) * SAMPLES_PER_BIT),
         .is_inverted = best.candidate.sign < 0},
        .unclaimed_rate = larger(best.rate - best.margin / 2, 0)};
}
