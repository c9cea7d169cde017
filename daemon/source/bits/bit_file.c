// A file or a pipe of bits, which is read once from start to end.
#include <inttypes.h>

#include "daemon/source/bits/bit_parser.h"
#include "daemon/source/bits/bit_source.h"
#include "daemon/source/file/byte_reader.h"
#include "dsp/base/memory.h"
#include "dsp/base/numbers.h"

static const char TMATS_BIT_RATE[] = "\\D2:"; // of a P group

enum {
    READ_BYTES = 1 << 16,      // and as much of a setup record is searched for the bit rate
    SEARCHED_BYTES = 1 << 14,  // for a first header; several of the usual packets
    FIRST_PACKETS_BYTES = 256, // after the setup record: a time packet and the next header
    MAX_ANCHORS = 4096,        // far more packets than wait in the pipeline
};

struct bit_file {
    struct source source;
    struct byte_reader reader;
    struct optional_time start_time;
    uint64_t offset;
    bool is_at_end;
    struct bytes in_hand;
    uint8_t bytes[READ_BYTES + 1];
    struct bit_parser parser;
};

static struct bit_file *file_of(struct source *source)
{
    return (struct bit_file *)source;
}

static void close_file(struct source *source)
{
    byte_reader_close(&file_of(source)->reader);
    free(source);
}

struct source *bit_file_open(const char *path, struct stop_signal stop, struct error *error)
{
    struct bit_file *file = allocate_aligned(sizeof *file, error);
    if (!file)
        return NULL;
    const bool is_open = byte_reader_open(&file->reader, path, stop, error);
    file->source = (struct source){.kind = &BIT_FILE_SOURCE,
                                   .name = file->reader.name,
                                   .can_be_held_back = true,
                                   .paths = {path}};
    if (is_open)
        return &file->source;
    close_file(&file->source);
    return NULL;
}

// Adds to the bytes in hand, which begin the buffer, until there are so many.
static bool read_up_to(struct bit_file *file, size_t least, struct error *error)
{
    size_t held = file->in_hand.count, count = READ_BYTES - held;
    if (held >= least)
        return true;
    if (!byte_reader_read_some(&file->reader, file->offset, file->bytes + held, least - held,
                               &count, error))
        return false;
    file->offset += count;
    file->is_at_end = count == 0;
    file->in_hand = (struct bytes){file->bytes, held + count};
    return true;
}

static struct optional_number find_bit_rate(struct bytes setup)
{
    const uint8_t *mark = memmem(setup.first, setup.count, TMATS_BIT_RATE, strlen(TMATS_BIT_RATE));
    char text[32] = ""; // longer than any rate is written
    struct optional_number rate_hz = {0};
    if (!mark)
        return rate_hz;
    mark += strlen(TMATS_BIT_RATE);
    memcpy(text, mark, fewer(sizeof text - 1, (size_t)(setup.first + setup.count - mark)));
    text[strcspn(text, ";")] = '\0';
    rate_hz.is_set = text_to_number(text, &rate_hz.value);
    return rate_hz;
}

// The first bits of those in hand, if they are read in this format. The run may be empty.
static struct source_block try_format(struct bit_file *file, enum bit_format format)
{
    struct source_block first = {0};
    bit_parser_start(&file->parser, format, 0, &file->source.report);
    for (struct bytes rest = file->in_hand; rest.count > 0 && first.run.count == 0;) {
        bit_parser_feed(&file->parser, &rest);
        bit_parser_next(&file->parser, MORE_FOLLOWS, &first);
    }
    file->source.report = (struct stream_report){0};
    return first;
}

bool bit_file_search(struct source *source, struct bit_file_facts *facts, struct error *error)
{
    struct bit_file *file = file_of(source);
    if (!read_up_to(file, SEARCHED_BYTES, error))
        return false;
    facts->format = try_format(file, BITS_CH10).run.count > 0 ? BITS_CH10 : BITS_DQE;
    facts->has_format = try_format(file, facts->format).run.count > 0;
    return true;
}

bool bit_file_examine(struct source *source, struct bit_file_facts *facts, struct error *error)
{
    struct bit_file *file = file_of(source);
    *facts = (struct bit_file_facts){0};
    if (!read_up_to(file, FORMAT_SIGNATURE_BYTES, error))
        return false;
    if (file->in_hand.count == 0 && !stop_signal_wait(file->reader.stop, 0))
        return error_set(error, "%s is empty", source->name);
    facts->has_format = bit_format_identify(file->in_hand, &facts->format);
    const size_t setup_bytes = fewer(ch10_setup_bytes(file->in_hand), READ_BYTES);
    if (setup_bytes == 0)
        return true;
    if (!read_up_to(file, fewer(setup_bytes + FIRST_PACKETS_BYTES, READ_BYTES), error))
        return false;
    facts->bit_rate_hz =
        find_bit_rate((struct bytes){file->bytes, fewer(setup_bytes, file->in_hand.count)});
    file->start_time = try_format(file, BITS_CH10).radio_time;
    return true;
}

static bool start_file(struct source *source, const struct input_config *settings,
                       size_t block_samples, struct error *error)
{
    (void)block_samples, (void)error;
    bit_parser_start(&file_of(source)->parser, bit_format_of(settings), settings->sample_rate_hz,
                     &source->report);
    return true;
}

static enum source_result end_file(struct bit_file *file, struct error *error)
{
    const struct stream_report *report = &file->source.report;
    const struct bit_parser *parser = &file->parser;
    const char *damage = report->clues.rejection;
    const uint64_t places = report->counts.rejected_messages;
    if (parser->bits == 0 && !stop_signal_wait(file->reader.stop, 0)) {
        if (damage)
            error_set(error, "%s gave no bits, because %s; check --format", file->source.name,
                      damage);
        else
            error_set(error, "%s ends before its first packet of bits", file->source.name);
        return SOURCE_FAILED;
    }
    struct phrase *warning = &file->source.warning;
    if (places == 1)
        phrase_append(warning, "was not read in one place, where %s", damage);
    else if (places > 1)
        phrase_append(warning, "was not read in %" PRIu64 " places, in the last of which %s",
                      places, damage);
    else if (bit_parser_is_within_packet(parser))
        phrase_append(warning, "ends within a packet");
    if (parser->ch10.has_other_pcm)
        phrase_append(warning, "%shas several PCM channels, and only channel %" PRIu64 " was read",
                      warning->text[0] ? ". It " : "", parser->ch10.pcm.channel);
    return SOURCE_END;
}

static enum source_result read_file(struct source *source, enum source_wait wait,
                                    struct source_block *block, struct error *error)
{
    (void)wait;
    struct bit_file *file = file_of(source);
    while (!bit_parser_next(
        &file->parser, file->is_at_end && file->in_hand.count == 0 ? STREAM_ENDS : MORE_FOLLOWS,
        block)) {
        if (file->in_hand.count > 0)
            bit_parser_feed(&file->parser, &file->in_hand);
        else if (file->is_at_end || stop_signal_wait(file->reader.stop, 0))
            return end_file(file, error);
        else if (!read_up_to(file, 1, error))
            return SOURCE_FAILED;
    }
    // Nothing would tell the other bytes from bits, as a header does.
    if (file->parser.format == BITS_UNPACKED && source->report.counts.rejected_messages > 0) {
        error_set(error, "%s is not unpacked bits, because %s; check --format", source->name,
                  source->report.clues.rejection);
        return SOURCE_FAILED;
    }
    return SOURCE_BLOCK;
}

static struct source_span span_at(const struct source *source, uint64_t sample)
{
    (void)source, (void)sample;
    return (struct source_span){.end_sample = UINT64_MAX};
}

// The reader adds the times of the later packets.
static struct timeline *create_timeline(const struct source *source,
                                        const struct input_config *settings, struct error *error)
{
    const struct optional_time own = ((const struct bit_file *)source)->start_time;
    const struct optional_time time = settings->start_time.is_set ? settings->start_time : own;
    const enum time_source from = settings->start_time.is_set ? TIME_CONFIGURED
                                  : own.is_set                ? TIME_CAPTURE
                                                              : TIME_NONE;
    return timeline_create(
        (struct anchor){0, time.is_set ? time.utc_ns : 0, settings->sample_rate_hz, from},
        MAX_ANCHORS, error);
}

// Only `pcmfm decode` opens one, so it is not in the list of kinds.
const struct source_kind BIT_FILE_SOURCE = {
    .start = start_file,
    .read = read_file,
    .close = close_file,
    .span_at = span_at,
    .create_timeline = create_timeline,
};
