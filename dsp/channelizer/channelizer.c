// Decodes each block, transforms it, and takes every sub-band from its bins.
#include "dsp/channelizer/channelizer.h"

#include <fftw3.h>

#include "dsp/base/kernels.h"
#include "dsp/base/memory.h"
#include "dsp/base/numbers.h"
#include "dsp/channelizer/kernels.h"

enum {
    PART_SAMPLES =
        1 << 14, // at least; some tens of microseconds, which is worth waking a thread for
    // FFTW is slower if its input and output lie a multiple of 4 kB apart.
    STAGGER_SAMPLES = 17 * (CACHE_LINE_BYTES / sizeof(float complex)),
};

struct channel {
    struct subband subband;
    fftwf_plan inverse;
    float *weights; // each stands twice, for I and for Q
    float complex *samples;
};

// One thread's. The spectrum has room on either side, for bins from its other end.
struct workspace {
    float complex *block, *spectrum;
};

// Places are in input samples, and block b finishes those from b hops on.
struct channelizer {
    struct channelizer_design design;
    enum iq_format format;
    const struct base_kernels *base;
    const struct channelizer_kernels *kernels;
    fftwf_plan forward;
    int64_t room_samples, part_samples;
    size_t margin_bins; // how far the sub-bands reach beyond either end of the spectrum

    int64_t released, finished, position; // the sub-bands hold what lies between the first two
    int64_t first_kept;                   // the input from here to `position` is in `kept`
    uint8_t *kept;

    // During a write.
    const uint8_t *written;             // the input from `position` on
    int64_t written_end, finishing_end; // between writes, the second is `finished`
    size_t part_count;
    double *part_energies;

    size_t thread_count;
    struct workspace *workspaces;
    size_t channel_count, created_count;
    struct channel channels[];
};

static int64_t earlier(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static int64_t later(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

// The sub-band's samples that lie before an input sample.
static int64_t count_before(const struct channel *channel, int64_t sample)
{
    const size_t decimation = channel->subband.decimation;
    return (sample + (int64_t)decimation - 1) >> __builtin_ctzl(decimation);
}

// ---- One block

// Gives zeros where there is no input. Returns the energy.
static float decode(const struct channelizer *self, int64_t first, int64_t end,
                    float complex *samples)
{
    const int64_t sample_bytes = (int64_t)iq_sample_bytes(self->format);
    float energy = 0;
    for (int64_t at = first, stop; at < end; at = stop) {
        const uint8_t *raw = NULL;
        stop = end;
        if (at < self->first_kept) {
            stop = earlier(end, self->first_kept);
        } else if (at < self->position) {
            stop = earlier(end, self->position);
            raw = self->kept + (at - self->first_kept) * sample_bytes;
        } else if (at < self->written_end) {
            stop = earlier(end, self->written_end);
            raw = self->written + (at - self->position) * sample_bytes;
        }
        if (raw)
            energy +=
                self->base->decode(self->format, raw, (size_t)(stop - at), samples + (at - first));
        else
            memset(samples + (at - first), 0, (size_t)(stop - at) * sizeof *samples);
    }
    return energy;
}

// Appends the sub-band's samples for the input from `first` to `end`, of the block from `start`.
static void take_subband(const struct channelizer *self, const struct workspace *room,
                         const struct channel *channel, int64_t start, int64_t first, int64_t end)
{
    const struct subband *subband = &channel->subband;
    const int64_t from = count_before(channel, first);
    const size_t count = (size_t)(count_before(channel, end) - from);
    float complex *samples = channel->samples + (from - count_before(channel, self->released));
    // There are more sub-bands than the CPU's own prefetcher follows.
    for (size_t at = 0; at < count; at += CACHE_LINE_BYTES / sizeof *samples)
        __builtin_prefetch(samples + at, 1);

    const ptrdiff_t turn = subband->first_bin < 0 ? (ptrdiff_t)self->design.block_samples : 0;
    float complex *gathered = room->block, *inverse = room->block + subband->bins;
    self->kernels->gather(subband, room->spectrum + subband->first_bin + turn,
                          channel->weights + 2 * subband->bins, gathered);
    fftwf_execute_dft(channel->inverse, gathered, inverse);
    memcpy(samples, inverse + (from - count_before(channel, start)), count * sizeof *samples);
}

// Finishes the input from `first` to `end`, which lie within one hop. Returns its energy.
static float run_block(const struct channelizer *self, const struct workspace *room, int64_t first,
                       int64_t end)
{
    const size_t bins = self->design.block_samples, margin = self->margin_bins;
    const int64_t hop_start = first - first % (int64_t)self->design.hop_samples;
    const int64_t start = hop_start - (int64_t)self->design.overlap_samples / 2;
    decode(self, start, first, room->block);
    const float energy = decode(self, first, end, room->block + (first - start));
    decode(self, end, start + (int64_t)bins, room->block + (end - start));
    fftwf_execute_dft(self->forward, room->block, room->spectrum);
    memcpy(room->spectrum - margin, room->spectrum + bins - margin,
           margin * sizeof *room->spectrum);
    memcpy(room->spectrum + bins, room->spectrum, margin * sizeof *room->spectrum);

    for (size_t place = 0; place < self->channel_count; place++)
        take_subband(self, room, &self->channels[place], start, first, end);
    return energy;
}

// ---- The stream

static int64_t round_down(int64_t sample, int64_t step)
{
    return sample - sample % step;
}

size_t channelizer_begin(struct channelizer *self, const void *raw, size_t *count)
{
    *count =
        raw ? fewer(*count, (size_t)(self->released + self->room_samples - self->position)) : 0;
    self->written = raw;
    self->written_end = self->position + (int64_t)*count;
    const int64_t whole_end =
        round_down(self->written_end - (int64_t)self->design.overlap_samples / 2,
                   (int64_t)self->design.hop_samples);
    self->finishing_end = raw ? later(whole_end, self->finished) : self->position;
    const int64_t length =
        self->finishing_end - round_down(self->finished, (int64_t)self->design.hop_samples);
    return self->part_count = self->finishing_end == self->finished
                                  ? 0
                                  : (size_t)((length - 1) / self->part_samples + 1);
}

void channelizer_run_part(struct channelizer *self, size_t part, size_t thread)
{
    const int64_t hop = (int64_t)self->design.hop_samples;
    const int64_t first = round_down(self->finished, hop) + (int64_t)part * self->part_samples;
    const int64_t end = earlier(first + self->part_samples, self->finishing_end);
    double energy = 0;
    for (int64_t at = first; at < end; at += hop)
        energy += (double)run_block(self, &self->workspaces[thread], later(at, self->finished),
                                    earlier(at + hop, end));
    self->part_energies[part] = energy;
}

// Keeps the input from the start of the first block that is not finished.
static void keep_input(struct channelizer *self)
{
    const int64_t bytes = (int64_t)iq_sample_bytes(self->format);
    const int64_t first =
        later(self->first_kept, round_down(self->finished, (int64_t)self->design.hop_samples) -
                                    (int64_t)self->design.overlap_samples / 2);
    const int64_t first_new = later(first, self->position);
    if (first > self->first_kept && first < first_new)
        memmove(self->kept, self->kept + (first - self->first_kept) * bytes,
                (size_t)((first_new - first) * bytes));
    if (first_new < self->written_end)
        memcpy(self->kept + (first_new - first) * bytes,
               self->written + (first_new - self->position) * bytes,
               (size_t)((self->written_end - first_new) * bytes));
    self->first_kept = first;
}

double channelizer_end(struct channelizer *self)
{
    self->finished = self->finishing_end;
    keep_input(self);
    self->position = self->written_end;
    double energy = 0;
    for (size_t part = 0; part < self->part_count; part++)
        energy += self->part_energies[part];
    return energy;
}

void channelizer_cancel(struct channelizer *self)
{
    self->finishing_end = self->finished;
}

uint64_t channelizer_waiting_samples(const struct channelizer *self)
{
    return (uint64_t)(self->finished - self->released);
}

const float complex *channelizer_read(const struct channelizer *self, size_t place, size_t *count)
{
    const struct channel *channel = &self->channels[place];
    *count = (size_t)(count_before(channel, self->finishing_end) -
                      count_before(channel, self->released));
    return channel->samples;
}

void channelizer_release(struct channelizer *self)
{
    self->released = self->finished;
}

uint64_t channelizer_count_before(const struct channelizer *self, size_t place, uint64_t more)
{
    return (uint64_t)count_before(&self->channels[place], self->position + (int64_t)more);
}

void channelizer_skip(struct channelizer *self, uint64_t count)
{
    self->position += (int64_t)count;
    self->first_kept = self->released = self->finished = self->finishing_end = self->position;
}

// ---- The sub-bands

const struct subband *channelizer_tune(struct channelizer *self, size_t place,
                                       double offset_cycles_per_sample)
{
    struct channel *channel = &self->channels[place];
    struct subband *subband = &channel->subband;
    *subband = subband_design(&self->design, subband->decimation, offset_cycles_per_sample);
    subband_response(subband, channel->weights);
    for (size_t at = 3 * subband->bins; at-- > 0;)
        channel->weights[2 * at] = channel->weights[2 * at + 1] = channel->weights[at];

    // The spectrum's ends meet at 0 Hz.
    const ptrdiff_t first_bin = subband->first_bin;
    const ptrdiff_t beyond = first_bin < 0
                                 ? first_bin + (ptrdiff_t)(subband->bins + subband->upper_bins)
                                 : (ptrdiff_t)subband->lower_bins - first_bin;
    self->margin_bins = (size_t)later((int64_t)self->margin_bins, beyond);
    return subband;
}

void channelizer_remove(struct channelizer *self, size_t place)
{
    const struct channel removed = self->channels[place];
    self->channel_count--;
    for (size_t at = place; at < self->channel_count; at++)
        self->channels[at] = self->channels[at + 1];
    self->channels[self->channel_count] = removed;
}

// ---- Making and ending

// A measured plan could differ from one run to the next, and the rounding with it.
static fftwf_plan plan(size_t count, float complex *from, float complex *to, int sign,
                       struct error *error)
{
    fftwf_plan made =
        fftwf_plan_dft_1d((int)count, from, to, sign, FFTW_ESTIMATE | FFTW_DESTROY_INPUT);
    if (!made)
        error_set(error, "FFTW cannot plan a transform of %zu points", count);
    return made;
}

static bool create_workspaces(struct channelizer *self, size_t threads, struct error *error)
{
    const size_t bins = self->design.block_samples;
    if (!(self->workspaces = allocate_aligned(threads * sizeof *self->workspaces, error)))
        return false;
    for (; self->thread_count < threads; self->thread_count++) {
        float complex *block =
            allocate_aligned((3 * bins + STAGGER_SAMPLES) * sizeof *block, error);
        if (!block)
            return false;
        self->workspaces[self->thread_count] =
            (struct workspace){block, block + bins + bins / 2 + STAGGER_SAMPLES};
    }
    self->forward =
        plan(bins, self->workspaces->block, self->workspaces->spectrum, FFTW_FORWARD, error);
    return self->forward != NULL;
}

static bool create_channel(struct channelizer *self, size_t decimation, struct error *error)
{
    struct channel *channel = &self->channels[self->created_count++];
    self->channel_count++;
    channel->subband.decimation = decimation;
    const size_t bins = self->design.block_samples / decimation;
    const size_t samples = (size_t)self->room_samples / decimation + 1;
    float complex *block = self->workspaces->block;
    return (channel->weights = allocate_aligned(3 * bins * sizeof(float complex), error)) &&
           (channel->samples = allocate_aligned(samples * sizeof(float complex), error)) &&
           (channel->inverse = plan(bins, block, block + bins, FFTW_BACKWARD, error));
}

struct channelizer *channelizer_create(const struct channelizer_settings *settings,
                                       struct error *error)
{
    struct channelizer *self =
        allocate_aligned(sizeof *self + settings->subband_count * sizeof *self->channels, error);
    if (!self)
        return NULL;
    self->design = settings->design;
    self->format = settings->format;
    self->base = base_kernels_for(settings->simd);
    self->kernels = channelizer_kernels_for(settings->simd);
    self->room_samples = (int64_t)settings->room_samples;
    self->part_samples = later(PART_SAMPLES, (int64_t)self->design.hop_samples);
    const size_t most_parts = settings->room_samples / (size_t)self->part_samples + 2;
    bool worked = (self->kept = allocate_aligned(
                       self->design.block_samples * iq_sample_bytes(self->format), error)) &&
                  (self->part_energies = allocate_aligned(most_parts * sizeof(double), error)) &&
                  create_workspaces(self, settings->threads, error);
    for (size_t place = 0; worked && place < settings->subband_count; place++)
        worked = create_channel(self, settings->decimations[place], error);
    if (worked)
        return self;
    channelizer_destroy(self);
    return NULL;
}

void channelizer_destroy(struct channelizer *self)
{
    if (!self)
        return;
    for (size_t place = 0; place < self->created_count; place++) {
        fftwf_destroy_plan(self->channels[place].inverse);
        free(self->channels[place].weights);
        free(self->channels[place].samples);
    }
    fftwf_destroy_plan(self->forward);
    for (size_t thread = 0; thread < self->thread_count; thread++)
        free(self->workspaces[thread].block);
    free(self->workspaces);
    free(self->part_energies);
    free(self->kept);
    free(self);
}
