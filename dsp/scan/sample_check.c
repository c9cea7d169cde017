// The format is chosen by minimum description length. The bytes are read in each format, and costed
// under a simple model of what a radio delivers. Read in a wrong format they look more random than
// they are, and so cost more bits. Clipping shows as a heap of values at an extreme, and real (not
// IQ) samples lie along one line in the complex plane.
#include "dsp/scan/sample_check.h"

#include <float.h>
#include <limits.h>
#include <string.h>

enum {
    FORMAT_BYTES = 1 << 13, // enough to tell formats apart by some hundredths of a bit a byte
    CLIPPING_SAMPLES = 1 << 13,
    AXIS_SAMPLES = 1 << 10,
    FLOAT_EXPONENT_MASK = 0x7F800000,
};
// The true format leads by more than this, but for unclipped samples within 12 dB of full scale.
static const double FAR_BETTER_BITS_PER_BYTE = 0.25;
// Clipping shows as a heap at the extreme. Unclipped, even a bare carrier puts no more than 2.4
// times as many there as on the level or in the band just inside.
static const double HEAP_RATIO = 4, BAND_SHARE_OF_PEAK = 1.0 / 64;
static const double LEAST_CLIPPED_SHARE = 0.01; // a few peaks do no harm
// The idle axis's share of the power; an IQ signal shares it evenly. A sound card leaves some noise
// there. So do weak 16-bit samples that are read as 8-bit ones, so only 16-bit samples are allowed
// any.
static const double MOST_ON_A_NOISY_AXIS = 1e-3, MOST_ON_AN_IDLE_AXIS = 1e-9;

// One part of a sample: I or Q.
struct part {
    double value;   // in the format's own units; 0 unless it is usable
    uint32_t bits;  // as stored
    bool is_usable; // by the receiver
};

static struct part part_at(struct excerpt excerpt, size_t index)
{
    const enum iq_format format = excerpt.format;
    const size_t bytes = iq_sample_bytes(format) / 2;
    uint32_t bits = 0;
    memcpy(&bits, (const uint8_t *)excerpt.samples + index * bytes, bytes);
    float real;
    memcpy(&real, &bits, sizeof real);
    const bool is_usable = format != IQ_CF32 || real == 0 ||
                           (fabsf(real) >= SMALLEST_SAMPLE && fabsf(real) <= LARGEST_SAMPLE);
    const double values[] = {[IQ_CI16] = (int16_t)bits,
                             [IQ_CF32] = is_usable ? (double)real : 0,
                             [IQ_CI8] = (int8_t)bits,
                             [IQ_CU8] = bits - (double)UINT8_ZERO};
    return (struct part){values[format], bits, is_usable};
}

// How many of the first samples a finite sum shows to be finite. A NaN or an infinity spoils a sum,
// and adding is several times as quick as testing each value.
static size_t samples_cleared_by_sum(struct excerpt excerpt)
{
    float sums[32] = {0}, total = 0, value; // independent sums, which fill eight SSE registers
    const size_t bytes = excerpt.count * iq_sample_bytes(IQ_CF32),
                 summed_bytes = bytes - bytes % sizeof sums;
    const uint8_t *first = excerpt.samples; // which in a message need not be aligned
    for (size_t done = 0; done < summed_bytes; done += sizeof sums) {
        for (size_t index = 0; index < COUNT_OF(sums); index++) {
            memcpy(&value, first + done + index * sizeof value, sizeof value);
            sums[index] += value;
        }
    }
    for (size_t index = 0; index < COUNT_OF(sums); index++)
        total += sums[index];
    return isfinite(total) ? summed_bytes / iq_sample_bytes(IQ_CF32) : 0;
}

size_t count_non_finite(struct excerpt excerpt)
{
    if (excerpt.format != IQ_CF32)
        return 0;
    size_t count = 0;
    for (size_t index = samples_cleared_by_sum(excerpt); index < excerpt.count; index++) {
        uint32_t parts[2];
        memcpy(parts, (const uint8_t *)excerpt.samples + index * sizeof parts, sizeof parts);
        count += ((parts[0] & FLOAT_EXPONENT_MASK) == FLOAT_EXPONENT_MASK) |
                 ((parts[1] & FLOAT_EXPONENT_MASK) == FLOAT_EXPONENT_MASK);
    }
    return count;
}

// Between a value and the next that could have been stored. Converters of few bits leave the lowest
// ones at 0.
static double step_at(double value, enum iq_format format, int unused_bits)
{
    if (format != IQ_CF32)
        return ldexp(1, unused_bits);
    return ldexp(1, ilogb(fabs(value)) + 1 - FLT_MANT_DIG + unused_bits);
}

// The cost in bits a byte, if the samples' phases are uniform and their magnitudes Gaussian. That
// is near enough true of noise and of PCM/FM alike.
static double bits_per_byte_if_round(struct excerpt excerpt)
{
    const enum iq_format format = excerpt.format;
    const size_t count = excerpt.count;
    double sum = 0, square_sum = 0;
    uint32_t used_bits = 1U << (FLT_MANT_DIG - 1);
    for (size_t index = 0; index < count; index++) {
        const struct part re = part_at(excerpt, 2 * index);
        const struct part im = part_at(excerpt, 2 * index + 1);
        sum += sqrt(re.value * re.value + im.value * im.value);
        square_sum += re.value * re.value + im.value * im.value;
        used_bits |= re.bits | im.bits;
    }
    const int unused_bits = __builtin_ctz(used_bits);
    const double mean = sum / (double)count;
    const double spread = sqrt(fmax(square_sum / (double)count - mean * mean, 0));

    const double stored_bits = (double)(CHAR_BIT * iq_sample_bytes(format));
    double bits = 0;
    for (size_t index = 0; index < count; index++) {
        const struct part re = part_at(excerpt, 2 * index);
        const struct part im = part_at(excerpt, 2 * index + 1);
        const double size = sqrt(re.value * re.value + im.value * im.value);
        const double usual = mean + (double)SMALLEST_SAMPLE;
        const double re_step = step_at(re.value != 0 ? re.value : usual, format, unused_bits);
        const double im_step = step_at(im.value != 0 ? im.value : usual, format, unused_bits);
        // The ring that holds it, in steps; and how unlikely that ring is.
        const double width = fmax(spread, fmax(re_step, im_step) / 2);
        const double places = 2 * M_PI * size * sqrt(2 * M_PI) * width / (re_step * im_step);
        const double surprise = pow((size - mean) / width, 2) / 2 * M_LOG2E;
        bits += re.is_usable && im.is_usable ? fmin(log2(fmax(places, 1)) + surprise, stored_bits)
                                             : stored_bits;
    }
    return bits / (double)(count * iq_sample_bytes(format));
}

// The same if they are clipped: many parts at the two extremes, and the rest spread evenly between.
static double bits_per_byte_if_clipped(struct excerpt excerpt)
{
    const size_t part_bytes = iq_sample_bytes(excerpt.format) / 2, count = 2 * excerpt.count;
    double lowest = HUGE_VAL, highest = -HUGE_VAL, at_extremes = 0;
    uint32_t used_bits = 1U << (FLT_MANT_DIG - 1);
    for (size_t index = 0; index < count; index++) {
        const struct part part = part_at(excerpt, index);
        lowest = part.value < lowest ? part.value : lowest;
        highest = part.value > highest ? part.value : highest;
        used_bits |= part.bits;
    }
    for (size_t index = 0; index < count; index++) {
        const struct part part = part_at(excerpt, index);
        at_extremes += part.is_usable && (part.value == lowest || part.value == highest);
    }
    const double share = (at_extremes + 0.5) / ((double)count + 1);
    const double levels = ldexp(highest - lowest, -__builtin_ctz(used_bits));
    const double bits_between =
        excerpt.format == IQ_CF32 ? CHAR_BIT * sizeof(float) : log2(fmax(levels, 1));
    return (share * (1 - log2(share)) + (1 - share) * (bits_between - log2(1 - share))) /
           (double)part_bytes;
}

// The samples lie along a line if the determinant of I's and Q's covariances is nearly 0.
static bool lies_on_a_line(struct excerpt excerpt)
{
    const size_t stride = excerpt.count / AXIS_SAMPLES + 1;
    double count = 0, re = 0, im = 0, re_re = 0, im_im = 0, re_im = 0;
    for (size_t index = 0; index < excerpt.count; index += stride) {
        const struct part x = part_at(excerpt, 2 * index), y = part_at(excerpt, 2 * index + 1);
        if (!x.is_usable || !y.is_usable) // as other formats are when read as floats
            return false;
        count += 1;
        re += x.value;
        im += y.value;
        re_re += x.value * x.value;
        im_im += y.value * y.value;
        re_im += x.value * y.value;
    }
    re_re -= re * re / count;
    im_im -= im * im / count;
    re_im -= re * im / count;
    const double most = excerpt.format == IQ_CI16 ? MOST_ON_A_NOISY_AXIS : MOST_ON_AN_IDLE_AXIS;
    return re_re * im_im - re_im * re_im < most * pow(re_re + im_im, 2);
}

static struct excerpt read_as(struct excerpt excerpt, enum iq_format format)
{
    excerpt.count = excerpt.count * iq_sample_bytes(excerpt.format) / iq_sample_bytes(format);
    excerpt.format = format;
    return excerpt;
}

// The description length. Along a line, half of each sample tells the other half.
static double bits_per_byte(struct excerpt excerpt)
{
    return fmin(bits_per_byte_if_round(excerpt), bits_per_byte_if_clipped(excerpt)) /
           (lies_on_a_line(excerpt) ? 2 : 1);
}

static enum iq_format find_likely_format(struct excerpt excerpt)
{
    // Every format must get the same bytes, so they are cut to whole samples of the widest.
    const struct excerpt bytes =
        excerpt_part(read_as(excerpt, IQ_CF32), 0, FORMAT_BYTES / IQ_MAX_SAMPLE_BYTES);
    enum iq_format likeliest = excerpt.format;
    if (bytes.count == 0)
        return likeliest;
    double fewest = bits_per_byte(read_as(bytes, likeliest)) - FAR_BETTER_BITS_PER_BYTE;
    for (enum iq_format format = IQ_CI16; format <= IQ_CU8; format++) {
        const double bits =
            format == excerpt.format ? fewest : bits_per_byte(read_as(bytes, format));
        if (bits < fewest) {
            fewest = bits;
            likeliest = format;
        }
    }
    return likeliest;
}

// The highest value, or with a sign of -1 the lowest, if parts are heaped there; or else infinity.
// It need not be the format's limit: a converter may have fewer bits.
static double find_heap(struct excerpt excerpt, double sign)
{
    const size_t parts = 2 * excerpt.count;
    double peak = -HUGE_VAL, inside = -HUGE_VAL;
    for (size_t index = 0; index < parts; index++) {
        const double value = sign * part_at(excerpt, index).value;
        inside = value != peak ? fmax(inside, fmin(value, peak)) : inside;
        peak = fmax(peak, value);
    }
    inside = fmin(inside, peak * (1 - BAND_SHARE_OF_PEAK));
    double at_peak = 0, just_inside = 0;
    for (size_t index = 0; index < parts; index++) {
        const double value = sign * part_at(excerpt, index).value;
        at_peak += value == peak;
        just_inside += value >= inside && value < peak;
    }
    return sign * (peak > 0 && at_peak > HEAP_RATIO * just_inside ? peak : HUGE_VAL);
}

static double clipped_share(struct excerpt excerpt)
{
    const double highest = find_heap(excerpt, 1), lowest = find_heap(excerpt, -1);
    double clipped = 0;
    for (size_t index = 0; index < excerpt.count; index++) {
        const double re = part_at(excerpt, 2 * index).value;
        const double im = part_at(excerpt, 2 * index + 1).value;
        clipped += fmax(re, im) >= highest || fmin(re, im) <= lowest;
    }
    return clipped / (double)excerpt.count;
}

struct sample_check_result sample_check(struct excerpt excerpt)
{
    struct sample_check_result result = {.likely_format = excerpt.format};
    if (excerpt.count < 2)
        return result;
    result.is_constant = memcmp(excerpt.samples, excerpt_part(excerpt, 1, 1).samples,
                                (excerpt.count - 1) * iq_sample_bytes(excerpt.format)) == 0;
    if (result.is_constant)
        return result;
    result.likely_format = find_likely_format(excerpt);
    result.is_real =
        lies_on_a_line(excerpt) && lies_on_a_line(read_as(excerpt, result.likely_format));
    if (result.is_real) // and so no format would make it IQ
        result.likely_format = excerpt.format;
    const double share = clipped_share(excerpt_part(excerpt, 0, CLIPPING_SAMPLES));
    result.clipped_share = share >= LEAST_CLIPPED_SHARE ? share : 0;
    return result;
}
