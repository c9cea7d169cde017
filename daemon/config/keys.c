// Builds the table of keys, with the choices and macros that its rows use, and looks keys up in it.
#include "daemon/config/keys.h"

#include <string.h>

#include "daemon/config/settings.h"
#include "dsp/pcm/frame_sync.h"
#include "dsp/receiver/receiver.h"

#define AT(member)         offsetof(struct settings, member)
#define IN_INPUT(member)   offsetof(struct input_config, member)
#define IN_CHANNEL(member) offsetof(struct channel_config, member)
#define IN_OUTPUT(member)  offsetof(struct output_config, member)
#define MAX_ROLLOVER_S     (7 * 24 * 3600)
#define SECRET_KEY_HELP    "Protects the socket with CURVE: a .key_secret file from pcmfm keygen"
#define PEER_KEYS_HELP     "The file with the public keys of the clients that may connect"

// clang-format off
#define IQ_FORMATS {"ci16", IQ_CI16}, {"cf32", IQ_CF32}, {"ci8", IQ_CI8}, {"cu8", IQ_CU8}
#define BIT_FORMATS {"dqe", BITS_DQE}, {"soft", BITS_SOFT}, {"packed", BITS_PACKED}, \
    {"unpacked", BITS_UNPACKED}, {"ch10", BITS_CH10}
const struct choice IQ_FORMAT_CHOICES[] = {IQ_FORMATS, {0}};
const struct choice BIT_FORMAT_CHOICES[] = {BIT_FORMATS, {0}};
const struct choice INPUT_FORMAT_CHOICES[] = {IQ_FORMATS, BIT_FORMATS, {0}};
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
    {"auto", CHOICE_AUTO}, {"liquid", RESAMPLER_LIQUID}, {"fused", RESAMPLER_FUSED}, {0},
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
    {"auto", CHOICE_AUTO}, {"avx512", SIMD_AVX512}, {"avx2", SIMD_AVX2}, {"neon", SIMD_NEON}, {"plain", SIMD_PLAIN}, {0},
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
// clang-format on

const struct field KEYS[KEY_COUNT] = {
#define KEY(constant, ...) [constant] = {__VA_ARGS__},
#include "daemon/config/key_table.h"
#undef KEY
};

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
    for (*key = 0; *key < KEY_COUNT; ++*key)
        if (strcmp(name, KEYS[*key].name) == 0)
            return true;
    enum key nearest = 0;
    for (enum key other = 1; other < KEY_COUNT; other++)
        if (distance_to_key(name, other) < distance_to_key(name, nearest))
            nearest = other;
    return error_set(error, "unknown key; the nearest is %s, and 'pcmfmd --list-keys' shows all",
                     KEYS[nearest].name);
}

bool key_is_in_group(enum key key, const char *group)
{
    const size_t length = strlen(group);
    return strncmp(KEYS[key].name, group, length) == 0 && KEYS[key].name[length] == '.';
}

void keys_print_reference(FILE *file)
{
    fprintf(file, "| Key | Accepts | Default | Meaning |\n| --- | --- | --- | --- |\n");
    for (const struct field *key = KEYS; key < KEYS + KEY_COUNT; key++) {
        const char *by_default = key->unset_word ? key->unset_word : key->default_text;
        fprintf(file, "| `%s` | %s | %s | %s |\n", key->name, field_accepted(key).text,
                key->required ? "required" : by_default, key->help);
    }
}
