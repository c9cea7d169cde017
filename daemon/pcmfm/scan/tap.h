// Samples from a ZeroMQ sender, read as the daemon would but on the caller's thread.
#pragma once

#include "daemon/source/file/capture.h"
#include "daemon/source/zmq/zmq_source.h"

// Starts zeroed, and must not move.
struct tap {
    struct stop_signal stop;
    struct stream_report report;
    struct inlet *inlet;
    bool has_had_samples;
};

// Whether a tool's operand is meant as an endpoint, and not as a path.
bool tap_is_meant(const char *operand);

// Like capture_describe, for an endpoint.
bool tap_describe(const char *endpoint, const struct capture_flags *flags,
                  const struct text_list *assignments, struct settings *settings,
                  struct error *error);

// Close it even if this fails.
bool tap_open(struct tap *tap, const struct input_config *input, struct stop_signal stop,
              struct error *error);
void tap_close(struct tap *tap);

// Like capture_read. Some seconds of silence are the end, or before any sample an error.
bool tap_read(struct tap *tap, struct sample_run *run, struct error *error);
