// The samples of a capture of any kind, from a file or a pipe: open it, describe it, start it, and
// read. Samples are numbered from the start of the part that the flags pick, without the lost ones.
#pragma once

#include "daemon/base/joiner.h"
#include "daemon/base/timeline.h"
#include "daemon/config/settings.h"
#include "daemon/source/file/identify.h"

#define CAPTURE_MAX_SECONDS 1e9

// What the user says about a capture. Zeroed, it says nothing.
struct capture_flags {
    const char *format;
    const char *sample_rate;
    double start_s;
    struct optional_number duration_s;
    struct optional_number iq_channel;
};

// clang-format off
#define CAPTURE_FLAG_FIELDS(type)                                                                  \
    {"format", offsetof(type, capture.format), FIELD_TEXT, .placeholder = "F",                     \
     .help = "ci16, cf32, ci8 or cu8 [what the capture or its name says]"},                        \
    {"sample-rate", offsetof(type, capture.sample_rate), FIELD_TEXT, .placeholder = "HZ",          \
     .help = "complex samples a second [likewise]"},                                               \
    {"start", offsetof(type, capture.start_s), FIELD_NUMBER, .placeholder = "S",                   \
     .max = CAPTURE_MAX_SECONDS, .unit = "s",                                                      \
     .help = "begin this many seconds after the capture's first sample"},                          \
    {"duration", offsetof(type, capture.duration_s), FIELD_OPTIONAL_NUMBER, .placeholder = "S",    \
     .max = CAPTURE_MAX_SECONDS, .unit = "s", .help = "take only this many seconds"},              \
    {"iq-channel", offsetof(type, capture.iq_channel), FIELD_OPTIONAL_INTEGER, .placeholder = "N", \
     .max = MAX_IQ_CHANNELS - 1, .help = "which one, from 0, if the capture interleaves several"}
// clang-format on

// It must not move once it is open.
struct capture {
    const char *name;
    uint64_t file_bytes; // 0 for a stream
    struct stop_signal stop;
    struct capture_files files;
    struct source source;
    struct description description;

    // Once it is described.
    struct sample_type type;
    bool is_converted; // to cf32, rather than read as it is stored
    size_t frame_bytes, channel_offset_bytes;
    struct optional_time start_time;        // of the whole capture, for want of a dated segment
    struct optional_number first_center_hz; // likewise, by its own word
    double center_shift_hz;                 // from that word to the user's
    uint64_t first_sample, end_sample; // of the part, in the whole; a file that may grow has no end
    uint64_t length_samples;
    size_t spare_bytes; // of a last sample that is not whole

    // Once it is started.
    void *block;
    size_t block_samples;
    uint64_t next_sample;
};

// "-" is standard input. Close the capture even if this fails.
bool capture_open(struct capture *capture, const char *path, struct stop_signal stop,
                  struct error *error);
void capture_close(struct capture *capture);

// Gives the settings the flags, --set's assignments and what the capture says about itself, logs
// the last, and picks the part. The settings' format is then that of the samples as they are read.
bool capture_describe(struct capture *capture, const struct capture_flags *flags,
                      const struct text_list *assignments, struct settings *settings,
                      struct error *error);

// Prepares for reading up to `block_samples` at a time, in the settings' format.
bool capture_start(struct capture *capture, enum iq_format format, size_t block_samples,
                   struct error *error);

// A stream shows only with its first sample that it has any. This waits for that, or for a signal
// to stop, and leaves it to be read.
bool capture_wait_for_samples(struct capture *capture, struct error *error);

// The run is valid until the next call. It is empty at the end, and after a signal to stop. From a
// stream, it is whatever has come.
bool capture_read(struct capture *capture, struct sample_run *run, struct error *error);

// These two are only for a file.

// Any number of threads may call it at once, in place of capture_read. It lowers `count` at the end
// of the file, and to 0 after a signal to stop.
bool capture_read_at(struct capture *capture, uint64_t first_sample, void *samples, size_t *count,
                     struct error *error);
void capture_rewind(struct capture *capture);

// 0 for a stream.
uint64_t capture_length_samples(const struct capture *capture);

// Logs it if the input ended within a sample.
void capture_warn_of_remainder(const struct capture *capture);

// Reading passes over lost samples. These tell of them, of the tuning, and of the time.

// The first sample after this one that may follow a loss or a retuning, or UINT64_MAX.
uint64_t capture_next_break(const struct capture *capture, uint64_t sample);

// How many were lost between the part's first sample and this one, or its last if that is earlier.
uint64_t capture_lost_before(const struct capture *capture, uint64_t sample);

// The radio's centre at that sample, or at the part's last if that is earlier.
struct optional_number capture_center_at(const struct capture *capture, uint64_t sample);

// The first sample whose centre is not that of the part's first, or UINT64_MAX.
uint64_t capture_first_retuning(const struct capture *capture);

// Ends the part there, for a reader that knows only one centre, and logs it.
void capture_end_at_retuning(struct capture *capture);

// It numbers the samples from the start of the part, with the lost ones.
struct timeline *capture_create_timeline(const struct capture *capture,
                                         const struct input_config *input, struct error *error);
