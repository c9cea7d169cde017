// Times the whole receiver on a GPU, from pinned memory to decisions, beside a bare upload.
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "gpu/bench/gpu_bench.h"
#include "gpu/cuda_detector.h"
#include "gpu/cuda_receiver.h"
#include "tests/bench/bench.h"
#include "tests/support/link.h"

#define EBN0_DB 7.0
// MSD-7 makes 3.5e-4 with perfect synchronisation. Speed bought with errors does not count.
#define WORST_ERROR_RATE 5e-4

enum {
    BITS = 1 << 24, // 1.9 GB, beside which a pass's cold start and last flush are a few percent
    BLOCK_SAMPLES = 1 << 24,
};

struct trial {
    const struct test_signal *signal; // with its samples in pinned memory
    struct receiver *receiver;
    uint64_t pass_first_sample;
    int64_t pass_first_bit; // negative until it has come
    uint64_t sent_bits, right_bits;
    struct error *error;
    bool ok;
};

static void count_right_bits(void *context, const struct decisions *decisions)
{
    struct trial *trial = context;
    if (decisions->margins[0] == 0 && decisions->link.channel_power == 0)
        return; // it stands in for the sample that is lost between passes
    const struct generator_settings *link = &trial->signal->settings;
    if (trial->pass_first_bit < 0)
        trial->pass_first_bit =
            (int64_t)decisions->first_bit -
            llround((decisions->first_sample - (double)trial->pass_first_sample) *
                    link->bit_rate_hz / link->sample_rate_hz);
    const uint64_t first = decisions->first_bit - (uint64_t)trial->pass_first_bit;
    if (first > BITS - decisions->count)
        return;
    const uint8_t *sent = trial->signal->bits + first;
    unsigned right = 0;
    for (size_t bit = 0; bit < decisions->count; bit++)
        right += (decisions->margins[bit] > 0) == sent[bit];
    trial->right_bits += right;
}

// The loss at the end starts each pass cold.
static void receive(void *context)
{
    struct trial *trial = context;
    const struct test_signal *signal = trial->signal;
    trial->pass_first_bit = -1;
    trial->ok = trial->ok &&
                trial->receiver->push(trial->receiver, signal->samples, signal->sample_count,
                                      trial->error) &&
                trial->receiver->lose(trial->receiver, 1, trial->error);
    trial->pass_first_sample += signal->sample_count + 1;
    trial->sent_bits += BITS;
}

static bool time_receiver(const char *name, const struct test_signal *signal,
                          struct receiver_settings settings, double upload_s, struct error *error)
{
    struct trial trial = {.signal = signal, .error = error, .ok = true};
    const struct cuda_channel channel = {settings, {count_right_bits, &trial}};
    trial.receiver = cuda_receiver_create(
        &channel, 1, getenv("BS") ? (size_t)atol(getenv("BS")) : BLOCK_SAMPLES, 0, error);
    if (!trial.receiver)
        return false;
    const double seconds = median_seconds(receive, &trial);
    receiver_destroy(trial.receiver);
    if (!trial.ok)
        return false;
    const double samples_per_s = (double)signal->sample_count / seconds;
    printf("%-16s%8.2f%12.0f%14.0f %%", name, samples_per_s / 1e9,
           samples_per_s / settings.sample_rate_hz, 100 * upload_s / seconds);
    if (signal->settings.ebn0_db != EBN0_DB)
        return puts("") >= 0;
    const double error_rate = 1 - (double)trial.right_bits / (double)trial.sent_bits;
    printf("%12.2e\n", error_rate);
    return error_rate <= WORST_ERROR_RATE || error_set(error, "too many bits were wrong");
}

static bool time_on_signal(const struct test_signal *signal, size_t bytes, struct error *error)
{
    double upload_s = 0;
    if (!gpu_time_upload(signal->samples, bytes, &upload_s, error))
        return false;
    printf("%-16s%8.2f    (%.1f GB/s)\n", "upload alone",
           (double)signal->sample_count / upload_s / 1e9, (double)bytes / upload_s / 1e9);
    const struct receiver_settings usual = settings_to_receive(signal, 2e6);
    if (signal->settings.ebn0_db != EBN0_DB)
        return time_receiver("noise", signal, usual, upload_s, error);
    struct receiver_settings trellis = usual;
    trellis.detection.kind = DETECTOR_TRELLIS;
    struct receiver_settings wide = usual;
    wide.search_range_hz = 10e6;
    return time_receiver("MSD-7", signal, usual, upload_s, error) &&
           time_receiver("trellis", signal, trellis, upload_s, error) &&
           time_receiver("+-10 MHz", signal, wide, upload_s, error);
}

static bool time_on_link(double ebn0_db, struct error *error)
{
    struct test_signal signal = test_signal_make(usual_link(ebn0_db), BITS);
    const size_t bytes = signal.sample_count * iq_sample_bytes(signal.settings.format);
    struct test_signal pinned = signal;
    pinned.samples = cuda_allocate_pinned(bytes, error);
    const bool ok = pinned.samples && memcpy(pinned.samples, signal.samples, bytes) &&
                    time_on_signal(&pinned, bytes, error);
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
           "%-16s%8s%12s%16s%12s\n",
           device.name, EBN0_DB, "", "GS/s", "real times", "of the upload", "errors");
    return time_on_link(EBN0_DB, error) && time_on_link(NOISE_ALONE_DB, error);
}
