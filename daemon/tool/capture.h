// Samples from a raw file, a WAV file or standard input.
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "daemon/common/stop_signal.h"
#include "daemon/config/settings.h"
#include "daemon/pipeline/joiner.h"
#include "daemon/tool/wav.h"

// What the user says about a capture: --format and --sample-rate, or NULL.
struct capture_flags {
    const char *format;
    const char *sample_rate;
};

#define CAPTURE_FLAG_FIELDS(type)                                                                  \
    {"format", offsetof(type, capture.format), FIELD_TEXT, .placeholder = "F",                     \
     .help = "of raw samples: ci16, cf32, ci8 or cu8"},                                            \
    {                                                                                              \
        "sample-rate", offsetof(type, capture.sample_rate), FIELD_TEXT,                            \
            .placeholder = "HZ", .help = "of raw samples, or in place of a WAV file's"             \
    }

struct capture {
    const char *name;
    int fd;
    struct stop_signal stop;
    uint64_t file_bytes;  // 0 for a stream
    uint64_t data_offset; // of the first sample in a file
    struct wav wav;       // its file is NULL for raw samples
    pthread_mutex_t wav_lock;
    uint8_t head[WAV_SIGNATURE_BYTES];
    size_t head_bytes;
    struct joiner joiner;
    void *block;
    size_t block_samples;
};

// "-" is standard input. Close the capture even if this fails.
bool capture_open(struct capture *capture, const char *path, struct stop_signal stop,
                  struct error *error);
void capture_close(struct capture *capture);

// Gives the settings what the capture says about itself, and then the flags and --set's
// assignments. Fails if the format or the sample rate is still unknown.
bool capture_describe(const struct capture *capture, const struct capture_flags *flags,
                      const struct text_list *assignments, struct settings *settings,
                      struct error *error);

// Prepares for reading up to `block_samples` at a time.
bool capture_start(struct capture *capture, enum iq_format format, size_t block_samples,
                   struct error *error);

// The run is valid until the next call. It is empty at the end, and after a signal to stop.
bool capture_read(struct capture *capture, struct sample_run *run, struct error *error);

// These two are only for a capture whose length is known.

// Any number of threads may call it at once, in place of capture_read. It lowers `count` at the end
// of the file, and to 0 after a signal to stop.
bool capture_read_at(struct capture *capture, uint64_t first_sample, void *samples, size_t *count,
                     struct error *error);
bool capture_rewind(struct capture *capture, struct error *error);

// 0 for a stream.
uint64_t capture_length_samples(const struct capture *capture);

// Logs it if the input ended within a sample.
void capture_warn_of_remainder(const struct capture *capture);
