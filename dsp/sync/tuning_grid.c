#include "dsp/sync/tuning_grid.h"

#include "dsp/numbers.h"

// In bit rates. MSD-3 loses little at half this, and the fine stage pulls in from there.
#define CARRIER_STEP 0.08
// How much worse than the worst measured point the unmeasured ones are taken to be.
#define UNMEASURED_HANDICAP 0.05f

enum {
    CLOCK_PHASES = 3,
    NOISE_CELLS = 256, // gives the scores on noise to within 0.002
};

static void add_neighbour(struct grid_point *point, bool exists, int neighbour)
{
    if (exists)
        point->neighbours[point->neighbour_count++] = (uint8_t)neighbour;
}

// Returns the number of indices tried at each carrier.
static int lay_out(struct tuning_grid *grid, const struct sync_settings *settings,
                   struct signal_model *model)
{
    static const float usual_indices[GRID_MAX_INDICES] = {0.5f, 0.6f, 0.7f, 0.85f, 1};
    const int indices = settings->mod_index_is_known ? 1 : GRID_MAX_INDICES;
    const int reach = (int)lround(settings->search_range_bit_rates / CARRIER_STEP);
    grid->point_count = (2 * reach + 1) * indices;

    for (int at = 0; at < grid->point_count; at++) {
        const int carrier = at / indices - reach;
        const int index = at % indices;
        struct grid_point *point = &grid->points[at];
        *point = (struct grid_point){
            .tuning = {.carrier_cycles_per_bit = (float)(carrier * CARRIER_STEP),
                       .mod_index = settings->mod_index_is_known ? (float)settings->mod_index
                                                                 : usual_indices[index]}};
        model->kernels->tune(&model->waveform, point->tuning, &point->references);
        add_neighbour(point, carrier > -reach, at - indices);
        add_neighbour(point, carrier < reach, at + indices);
        add_neighbour(point, index > 0, at - 1);
        add_neighbour(point, index < indices - 1, at + 1);
    }
    return indices;
}

static void measure_on_noise(struct tuning_grid *grid, int indices, struct signal_model *model,
                             const struct filter_taps *filter, struct history *history)
{
    const struct kernels *kernels = model->kernels;
    struct noise_source source;
    struct sample_strip strip = {0};
    noise_source_seed(&source, 0);
    *history = (struct history){0};
    grid->best_score_on_noise = 0;

    const int lead_in_cells = 4; // the filter fills, and a scored cell has both its neighbours
    for (int made = 0; made < NOISE_CELLS + lead_in_cells; made++) {
        union {
            float complex stream[CELL_SAMPLES];
            struct cell_samples cell; // white noise is the same in any order
        } noise = {0};
        struct cell_samples filtered;
        kernels->add_noise(&source, 1, CELL_SAMPLES, noise.stream);
        channel_filter_run(filter, kernels, &strip, &noise.cell, &filtered);
        history_append(history, kernels, &filtered);
        if (made < lead_in_cells)
            continue;

        float scores[GRID_MAX_POINTS];
        grid->best_score_on_noise +=
            tuning_grid_score(grid, model, history, made - 1, GRID_EVERYWHERE, scores) /
            NOISE_CELLS;
        for (int at = 0; at < grid->point_count; at++) {
            const int mirror = grid->point_count - (at / indices + 1) * indices + at % indices;
            grid->points[at].score_on_noise += (scores[at] + scores[mirror]) / (2 * NOISE_CELLS);
        }
    }
}

void tuning_grid_design(struct tuning_grid *grid, const struct sync_settings *settings,
                        struct signal_model *model, const struct filter_taps *filter,
                        struct history *scratch)
{
    const int indices = lay_out(grid, settings, model);
    measure_on_noise(grid, indices, model, filter, scratch);
}

static float best_fit(struct signal_model *model, const struct cell_samples phases[CLOCK_PHASES],
                      const struct grid_point *point)
{
    float best = 0;
    for (int phase = 0; phase < CLOCK_PHASES; phase++) {
        float halves[2];
        model->kernels->fit(&phases[phase], &point->references, &model->scratch, halves);
        best = larger(best, (halves[0] + halves[1]) / 2);
    }
    return best;
}

float tuning_grid_score(const struct tuning_grid *grid, struct signal_model *model,
                        const struct history *history, int64_t cell, int around, float *scores)
{
    _Alignas(CACHE_LINE_BYTES) struct cell_samples phases[CLOCK_PHASES];
    for (int phase = 0; phase < CLOCK_PHASES; phase++)
        history_read(history, model->kernels, cell, (float)(phase * SAMPLES_PER_BIT) / CLOCK_PHASES,
                     &phases[phase]);
    const float gain = history_gain(history, cell);

    if (around == GRID_EVERYWHERE) {
        for (int at = 0; at < grid->point_count; at++)
            scores[at] = gain * best_fit(model, phases, &grid->points[at]);
    } else {
        const struct grid_point *centre = &grid->points[around];
        const float at_centre = gain * best_fit(model, phases, centre);
        float beside[GRID_MAX_NEIGHBOURS];
        float worst = at_centre;
        for (int i = 0; i < centre->neighbour_count; i++) {
            beside[i] = gain * best_fit(model, phases, &grid->points[centre->neighbours[i]]);
            worst = smaller(worst, beside[i]);
        }
        for (int at = 0; at < grid->point_count; at++)
            scores[at] = worst - UNMEASURED_HANDICAP;
        for (int i = 0; i < centre->neighbour_count; i++)
            scores[centre->neighbours[i]] = beside[i];
        scores[around] = at_centre;
    }

    float best = 0;
    for (int at = 0; at < grid->point_count; at++)
        best = larger(best, scores[at]);
    return best;
}
