// Estimates the time of the whole run both ways, from the costs in daemon/pipeline/cost.h. The
// cores, the GPU and the reading work side by side, so a run takes as long as the slowest of them.
#include "daemon/pcmfm/demod/backend_choice.h"

#include <math.h>

#include "daemon/pcmfm/demod/splice.h"
#include "daemon/pipeline/cost.h"
#include "daemon/pipeline/placement.h"

// These are from the GPU host of docs/performance.md.
static const double GPU_OPENING_S = 0.6;      // with its closing
static const double READER_BYTES_PER_S = 6e9; // one thread, from the page cache
static const double ALL_READERS_BYTES_PER_S = 2e10;
static const double PIPE_BYTES_PER_S = 2e9;
// A pipe may never end. A wrong guess of a GPU then costs only its opening.
static const double PIPE_LENGTH_S = 3600;

// In seconds.
struct work {
    double cores, longest_on_one_core, gpu;
    bool opens_gpu;
};

static void add_channel(struct work *work, const struct receiver_settings *channel,
                        enum placement placement, double length_s, bool has_chunks)
{
    work->opens_gpu |= placement != PLACEMENT_HOST;
    if (placement == PLACEMENT_WHOLE_GPU) {
        work->gpu += length_s * cost_on_gpu(channel);
        return;
    }
    const double cost = cost_on_core(channel) -
                        (placement == PLACEMENT_HOST ? 0 : cost_of_detector_on_core(channel));
    const double piece_s =
        has_chunks ? fmin(length_s, CHUNK_BITS / channel->bit_rate_hz) : length_s;
    work->cores += length_s * cost;
    work->longest_on_one_core = fmax(work->longest_on_one_core, piece_s * cost);
}

static double estimate_run_s(const struct settings *settings, struct capture_size capture,
                             double threads, bool auto_is_cpu)
{
    const struct input_config *input = &settings->input;
    const bool is_pipe = capture.samples == 0;
    const double length_s =
        is_pipe ? PIPE_LENGTH_S : (double)capture.samples / input->sample_rate_hz;
    struct work work = {0};
    for (size_t index = 0; index < settings->channel_count; index++) {
        const struct channel_config *channel = &settings->channels[index];
        const struct receiver_settings receiver = backend_settings(input, channel);
        add_channel(&work, &receiver, placement_of(channel, auto_is_cpu), length_s,
                    !is_pipe && !capture.has_breaks);
    }
    const double bytes = length_s * input->sample_rate_hz * (double)iq_sample_bytes(input->format);
    const double reading_s =
        bytes /
        (is_pipe ? PIPE_BYTES_PER_S : fmin(threads * READER_BYTES_PER_S, ALL_READERS_BYTES_PER_S));
    return (work.opens_gpu ? GPU_OPENING_S : 0) +
           fmax(fmax(work.cores / threads, work.longest_on_one_core), fmax(work.gpu, reading_s));
}

bool cpu_is_faster(const struct settings *settings, struct capture_size capture, size_t threads)
{
    return estimate_run_s(settings, capture, (double)threads, true) <=
           estimate_run_s(settings, capture, (double)threads, false);
}
