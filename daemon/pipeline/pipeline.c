#include "daemon/pipeline/pipeline.h"

#include <stdlib.h>

#include "daemon/common/clock.h"
#include "daemon/pipeline/backend.h"
#include "dsp/host_receiver.h"

struct pipeline {
    const char *channel_name;
    double samples_per_bit;
    double decided_samples;
    struct backend backend;
    struct receiver *receiver;
    struct meter meter;
    struct encoder encoder;
};

static void take_decisions(void *context, const struct decisions *decisions)
{
    struct pipeline *pipeline = context;
    pipeline->decided_samples =
        decisions->first_sample + (double)decisions->count * pipeline->samples_per_bit;
    meter_take_decisions(&pipeline->meter, decisions);
    encoder_take(&pipeline->encoder, decisions);
}

static bool open_receiver(struct pipeline *pipeline, const struct input_config *input,
                          const struct channel_config *channel, struct error *error)
{
    const struct signal_config *signal = &channel->signal;
    const struct receiver_settings settings = {
        .format = input->format,
        .swap_iq = input->swap_iq,
        .sample_rate_hz = input->sample_rate_hz,
        .bit_rate_hz = signal->bit_rate_hz,
        .frequency_offset_hz = signal->frequency_offset_hz,
        .search_range_hz = signal->search_range_hz.value,
        .mod_index_is_known = signal->mod_index.is_set,
        .mod_index = signal->mod_index.value,
        .premod = signal->premod,
        .resampler = channel->resampler,
        .detection = channel->detector.detection,
        .simd = pipeline->backend.simd,
    };
    const struct decision_sink sink = {.take = take_decisions, .context = pipeline};
    pipeline->receiver = host_receiver_create(&settings, pipeline->backend.detector, sink, error);
    return pipeline->receiver != NULL;
}

struct pipeline *pipeline_create(const struct input_config *input,
                                 const struct channel_config *channel, struct byte_sink output,
                                 struct error *error)
{
    struct pipeline *pipeline = malloc(sizeof *pipeline);
    if (!pipeline) {
        error_set(error, "out of memory for the pipeline");
        return NULL;
    }
    *pipeline = (struct pipeline){
        .channel_name = channel->name,
        .samples_per_bit = input->sample_rate_hz / channel->signal.bit_rate_hz,
        .encoder = {.format = channel->output.format, .sink = output},
    };
    meter_init(&pipeline->meter, input->sample_rate_hz, channel->signal.bit_rate_hz);
    if (backend_open(&pipeline->backend, channel, error) &&
        open_receiver(pipeline, input, channel, error))
        return pipeline;
    pipeline_destroy(pipeline);
    return NULL;
}

void pipeline_destroy(struct pipeline *pipeline)
{
    if (!pipeline)
        return;
    receiver_destroy(pipeline->receiver);
    backend_close(&pipeline->backend);
    free(pipeline);
}

static bool end_step(struct pipeline *pipeline, double began_s, bool worked)
{
    encoder_emit(&pipeline->encoder);
    meter_take_work(&pipeline->meter, clock_now_s() - began_s);
    return worked;
}

bool pipeline_push(struct pipeline *pipeline, struct sample_run run, struct error *error)
{
    const double began_s = clock_now_s();
    if (!end_step(pipeline, began_s,
                  pipeline->receiver->push(pipeline->receiver, run.samples, run.count, error)))
        return false;
    const struct input_energy input = pipeline->receiver->take_input_energy(pipeline->receiver);
    meter_take_samples(&pipeline->meter, input.samples, input.energy);
    return true;
}

bool pipeline_skip(struct pipeline *pipeline, uint64_t samples, struct error *error)
{
    const double began_s = clock_now_s();
    return end_step(pipeline, began_s,
                    pipeline->receiver->lose(pipeline->receiver, samples, error));
}

bool pipeline_drain(struct pipeline *pipeline, struct error *error)
{
    const double began_s = clock_now_s();
    return end_step(pipeline, began_s, pipeline->receiver->drain(pipeline->receiver, error));
}

bool pipeline_flush(struct pipeline *pipeline, struct error *error)
{
    const double began_s = clock_now_s();
    return end_step(pipeline, began_s, pipeline->receiver->flush(pipeline->receiver, error));
}

bool pipeline_finish(struct pipeline *pipeline, struct error *error)
{
    const bool worked = pipeline_flush(pipeline, error);
    encoder_finish(&pipeline->encoder);
    return worked;
}

const char *pipeline_backend_choice(const struct pipeline *pipeline)
{
    return pipeline->backend.choice.text;
}

double pipeline_decided_samples(const struct pipeline *pipeline)
{
    return pipeline->decided_samples;
}

void pipeline_read_status(const struct pipeline *pipeline, enum meter_span span,
                          struct status *status)
{
    status->backend = pipeline->backend.detector->name;
    status->channel.name = pipeline->channel_name;
    meter_read(&pipeline->meter, span, status);
}
