// The CUDA half of the benchmark in tests/bench. None of it is linked into the programs.
#pragma once

#ifdef __cplusplus
extern "C" {
#endif

#include "dsp/pcmfm/detector.h"

enum {
    BASELINE_MAX_WINDOW_BITS = 9,
    PAPER_SAMPLES_PER_BIT = 28,
};

// Each runs a kernel on a block in host memory, leaves the soft bits there, and gives the median
// time of the kernel alone. All the block's segments have the same window.
bool gpu_time_kernel(enum premod premod, struct detector_slot block, size_t segments,
                     double *seconds, struct error *error);

struct baseline_block {
    int window_bits;
    int samples_per_bit;     // the paper's, or SAMPLES_PER_BIT
    const float *references; // all 2^N waveforms, as interleaved I and Q
    const float *samples;    // with context, laid out as segment_samples but with that many rows
    float *soft;
};

bool gpu_time_baseline(struct baseline_block block, size_t segments, double *seconds,
                       struct error *error);

// The median time that pinned memory takes to go to the device.
bool gpu_time_upload(const uint8_t *pinned, size_t bytes, double *seconds, struct error *error);

// What a large copy within the device's memory reads and writes.
bool gpu_measure_bandwidth(double *bytes_per_s, struct error *error);

// cuSOLVER's LU with partial pivoting: turns `b` into the solution, and gives the median time from
// a matrix that is on the device already.
bool gpu_solve_by_lu(const double *matrix, double *b, int n, double *seconds, struct error *error);

// When one block's stages began and ended, from the start of the trace.
struct block_trace {
    double upload_us, kernel_us, download_us, done_us;
};

// Runs full blocks through a CUDA detector, two in flight as in the receiver.
bool gpu_trace_blocks(struct detector *detector, struct block_trace *traces, size_t blocks,
                      struct error *error);

#ifdef __cplusplus
}
#endif
