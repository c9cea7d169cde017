// A receiver of either kind, which a test feeds with a signal piece by piece.
#pragma once

#include "tests/support/check.h"
#include "tests/support/link.h"

#define NOMINAL_BIT_RATE_HZ 2e6

// In place of a SIMD level, for the receiver that runs wholly on a GPU.
#define ON_A_GPU              ((enum simd_level)SIMD_LEVEL_COUNT)
#define ON_HOST_AND_GPU(test) cmocka_unit_test(test), AT_LEVEL(test, "gpu", ON_A_GPU)

struct rig {
    struct test_signal signal;
    struct receiver_settings settings;
    bool is_on_gpu;
    struct detector *detector; // NULL on a GPU
    struct receiver *receiver;
    struct reception reception;
    struct eye *eye;
    size_t position; // the next sample to push or lose
    struct error error;
};

// Makes the signal and the settings, which the test may then change. It skips the test if the
// machine lacks what `state` asks for.
void rig_prepare(struct rig *rig, void **state, struct generator_settings link, size_t bits);
void rig_open(struct rig *rig);
// Both of those.
void rig_start(struct rig *rig, void **state, struct generator_settings link, size_t bits);
void rig_end(struct rig *rig);

// A receiver of the rig's kind, for a test that wraps it in place of calling rig_open.
struct receiver *rig_create_receiver(struct rig *rig, struct bit_sink sink,
                                     size_t gpu_block_samples);

// Returns whether any samples are left.
bool rig_push(struct rig *rig, double samples);
void rig_flush(struct rig *rig);
double rig_bits_so_far(const struct rig *rig);
// Pushes the rest in pieces of any size, and returns the first bit after the last pause.
size_t rig_push_with_cuts_and_pauses(struct rig *rig, int pauses, uint64_t *seed);

// What a new receiver of the rig's kind makes of its signal in one piece.
struct reception rig_receive_unbroken(const struct rig *rig, struct receiver_settings settings);
void rig_assert_as_if_unbroken(const struct rig *rig, size_t first_bit);
