// Estimates the time of the whole run both ways, from the costs in daemon/pipeline/cost.h. The
// cores, the GPU and the reading work side by side, so a run takes as long as the slowest of them.
#include "daemon/pcmfm/demod/backend_choice.h"

#include <math.h>

#include "daemon/pcmfm/demod/splice.h"
#include "daemon/pipeline/band_plan.h"
#include "daemon/pipeline/cost.h"
#include "daemon/pipeline/placement.h"

// These are from the GPU host of docs/performance.md.
static const double GPU_OPENING_S = 0.45;     // with its closing
static const double READER_BYTES_PER_S = 6e9; // one thread, from the page cache
static const double ALL_READERS_BYTES_PER_S = 2e10;
static const double THREADS_EXPONENT = 0.9; // 16 threads do the work of 12
static const double PIPE_BYTES_PER_S = 2e9;
// A pipe may never end. A wrong guess of a GPU then costs only its opening.
static const double PIPE_LENGTH_S = 3600;

// In seconds.
struct work {
    double cores, longest_on_one_core, gpu;
    bool opens_gpu;
};

static void add_on_cores(struct work *work, double cost, double length_s, double longest_piece_s)
{
    work->cores += length_s * cost;
    work->longest_on_one_core =
        fmax(work->longest_on_one_core, fmin(length_s, longest_piece_s) * cost);
}

static struct work add_up_work(const struct settings *settings, double length_s, bool has_chunks,
                               bool auto_is_cpu)
{
    const double piece_bits = has_chunks ? CHUNK_BITS : HUGE_VAL;
    struct work work = {0};
    struct receiver_settings on_host[MAX_CHANNELS] = {0};
    size_t host_count = 0;
    for (size_t index = 0; index < settings->channel_count; index++) {
        const struct receiver_settings channel =
            backend_settings(&settings->input, &settings->channels[index]);
        const enum placement placement = placement_of(&settings->channels[index], auto_is_cpu);
        work.opens_gpu |= placement != PLACEMENT_HOST;
        if (placement == PLACEMENT_HOST)
            on_host[host_count++] = channel;
        else if (placement == PLACEMENT_WHOLE_GPU)
            work.gpu += length_s * cost_on_gpu(&channel);
        else
            add_on_cores(&work, cost_on_core(&channel) - cost_of_detector_on_core(&channel),
                         length_s, piece_bits / channel.bit_rate_hz);
    }
    const struct band_plan band = band_plan_make(on_host, host_count);
    work.cores += length_s * band.cost;
    for (size_t index = 0; index < host_count; index++)
        if (band.decimations[index] == 0)
            add_on_cores(&work, cost_on_core(&on_host[index]), length_s,
                         piece_bits / on_host[index].bit_rate_hz);
    return work;
}

static double estimate_run_s(const struct settings *settings, struct capture_size capture,
                             double threads, bool auto_is_cpu)
{
    const struct input_config *input = &settings->input;
    const bool is_pipe = capture.samples == 0;
    const double length_s =
        is_pipe ? PIPE_LENGTH_S : (double)capture.samples / input->sample_rate_hz;
    const struct work work =
        add_up_work(settings, length_s, !is_pipe && !capture.has_breaks, auto_is_cpu);
    const double bytes = length_s * input->sample_rate_hz * (double)iq_sample_bytes(input->format);
    const double reading_s =
        bytes /
        (is_pipe ? PIPE_BYTES_PER_S : fmin(threads * READER_BYTES_PER_S, ALL_READERS_BYTES_PER_S));
    return (work.opens_gpu ? GPU_OPENING_S : 0) +
           fmax(fmax(work.cores / pow(threads, THREADS_EXPONENT), work.longest_on_one_core),
                fmax(work.gpu, reading_s));
}

bool cpu_is_faster(const struct settings *settings, struct capture_size capture, size_t threads)
{
    return estimate_run_s(settings, capture, (double)threads, true) <=
           estimate_run_s(settings, capture, (double)threads, false);
}
