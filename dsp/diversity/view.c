#include "dsp/diversity/view.h"

#include <math.h>

// The recent means forget in this many bits, which gives Eb/N0 to a tenth of a dB or two.
static const double RECENT_BITS = 16384;
// -15 dB. Noise passes for a signal now and then, which gives a dead antenna a mean below this.
static const double LEAST_EBN0 = 0.03;

static void add(struct input_sums *sums, const struct input_view *input, bool is_compared,
                double kept, double bits)
{
    const double present = input->role != ROLE_AWAY ? bits : 0;
    const double used = input->role == ROLE_USED ? bits : 0;
    const double aligned = is_compared ? used : 0;
    *sums = (struct input_sums){
        .present = kept * sums->present + present,
        .used = kept * sums->used + used,
        .aligned = kept * sums->aligned + aligned,
        .power = kept * sums->power + present * input->power,
        .ebn0 = kept * sums->ebn0 + present * input->ebn0,
        .error_rate = kept * sums->error_rate + present * input->error_rate,
        .share = kept * sums->share + used * input->share,
        .used_ebn0 = kept * sums->used_ebn0 + used * input->ebn0,
        .delay_bits = kept * sums->delay_bits + aligned * input->delay_bits,
        .carrier_offset_hz = kept * sums->carrier_offset_hz + used * input->carrier_offset_hz,
    };
}

void view_meter_take(struct view_meter *meter, const struct diversity_view *view, double bits)
{
    meter->latest = *view;
    size_t used = 0, first = 0;
    for (size_t index = 0; index < view->input_count; index++)
        if (view->inputs[index].role == ROLE_USED && used++ == 0)
            first = index;
    for (size_t index = 0; index < view->input_count; index++) {
        struct input_view *input = &meter->latest.inputs[index];
        struct input_sums *recent = &meter->sums[VIEW_RECENT][index];
        input->has_delay = input->role == ROLE_USED;
        input->delay_bits -= view->inputs[first].delay_bits;
        add(recent, input, used > 1, 1 - fmin(bits / RECENT_BITS, 1), bits);
        add(&meter->sums[VIEW_WHOLE_RUN][index], input, used > 1, 1, bits);
        if (view->inputs[index].role == ROLE_AWAY) // which also keeps the sums from underflowing
            *recent = (struct input_sums){0};
    }
}

static double mean_of(double sum, double weight)
{
    return weight > 0 ? sum / weight : 0;
}

static enum input_role role_over_run(const struct input_sums *sums, enum input_role latest)
{
    if (latest == ROLE_DIFFERENT_DATA)
        return latest;
    return sums->used > 0 ? ROLE_USED : sums->present > 0 ? ROLE_SEARCHING : ROLE_AWAY;
}

struct diversity_view view_meter_read(const struct view_meter *meter, enum view_span span)
{
    struct diversity_view view = meter->latest;
    double all_shares = 0, all_ebn0 = 0, best_ebn0 = 0;
    for (const struct input_sums *sums = meter->sums[span];
         sums < meter->sums[span] + view.input_count; sums++) {
        all_shares += sums->share;
        all_ebn0 += sums->used_ebn0;
        best_ebn0 = fmax(best_ebn0, sums->used_ebn0);
    }
    view.gain = mean_of(all_ebn0, best_ebn0);
    for (size_t index = 0; index < view.input_count; index++) {
        const struct input_sums *sums = &meter->sums[span][index];
        struct input_view *input = &view.inputs[index];
        input->power = mean_of(sums->power, sums->present);
        input->ebn0 = mean_of(sums->ebn0, sums->present);
        input->ebn0 = input->ebn0 > LEAST_EBN0 ? input->ebn0 : 0;
        input->error_rate = mean_of(sums->error_rate, sums->present);
        input->share = mean_of(sums->share, all_shares);
        if (span == VIEW_RECENT)
            continue;
        input->role = role_over_run(sums, input->role);
        input->has_delay = sums->used > 0;
        input->delay_bits = mean_of(sums->delay_bits, sums->aligned);
        input->carrier_offset_hz = mean_of(sums->carrier_offset_hz, sums->used);
    }
    return view;
}
