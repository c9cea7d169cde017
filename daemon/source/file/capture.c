#include "daemon/source/file/capture.h"

#include <string.h>

#include "daemon/base/log.h"

enum {
    CONVERSION_BYTES = 1 << 16 // few system calls, and still in the cache when it is converted
};

_Static_assert(2 * sizeof(double) * MAX_IQ_CHANNELS <= SOURCE_MEMORY_BYTES,
               "a stream must be able to step back over a split frame");

bool capture_open(struct capture *capture, const char *path, struct stop_signal stop,
                  struct error *error)
{
    *capture = (struct capture){.stop = stop, .description = description_blank()};
    if (!identify_capture(path, stop, &capture->files, &capture->source, &capture->description,
                          error))
        return false;
    capture->name = strcmp(path, "-") == 0 ? capture->source.name : path;
    capture->file_bytes = capture->source.file_bytes;
    if (capture->description.warning.text[0])
        log_line("warning: %s %s", capture->name, capture->description.warning.text);
    return true;
}

void capture_close(struct capture *capture)
{
    source_close(&capture->source);
    description_free(&capture->description);
    free(capture->block);
}

bool capture_start(struct capture *capture, enum iq_format format, size_t block_samples,
                   struct error *error)
{
    capture->block_samples = block_samples;
    capture->block = malloc(block_samples * iq_sample_bytes(format));
    return capture->block || error_set(error, "out of memory for reading %s", capture->name);
}

// One read, within one segment. Lowers `count`, to 0 only at the end.
static bool read_piece(struct capture *capture, uint64_t sample_in_part, void *samples,
                       size_t *count, struct error *error)
{
    const struct layout *layout = &capture->description.layout;
    const size_t frame_bytes = capture->frame_bytes;
    const uint64_t sample = lesser(capture->first_sample + sample_in_part, capture->end_sample);
    const uint64_t end_sample = lesser(capture->end_sample, layout_segment_end(layout, sample));
    const uint64_t offset =
        layout->data_offset + layout_segment_at(layout, sample).header_bytes + sample * frame_bytes;

    uint8_t stored[CONVERSION_BYTES];
    const size_t most = capture->is_converted ? sizeof stored / frame_bytes : *count;
    size_t bytes = lesser(lesser(*count, most), end_sample - sample) * frame_bytes;
    if (bytes > 0 &&
        !source_read_some(&capture->source, offset, capture->is_converted ? stored : samples,
                          frame_bytes, &bytes, error))
        return false;
    *count = bytes / frame_bytes;
    if (capture->is_converted)
        sample_type_convert(capture->type, stored + capture->channel_offset_bytes, frame_bytes,
                            *count, samples);
    if (capture->file_bytes == 0 && *count == 0 && bytes > 0) // a file's are counted at the start
        capture->spare_bytes = bytes;
    return true;
}

bool capture_read_at(struct capture *capture, uint64_t first_sample, void *samples, size_t *count,
                     struct error *error)
{
    const size_t sample_bytes =
        capture->is_converted ? iq_sample_bytes(IQ_CF32) : capture->frame_bytes;
    const size_t wanted = stop_signal_wait(capture->stop, 0) ? 0 : *count;
    *count = 0;
    for (size_t piece = 1; piece > 0 && *count < wanted; *count += piece) {
        piece = wanted - *count;
        if (!read_piece(capture, first_sample + *count, (uint8_t *)samples + *count * sample_bytes,
                        &piece, error))
            return false;
    }
    return true;
}

static bool refuse_empty(const struct capture *capture, struct error *error)
{
    return error_set(error, "%s %s", capture->name,
                     capture->first_sample > 0 ? "ends before --start" : "holds no samples");
}

bool capture_wait_for_samples(struct capture *capture, struct error *error)
{
    uint8_t sample[IQ_MAX_SAMPLE_BYTES];
    size_t count = 1;
    return read_piece(capture, 0, sample, &count, error) &&
           (count > 0 || stop_signal_wait(capture->stop, 0) || refuse_empty(capture, error));
}

// What a file's length tells at the start, a stream tells only at its end.
static bool check_stream_end(struct capture *capture, struct error *error)
{
    const struct layout *layout = &capture->description.layout;
    if (stop_signal_wait(capture->stop, 0))
        return true;
    if (capture->next_sample == 0)
        return refuse_empty(capture, error);
    const uint64_t read_samples = capture->first_sample + capture->next_sample;
    if (read_samples < layout->data_bytes / capture->frame_bytes)
        return true;
    uint8_t byte;
    size_t count = sizeof byte;
    const uint64_t end_offset = layout->data_offset + layout->data_bytes + layout->trailing_bytes;
    return source_read(&capture->source, end_offset, &byte, &count, error) &&
           (count == 0 ||
            error_set(error, "%s goes on past the length in its header; give its file instead",
                      capture->name));
}

bool capture_read(struct capture *capture, struct sample_run *run, struct error *error)
{
    const bool is_stream = capture->file_bytes == 0;
    *run = (struct sample_run){.samples = capture->block};
    if (stop_signal_wait(capture->stop, 0))
        return true;
    size_t count = capture->block_samples;
    if (!(is_stream ? read_piece : capture_read_at)(capture, capture->next_sample, capture->block,
                                                    &count, error))
        return false;
    run->count = count;
    capture->next_sample += count;
    return count > 0 || !is_stream || check_stream_end(capture, error);
}

void capture_rewind(struct capture *capture)
{
    capture->next_sample = 0;
}

uint64_t capture_length_samples(const struct capture *capture)
{
    return capture->length_samples;
}

void capture_warn_of_remainder(const struct capture *capture)
{
    if (capture->spare_bytes > 0 && !stop_signal_wait(capture->stop, 0))
        log_line("warning: %s ends with a partial sample (%zu of %zu bytes), which was left out",
                 capture->name, capture->spare_bytes, capture->frame_bytes);
}
