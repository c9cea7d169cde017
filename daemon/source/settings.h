// The settings of an input: the `input` group of the configuration.
#pragma once

#include "daemon/base/endpoint.h"
#include "daemon/base/field.h"
#include "daemon/net/message_socket.h"
#include "dsp/base/iq_format.h"
#include "dsp/diversity/best_source.h"

#define MIN_SAMPLE_RATE_HZ     125.0 // 2.5 samples a bit, at the lowest bit rate
#define MAX_SAMPLE_RATE_HZ     10e9
#define MAX_RADIO_FREQUENCY_HZ 1e12

enum input_socket {
    INPUT_SUB,
    INPUT_PULL,
};

enum input_framing {
    FRAMING_AUTO,
    FRAMING_RAW,
    FRAMING_GNURADIO,
};

// An input may carry another receiver's bits in place of samples. These share the member `format`
// with those of enum iq_format.
enum bit_format {
    BITS_DQE = IQ_CU8 + 1,
    BITS_SOFT,
    BITS_PACKED,
    BITS_UNPACKED,
    BITS_CH10,
};

struct input_config {
    const char *path; // of a capture, or NULL; only the tool sets it, and it is no key
    // If the capture is a discriminator's audio, this is the rate that it was remodulated for, and
    // otherwise 0. The format and the sample rate are then those of the IQ that is made of it.
    double audio_symbol_rate_hz;
    struct endpoint endpoint;
    enum input_socket socket;
    bool bind;
    struct socket_keys keys;
    struct path topic;
    enum input_framing framing;
    enum iq_format format;
    double sample_rate_hz; // of bits, it is their rate once validated
    struct optional_number center_frequency_hz;
    bool swap_iq;
    struct optional_time start_time;
    double buffer_ms;
    struct path record;
};

static inline bool format_is_of_bits(enum iq_format format)
{
    return (int)format >= BITS_DQE;
}

static inline enum bit_format bit_format_of(const struct input_config *input)
{
    return (enum bit_format)input->format;
}

// Of what its source gives. For bits, that is a bit_sample each.
static inline size_t input_sample_bytes(const struct input_config *input)
{
    return format_is_of_bits(input->format) ? sizeof(bit_sample) : iq_sample_bytes(input->format);
}

static inline struct socket_address input_address(const struct input_config *input)
{
    return (struct socket_address){input->endpoint, input->bind ? ATTACH_BIND : ATTACH_CONNECT,
                                   input->keys};
}
