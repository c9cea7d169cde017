// Times the whole receiver on one thread, from raw samples in memory to decisions.
#include <stdio.h>

#include "dsp/cpu_detector.h"
#include "gpu/cuda_detector.h"
#include "tests/bench/bench.h"
#include "tests/support/link.h"

#define EBN0_DB 7.0
// MSD-7 makes 3.5e-4 with perfect synchronisation. Speed bought with errors does not count.
#define WORST_ERROR_RATE 5e-4

enum {
    BITS = 1000000
};

struct trial {
    const struct test_signal *signal;
    struct receiver *receiver;
    struct reception reception;
    struct error *error;
    bool ok;
};

// The loss at the end starts each pass cold. Only the first pass is recorded.
static void receive(void *context)
{
    struct trial *trial = context;
    trial->ok = trial->ok &&
                receiver_push(trial->receiver, trial->signal->samples, trial->signal->sample_count,
                              trial->error) &&
                receiver_skip(trial->receiver, 1, trial->error);
}

// Prints the rate, and gives the share of wrong bits.
static bool time_signal(const struct test_signal *signal, struct detector *detector,
                        enum simd_level simd, double *error_rate, struct error *error)
{
    struct receiver_settings settings = settings_to_receive(signal, 2e6);
    settings.simd = simd;
    struct trial trial = {.signal = signal, .reception = reception_make(BITS), .error = error};
    trial.receiver = receiver_create(&settings, detector, reception_sink(&trial.reception), error);
    trial.ok = trial.receiver != NULL;
    if (trial.ok) {
        printf("%10.1f", (double)signal->sample_count / 1e6 / median_seconds(receive, &trial));
        *error_rate = (double)count_errors(signal, &trial.reception, 0, BITS) / BITS;
    }
    receiver_destroy(trial.receiver);
    reception_free(&trial.reception);
    return trial.ok;
}

// Takes over the detector, which is NULL if it could not be made.
static bool time_back_end(struct detector *detector, enum simd_level simd,
                          const struct test_signal *noise, const struct test_signal *signal,
                          struct error *error)
{
    if (!detector)
        return false;
    printf("%-5s%-17s", detector->name, simd_level_name(simd));
    double error_rate = 1;
    const bool ok = time_signal(noise, detector, simd, &error_rate, error) &&
                    time_signal(signal, detector, simd, &error_rate, error);
    detector->destroy(detector);
    if (!ok)
        return false;
    printf("%12.1e\n", error_rate);
    return error_rate <= WORST_ERROR_RATE || error_set(error, "too many bits were wrong");
}

bool bench_receiver(struct error *error)
{
    const struct detector_settings settings = {PREMOD_BESSEL6, 7};
    struct test_signal noise = test_signal_make(usual_link(NOISE_ALONE_DB), BITS);
    struct test_signal signal = test_signal_make(usual_link(EBN0_DB), BITS);
    printf("\nWhole receiver on one thread, MS/s (ci16, 28 samples a bit, N = 7; real time is 56)\n"
           "%-22s%10s%7.0f dB%12s\n",
           "", "noise", EBN0_DB, "error rate");

    bool ok = true;
    const enum simd_level best = simd_best_level();
    for (enum simd_level level = 0; ok && level <= best; level++)
        ok = time_back_end(cpu_detector_create(&settings, level, error), level, &noise, &signal,
                           error);
    struct cuda_device device;
    if (ok && cuda_find_device(0, &device, error))
        ok = time_back_end(cuda_detector_create(&settings, 0, error), best, &noise, &signal, error);
    test_signal_free(&noise);
    test_signal_free(&signal);
    return ok;
}
