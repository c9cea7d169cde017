#include "dsp/scan/trial_demodulation.h"

#include "dsp/pcm/biphase.h"
#include "dsp/pcmfm/cpu_detector.h"
#include "dsp/receiver/host_receiver.h"

enum {
    BLOCK_SAMPLES = 1 << 16
};

// Lock outlasts a burst by up to 300 bits, and may bridge the pause before the next. Such a pause
// shows in the margins, whose mean over a few bits falls to a share of their usual size.
static const float RECENT_BITS = 8, USUAL_BITS = 256, FAINT_SHARE = 0.3f;

struct listener {
    struct biphase biphase;
    struct bit_list *line;
    size_t bits, first_locked_sample;
    bool is_in_gap;
    float recent_margin, usual_margin;
    struct link_estimate sums; // over the bits of the line
};

static void keep_bit(struct listener *listener, float margin)
{
    struct bit_list *line = listener->line;
    listener->recent_margin += (fabsf(margin) - listener->recent_margin) / RECENT_BITS;
    listener->usual_margin += (fabsf(margin) - listener->usual_margin) / USUAL_BITS;
    line->follows_gap[line->count] =
        listener->is_in_gap || listener->recent_margin < FAINT_SHARE * listener->usual_margin;
    line->bits[line->count++] = margin > 0;
    listener->is_in_gap = false;
}

static void take_bits(void *context, const struct soft_bits *decisions)
{
    struct listener *listener = context;
    struct bit_list *line = listener->line;
    const struct link_estimate *link = &decisions->link;
    const size_t count = fewer(decisions->count, BIT_LIST_CAPACITY - line->count);
    listener->bits += count;
    listener->is_in_gap |= !link->locked;
    if (!link->locked)
        return;
    if (line->count == 0)
        listener->first_locked_sample = (size_t)fmax(decisions->first_sample, 0);
    for (size_t bit = 0; bit < count; bit++)
        keep_bit(listener, decisions->soft[bit]);
    const double weight = (double)count;
    listener->sums.channel_power += weight * link->channel_power;
    listener->sums.signal_energy += weight * link->signal_energy;
    listener->sums.noise_density += weight * link->noise_density;
    listener->sums.frequency_offset_hz += weight * link->frequency_offset_hz;
    listener->sums.bit_rate_hz += weight * link->bit_rate_hz;
    listener->sums.mod_index += weight * link->mod_index;
}

static void take_halves(void *context, const struct soft_bits *halves)
{
    biphase_take(&((struct listener *)context)->biphase, halves);
}

static struct hearing hearing_of(const struct listener *listener)
{
    const struct link_estimate *sums = &listener->sums;
    const double locked_bits = (double)listener->line->count;
    if (locked_bits == 0)
        return (struct hearing){.bits = listener->bits};
    return (struct hearing){
        .bits = listener->bits,
        .locked_bits = listener->line->count,
        .first_locked_sample = listener->first_locked_sample,
        .frequency_offset_hz = sums->frequency_offset_hz / locked_bits,
        .bit_rate_hz = sums->bit_rate_hz / locked_bits,
        .mod_index = sums->mod_index / locked_bits,
        .ebn0 = sums->signal_energy / sums->noise_density,
        .power = sums->channel_power / locked_bits,
    };
}

static bool play(struct receiver *receiver, struct excerpt excerpt, const struct bit_list *line,
                 struct error *error)
{
    for (size_t first = 0; first < excerpt.count && line->count < BIT_LIST_CAPACITY;
         first += BLOCK_SAMPLES) {
        const struct excerpt block = excerpt_part(excerpt, first, BLOCK_SAMPLES);
        if (!receiver->push(receiver, block.samples, block.count, error))
            return false;
    }
    return receiver->flush(receiver, error);
}

bool audition_run(struct audition *audition, struct excerpt excerpt, struct bit_list *line,
                  struct error *error)
{
    const struct receiver_settings *settings = &audition->settings;
    struct detector *detector = cpu_detector_create(settings->premod, settings->simd, error);
    if (!detector)
        return false;
    struct listener listener = {.biphase.sink = {.take = take_bits, .context = &listener},
                                .line = line};
    const struct bit_sink sink = {.take = audition->pairs_halves ? take_halves : take_bits,
                                  .context = &listener};
    line->count = 0;

    struct receiver *receiver = host_receiver_create(settings, detector, sink, error);
    const bool worked = receiver && play(receiver, excerpt, line, error);
    audition->hearing = hearing_of(&listener);
    receiver_destroy(receiver);
    detector->destroy(detector);
    return worked;
}
