#include "dsp/scan/trial_demodulation.h"

#include "dsp/pcm/biphase.h"
#include "dsp/pcmfm/cpu_detector.h"
#include "dsp/receiver/host_receiver.h"

enum {
    BLOCK_SAMPLES = 1 << 16
};

// Lock outlasts a burst by up to 300 bits, and may bridge the pause before the next. Such a pause
// shows in the soft bits: their mean magnitude over a few bits falls to a share of its usual value.
static const float RECENT_BITS = 8, USUAL_BITS = 256, FAINT_SHARE = 0.3f;

struct collector {
    struct biphase biphase;
    struct bit_list *line;
    size_t bits, first_locked_sample;
    bool is_in_gap;
    float recent_magnitude, usual_magnitude;
    struct link_estimate sums; // over the bits of the line
};

static void keep_bit(struct collector *collector, float soft)
{
    struct bit_list *line = collector->line;
    collector->recent_magnitude += (fabsf(soft) - collector->recent_magnitude) / RECENT_BITS;
    collector->usual_magnitude += (fabsf(soft) - collector->usual_magnitude) / USUAL_BITS;
    line->follows_gap[line->count] =
        collector->is_in_gap ||
        collector->recent_magnitude < FAINT_SHARE * collector->usual_magnitude;
    line->bits[line->count++] = soft > 0;
    collector->is_in_gap = false;
}

static void take_bits(void *context, const struct soft_bits *bits)
{
    struct collector *collector = context;
    struct bit_list *line = collector->line;
    const struct link_estimate *link = &bits->link;
    const size_t count = fewer(bits->count, BIT_LIST_CAPACITY - line->count);
    collector->bits += count;
    collector->is_in_gap |= !link->locked;
    if (!link->locked)
        return;
    if (line->count == 0)
        collector->first_locked_sample = (size_t)fmax(bits->first_sample, 0);
    for (size_t bit = 0; bit < count; bit++)
        keep_bit(collector, bits->soft[bit]);
    const double weight = (double)count;
    collector->sums.channel_power += weight * link->channel_power;
    collector->sums.signal_energy += weight * link->signal_energy;
    collector->sums.noise_density += weight * link->noise_density;
    collector->sums.frequency_offset_hz += weight * link->frequency_offset_hz;
    collector->sums.bit_rate_hz += weight * link->bit_rate_hz;
    collector->sums.mod_index += weight * link->mod_index;
}

static void take_halves(void *context, const struct soft_bits *halves)
{
    biphase_take(&((struct collector *)context)->biphase, halves);
}

static struct hearing hearing_of(const struct collector *collector)
{
    const struct link_estimate *sums = &collector->sums;
    const double locked_bits = (double)collector->line->count;
    if (locked_bits == 0)
        return (struct hearing){.bits = collector->bits};
    return (struct hearing){
        .bits = collector->bits,
        .locked_bits = collector->line->count,
        .first_locked_sample = collector->first_locked_sample,
        .frequency_offset_hz = sums->frequency_offset_hz / locked_bits,
        .bit_rate_hz = sums->bit_rate_hz / locked_bits,
        .mod_index = sums->mod_index / locked_bits,
        .ebn0 = sums->signal_energy / sums->noise_density,
        .power = sums->channel_power / locked_bits,
    };
}

static bool push_excerpt(struct receiver *receiver, struct excerpt excerpt,
                         const struct bit_list *line, struct error *error)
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
    struct collector collector = {.biphase.sink = {.take = take_bits, .context = &collector},
                                  .line = line};
    const struct bit_sink sink = {.take = audition->pairs_halves ? take_halves : take_bits,
                                  .context = &collector};
    line->count = 0;

    struct receiver *receiver = host_receiver_create(settings, detector, sink, error);
    const bool worked = receiver && push_excerpt(receiver, excerpt, line, error);
    audition->hearing = hearing_of(&collector);
    receiver_destroy(receiver);
    detector->destroy(detector);
    return worked;
}
