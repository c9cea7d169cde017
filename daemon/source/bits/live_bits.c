// A ZeroMQ source of bytes, with the parser behind it.
#include "daemon/source/bits/bit_parser.h"
#include "daemon/source/bits/bit_source.h"
#include "daemon/source/zmq/zmq_source.h"
#include "dsp/base/memory.h"

struct live_bits {
    struct source source;
    struct source *bytes;
    struct source_block in_hand; // of bytes, whose run is what the parser has yet to take
    struct bit_parser parser;
};

static struct live_bits *live_of(struct source *source)
{
    return (struct live_bits *)source;
}

static bool is_selected(const struct input_config *settings)
{
    return format_is_of_bits(settings->format) && ZMQ_SOURCE.is_selected(settings);
}

static void close_live(struct source *source)
{
    source_close(live_of(source)->bytes);
    free(source);
}

static struct source *open_live(const struct input_config *settings, struct stop_signal stop,
                                struct error *error)
{
    struct live_bits *live = allocate_aligned(sizeof *live, error);
    if (!live || !(live->bytes = ZMQ_SOURCE.open(settings, stop, error))) {
        free(live);
        return NULL;
    }
    live->source = *live->bytes;
    live->source.kind = &LIVE_BIT_SOURCE;
    return &live->source;
}

static bool start_live(struct source *source, const struct input_config *settings,
                       size_t block_samples, struct error *error)
{
    struct live_bits *live = live_of(source);
    if (live->parser.format != bit_format_of(settings))
        bit_parser_start(&live->parser, bit_format_of(settings), 0, &source->report);
    live->parser.bit_rate_hz = settings->sample_rate_hz;
    return ZMQ_SOURCE.start(live->bytes, settings, block_samples, error);
}

// The socket counts in bytes what it has lost, and the parser counts that again in bits.
static void take_report(struct live_bits *live)
{
    struct stream_report *own = &live->source.report, *inner = &live->bytes->report;
    own->counts.rejected_messages += inner->counts.rejected_messages;
    own->counts.disconnects += inner->counts.disconnects;
    own->counts.restarts += inner->counts.restarts;
    own->clues.rejection =
        inner->counts.rejected_messages ? inner->clues.rejection : own->clues.rejection;
    own->is_unreachable = inner->is_unreachable;
    inner->counts = (struct stream_counts){0};
}

static enum source_result read_live(struct source *source, enum source_wait wait,
                                    struct source_block *block, struct error *error)
{
    struct live_bits *live = live_of(source);
    struct source_block *in_hand = &live->in_hand;
    for (bool has_read = false; !bit_parser_next(
             &live->parser, in_hand->run.count > 0 ? MORE_FOLLOWS : MESSAGE_ENDS, block);) {
        if (in_hand->run.count == 0) {
            // One message may hold no bits, and the caller must not be kept from its other work.
            const enum source_result result =
                ZMQ_SOURCE.read(live->bytes, has_read ? SOURCE_IN_HAND : wait, in_hand, error);
            take_report(live);
            if (result != SOURCE_BLOCK) {
                in_hand->run.count = 0;
                return result;
            }
            has_read = true;
            // The hint on a wrong format lasts only while messages go on being rejected.
            source->report.counts.rejected_messages += live->parser.stray_bits / 8 > PARSER_BYTES;
            if (in_hand->is_restart || in_hand->lost_samples > 0)
                bit_parser_lose(&live->parser, in_hand->is_restart ? 0 : in_hand->lost_samples);
        }
        struct bytes bytes = {in_hand->run.samples, in_hand->run.count};
        bit_parser_feed(&live->parser, &bytes);
        in_hand->run = (struct sample_run){bytes.first, bytes.count};
    }
    block->arrival = in_hand->arrival;
    block->arrived_samples =
        block->run.count + bit_parser_bits_in(&live->parser, in_hand->run.count);
    return SOURCE_BLOCK;
}

static bool has_message(struct source *source, bool may_wait)
{
    return ZMQ_SOURCE.has_message(live_of(source)->bytes, may_wait);
}

static bool can_serve(const struct source *source, const struct input_config *settings)
{
    return ZMQ_SOURCE.can_serve(((const struct live_bits *)source)->bytes, settings);
}

// Bits carry no count of their own, so a new socket begins a new stream.
static void take_over(struct source *source, const struct source *earlier)
{
    (void)source, (void)earlier;
}

const struct source_kind LIVE_BIT_SOURCE = {
    .is_selected = is_selected,
    .open = open_live,
    .start = start_live,
    .read = read_live,
    .close = close_live,
    .has_message = has_message,
    .can_serve = can_serve,
    .take_over = take_over,
};
