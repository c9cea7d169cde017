// Times what follows the receiver, on one thread: from soft bits to an output's messages, with the
// derandomizer, the frame synchroniser and the BERT all on.
#include <stdio.h>

#include "daemon/pipeline/channel.h"
#include "dsp/base/memory.h"
#include "dsp/base/numbers.h"
#include "dsp/base/random.h"
#include "dsp/sim/test_stream.h"
#include "tests/bench/bench.h"

enum {
    BITS = 1 << 17, // these stay in the cache, as a receiver's latest soft bits do
    FRAME_BITS = 1024,
    BITS_PER_ERROR = 2800, // as at 7 dB
    RUNS_PER_STEP = 64,    // between sendings, as for a millisecond of input
};

// No signal has both frames and an unbroken pattern, so one of the two is always searching.
enum stream {
    STREAM_OF_FRAMES,
    STREAM_OF_PATTERN,
    STREAM_OF_NOISE,
    STREAM_COUNT,
};

struct trial {
    struct settings settings;
    struct timeline *timeline;
    struct channel *channel;
    float soft[STREAM_COUNT][BITS];
    enum stream stream;
    uint64_t bits, bytes;
};

static void make_soft_bits(struct trial *trial, enum stream stream)
{
    const struct frame_format frames = {0xFE6B2840, 32, FRAME_BITS};
    struct test_stream source = test_stream_start(&(struct test_stream_settings){
        .data = stream == STREAM_OF_PATTERN ? PATTERN_PN23 : PATTERN_RANDOM,
        .frames = stream == STREAM_OF_FRAMES ? frames : (struct frame_format){0},
        .code = CODE_RNRZ_L,
    });
    for (uint64_t bit = 0; bit < BITS; bit++) {
        const bool is_wrong = random_at(~bit) % BITS_PER_ERROR == 0;
        const float size = is_wrong ? 1 : 14 + (float)(random_at(bit) % 16); // the LLR, at 7 dB
        trial->soft[stream][bit] = test_stream_next_symbol(&source) != is_wrong ? size : -size;
    }
}

static void count_bytes(void *trial, const struct message *message)
{
    ((struct trial *)trial)->bytes += message->count;
}

static struct message_sink sink_of(void *trial, size_t channel, size_t output)
{
    (void)channel, (void)output;
    return (struct message_sink){count_bytes, trial, .most_bytes = USUAL_MESSAGE_BYTES};
}

static void take_stream(void *context)
{
    struct trial *trial = context;
    const bool locked = trial->stream != STREAM_OF_NOISE;
    struct soft_bits run = {
        .samples_per_bit = 28,
        .count = SEGMENT_BITS,
        .link = {locked, locked, .llr_scale = locked, .signal_energy = 5, .noise_density = 1},
    };
    for (size_t index = 0; index < BITS / SEGMENT_BITS; index++, trial->bits += SEGMENT_BITS) {
        run.first_bit = trial->bits;
        run.first_sample = (double)trial->bits * run.samples_per_bit;
        run.soft = trial->soft[trial->stream] + index * SEGMENT_BITS;
        channel_take_bits(trial->channel, &run);
        if (index % RUNS_PER_STEP == 0)
            channel_send(trial->channel);
    }
}

static bool found_what_is_there(const struct trial *trial, struct error *error)
{
    const struct channel_status status = channel_read_status(trial->channel, METER_WHOLE_RUN);
    const double framed = (double)(status.frames.frames * FRAME_BITS) / (double)trial->bits;
    const double tested = (double)status.bert.total.bits / (double)trial->bits;
    return (fabs(framed - (trial->stream == STREAM_OF_FRAMES)) < 0.01 &&
            fabs(tested - (trial->stream == STREAM_OF_PATTERN)) < 0.01 &&
            (trial->bytes > 0 || trial->stream != STREAM_OF_FRAMES)) ||
           error_set(error, "%.3f of the bits were in frames, and %.3f tested", framed, tested);
}

static bool time_stream(struct trial *trial, enum stream stream, struct error *error)
{
    const struct output_routing outputs = {&trial->timeline, sink_of, trial};
    trial->stream = stream;
    trial->bits = trial->bytes = 0;
    if (!(trial->channel = channel_create(&trial->settings, 0, &outputs, error)))
        return false;
    printf("%10.0f", BITS / 1e6 / median_seconds(take_stream, trial));
    const bool ok = found_what_is_there(trial, error);
    channel_destroy(trial->channel);
    return ok;
}

static bool time_formats(struct trial *trial, struct error *error)
{
    for (const struct choice *format = OUTPUT_CHOICES; format->name; format++) {
        trial->settings.channels[0].outputs[0].format = (enum output_format)format->value;
        printf("%-12s", format->name);
        for (enum stream stream = 0; stream < STREAM_COUNT; stream++)
            if (!time_stream(trial, stream, error))
                return false;
        printf("\n");
    }
    return true;
}

bool bench_pcm(struct error *error)
{
    static const struct text_list keys = {
        7,
        {"input.format=ci16", "input.sample_rate=56M", "signal.bit_rate=2M", "pcm.code=rnrz-l",
         "pcm.sync_pattern=FE6B2840", "pcm.frame_bits=1024", "pcm.bert=pn23"}};
    struct trial *trial = allocate_aligned(sizeof *trial, error);
    if (!trial)
        return false;
    for (enum stream stream = 0; stream < STREAM_COUNT; stream++)
        make_soft_bits(trial, stream);
    settings_init(&trial->settings);
    printf("\nPCM stage on one thread, Mbit/s (RNRZ-L, frames of %d bits and the PN23 BERT on)\n"
           "%-12s%10s%10s%10s\n",
           FRAME_BITS, "format", "frames", "PN23", "noise");
    bool ok = settings_override(&trial->settings, &keys, error) &&
              settings_validate(&trial->settings, SETTINGS_FOR_TOOL, error);
    trial->timeline = timeline_create((struct anchor){.sample_rate_hz = 56e6}, 1, error);
    ok = ok && trial->timeline && time_formats(trial, error);
    timeline_destroy(trial->timeline);
    free(trial);
    return ok;
}
