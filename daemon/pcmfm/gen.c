// `pcmfm gen` makes a test signal, and writes it to a file or sends it on a socket. This file reads
// its flags and moves the samples; the signal itself is made in dsp/sim/.
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/config/settings.h"
#include "daemon/pcmfm/impairment_flags.h"
#include "daemon/pcmfm/player.h"
#include "daemon/pcmfm/verbs.h"
#include "daemon/pcmfm/wav_header.h"
#include "daemon/sink/output_file.h"
#include "dsp/base/numbers.h"
#include "dsp/receiver/receiver.h"
#include "dsp/sim/generator.h"
#include "dsp/sim/test_stream.h"

#define ANTENNA_MARK "{antenna}"

enum file {
    FILE_OF_BITS,
    FILE_OF_SAMPLES, // and one more for each further antenna
    FILE_COUNT = FILE_OF_SAMPLES + MAX_INPUTS,
};

struct gen_options {
    const char *output, *bits_output;
    bool is_forced;
    struct player_flags player;
    struct text_list next_endpoints;
    struct impaired_link link;          // completed from the members below
    struct test_stream_settings stream; // likewise
    struct frame_config frames;
    struct impairment_flags impairments;
    struct optional_number ebn0_db, seconds;
    double clock_ppm, level_dbfs;
    int64_t bits, seed;
};

static const struct choice DATA_CHOICES[] = {{"random", PATTERN_RANDOM}, PN_CHOICES, {0}};

#define AT(member) offsetof(struct gen_options, member)

static const struct field FLAGS[] = {
    {"output", AT(output), FIELD_TEXT, .letter = 'o', .placeholder = "OUT",
     .help = "write to this file, which may hold " ANTENNA_MARK "; '-' is standard output"},
    PLAYER_FLAG_FIELDS(struct gen_options, false),
    {"next-endpoint", AT(next_endpoints), FIELD_TEXT_LIST, .placeholder = "ENDPOINT",
     .help = "for each antenna after the first"},
    {"bits", AT(bits), FIELD_INTEGER, .placeholder = "N", .min = 1, .max = 1e12,
     .help = "the length in bits"},
    {"seconds", AT(seconds), FIELD_OPTIONAL_NUMBER, .placeholder = "S", .min = 0.001, .max = 1e6,
     .unit = "s", .help = "the length in time"},
    {"format", AT(link.signal.format), FIELD_CHOICE, .placeholder = "F",
     .choices = IQ_FORMAT_CHOICES, .default_text = "ci16", .help = "of the samples"},
    {"sample-rate", AT(link.signal.sample_rate_hz), FIELD_NUMBER, .placeholder = "HZ",
     .min = MIN_SAMPLE_RATE_HZ, .max = MAX_SAMPLE_RATE_HZ, .unit = "Hz", .default_text = "56M",
     .help = "complex samples a second"},
    {"bit-rate", AT(link.signal.bit_rate_hz), FIELD_NUMBER, .placeholder = "HZ",
     .min = MIN_BIT_RATE_HZ, .max = MAX_BIT_RATE_HZ, .unit = "bit/s", .default_text = "2M",
     .help = "the data's nominal rate"},
    {"clock-ppm", AT(clock_ppm), FIELD_NUMBER, .placeholder = "PPM", .min = -100000, .max = 100000,
     .default_text = "0", .help = "how much faster the true one is"},
    {"frequency-offset", AT(link.signal.frequency_offset_hz), FIELD_NUMBER, .placeholder = "HZ",
     .min = -MAX_SAMPLE_RATE_HZ / 2, .max = MAX_SAMPLE_RATE_HZ / 2, .unit = "Hz",
     .default_text = "0", .help = "the carrier, from the centre"},
    {"mod-index", AT(link.signal.mod_index), FIELD_NUMBER, .placeholder = "H",
     .min = RECEIVER_MIN_MOD_INDEX, .max = 10, .default_text = "0.7",
     .help = "the modulation index"},
    {"premod", AT(link.signal.premod), FIELD_CHOICE, .placeholder = "FILTER",
     .choices = PREMOD_CHOICES, .default_text = "bessel6", .help = "the filter"},
    {"ebn0", AT(ebn0_db), FIELD_OPTIONAL_NUMBER, .placeholder = "DB", .min = -100, .max = 100,
     .unit = "dB", .unset_word = "none", .default_text = "none",
     .help = "add white noise for this Eb/N0"},
    IMPAIRMENT_FLAG_FIELDS(struct gen_options),
    {"asymmetry", AT(link.signal.impairments.asymmetry_bits), FIELD_NUMBER, .placeholder = "SHARE",
     .min = -MAX_ASYMMETRY_BITS, .max = MAX_ASYMMETRY_BITS, .default_text = "0",
     .help = "shorten each mark by this share of a symbol"},
    {"spin", AT(link.signal.impairments.fading.spin_hz), FIELD_NUMBER, .placeholder = "HZ",
     .max = 1e6, .unit = "Hz", .default_text = "0",
     .help = "turn the vehicle at this rate; the antennas' polarisations are spread evenly"},
    {"fading", AT(link.signal.impairments.fading.doppler_hz), FIELD_NUMBER, .placeholder = "HZ",
     .max = 1e6, .unit = "Hz", .default_text = "0",
     .help = "Rayleigh fading with this Doppler spread, each antenna's its own"},
    {"level", AT(level_dbfs), FIELD_NUMBER, .placeholder = "DBFS", .min = -120, .max = 0,
     .unit = "dBFS", .default_text = "-14", .help = "of rays, interference and noise together"},
    {"data", AT(stream.data), FIELD_CHOICE, .placeholder = "KIND", .choices = DATA_CHOICES,
     .default_text = "random", .help = "the bits"},
    {"code", AT(stream.code), FIELD_CHOICE, .placeholder = "CODE", .choices = CODE_CHOICES,
     .default_text = "nrz-l", .help = "the line code"},
    {"invert", AT(stream.inverts_data), FIELD_SWITCH, .help = "invert the data before it is coded"},
    {"sync-pattern", AT(frames.sync_pattern), FIELD_HEX, .placeholder = "HEX",
     .help = "send minor frames that begin with this"},
    {"sync-bits", AT(frames.sync_bits), FIELD_OPTIONAL_INTEGER, .placeholder = "N",
     .min = MIN_SYNC_BITS, .max = MAX_SYNC_BITS, .help = "its length [4 for each digit]"},
    {"frame-bits", AT(frames.frame_bits), FIELD_OPTIONAL_INTEGER, .placeholder = "N",
     .min = MIN_SYNC_BITS + 1, .max = MAX_FRAME_BITS,
     .help = "a frame's length, the pattern included"},
    {"seed", AT(seed), FIELD_INTEGER, .placeholder = "N", .max = 1e15, .default_text = "1",
     .help = "of all that is random"},
    {"save-bits", AT(bits_output), FIELD_TEXT, .placeholder = "FILE",
     .help = "at the end, write the data sent there, packed"},
    FORCE_FLAG_FIELD(struct gen_options, is_forced),
    {0},
};

static const struct command COMMAND = {
    .name = "pcmfm gen",
    .synopsis = "(-o OUT | --endpoint ENDPOINT) [FLAG]...",
    .description =
        "Makes a PCM/FM signal. A socket gets it in real time, once a receiver is there.\n"
        "A file needs a length; anywhere else, a signal without one lasts until stopped.",
    .example = "pcmfm gen -o test.iq --bits 100k --ebn0 9 --data pn15 --save-bits test.bits",
    .flags = FLAGS,
};

static bool check_destination(struct gen_options *options, struct error *error)
{
    const bool has_length = options->bits > 0 || options->seconds.is_set;
    if ((options->output != NULL) == (options->player.endpoint.transport != TRANSPORT_NONE))
        return error_set(error, "give either --output or --endpoint");
    if (options->bits > 0 && options->seconds.is_set)
        return error_set(error, "give either --bits or --seconds, not both");
    if (options->output && strcmp(options->output, "-") != 0 && !has_length)
        return error_set(error, "a file needs a length: give --bits or --seconds");
    return player_check_flags(&options->player, error);
}

static bool complete_stream(struct gen_options *options, struct error *error)
{
    enum key culprit;
    struct error cause;
    if (!frame_config_validate(&options->frames, &culprit, &cause))
        return error_set(error, "%s: %s",
                         culprit == KEY_PCM_FRAME_BITS ? "--frame-bits" : "--sync-pattern",
                         cause.text);
    struct test_stream_settings *stream = &options->stream;
    const struct fill_config *fill = &options->link.fill;
    stream->frames = frame_config_format(&options->frames);
    stream->seed = (uint64_t)options->seed;
    stream->fill_bits = (size_t)fill->bits;
    stream->fill_word = fill->word.value;
    stream->fill_word_bits = 4 * (size_t)fill->word.digits;
    return stream->fill_bits <= stream->frames.frame_bits - stream->frames.sync_bits ||
           error_set(error, "--fill: needs frames with room for %zu bits after the sync pattern",
                     stream->fill_bits);
}

static bool makes_audio(const struct gen_options *options)
{
    return options->link.receiver.if_width_hz > 0;
}

static bool check_audio(const struct gen_options *options, struct error *error)
{
    const struct generator_settings *signal = &options->link.signal;
    if (!options->output)
        return error_set(error, "--discriminator makes a WAV file: give --output");
    if (options->link.antenna_count > 0 || signal->impairments.fading.spin_hz > 0 ||
        signal->impairments.fading.doppler_hz > 0)
        return error_set(error, "--discriminator: expected no --antenna, --spin or --fading");
    if (signal->format == IQ_CI8)
        return error_set(error, "--format: a WAV file's bytes are unsigned; expected cu8");
    return (signal->sample_rate_hz == round(signal->sample_rate_hz) &&
            signal->sample_rate_hz <= 1e9) ||
           error_set(error, "--sample-rate: expected a whole number up to 1e9 for a WAV file");
}

// The generator's bits are the line's symbols, which share the energy of a bit of data.
static bool complete_signal(struct gen_options *options, struct error *error)
{
    struct generator_settings *signal = &options->link.signal;
    const int symbols = symbols_per_bit(options->stream.code);
    signal->bit_rate_hz *= symbols * (1 + options->clock_ppm / 1e6);
    signal->has_noise = options->ebn0_db.is_set;
    signal->ebn0_db = options->ebn0_db.value - 10 * log10(symbols);
    signal->rms_level = pow(10, options->level_dbfs / 20);
    signal->seed = (uint64_t)options->seed;
    signal->simd = simd_best_level();
    if (!impairment_flags_parse(&options->impairments, symbols, &options->link, error) ||
        (makes_audio(options) && !check_audio(options, error)))
        return false;

    const struct fading fading = signal->impairments.fading;
    if (fading.spin_hz + fading.doppler_hz > MAX_FADING_RATE * signal->sample_rate_hz)
        return error_set(
            error, "--spin and --fading: expected at most %.12g Hz in all at this sample rate",
            MAX_FADING_RATE * signal->sample_rate_hz);
    const double edge_hz = signal->sample_rate_hz / 2;
    if (signal->bit_rate_hz > edge_hz)
        return error_set(error, "--bit-rate: expected at most %s the sample rate, %.12g bit/s",
                         symbols == 1 ? "half" : "a quarter of", edge_hz / symbols);
    return fabs(signal->frequency_offset_hz) <= edge_hz ||
           error_set(error, "--frequency-offset: expected %.12g to %.12g Hz at this sample rate",
                     -edge_hz, edge_hz);
}

enum {
    FILE_BLOCK_SAMPLES = 1 << 14,
    FILE_BLOCK_BYTES = 4096, // of saved bits
};

// One antenna's signal, and where that goes.
struct antenna_job {
    struct generator_settings signal;
    struct test_stream stream;
    struct generator *generator;
    char path[PATH_MAX];
    struct player_flags socket;
    struct player player;
    uint64_t length_samples, sent_samples;
};

struct job {
    struct gen_options options;
    struct stop_signal stop;
    size_t count;
    struct antenna_job antennas[MAX_INPUTS];
    struct fm_receiver *receiver; // for audio, in the one generator's place
    struct output_file files[FILE_COUNT];
};

static double data_rate_hz(const struct gen_options *options)
{
    return options->link.signal.bit_rate_hz / symbols_per_bit(options->stream.code);
}

// A delayed antenna's capture is longer, so that it too holds all the bits.
static uint64_t length_samples(const struct gen_options *options,
                               const struct generator_settings *signal)
{
    const double delay_samples = signal->delay_bits * signal->sample_rate_hz / signal->bit_rate_hz;
    if (options->bits > 0)
        return (uint64_t)ceil(
            (double)options->bits * signal->sample_rate_hz / data_rate_hz(options) + delay_samples);
    if (options->seconds.is_set)
        return (uint64_t)round(options->seconds.value * signal->sample_rate_hz + delay_samples);
    return UINT64_MAX;
}

static void plan_signal(const struct gen_options *options, size_t index, size_t count,
                        struct antenna_job *antenna)
{
    const struct antenna_config *config = &options->link.antennas[index];
    struct generator_settings *signal = &antenna->signal;
    *signal = options->link.signal;
    signal->antenna = index;
    signal->ebn0_db += config->gain_db;
    signal->frequency_offset_hz += config->carrier_hz;
    signal->sample_rate_hz *= 1 + config->clock_ppm / 1e6;
    signal->delay_bits = config->delay_bits;
    signal->impairments.fading.polarisation_cycles = (double)index / (2 * (double)count);
    antenna->stream = test_stream_start(&options->stream);
    antenna->length_samples = length_samples(options, signal);
}

// What --antenna adds to the other flags must keep the signal within their limits.
static bool check_antenna(const struct antenna_config *config,
                          const struct generator_settings *signal, struct error *error)
{
    const double edge_hz = signal->sample_rate_hz / 2;
    if (config->gain_db != 0 && !signal->has_noise)
        return error_set(error, "--antenna: DB: counts from --ebn0; expected that flag, or 0");
    if (signal->bit_rate_hz > edge_hz)
        return error_set(error, "--antenna: PPM: leaves under 2 samples a symbol; expected more");
    return fabs(signal->frequency_offset_hz) <= edge_hz ||
           error_set(error,
                     "--antenna: HZ: with --frequency-offset, expected %.12g to %.12g Hz in all",
                     -edge_hz, edge_hz);
}

static bool plan_next_socket(struct job *job, size_t index, struct error *error)
{
    const struct field field = {.type = FIELD_ENDPOINT};
    struct player_flags *socket = &job->antennas[index].socket;
    struct error cause;
    if (!field_parse(&field, job->options.next_endpoints.items[index - 1], &socket->endpoint,
                     &cause) ||
        !player_check_flags(socket, &cause))
        return error_set(error, "--next-endpoint: %s", cause.text);
    for (size_t earlier = 0; earlier < index; earlier++)
        if (strcmp(job->antennas[earlier].socket.endpoint.text, socket->endpoint.text) == 0)
            return error_set(error,
                             "--next-endpoint: %s is given twice; expected one for each antenna",
                             socket->endpoint.text);
    return true;
}

static bool plan_destination(struct job *job, size_t index, struct error *error)
{
    const struct gen_options *options = &job->options;
    struct antenna_job *antenna = &job->antennas[index];
    antenna->socket = options->player;
    if (!options->output)
        return index == 0 || plan_next_socket(job, index, error);
    job->files[FILE_OF_SAMPLES + index].path = antenna->path;
    if (!text_replace(antenna->path, sizeof antenna->path, options->output, ANTENNA_MARK,
                      phrase_format("%c", 'a' + (int)index).text))
        return error_set(error, "--output: is too long; expected under %d bytes", PATH_MAX);
    return !output_paths_clash(antenna->path, options->bits_output) ||
           error_set(error, "--output and --save-bits are the same file");
}

static bool plan_antennas(struct job *job, struct error *error)
{
    const struct gen_options *options = &job->options;
    job->count = options->link.antenna_count > 0 ? options->link.antenna_count : 1;
    job->files[FILE_OF_BITS].path = options->bits_output;
    if (options->output && job->count > 1 && !strstr(options->output, ANTENNA_MARK))
        return error_set(error,
                         "--output: %zu antennas need a file each; expected " ANTENNA_MARK
                         " in the path, as in flight-" ANTENNA_MARK ".iq",
                         job->count);
    if (options->next_endpoints.count != (options->output ? 0 : job->count - 1))
        return error_set(
            error,
            "--next-endpoint: expected --endpoint, and one of these for each further --antenna");
    for (size_t index = 0; index < job->count; index++) {
        plan_signal(options, index, job->count, &job->antennas[index]);
        if (!check_antenna(&options->link.antennas[index], &job->antennas[index].signal, error) ||
            !plan_destination(job, index, error))
            return false;
    }
    const struct socket_keys *keys = &options->player.keys;
    const char *inputs[] = {keys->secret_file.text, keys->peers_file.text};
    return output_files_check(job->files, FILE_COUNT, inputs, COUNT_OF(inputs), options->is_forced,
                              error);
}

static bool next_symbol(void *stream)
{
    return test_stream_next_symbol(stream);
}

static bool start(struct job *job, struct error *error)
{
    const struct gen_options *options = &job->options;
    const struct generator_settings *nominal = &options->link.signal;
    for (struct antenna_job *antenna = job->antennas; antenna < job->antennas + job->count;
         antenna++) {
        const struct bit_source bits = {next_symbol, &antenna->stream};
        if (makes_audio(options))
            job->receiver =
                fm_receiver_create(&options->link.receiver, &antenna->signal, bits, error);
        else
            antenna->generator = generator_create(&antenna->signal, bits, error);
        if (!antenna->generator && !job->receiver)
            return false;
    }
    if (!output_files_open(job->files, FILE_COUNT, job->stop, error))
        return false;
    for (size_t index = 0; !options->output && index < job->count; index++)
        if (!player_open(&job->antennas[index].player, &job->antennas[index].socket,
                         nominal->format, job->antennas[index].signal.sample_rate_hz, job->stop,
                         error))
            return false;
    for (size_t index = 0; index < job->count; index++) // once all have a receiver
        job->antennas[index].player.began_s = job->antennas[job->count - 1].player.began_s;
    return stop_signal_wait(job->stop, 0) || output_files_begin(job->files, FILE_COUNT, error);
}

static bool send_block(struct job *job, size_t index, void *block, size_t block_samples,
                       struct error *error)
{
    struct antenna_job *antenna = &job->antennas[index];
    const size_t count = fewer(antenna->length_samples - antenna->sent_samples, block_samples);
    if (job->receiver)
        fm_receiver_fill(job->receiver, block, count);
    else
        generator_fill(antenna->generator, block, count);
    if (job->options.output) {
        const size_t iq_bytes = count * iq_sample_bytes(antenna->signal.format);
        output_file_write(&job->files[FILE_OF_SAMPLES + index], block,
                          job->receiver ? iq_bytes / 2 : iq_bytes);
        antenna->sent_samples += count;
        return true;
    }
    const bool worked = player_send(&antenna->player, (struct sample_run){block, count}, error);
    antenna->sent_samples = antenna->player.sent_samples;
    return worked;
}

// The one that is furthest behind in time; or the count, once all have ended or a file has failed.
static size_t next_antenna(const struct job *job)
{
    size_t next = job->count;
    double earliest_s = HUGE_VAL;
    for (size_t index = 0; index < job->count; index++) {
        const struct antenna_job *antenna = &job->antennas[index];
        const double sent_s = (double)antenna->sent_samples / antenna->signal.sample_rate_hz;
        if (job->files[FILE_OF_SAMPLES + index].failure)
            return job->count;
        if (antenna->sent_samples < antenna->length_samples && sent_s < earliest_s) {
            next = index;
            earliest_s = sent_s;
        }
    }
    return next;
}

static bool send_signals(struct job *job, struct error *error)
{
    const struct generator_settings *signal = &job->options.link.signal;
    const size_t block_samples =
        job->options.output ? FILE_BLOCK_SAMPLES : job->antennas->player.message_samples;
    void *block = malloc(block_samples * iq_sample_bytes(signal->format));
    bool worked = block || error_set(error, "out of memory for the samples");
    if (job->receiver && !stop_signal_wait(job->stop, 0)) {
        const struct wav_header header = wav_header_of(
            signal->format, (uint32_t)signal->sample_rate_hz, job->antennas->length_samples);
        output_file_write(&job->files[FILE_OF_SAMPLES], &header, sizeof header);
    }
    for (size_t next;
         worked && (next = next_antenna(job)) < job->count && !stop_signal_wait(job->stop, 0);)
        worked = send_block(job, next, block, block_samples, error);
    free(block);
    return worked;
}

// The generator asks for bits well ahead of those sent, so they are drawn a second time here.
static void save_bits(struct job *job)
{
    const struct antenna_job *first = job->antennas;
    const double bits_per_sample = data_rate_hz(&job->options) / first->signal.sample_rate_hz;
    const double delay_bits =
        job->options.link.antennas->delay_bits / symbols_per_bit(job->options.stream.code);
    // A quarter of a sample keeps rounding from losing a bit that ends just as the signal does.
    const uint64_t bits =
        (uint64_t)fmax(((double)first->sent_samples + 0.25) * bits_per_sample - delay_bits, 0);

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
    if (!command_parse(&COMMAND, argc, argv, &job.options, &outcome))
        return outcome;
    if (!check_destination(&job.options, &error) || !complete_signal(&job.options, &error) ||
        !complete_stream(&job.options, &error) || !plan_antennas(&job, &error))
        return command_complain(OUTCOME_REFUSED, &error);

    bool worked =
        stop_signal_open(&job.stop, &error) && start(&job, &error) && send_signals(&job, &error);
    for (struct antenna_job *antenna = job.antennas; antenna < job.antennas + job.count;
         antenna++) {
        worked &= player_close(&antenna->player, &error);
        if (worked && !job.options.output)
            player_log_summary(&antenna->player);
        generator_destroy(antenna->generator);
    }
    if (worked && job.options.bits_output)
        save_bits(&job);
    worked &= output_files_close(job.files, FILE_COUNT, &error);
    fm_receiver_destroy(job.receiver);
    return worked ? OUTCOME_DONE : command_complain(OUTCOME_FAILED, &error);
}
