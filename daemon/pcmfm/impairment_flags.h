// The flags of `pcmfm gen` that impair the signal, such as --echo and --tone. The value of each is
// a few numbers with commas between them.
#pragma once

#include "daemon/base/field.h"
#include "dsp/diversity/diversity.h"
#include "dsp/sim/fm_receiver.h"
#include "dsp/sim/generator.h"

// Their values as they were typed.
struct impairment_flags {
    struct text_list echo, tone, radar, impulses;
    struct text_list clock_wander, overshoot, phase_hits, vibration, bursts;
    struct text_list fill, discriminator, antenna;
};

// The rows of those flags, for a struct of options that has them as its member `impairments`.
// clang-format off
#define IMPAIRMENT_FLAG(type, name, member, form, text)                                            \
    {name, offsetof(type, impairments.member), FIELD_TEXT_LIST, .placeholder = (form),             \
     .help = (text)}

#define IMPAIRMENT_FLAG_FIELDS(type)                                                               \
    IMPAIRMENT_FLAG(type, "echo", echo, "GAIN,BITS[,DEG[,HZ]]",                                    \
        "add a ray, by its amplitude, delay, phase and Doppler shift"),                            \
    IMPAIRMENT_FLAG(type, "tone", tone, "DB,HZ[,DRIFT[,BITS[,PERIOD]]]",                           \
        "add a tone; it drifts in Hz/s, and is on for BITS in each PERIOD"),                       \
    IMPAIRMENT_FLAG(type, "radar", radar, "DB,HZ,BITS,PERIOD[,SWEEP]",                             \
        "add pulses of that length, each a chirp across SWEEP Hz"),                                \
    IMPAIRMENT_FLAG(type, "impulses", impulses, "DB,INTERVAL[,BITS]",                              \
        "add impulses at random, INTERVAL bits apart on average"),                                 \
    IMPAIRMENT_FLAG(type, "clock-wander", clock_wander, "BITS,PERIOD",                             \
        "swing the bit clock this far either way, once in PERIOD bits"),                           \
    IMPAIRMENT_FLAG(type, "overshoot", overshoot, "SHARE[,BITS]",                                  \
        "overshoot each edge by this share, with that time constant"),                             \
    IMPAIRMENT_FLAG(type, "phase-hits", phase_hits, "PERIOD[,DEG]",                                \
        "step the phase every PERIOD bits, by DEG or at random"),                                  \
    IMPAIRMENT_FLAG(type, "vibration", vibration, "HZ,RATE",                                       \
        "swing the carrier this far either way, RATE times a second"),                             \
    IMPAIRMENT_FLAG(type, "bursts", bursts, "BITS[,PERIOD]",                                       \
        "transmit only for the middle BITS of each PERIOD"),                                       \
    IMPAIRMENT_FLAG(type, "fill", fill, "HEX,BITS",                                                \
        "repeat this word in the last BITS of each frame"),                                        \
    IMPAIRMENT_FLAG(type, "discriminator", discriminator, "WIDTH[,LOWPASS[,HIGHPASS]]",            \
        "write an FM receiver's audio as WAV, given its IF and audio filters in Hz"),  \
    IMPAIRMENT_FLAG(type, "antenna", antenna, "DB[,BITS[,HZ[,PPM]]]",                              \
        "add an antenna, by its Eb/N0 against --ebn0, its delay, carrier offset and clock")
// clang-format on

struct fill_config {
    struct hex_number word;
    int64_t bits;
};

struct antenna_config {
    double gain_db, delay_bits, carrier_hz;
    double clock_ppm; // by how much its radio samples faster than it says
};

// What the flags fill in. The signal's bits are the line's symbols.
struct impaired_link {
    struct generator_settings signal;
    struct fill_config fill;
    size_t antenna_count; // 0 stands for one, as the signal is
    struct antenna_config antennas[MAX_INPUTS];
    struct fm_receiver_settings receiver; // its IF has no width unless audio is wanted
};

// Needs the signal's rates.
bool impairment_flags_parse(const struct impairment_flags *flags, int symbols_per_bit,
                            struct impaired_link *link, struct error *error);
