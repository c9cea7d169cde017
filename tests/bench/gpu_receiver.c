// Times the whole receiver on a GPU, from pinned memory to decisions, beside a bare upload.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "dsp/base/numbers.h"
#include "dsp/pcm/kernels.h"
#include "gpu/bench/gpu_bench.h"
#include "gpu/pcmfm/cuda_detector.h"
#include "gpu/receiver/cuda_receiver.h"
#include "tests/bench/bench.h"
#include "tests/support/link.h"

enum {
    LAP_BLOCKS = 5,             // each nearly the longest that the receiver takes
    BITS = LAP_BLOCKS * 819200, // 460 MB, several times any cache
    LAP_WORDS = BITS / WORD_BITS,
};

// The signal is sent over and over. Its clock runs on from one lap into the next.
struct trial {
    const struct test_signal *signal; // with its samples in pinned memory
    const struct pcm_kernels *kernels;
    uint32_t *sent_words;
    struct receiver *receiver;
    uint64_t sent_bits, right_bits;
    struct error *error;
    bool ok;
};

// The receiver's thread runs this too, so it compares whole words as the line decoder would.
static void count_right_bits(void *context, const struct soft_bits *decisions)
{
    struct trial *trial = context;
    const size_t word = decisions->first_bit / WORD_BITS, within = decisions->first_bit % WORD_BITS;
    const uint64_t around = (uint64_t)trial->sent_words[word % LAP_WORDS] << WORD_BITS |
                            trial->sent_words[(word + 1) % LAP_WORDS];
    const uint32_t sent = (uint32_t)(around << within >> WORD_BITS);
    float padded[WORD_BITS];
    const struct soft_signs signs =
        trial->kernels->signs(pad_to_word(decisions->soft, decisions->count, padded));
    trial->right_bits += (uint64_t)count_ones((signs.positive & sent) | (signs.negative & ~sent));
}

static uint32_t *packed_words_of(const uint8_t *bits)
{
    uint32_t *words = must_allocate(LAP_WORDS, sizeof *words);
    for (size_t bit = 0; bit < BITS; bit++)
        words[bit / WORD_BITS] = words[bit / WORD_BITS] << 1 | bits[bit];
    return words;
}

// As many blocks are in flight after a lap as before it, so its time is that of the steady state.
static void receive_lap(void *context)
{
    struct trial *trial = context;
    trial->ok = trial->ok && trial->receiver->push(trial->receiver, trial->signal->samples,
                                                   trial->signal->sample_count, trial->error);
    trial->sent_bits += BITS;
}

static bool time_receiver(const char *name, const struct test_signal *signal,
                          struct receiver_settings settings, struct error *error)
{
    struct trial trial = {.signal = signal,
                          .kernels = pcm_kernels_for(simd_best_level()),
                          .error = error,
                          .ok = true};
    const struct cuda_channel channel = {settings, {.take = count_right_bits, .context = &trial}};
    trial.receiver = cuda_receiver_create(&channel, 1, signal->sample_count / LAP_BLOCKS, 0, error);
    if (!trial.receiver)
        return false;
    trial.sent_words = packed_words_of(signal->bits);
    double upload_s = 0;
    const size_t bytes = signal->sample_count * iq_sample_bytes(settings.format);
    trial.ok = gpu_time_upload(signal->samples, bytes, &upload_s, error);
    const double seconds = trial.ok ? median_seconds(receive_lap, &trial) : 0;
    trial.ok = trial.ok && trial.receiver->flush(trial.receiver, error);
    receiver_destroy(trial.receiver);
    free(trial.sent_words);
    if (!trial.ok)
        return false;
    const double samples_per_s = (double)signal->sample_count / seconds;
    printf("%-16s%8.2f%12.0f%14.1f%14.0f %%", name, samples_per_s / 1e9,
           samples_per_s / settings.sample_rate_hz, (double)bytes / upload_s / 1e9,
           100 * upload_s / seconds);
    if (signal->settings.ebn0_db != EBN0_DB)
        return puts("") >= 0;
    const double error_rate = 1 - (double)trial.right_bits / (double)trial.sent_bits;
    printf("%12.2e\n", error_rate);
    return error_rate <= WORST_ERROR_RATE || error_set(error, "too many bits were wrong");
}

static bool time_on_signal(const char *name, const struct test_signal *signal, struct error *error)
{
    const struct receiver_settings usual = settings_to_receive(signal, 2e6);
    struct receiver_settings bare = usual;
    bare.keeps_tones = bare.keeps_pulses = true;
    if (!time_receiver(name, signal, usual, error) ||
        !time_receiver("  no notch", signal, bare, error))
        return false;
    if (signal->settings.ebn0_db != EBN0_DB)
        return true;
    struct receiver_settings trellis = usual;
    trellis.detection.kind = DETECTOR_TRELLIS;
    struct receiver_settings wide = usual;
    wide.search_range_hz = 10e6;
    return time_receiver("trellis", signal, trellis, error) &&
           time_receiver("+-10 MHz", signal, wide, error);
}

static bool time_on_link(const char *name, struct generator_settings link, size_t fill_bits,
                         struct error *error)
{
    struct test_signal signal = test_signal_make_filled(link, BITS, fill_bits);
    const size_t bytes = signal.sample_count * iq_sample_bytes(signal.settings.format);
    struct test_signal pinned = signal;
    pinned.samples = cuda_allocate_pinned(bytes, 0, error);
    const bool ok = pinned.samples && memcpy(pinned.samples, signal.samples, bytes) &&
                    time_on_signal(name, &pinned, error);
    cuda_free_pinned(pinned.samples);
    test_signal_free(&signal);
    return ok;
}

bool bench_gpu_receiver(struct error *error)
{
    struct cuda_device device;
    if (!cuda_find_device(0, &device, error)) {
        printf("\nWhole receiver on a GPU: skipped, %s\n", error->text);
        return true;
    }
    printf("\nWhole receiver on %s, from pinned memory (ci16, 28 samples a bit, %.0f dB)\n"
           "%-16s%8s%12s%14s%16s%12s\n",
           device.name, EBN0_DB, "", "GS/s", "real times", "upload, GB/s", "of the upload",
           "errors");
    return time_on_link("MSD-7", usual_link(EBN0_DB), 0, error) &&
           time_on_link("noise", usual_link(NOISE_ALONE_DB), 0, error) &&
           time_on_link("fill, 12 dB", usual_link(12), 900, error) &&
           time_on_link("tone, 12 dB", link_with_tones(1), 0, error);
}
