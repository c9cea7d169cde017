// A capture, read to its end: one with a header of any kind from a file or a pipe, or SigMF's
// metadata beside some samples. The first byte picks the flags.
#include "tests/fuzz/fuzz.h"

#include <limits.h>

#include "daemon/source/file/capture.h"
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
    const struct capture_flags flags = {
        .format = choices & WITH_FORMAT ? "cu8" : NULL,
        .sample_rate = choices & WITH_RATE ? "1M" : NULL,
        .start_s = choices & WITH_START ? 2e-5 : 0,
        .duration_s = {choices & WITH_DURATION, 5e-5},
        .iq_channel.is_set = true,
    };
    struct error error;
    settings_init(&settings);
    if (!capture_describe(capture, &flags, &(struct text_list){0}, &settings, &error) ||
        !capture_start(capture, settings.input.format, 37, &error))
        return;
    timeline_destroy(capture_create_timeline(capture, &settings.input, &error));
    capture_wait_for_samples(capture, &error);
    uint64_t samples = 0;
    for (struct sample_run run; capture_read(capture, &run, &error) && run.count > 0;) {
        samples += run.count;
        REQUIRE(capture_next_break(capture, samples) > samples);
        REQUIRE(capture_lost_before(capture, samples) <= capture_lost_before(capture, UINT64_MAX));
    }
    REQUIRE(capture->file_bytes == 0 || samples == capture_length_samples(capture));
}

// The metadata is laid over as many bytes of silence as it has itself.
static bool lay_over(struct capture *capture, const uint8_t *bytes, size_t count)
{
    struct sigmf_dataset dataset;
    struct error error;
    description_free(&capture->description);
    capture->description = description_blank();
    const bool is_read = sigmf_meta_parse("meta", (const char *)bytes, count, &capture->description,
                                          &dataset, &error);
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
    struct capture capture;
    struct error error;
    if (capture_open(&capture, "-", (struct stop_signal){-1}, &error) &&
        (!is_meta || lay_over(&capture, bytes, count)))
        read_to_end(&capture, choices);
    capture_close(&capture);
    close(file.fd);
    return 0;
}
