// pcmfm gen: a test signal, into a file or onto a socket.
#include <math.h>
#include <stdlib.h>

#include "daemon/pcmfm/gen_options.h"
#include "daemon/pcmfm/verbs.h"
#include "daemon/sink/output_file.h"

enum {
    FILE_BLOCK_SAMPLES = 1 << 14,
    FILE_BLOCK_BYTES = 4096, // of saved bits
};

enum file {
    FILE_OF_SAMPLES,
    FILE_OF_BITS,
    FILE_COUNT,
};

struct job {
    struct gen_options options;
    struct stop_signal stop;
    struct test_stream stream;
    struct generator *generator;
    struct output_file files[FILE_COUNT];
    struct player player;
    uint64_t sent_samples;
};

static double data_rate_hz(const struct gen_options *options)
{
    return options->signal.bit_rate_hz / symbols_per_bit(options->stream.code);
}

static uint64_t length_samples(const struct gen_options *options)
{
    const struct generator_settings *signal = &options->signal;
    if (options->bits > 0)
        return (uint64_t)ceil((double)options->bits * signal->sample_rate_hz /
                              data_rate_hz(options));
    if (options->seconds.is_set)
        return (uint64_t)round(options->seconds.value * signal->sample_rate_hz);
    return UINT64_MAX;
}

static bool next_symbol(void *stream)
{
    return test_stream_next_symbol(stream);
}

static bool start(struct job *job, struct error *error)
{
    const struct gen_options *options = &job->options;
    const struct generator_settings *signal = &options->signal;
    const char *paths[] = {
        [FILE_OF_SAMPLES] = options->output, [FILE_OF_BITS] = options->bits_output};
    job->stream = test_stream_start(&options->stream);
    job->generator =
        generator_create(signal, (struct bit_source){next_symbol, &job->stream}, error);
    return job->generator && output_files_open(job->files, paths, FILE_COUNT, job->stop, error) &&
           (options->output || player_open(&job->player, &options->player, signal->format,
                                           signal->sample_rate_hz, job->stop, error)) &&
           (stop_signal_wait(job->stop, 0) || output_files_begin(job->files, FILE_COUNT, error));
}

static bool send_run(struct job *job, struct sample_run run, struct error *error)
{
    if (job->options.output) {
        output_file_write(&job->files[FILE_OF_SAMPLES], run.samples,
                          run.count * iq_sample_bytes(job->options.signal.format));
        job->sent_samples += run.count;
        return true;
    }
    const bool worked = player_send(&job->player, run, error);
    job->sent_samples = job->player.sent_samples;
    return worked;
}

static bool send_signal(struct job *job, struct error *error)
{
    const size_t block_samples =
        job->options.output ? FILE_BLOCK_SAMPLES : job->player.message_samples;
    void *block = malloc(block_samples * iq_sample_bytes(job->options.signal.format));
    bool worked = block || error_set(error, "out of memory for the samples");

    const uint64_t length = length_samples(&job->options);
    while (worked && job->sent_samples < length && !job->files[FILE_OF_SAMPLES].failure &&
           !stop_signal_wait(job->stop, 0)) {
        const uint64_t left = length - job->sent_samples;
        const size_t count = left < block_samples ? (size_t)left : block_samples;
        generator_fill(job->generator, block, count);
        worked = send_run(job, (struct sample_run){block, count}, error);
    }
    free(block);
    return worked;
}

// The generator asks for bits well ahead of those sent, so they are drawn a second time here.
static void save_bits(struct job *job)
{
    const double bits_per_sample = data_rate_hz(&job->options) / job->options.signal.sample_rate_hz;
    // A quarter of a sample keeps rounding from losing a bit that ends just as the signal does.
    const uint64_t bits = (uint64_t)(((double)job->sent_samples + 0.25) * bits_per_sample);

    struct test_stream stream = test_stream_start(&job->options.stream);
    for (uint64_t bit = 0; bit < bits;) {
        uint8_t bytes[FILE_BLOCK_BYTES] = {0};
        size_t held = 0;
        for (; held < 8 * sizeof bytes && bit < bits; held++, bit++)
            bytes[held / 8] |= (uint8_t)(test_stream_next_bit(&stream) << (7 - held % 8));
        output_file_write(&job->files[FILE_OF_BITS], bytes, (held + 7) / 8);
    }
}

enum outcome gen_main(int argc, char **argv)
{
    struct job job = {0};
    struct error error;
    enum outcome outcome;
    if (!gen_options_parse(argc, argv, &job.options, &outcome))
        return outcome;

    bool worked =
        stop_signal_open(&job.stop, &error) && start(&job, &error) && send_signal(&job, &error);
    worked &= player_close(&job.player, &error);
    if (worked && !job.options.output)
        player_log_summary(&job.player);
    if (worked && job.options.bits_output)
        save_bits(&job);
    worked &= output_file_close(&job.files[FILE_OF_BITS], &error);
    worked &= output_file_close(&job.files[FILE_OF_SAMPLES], &error);
    generator_destroy(job.generator);
    return worked ? OUTCOME_DONE : command_complain(OUTCOME_FAILED, &error);
}
