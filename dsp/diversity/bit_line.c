#include "dsp/diversity/bit_line.h"

#include "dsp/base/numbers.h"

// Receivers overrate themselves, so this many times the errors that they claim are allowed, and a
// share of the bits besides. But no more is allowed than lies halfway to pure chance.
static const float ERRORS_PER_CLAIMED = 3, UNCLAIMED_ERROR_RATE = 0.005f;
static const float UNRATED_ERROR_RATE = 0.35f;
// Above chance, in standard deviations. Unrelated streams reach 5 at some delay.
static const float MATCH_SIGMAS = 7;
// One delay beats another by this many disagreeing bits, and so many standard deviations more.
static const float BETTER_BITS = 0.5f, BETTER_SIGMAS = 3;
static const float RIVAL_SHARE = 0.6f; // of the highest peak, for another to be examined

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
                              float sign, bool is_unrated)
{
    struct agreement sums = {0};
    for (size_t at = 0; at < count; at++) {
        const float product = sign * means[at] * other_means[at];
        sums.weight += fabsf(product);
        sums.squares += squared(product);
        sums.disagreeing += larger(-product, 0);
    }
    const float claimed = (sums.weight - sums.squares) / 2;
    sums.allowed = is_unrated
                       ? larger(UNRATED_ERROR_RATE * sums.weight, (claimed + sums.weight / 2) / 2)
                       : smaller(ERRORS_PER_CLAIMED * claimed + UNCLAIMED_ERROR_RATE * sums.weight,
                                 (claimed + sums.weight / 2) / 2);
    return sums;
}

// ---- The search

// The values are counted back from the stream's end, so all are negative.
static void read_means(const void *context, int64_t first, size_t count, float complex *values)
{
    const struct searched_bits *bits = context;
    float means[BIT_PROBE_BITS];
    for (size_t done = 0, length; done < count; done += length) {
        length = fewer(count - done, BIT_PROBE_BITS);
        bit_line_read(bits->line, bits->line->means, bits->end + first + (int64_t)done, length,
                      means);
        for (size_t at = 0; at < length; at++)
            values[done + at] = first + (int64_t)(done + at) < 0 ? means[at] : 0;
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

// The share of the bits that disagree, and its standard deviation. Both are 0 without a match.
struct verdict {
    struct candidate candidate;
    bool is_match;
    float error_rate, margin;
};

static struct verdict examine(struct searched_bits reference, struct searched_bits other,
                              struct candidate candidate)
{
    float own[BIT_PROBE_BITS], others[BIT_PROBE_BITS];
    bit_line_read(reference.line, reference.line->means, reference.end - BIT_PROBE_BITS,
                  BIT_PROBE_BITS, own);
    bit_line_read(other.line, other.line->means, other.end + candidate.delay - BIT_PROBE_BITS,
                  BIT_PROBE_BITS, others);
    const struct agreement sums =
        agreement_of(own, others, BIT_PROBE_BITS, candidate.sign,
                     reference.line->is_unrated || other.line->is_unrated);
    if (sums.squares < 1)
        return (struct verdict){0};
    // Streams that are mostly zeros agree by chance.
    float own_bias = 0, other_bias = 0;
    for (int at = 0; at < BIT_PROBE_BITS; at++) {
        own_bias += own[at] * fabsf(others[at]) / sums.weight;
        other_bias += others[at] * fabsf(own[at]) / sums.weight;
    }
    const float by_chance = candidate.sign * own_bias * other_bias;
    const float excess = sums.weight * (1 - by_chance) - 2 * sums.disagreeing;
    const float deviation = sqrtf(sums.squares * larger(1 - squared(by_chance), 0));
    return (struct verdict){
        candidate,
        excess > MATCH_SIGMAS * larger(deviation, 1) && sums.disagreeing < sums.allowed + 1,
        sums.disagreeing / sums.weight,
        (BETTER_BITS + BETTER_SIGMAS * sqrtf(2 * sums.disagreeing)) / sums.weight};
}

struct delay_match bit_search(struct correlator_fft *correlator, struct searched_bits reference,
                              struct searched_bits other, int64_t reach_bits)
{
    struct candidate_list list = {0};
    seek_behind(correlator, other, reference, reach_bits, 1, &list);
    seek_behind(correlator, reference, other, reach_bits, -1, &list);
    // All are judged on the same bits of the reference, so that no fade favours one.
    int64_t greatest_delay = 0;
    for (const struct candidate *each = list.each; each < list.each + list.count; each++)
        if (each->coefficient >= RIVAL_SHARE * list.highest && each->delay > greatest_delay)
            greatest_delay = each->delay;
    reference.end -= greatest_delay;
    other.end -= greatest_delay;

    struct verdict best = {0};
    bool is_ambiguous = false;
    for (const struct candidate *each = list.each; each < list.each + list.count; each++) {
        const struct verdict tried = each->coefficient >= RIVAL_SHARE * list.highest
                                         ? examine(reference, other, *each)
                                         : (struct verdict){0};
        if (!tried.is_match || (best.is_match && each->delay == best.candidate.delay))
            continue;
        const float lead = best.error_rate - tried.error_rate;
        const bool is_alike = best.is_match && fabsf(lead) <= smaller(best.margin, tried.margin);
        if (is_alike ? llabs(each->delay) < llabs(best.candidate.delay)
                     : !best.is_match || lead > 0) {
            best = tried;
            is_ambiguous = false;
        }
        is_ambiguous |= is_alike;
    }
    return (struct delay_match){
        best.is_match, is_ambiguous, .at = (double)(reference.end * SAMPLES_PER_BIT),
        .shift = (double)((other.end + best.candidate.delay - reference.end) * SAMPLES_PER_BIT),
        .is_inverted = best.candidate.sign < 0};
}
