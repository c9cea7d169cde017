// Times a whole receiver with its equalizer, by how much there is for that to do.
#include <stdio.h>
#include <string.h>

#include "dsp/base/numbers.h"
#include "dsp/pcmfm/cpu_detector.h"
#include "gpu/pcmfm/cuda_detector.h"
#include "gpu/receiver/cuda_receiver.h"
#include "tests/bench/bench.h"
#include "tests/bench/whole_receiver.h"

#define ECHO_EBN0_DB 18.0

enum {
    BITS = 1 << 20,
    PARTS_FOR_SIMD = 4, // a core takes only the first part of the signal
    PARTS_FOR_PLAIN_C = 16,
    GPU_BLOCK_SAMPLES = 1 << 23, // as in `pcmfm demod`
};

static const struct {
    const char *name;
    bool equalizes;
    double ebn0_db;
    struct echo echo;
} CASES[] = {
    {"off", false, ECHO_EBN0_DB, {0, 0, 0, 0}},
    {"noise", true, NOISE_ALONE_DB, {0, 0, 0, 0}},
    {"no echo", true, ECHO_EBN0_DB, {0, 0, 0, 0}},
    {"still echo", true, ECHO_EBN0_DB, {0.8, 2.5, 0.4, 0}},
    {"echo at 60 Hz", true, ECHO_EBN0_DB, {0.8, 2.5, 0.4, 60}},
    {"echo at 300 Hz", true, ECHO_EBN0_DB, {0.8, 2.5, 0.4, 300}},
};

static bool time_receiver(const struct test_signal *signal, struct receiver *receiver,
                          struct reception *reception, struct error *error)
{
    double seconds;
    if (!time_whole_receiver(receiver, signal, &seconds, error))
        return false;
    printf("%10.0f", (double)signal->sample_count / 1e6 / seconds);
    const double error_rate =
        (double)count_errors(signal, reception, 0, signal->bit_count) / (double)signal->bit_count;
    reception->count = 0;
    return signal->settings.ebn0_db == NOISE_ALONE_DB || error_rate <= WORST_ERROR_RATE ||
           error_set(error, "too many bits were wrong");
}

static bool time_on_gpu(const struct test_signal *signal, const struct cuda_channel *channel,
                        struct reception *reception, struct error *error)
{
    const size_t bytes = signal->sample_count * iq_sample_bytes(signal->settings.format);
    struct test_signal pinned = *signal;
    pinned.samples = cuda_allocate_pinned(bytes, 0, error);
    const bool ok =
        pinned.samples && memcpy(pinned.samples, signal->samples, bytes) &&
        time_receiver(&pinned, cuda_receiver_create(channel, 1, GPU_BLOCK_SAMPLES, 0, error),
                      reception, error);
    cuda_free_pinned(pinned.samples);
    return ok;
}

static bool time_signal(const struct test_signal *signal, bool equalizes, bool has_gpu,
                        struct error *error)
{
    struct reception reception = reception_make(BITS);
    struct cuda_channel channel = {settings_to_receive(signal, 2e6), reception_sink(&reception)};
    channel.settings.resampler = RESAMPLER_FUSED;
    channel.settings.equalizes = equalizes;
    bool ok = true;
    for (enum simd_level level = 0; ok && level <= simd_best_level(); level++) {
        channel.settings.simd = level;
        struct test_signal part = *signal;
        const size_t parts = level == SIMD_PLAIN ? PARTS_FOR_PLAIN_C : PARTS_FOR_SIMD;
        part.bit_count /= parts;
        part.sample_count /= parts;
        struct detector *detector = cpu_detector_create(PREMOD_BESSEL6, level, error);
        ok = detector &&
             time_receiver(&part,
                           host_receiver_create(&channel.settings, detector, channel.sink, error),
                           &reception, error);
        if (detector)
            detector->destroy(detector);
    }
    ok = ok && (!has_gpu || time_on_gpu(signal, &channel, &reception, error));
    reception_free(&reception);
    return ok;
}

bool bench_equalizer(struct error *error)
{
    struct cuda_device device;
    const bool has_gpu = cuda_find_device(0, &device, error);
    printf("\nWhole receiver with its equalizer, MS/s (fused; ci16, 28 samples a bit)\n%-16s", "");
    for (enum simd_level level = 0; level <= simd_best_level(); level++)
        printf("%10s", simd_level_name(level));
    printf("%10s\n", has_gpu ? "GPU" : "");
    bool ok = true;
    for (size_t i = 0; ok && i < COUNT_OF(CASES); i++) {
        struct generator_settings link = usual_link(CASES[i].ebn0_db);
        link.echo_count = 1;
        link.echoes[0] = CASES[i].echo;
        struct test_signal signal = test_signal_make(link, BITS);
        printf("%-16s", CASES[i].name);
        ok = time_signal(&signal, CASES[i].equalizes, has_gpu, error);
        printf("\n");
        test_signal_free(&signal);
    }
    return ok;
}
