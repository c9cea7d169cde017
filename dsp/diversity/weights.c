#include "dsp/diversity/weights.h"

#include "dsp/base/numbers.h"

// sin^2(pi (k + 1) / 9) over its sum, for the window's first half.
static const float HANN[WEIGHT_WINDOW_BLOCKS / 2] = {0.0260f, 0.0918f, 0.1667f, 0.2155f};
// Taking the noise off the diagonal leaves a matrix of rank one, on which the power method ends at
// once. A part is left, so that no eigenvalue is negative where there is only noise.
static const float NOISE_TAKEN_OFF = 0.7f;

enum {
    ITERATIONS = 2
};

// Multiplies by the whole matrix and normalises. Returns the gain in length.
static float iterate(const struct covariance *matrix, int count, float complex *vector)
{
    float complex product[MAX_INPUTS];
    float power = 0;
    for (int row = 0; row < count; row++) {
        product[row] = 0;
        for (int column = 0; column < count; column++)
            product[row] += matrix->of[row][column] * vector[column];
        power += power_of(product[row]);
    }
    const float length = sqrtf(power);
    for (int row = 0; row < count && length > 0; row++)
        vector[row] = product[row] * (1 / length);
    return length;
}

static void average(const struct covariance *const window[WEIGHT_WINDOW_BLOCKS], int count,
                    struct covariance *mean)
{
    for (int row = 0; row < count; row++) {
        for (int column = 0; column <= row; column++) {
            float complex sum = 0;
            for (int at = 0; at < WEIGHT_WINDOW_BLOCKS / 2; at++)
                sum += HANN[at] * (window[at]->of[row][column] +
                                   window[WEIGHT_WINDOW_BLOCKS - 1 - at]->of[row][column]);
            mean->of[column][row] = conjf(sum);
            mean->of[row][column] = sum;
        }
        // Beside a gap, an antenna has less than its noise. It must still keep its weight.
        const float power = crealf(mean->of[row][row]);
        mean->of[row][row] = power - NOISE_TAKEN_OFF * smaller(power, 1);
    }
}

void weights_update(const struct covariance *const window[WEIGHT_WINDOW_BLOCKS], int count,
                    float complex weights[MAX_INPUTS])
{
    struct covariance mean;
    average(window, count, &mean);
    int strongest = 0;
    for (int row = 1; row < count; row++)
        strongest =
            crealf(mean.of[row][row]) > crealf(mean.of[strongest][strongest]) ? row : strongest;

    float complex next[MAX_INPUTS];
    memcpy(next, weights, sizeof next);
    // If the last weights do much worse than one antenna alone, that is the better start.
    if (2 * iterate(&mean, count, next) <= crealf(mean.of[strongest][strongest])) {
        memset(next, 0, sizeof next);
        next[strongest] = 1;
    }
    for (int done = 1; done < ITERATIONS; done++)
        iterate(&mean, count, next);

    float complex overlap = 0;
    for (int row = 0; row < count; row++)
        overlap += weights[row] * conjf(next[row]);
    const float size = sqrtf(power_of(overlap));
    const float complex turn = size > 1e-6f ? overlap * (1 / size) : 1;
    for (int row = 0; row < count; row++)
        weights[row] = next[row] * turn;
}
