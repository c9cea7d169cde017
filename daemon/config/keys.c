// Every key, with its type, range, default and help; and looking one up by its name.
#include "daemon/config/keys.h"

#include <string.h>

#include "daemon/config/settings.h"
#include "dsp/pcm/frame_sync.h"
#include "dsp/receiver/receiver.h"

#define AT(member)         offsetof(struct settings, member)
#define IN_CHANNEL(member) offsetof(struct channel_config, member)
#define IN_OUTPUT(member)  offsetof(struct output_config, member)
#define MAX_ROLLOVER_S     (7 * 24 * 3600)
#define SECRET_KEY_HELP    "Protects the socket with CURVE: a .key_secret file from pcmfm keygen"
#define PEER_KEYS_HELP     "The file with the public keys of the clients that may connect"

// clang-format off
const struct choice IQ_FORMAT_CHOICES[] = {
    {"ci16", IQ_CI16}, {"cf32", IQ_CF32}, {"ci8", IQ_CI8}, {"cu8", IQ_CU8}, {0},
};
const struct choice PREMOD_CHOICES[] = {
    {"bessel6", PREMOD_BESSEL6}, {"bessel4", PREMOD_BESSEL4}, {"gaussian", PREMOD_GAUSSIAN},
    {"none", PREMOD_NONE}, {0},
};
static const struct choice SOCKET_CHOICES[] = {
    {"sub", INPUT_SUB}, {"pull", INPUT_PULL}, {0},
};
static const struct choice FRAMING_CHOICES[] = {
    {"auto", FRAMING_AUTO}, {"raw", FRAMING_RAW}, {"gnuradio", FRAMING_GNURADIO}, {0},
};
static const struct choice DC_CHOICES[] = {
    {"auto", CHOICE_AUTO}, {"true", true}, {"false", false}, {0},
};
static const struct choice RESAMPLER_CHOICES[] = {
    {"liquid", RESAMPLER_LIQUID}, {"fused", RESAMPLER_FUSED}, {0},
};
static const struct choice DETECTOR_CHOICES[] = {
    {"msd", DETECTOR_MSD}, {"trellis", DETECTOR_TRELLIS}, {0},
};
static const struct choice WINDOW_CHOICES[] = {
    {"auto", WINDOW_AUTO}, {"1", 1}, {"3", 3}, {"5", 5}, {"7", 7}, {"9", 9}, {"11", 11}, {0},
};
const struct choice BACKEND_CHOICES[] = {
    {"auto", BACKEND_AUTO}, {"cpu", BACKEND_CPU}, {"cuda", BACKEND_CUDA}, {0},
};
static const struct choice SIMD_CHOICES[] = {
    {"auto", CHOICE_AUTO}, {"avx512", SIMD_AVX512}, {"avx2", SIMD_AVX2}, {"plain", SIMD_PLAIN}, {0},
};
const struct choice CODE_CHOICES[] = {
    {"nrz-l", CODE_NRZ_L}, {"nrz-m", CODE_NRZ_M}, {"nrz-s", CODE_NRZ_S}, {"rnrz-l", CODE_RNRZ_L},
    {"biphase-l", CODE_BIPHASE_L}, {"biphase-m", CODE_BIPHASE_M}, {"biphase-s", CODE_BIPHASE_S}, {0},
};
static const struct choice BERT_CHOICES[] = {
    {"none", CHOICE_NONE}, PN_CHOICES, {0},
};
const struct choice OUTPUT_CHOICES[] = {
    {"packed", OUTPUT_PACKED}, {"unpacked", OUTPUT_UNPACKED}, {"soft", OUTPUT_SOFT},
    {"frames", OUTPUT_FRAMES}, {"frames-json", OUTPUT_FRAMES_JSON}, {"dqe", OUTPUT_DQE},
    {"ch10", OUTPUT_CH10}, {0},
};

const struct field KEYS[KEY_COUNT + 1] = {
    [KEY_INPUT_ENDPOINT] = {
        "input.endpoint", AT(input.endpoint), FIELD_ENDPOINT,
        .required = true,
        .help = "Where the samples come from"},
    [KEY_INPUT_SOCKET] = {
        "input.socket", AT(input.socket), FIELD_CHOICE,
        .choices = SOCKET_CHOICES, .fallback = "sub",
        .help = "Under overload, sub drops and counts samples; pull holds the sender back"},
    [KEY_INPUT_BIND] = {
        "input.bind", AT(input.bind), FIELD_SWITCH,
        .fallback = "false",
        .help = "Bind the input socket instead of connecting it"},
    [KEY_INPUT_TOPIC] = {
        "input.topic", AT(input.topic), FIELD_WORDS,
        .unset_word = "none", .fallback = "none",
        .help = "Subscribe only to this topic, whose frame holds no samples; GNU Radio calls it the key"},
    [KEY_INPUT_FRAMING] = {
        "input.framing", AT(input.framing), FIELD_CHOICE,
        .choices = FRAMING_CHOICES, .fallback = "auto",
        .help = "Whether messages begin with GNU Radio's tag header"},
    [KEY_INPUT_FORMAT] = {
        "input.format", AT(input.format), FIELD_CHOICE,
        .choices = IQ_FORMAT_CHOICES, .required = true,
        .help = "Interleaved I and Q, little-endian, at any level"},
    [KEY_INPUT_SAMPLE_RATE] = {
        "input.sample_rate", AT(input.sample_rate_hz), FIELD_NUMBER,
        .min = MIN_SAMPLE_RATE_HZ, .max = MAX_SAMPLE_RATE_HZ, .unit = "Hz", .required = true,
        .help = "Complex samples a second"},
    [KEY_INPUT_CENTER_FREQUENCY] = {
        "input.center_frequency", AT(input.center_frequency_hz), FIELD_OPTIONAL_NUMBER,
        .max = MAX_RADIO_FREQUENCY_HZ, .unit = "Hz", .unset_word = "none", .fallback = "none",
        .help = "Where the radio is tuned"},
    [KEY_INPUT_SWAP_IQ] = {
        "input.swap_iq", AT(input.swap_iq), FIELD_SWITCH,
        .fallback = "false",
        .help = "Undo a mirrored spectrum, before anything else"},
    [KEY_INPUT_START_TIME] = {
        "input.start_time", AT(input.start_time), FIELD_TIME,
        .unset_word = "none", .fallback = "none",
        .help = "UTC of the first sample; it wins over time tags, a capture's own time and the host's clock"},
    [KEY_INPUT_BUFFER_MS] = {
        "input.buffer_ms", AT(input.buffer_ms), FIELD_NUMBER,
        .min = 1, .max = 600000, .unit = "ms", .fallback = "500",
        .help = "How much input may wait for the receiver"},
    [KEY_INPUT_RECORD] = {
        "input.record", AT(input.record), FIELD_PATH,
        .unset_word = "none", .fallback = "none",
        .help = "Also record the samples, as SigMF of this name; it may hold " UTC_MARK},
    [KEY_INPUT_SECRET_KEY] = {
        "input.secret_key", AT(input.keys.secret_file), FIELD_PATH,
        .unset_word = "none", .fallback = "none",
        .help = SECRET_KEY_HELP},
    [KEY_INPUT_PEER_KEYS] = {
        "input.peer_keys", AT(input.keys.peers_file), FIELD_PATH,
        .unset_word = "none", .fallback = "none",
        .help = PEER_KEYS_HELP "; or, if the socket connects, the sender's"},

    [KEY_SIGNAL_BIT_RATE] = {
        "signal.bit_rate", IN_CHANNEL(signal.bit_rate_hz), FIELD_NUMBER,
        .min = MIN_BIT_RATE_HZ, .max = MAX_BIT_RATE_HZ, .unit = "bit/s", .required = true,
        .help = "The data's nominal rate; the true one is tracked"},
    [KEY_SIGNAL_FREQUENCY_OFFSET] = {
        "signal.frequency_offset", IN_CHANNEL(signal.frequency_offset_hz), FIELD_NUMBER,
        .min = -MAX_SAMPLE_RATE_HZ / 2, .max = MAX_SAMPLE_RATE_HZ / 2, .unit = "Hz",
        .fallback = "0",
        .help = "The carrier, from the centre of the capture"},
    [KEY_SIGNAL_FREQUENCY] = {
        "signal.frequency", IN_CHANNEL(signal.frequency_hz), FIELD_OPTIONAL_NUMBER,
        .max = MAX_RADIO_FREQUENCY_HZ, .unit = "Hz", .unset_word = "none", .fallback = "none",
        .help = "The carrier as a radio frequency, given input.center_frequency"},
    [KEY_SIGNAL_SEARCH_RANGE] = {
        "signal.search_range", IN_CHANNEL(signal.search_range_hz), FIELD_OPTIONAL_NUMBER,
        .max = RECEIVER_MAX_SEARCH_RANGE * MAX_BIT_RATE_HZ, .unit = "Hz", .unset_word = "auto",
        .fallback = "auto",
        .help = "How far either side the carrier is sought; auto is half the bit rate"},
    [KEY_SIGNAL_MOD_INDEX] = {
        "signal.mod_index", IN_CHANNEL(signal.mod_index), FIELD_OPTIONAL_NUMBER,
        .min = RECEIVER_MIN_MOD_INDEX, .max = RECEIVER_MAX_MOD_INDEX, .unset_word = "auto",
        .fallback = "auto",
        .help = "The nominal h, which is still tracked; auto finds it from 0.45 to 1.05"},
    [KEY_SIGNAL_PREMOD] = {
        "signal.premod", IN_CHANNEL(signal.premod), FIELD_CHOICE,
        .choices = PREMOD_CHOICES, .fallback = "bessel6",
        .help = "The transmitter's filter: Bessel at 0.7 bit rates, or Gaussian with BT 0.5"},
    [KEY_SIGNAL_REMOVE_DC] = {
        "signal.remove_dc", IN_CHANNEL(signal.removes_dc), FIELD_CHOICE,
        .choices = DC_CHOICES, .fallback = "auto",
        .help = "Remove the radio's DC offset; auto first makes sure that it is not a biphase signal's carrier"},

    [KEY_RESAMPLER_KIND] = {
        "resampler.kind", IN_CHANNEL(resampler), FIELD_CHOICE,
        .choices = RESAMPLER_CHOICES, .fallback = "liquid",
        .help = "What brings the input to 7 samples a bit; fused is faster, and on a GPU takes the whole receiver there"},

    [KEY_EQUALIZER_ENABLED] = {
        "equalizer.enabled", IN_CHANNEL(equalizes), FIELD_SWITCH, .fallback = "false",
        .help = "Correct multipath with a CMA equalizer; it bypasses itself where there is none, and adds about 2,000 bits of latency"},

    [KEY_DETECTOR_KIND] = {
        "detector.kind", IN_CHANNEL(detector.detection.kind), FIELD_CHOICE,
        .choices = DETECTOR_CHOICES, .fallback = "msd",
        .help = "Multi-symbol detection, or the trellis, which is more sensitive"},
    [KEY_DETECTOR_WINDOW] = {
        "detector.window", IN_CHANNEL(detector.detection.window_bits), FIELD_CHOICE,
        .choices = WINDOW_CHOICES, .fallback = "auto",
        .help = "MSD's observation window, in bits; auto is 7, and fewer for a signal that fits the model badly"},
    [KEY_DETECTOR_BACKEND] = {
        "detector.backend", IN_CHANNEL(detector.backend), FIELD_CHOICE,
        .choices = BACKEND_CHOICES, .fallback = "auto",
        .help = "Where the detector runs; auto takes the GPU if it works"},
    [KEY_DETECTOR_DEVICE] = {
        "detector.device", IN_CHANNEL(detector.device), FIELD_INTEGER,
        .max = 255, .fallback = "0",
        .help = "Which GPU"},
    [KEY_DETECTOR_SIMD] = {
        "detector.simd", IN_CHANNEL(detector.simd), FIELD_CHOICE,
        .choices = SIMD_CHOICES, .fallback = "auto",
        .help = "The instruction set for all work on the CPU; auto is the widest that it has"},

    [KEY_PCM_CODE] = {
        "pcm.code", IN_CHANNEL(pcm.code), FIELD_CHOICE,
        .choices = CODE_CHOICES, .fallback = "nrz-l",
        .help = "The line code to undo"},
    [KEY_PCM_INVERT] = {
        "pcm.invert", IN_CHANNEL(pcm.invert), FIELD_SWITCH,
        .fallback = "false",
        .help = "Invert the decoded data; on the line, the higher frequency is a 1"},
    [KEY_PCM_SYNC_PATTERN] = {
        "pcm.sync_pattern", IN_CHANNEL(pcm.frames.sync_pattern), FIELD_HEX,
        .unset_word = "none", .fallback = "none",
        .help = "What each minor frame begins with, right-aligned; it turns the frame synchroniser on"},
    [KEY_PCM_SYNC_BITS] = {
        "pcm.sync_bits", IN_CHANNEL(pcm.frames.sync_bits), FIELD_OPTIONAL_INTEGER,
        .min = MIN_SYNC_BITS, .max = MAX_SYNC_BITS, .unset_word = "auto", .fallback = "auto",
        .help = "The pattern's length; auto is 4 for each digit"},
    [KEY_PCM_FRAME_BITS] = {
        "pcm.frame_bits", IN_CHANNEL(pcm.frames.frame_bits), FIELD_OPTIONAL_INTEGER,
        .min = MIN_SYNC_BITS + 1, .max = MAX_FRAME_BITS, .unset_word = "none", .fallback = "none",
        .help = "A minor frame's length, its pattern included"},
    [KEY_PCM_WORD_BITS] = {
        "pcm.word_bits", IN_CHANNEL(pcm.word_bits), FIELD_INTEGER,
        .min = 4, .max = 64, .fallback = "16",
        .help = "A word's length, for Chapter 10's TMATS"},
    [KEY_PCM_SEARCH_ERRORS] = {
        "pcm.search_errors", IN_CHANNEL(pcm.search_errors), FIELD_OPTIONAL_INTEGER,
        .max = MAX_SYNC_ERRORS, .unset_word = "auto", .fallback = "auto",
        .help = "Wrong bits allowed in a pattern in search and check; auto is 0 of 16, 1 of 24, 3 of 32"},
    [KEY_PCM_LOCK_ERRORS] = {
        "pcm.lock_errors", IN_CHANNEL(pcm.lock_errors), FIELD_OPTIONAL_INTEGER,
        .max = MAX_SYNC_ERRORS, .unset_word = "auto", .fallback = "auto",
        .help = "The same in lock; auto is 2 of 16, 4 of 24, 5 of 32"},
    [KEY_PCM_CHECK_FRAMES] = {
        "pcm.check_frames", IN_CHANNEL(pcm.check_frames), FIELD_INTEGER,
        .max = 15, .fallback = "2",
        .help = "How many patterns must follow the first for lock"},
    [KEY_PCM_FLYWHEEL_FRAMES] = {
        "pcm.flywheel_frames", IN_CHANNEL(pcm.flywheel_frames), FIELD_INTEGER,
        .max = 63, .fallback = "3",
        .help = "How many patterns in a row may be missed in lock"},
    [KEY_PCM_SLIP_BITS] = {
        "pcm.slip_bits", IN_CHANNEL(pcm.slip_bits), FIELD_INTEGER,
        .max = MAX_SLIP_BITS, .fallback = "3",
        .help = "How far either way a pattern is followed in lock"},
    [KEY_PCM_BERT] = {
        "pcm.bert", IN_CHANNEL(pcm.bert), FIELD_CHOICE,
        .choices = BERT_CHOICES, .fallback = "none",
        .help = "Count errors against this pattern, in either polarity"},

    [KEY_OUTPUT_ENDPOINT] = {
        "output.endpoint", IN_OUTPUT(sink.endpoint), FIELD_DESTINATION,
        .unset_word = "none", .fallback = "none",
        .help = "Where a PUB socket binds, or where datagrams go; the daemon needs this or output.file"},
    [KEY_OUTPUT_FILE] = {
        "output.file", IN_OUTPUT(sink.file), FIELD_PATH,
        .unset_word = "none", .fallback = "none",
        .help = "Record here instead; it may hold " CHANNEL_MARK " and " UTC_MARK},
    [KEY_OUTPUT_FORMAT] = {
        "output.format", IN_OUTPUT(format), FIELD_CHOICE,
        .choices = OUTPUT_CHOICES, .fallback = "packed",
        .help = "The format of the bits or frames"},
    [KEY_OUTPUT_HEADER] = {
        "output.header", IN_OUTPUT(sink.has_header), FIELD_SWITCH,
        .fallback = "false",
        .help = "Put a JSON frame with sequence, position and time before each ZeroMQ message"},
    [KEY_OUTPUT_DQE_BITS] = {
        "output.dqe_bits", IN_OUTPUT(dqe_bits), FIELD_INTEGER,
        .min = MIN_DQE_BITS, .max = MAX_DQE_BITS, .fallback = "4096",
        .help = "The length of a dqe payload; a multiple of 8"},
    [KEY_OUTPUT_ROLLOVER_S] = {
        "output.rollover_s", IN_OUTPUT(sink.rollover_s), FIELD_OPTIONAL_INTEGER,
        .min = 1, .max = MAX_ROLLOVER_S, .unit = "s", .unset_word = "none", .fallback = "none",
        .help = "Begin a new file at each multiple of this in UTC"},
    [KEY_OUTPUT_SECRET_KEY] = {
        "output.secret_key", IN_OUTPUT(sink.keys.secret_file), FIELD_PATH,
        .unset_word = "none", .fallback = "none",
        .help = SECRET_KEY_HELP},
    [KEY_OUTPUT_PEER_KEYS] = {
        "output.peer_keys", IN_OUTPUT(sink.keys.peers_file), FIELD_PATH,
        .unset_word = "none", .fallback = "none",
        .help = PEER_KEYS_HELP},

    [KEY_STATUS_ENDPOINT] = {
        "status.endpoint", AT(status_endpoint), FIELD_ENDPOINT,
        .unset_word = "none", .fallback = "none",
        .help = "Where the REP socket for status binds"},
    [KEY_STATUS_SECRET_KEY] = {
        "status.secret_key", AT(status_keys.secret_file), FIELD_PATH,
        .unset_word = "none", .fallback = "none",
        .help = SECRET_KEY_HELP},
    [KEY_STATUS_PEER_KEYS] = {
        "status.peer_keys", AT(status_keys.peers_file), FIELD_PATH,
        .unset_word = "none", .fallback = "none",
        .help = PEER_KEYS_HELP},

    [KEY_MONITOR_LISTEN] = {
        "monitor.listen", AT(monitor_endpoint), FIELD_LISTENING,
        .unset_word = "none", .fallback = "none",
        .help = "Where the web page, /status and /metrics are served"},
    [KEY_MONITOR_HOSTS] = {
        "monitor.hosts", AT(monitor_hosts), FIELD_HOST_NAMES,
        .unset_word = "none", .fallback = "none",
        .help = "Names that the monitor answers to, beside addresses, localhost and the host's own name"},
};
// clang-format on

static const char *last_part(const char *name)
{
    const char *dot = strrchr(name, '.');
    return dot ? dot + 1 : name;
}

// An edit distance. The member counts several times as much as the group, so that the right member
// in the wrong group, or in none, is still the nearest. The weight was chosen by judgement.
static size_t distance_to_key(const char *name, enum key key)
{
    const size_t member_weight = 3;
    return text_distance(name, KEYS[key].name) +
           member_weight * text_distance(last_part(name), last_part(KEYS[key].name));
}

bool key_find(const char *name, enum key *key, struct error *error)
{
    *key = 0;
    for (enum key other = 1; other < KEY_COUNT; other++)
        if (distance_to_key(name, other) < distance_to_key(name, *key))
            *key = other;
    return strcmp(name, KEYS[*key].name) == 0 ||
           error_set(error, "unknown key; the nearest is %s, and 'pcmfmd --list-keys' shows all",
                     KEYS[*key].name);
}

bool key_is_in_group(enum key key, const char *group)
{
    const size_t length = strlen(group);
    return strncmp(KEYS[key].name, group, length) == 0 && KEYS[key].name[length] == '.';
}

void keys_print_reference(FILE *file)
{
    fprintf(file, "| Key | Accepts | Default | Meaning |\n| --- | --- | --- | --- |\n");
    for (const struct field *key = KEYS; key->name; key++)
        fprintf(file, "| `%s` | %s | %s | %s |\n", key->name, field_accepted(key).text,
                key->required ? "required" : key->fallback, key->help);
}
