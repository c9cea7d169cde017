// A capture, read to its end: one with a header of any kind from a file or a pipe, or SigMF's
// metadata beside some samples. The first byte picks the flags.
#include "tests/fuzz/fuzz.h"

#include <limits.h>

#include "daemon/config/describe.h"
#include "daemon/source/file/sigmf_meta.h"

enum choices {
    FROM_PIPE = 1,
    WITH_START = 2,
    WITH_DURATION = 4,
    WITH_FORMAT = 8,
    WITH_RATE = 16,
};

static void read_to_end(struct capture *capture, unsigned choices)
{
    static struct settings settings;
    const struct input_flags flags = {
        .format = choices & WITH_FORMAT ? "cu8" : NULL,
        .sample_rate = choices & WITH_RATE ? "1M" : NULL,
        .part.start_s = choices & WITH_START ? 2e-5 : 0,
        .part.duration_s = {choices & WITH_DURATION, 5e-5},
        .part.iq_channel.is_set = true,
    };
    struct source *source = &capture->source;
    const struct source_kind *kind = source->kind;
    struct error error;
    settings_init(&settings);
    if (!describe_capture(capture, &flags, &settings, &error))
        return;
    timeline_destroy(kind->create_timeline(source, &settings.input, &error));
    const bool has_samples = kind->start(source, &settings.input, 37, &error);
    uint64_t samples = 0, lost_samples = 0;
    for (struct source_block block;
         has_samples && kind->read(source, SOURCE_WAIT, &block, &error) == SOURCE_BLOCK;) {
        lost_samples += block.lost_samples;
        REQUIRE(lost_samples == kind->span_at(source, samples).lost_samples);
        samples += block.run.count;
        REQUIRE(kind->span_at(source, samples).end_sample > samples);
        REQUIRE(lost_samples <= source_lost_samples(source));
    }
    REQUIRE(source->length_samples == 0 || samples == source->length_samples);
}

// The metadata is laid over as many bytes of silence as it has itself.
static bool lay_over(struct capture *capture, const uint8_t *bytes, size_t count)
{
    struct error error;
    description_free(&capture->description);
    capture->description = description_blank();
    const bool is_read =
        sigmf_meta_parse("meta", (const char *)bytes, count, &capture->description, &error);
    sigmf_place_data(&capture->description.layout, 0, count);
    return is_read;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t count)
{
    if (count < 2 || count > PIPE_BUF)
        return 0;
    const unsigned choices = *bytes++;
    const bool is_meta = bytes[0] == '{'; // which would be refused as samples
    static const uint8_t silence[PIPE_BUF];
    const uint8_t *stored = is_meta ? silence : bytes;
    struct memory_file file = memory_file_of(stored, --count);
    if (choices & FROM_PIPE) {
        int ends[2];
        REQUIRE(pipe(ends) == 0 && write(ends[1], stored, count) == (ssize_t)count);
        dup2(ends[0], file.fd);
        close(ends[0]);
        close(ends[1]);
    }
    dup2(file.fd, STDIN_FILENO);
    struct error error;
    struct source *source =
        source_open(&(struct input_config){.path = "-"}, (struct stop_signal){-1}, &error);
    if (source && (!is_meta || lay_over(capture_of(source), bytes, count)))
        read_to_end(capture_of(source), choices);
    source_close(source);
    close(file.fd);
    return 0;
}
