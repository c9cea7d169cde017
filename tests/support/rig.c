#include "tests/support/rig.h"

#include <stdlib.h>

#include "dsp/pcmfm/cpu_detector.h"
#include "gpu/receiver/cuda_receiver.h"
#include "tests/support/gpu_check.h"

enum {
    GPU_BLOCK_SAMPLES = 1 << 17
};

void rig_prepare(struct rig *rig, void **state, struct generator_settings link, size_t bits)
{
    const bool is_on_gpu = *state && *(enum simd_level *)*state == ON_A_GPU;
    if (is_on_gpu)
        gpu_or_skip();
    const enum simd_level simd = *state && !is_on_gpu ? level_under_test(state) : simd_best_level();
    *rig = (struct rig){.signal = test_signal_make(link, bits), .is_on_gpu = is_on_gpu};
    rig->settings = settings_to_receive(&rig->signal, NOMINAL_BIT_RATE_HZ);
    rig->settings.frequency_offset_hz = 1e5 * trunc(link.frequency_offset_hz / 1e5);
    rig->settings.simd = simd;
    rig->settings.resampler = link.format < IQ_CI8 ? RESAMPLER_FUSED : RESAMPLER_LIQUID;
}

struct receiver *rig_create_receiver(struct rig *rig, struct bit_sink sink,
                                     size_t gpu_block_samples)
{
    struct error *error = &rig->error;
    if (rig->is_on_gpu)
        return must_have(cuda_receiver_create(&(struct cuda_channel){rig->settings, sink}, 1,
                                              gpu_block_samples, gpu_or_skip(), error),
                         error);
    rig->detector = cpu_detector_create(PREMOD_BESSEL6, rig->settings.simd, error);
    return must_have(host_receiver_create(&rig->settings, rig->detector, sink, error), error);
}

void rig_open(struct rig *rig)
{
    rig->reception = reception_make(rig->signal.bit_count + 100);
    struct bit_sink sink = reception_sink(&rig->reception);
    sink.eye = rig->eye = must_have(eye_create(&rig->error), &rig->error);
    rig->receiver = rig_create_receiver(rig, sink, GPU_BLOCK_SAMPLES);
}

void rig_start(struct rig *rig, void **state, struct generator_settings link, size_t bits)
{
    rig_prepare(rig, state, link, bits);
    rig_open(rig);
}

static void close_receiver(struct rig *rig)
{
    assert_false(rig->reception.out_of_order);
    receiver_destroy(rig->receiver);
    if (rig->detector)
        rig->detector->destroy(rig->detector);
    free(rig->eye);
}

void rig_end(struct rig *rig)
{
    close_receiver(rig);
    reception_free(&rig->reception);
    test_signal_free(&rig->signal);
}

bool rig_push(struct rig *rig, double samples)
{
    const size_t count = (size_t)fmin(samples, (double)(rig->signal.sample_count - rig->position));
    assert_true(rig->receiver->push(rig->receiver, test_signal_at(&rig->signal, rig->position),
                                    count, &rig->error));
    rig->position += count;
    return rig->position < rig->signal.sample_count;
}

void rig_flush(struct rig *rig)
{
    assert_true(rig->receiver->flush(rig->receiver, &rig->error));
}

double rig_bits_so_far(const struct rig *rig)
{
    return (double)rig->position * rig->signal.settings.bit_rate_hz /
           rig->signal.settings.sample_rate_hz;
}

size_t rig_push_with_cuts_and_pauses(struct rig *rig, int pauses, uint64_t *seed)
{
    for (int pause = 0; pause < pauses; pause++) {
        rig_push(rig, draw(seed, 5000, 25000));
        rig_flush(rig);
        assert_near(rig->reception.count, rig_bits_so_far(rig), 1.5);
    }
    const size_t first_bit = rig->reception.count;
    while (rig_push(rig, exp(draw(seed, -1, 10))))
        if (draw(seed, 0, 1) < 0.3)
            assert_true(rig->receiver->drain(rig->receiver, &rig->error));
    rig_flush(rig);
    return first_bit;
}

struct reception rig_receive_unbroken(const struct rig *rig, struct receiver_settings settings)
{
    struct rig whole = {.signal = rig->signal, .settings = settings, .is_on_gpu = rig->is_on_gpu};
    rig_open(&whole);
    rig_push(&whole, INFINITY);
    rig_flush(&whole);
    close_receiver(&whole);
    return whole.reception;
}

void rig_assert_as_if_unbroken(const struct rig *rig, size_t first_bit)
{
    struct reception whole = rig_receive_unbroken(rig, rig->settings);
    const size_t count = whole.count - first_bit;
    assert_int_equal(rig->reception.count, whole.count);
    assert_memory_equal(rig->reception.soft + first_bit, whole.soft + first_bit,
                        count * sizeof(float));
    assert_memory_equal(rig->reception.locked + first_bit, whole.locked + first_bit, count);
    reception_free(&whole);
}
