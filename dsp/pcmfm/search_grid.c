#include "dsp/pcmfm/search_grid.h"

#include "dsp/pcmfm/carrier_recovery_core.h"

// In bit rates. MSD-3 loses little at half this, and the fine stage pulls in from there.
#define CARRIER_STEP 0.08
// At a low index the tones are close, and a coarser step could mistake the commoner for the
// carrier.
#define STEPS_BETWEEN_TONES 6
// How much worse than the worst measured point the unmeasured ones are taken to be.
#define UNMEASURED_HANDICAP 0.05f
// A very weak signal scores alike at all indices, and is then taken to have the middle one.
#define UNEXPECTED_INDEX_HANDICAP 0.01f

enum {
    NOISE_SEGMENTS = 256, // gives the scores on noise to within 0.002
};

static void add_neighbour(struct grid_point *point, bool exists, int neighbour)
{
    if (exists)
        point->links.neighbours[point->links.neighbour_count++] = (uint8_t)neighbour;
}

// Within a bit, a carrier one step off costs only 1 % of the correlation; it is the turn from bit
// to bit that tells carriers apart. So three carriers share the middle one's correlations.
static int correlated_carrier(int carrier)
{
    return 3 * (int)lround(carrier / 3.0);
}

static void tune_point(struct grid_point *point, const struct signal_model *model, int carrier,
                       double step, float mod_index)
{
    point->signal = (struct signal_params){(float)(carrier * step), mod_index};
    const struct signal_params shared = {(float)(correlated_carrier(carrier) * step), mod_index};
    struct references own;
    model->kernels->tune(&model->waveform, point->signal, &own);
    model->kernels->tune(&model->waveform, shared, &point->references);
    for (int turn = TURN_PHASORS; turn < USED_PHASORS; turn++) {
        point->references.re[turn] = own.re[turn];
        point->references.im[turn] = own.im[turn];
    }
}

// Returns how many. Fine tuning reaches from one to the next, and beyond the outermost.
static int choose_indices(const struct waveform_settings *settings, float indices[GRID_MAX_INDICES])
{
    static const float usual[] = {0.5f, 0.6f, 0.7f, 0.85f, 1};
    if (!settings->mod_index_is_known) {
        memcpy(indices, usual, sizeof usual);
        return COUNT_OF(usual);
    }
    const int reach = (int)(INDEX_TOLERANCE * settings->mod_index / (double)FINE_INDEX_REACH);
    for (int step = -reach; step <= reach; step++)
        indices[reach + step] = (float)settings->mod_index + (float)step * FINE_INDEX_REACH;
    return 2 * reach + 1;
}

// Returns the number of carriers tried at each index.
static int lay_out(struct tuning_grid *grid, const struct waveform_settings *settings,
                   const struct signal_model *model)
{
    float mod_indices[GRID_MAX_INDICES] = {0};
    const int indices = choose_indices(settings, mod_indices);
    const double step = fmin(CARRIER_STEP, (double)mod_indices[0] / STEPS_BETWEEN_TONES);
    const int reach = (int)lround(settings->search_range_bit_rates / step);
    const int carriers = 2 * reach + 1;
    grid->point_count = carriers * indices;

    for (int at = 0; at < grid->point_count; at++) {
        const int carrier = at % carriers - reach;
        const int index = at / carriers;
        struct grid_point *point = &grid->points[at];
        const bool shares = correlated_carrier(carrier) == correlated_carrier(carrier - 1);
        *point = (struct grid_point){.correlates_as_previous = shares && carrier > -reach};
        tune_point(point, model, carrier, step, mod_indices[index]);
        point->links.handicap = index == indices / 2 ? 0 : UNEXPECTED_INDEX_HANDICAP;
        add_neighbour(point, carrier > -reach, at - 1);
        add_neighbour(point, carrier < reach, at + 1);
        add_neighbour(point, index > 0, at - carriers);
        add_neighbour(point, index < indices - 1, at + carriers);
    }
    return carriers;
}

static void measure_on_noise(struct tuning_grid *grid, int carriers, struct signal_model *model,
                             const struct filter_taps *filter, struct history *history)
{
    const struct pcmfm_kernels *kernels = model->kernels;
    struct noise_source source;
    noise_source_seed(&source, 0);
    *history = (struct history){0};
    grid->best_score_on_noise = 0;

    const int lead_in_segments =
        4; // the filter fills, and a scored segment has both its neighbours
    for (int made = 0; made < NOISE_SEGMENTS + lead_in_segments; made++) {
        union {
            float complex stream[SEGMENT_SAMPLES];
            struct segment_samples segment; // white noise is the same in any order
        } noise = {0};
        kernels->base->add_noise(&source, 1, SEGMENT_SAMPLES, noise.stream);
        history_write(history, kernels, filter, &noise.segment, 0);
        if (made < lead_in_segments)
            continue;

        float scores[GRID_MAX_POINTS];
        grid->best_score_on_noise +=
            tuning_grid_score(grid, model, history, made - 2, GRID_EVERYWHERE, scores).score /
            NOISE_SEGMENTS;
        for (int at = 0; at < grid->point_count; at++) {
            const int mirror = (at / carriers + 1) * carriers - 1 - at % carriers;
            grid->points[at].links.handicap += (scores[at] + scores[mirror]) / (2 * NOISE_SEGMENTS);
        }
    }
}

void tuning_grid_design(struct tuning_grid *grid, const struct waveform_settings *settings,
                        struct signal_model *model, const struct filter_taps *filter,
                        struct history *scratch)
{
    const int carriers = lay_out(grid, settings, model);
    measure_on_noise(grid, carriers, model, filter, scratch);
}

static void read_phases(const struct history *history, const struct pcmfm_kernels *kernels,
                        int64_t segment, struct segment_samples phases[GRID_CLOCK_PHASES])
{
    for (int phase = 0; phase < GRID_CLOCK_PHASES; phase++)
        history_read(history, kernels, segment, grid_delay_samples(phase), &phases[phase]);
}

// Scores points from `first` up to, but without, `end`, each at its best clock phase.
static void score_points(const struct tuning_grid *grid, struct signal_model *model,
                         const struct segment_samples phases[GRID_CLOCK_PHASES], float gain,
                         int first, int end, float *scores)
{
    const struct pcmfm_kernels *kernels = model->kernels;
    for (int phase = 0; phase < GRID_CLOCK_PHASES; phase++) {
        for (int at = first; at < end; at++) {
            const struct grid_point *point = &grid->points[at];
            if (at == first || !point->correlates_as_previous)
                kernels->correlate(&phases[phase], &point->references, &model->scratch,
                                   STRIP_MIDDLE);
            float halves[2];
            kernels->fit(&model->scratch, &point->references, halves);
            const float score = gain * (halves[0] + halves[1]) / 2;
            scores[at] = phase == 0 ? score : larger(scores[at], score);
        }
    }
}

static struct best_fit fit_at(const struct grid_point *point, struct signal_model *model,
                              const struct segment_samples *samples, float score,
                              const struct nominal_segment *segment)
{
    int ones[2];
    model->kernels->correlate(samples, &point->references, &model->scratch, STRIP_MIDDLE);
    model_count_ones(model, &point->references, ones);
    return grid_best_fit(point->signal, score, ones[0] + ones[1], segment->autocorrelation);
}

struct best_fit tuning_grid_score(const struct tuning_grid *grid, struct signal_model *model,
                                  const struct history *history, int64_t segment, int around,
                                  float *scores)
{
    _Alignas(CACHE_LINE_BYTES) struct segment_samples phases[GRID_CLOCK_PHASES];
    read_phases(history, model->kernels, segment, phases);
    const float gain = nominal_gain(&history->segments, segment);

    if (around == GRID_EVERYWHERE) {
        score_points(grid, model, phases, gain, 0, grid->point_count, scores);
    } else {
        const struct grid_point *centre = &grid->points[around];
        for (int at = 0; at < grid->point_count; at++)
            scores[at] = NAN;
        score_points(grid, model, phases, gain, around, around + 1, scores);
        float worst = scores[around];
        for (int i = 0; i < centre->links.neighbour_count; i++) {
            const int beside = centre->links.neighbours[i];
            score_points(grid, model, phases, gain, beside, beside + 1, scores);
            worst = smaller(worst, scores[beside]);
        }
        for (int at = 0; at < grid->point_count; at++)
            scores[at] = isnan(scores[at]) ? worst - UNMEASURED_HANDICAP : scores[at];
    }

    int best = 0;
    for (int at = 1; at < grid->point_count; at++)
        best = scores[at] > scores[best] ? at : best;
    const struct best_fit fit = fit_at(&grid->points[best], model, &phases[0], scores[best],
                                       &RING_AT(history->segments.ring, segment));
    for (int at = 0; fit.is_run && at < grid->point_count; at++)
        scores[at] = grid_levelled_score(grid->points[at].signal, scores[at], fit);
    return fit;
}

struct best_fit tuning_grid_score_one(const struct tuning_grid *grid, struct signal_model *model,
                                      const struct history *history, int64_t segment, int point)
{
    _Alignas(CACHE_LINE_BYTES) struct segment_samples phases[GRID_CLOCK_PHASES];
    read_phases(history, model->kernels, segment, phases);
    float scores[GRID_MAX_POINTS];
    score_points(grid, model, phases, nominal_gain(&history->segments, segment), point, point + 1,
                 scores);
    return fit_at(&grid->points[point], model, &phases[0], scores[point],
                  &RING_AT(history->segments.ring, segment));
}
