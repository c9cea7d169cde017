#include "daemon/source/file/wav_format.h"

#include <errno.h>
#include <sndfile.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "dsp/base/numbers.h"

enum {
    TAG_EXTENSIBLE = 0xFFFE,
    TRUE_TAG_OFFSET = 24,
};

static const struct encoding {
    int subtype;
    enum number_kind kind;
    size_t part_bytes;
} ENCODINGS[] = {
    {SF_FORMAT_PCM_U8, NUMBER_UNSIGNED, 1}, {SF_FORMAT_PCM_16, NUMBER_SIGNED, 2},
    {SF_FORMAT_PCM_24, NUMBER_SIGNED, 3},   {SF_FORMAT_PCM_32, NUMBER_SIGNED, 4},
    {SF_FORMAT_FLOAT, NUMBER_FLOAT, 4},     {SF_FORMAT_DOUBLE, NUMBER_FLOAT, 8},
};

// The chunk gets a sound file of its own, without samples, since the one that it came in may be a
// pipe, or have a header that libsndfile would refuse.
static bool open_alone(const uint8_t body[WAV_FORMAT_BYTES], bool is_big_endian, SF_INFO *info,
                       struct error *error)
{
    struct {
        char head[20];
        uint8_t body[WAV_FORMAT_BYTES];
        char data[8];
    } file = {"RIFF\x3C\0\0\0WAVEfmt \x28\0\0", .data = "data"};
    if (is_big_endian)
        memcpy(file.head, "RIFX\0\0\0\x3CWAVEfmt \0\0\0\x28", sizeof file.head);
    memcpy(file.body, body, sizeof file.body);
    if (unsigned_from_bytes(body, 2, is_big_endian) == TAG_EXTENSIBLE) // whatever its GUID's rest
        memcpy(file.body, body + TRUE_TAG_OFFSET, 2);

    const int fd = memfd_create("fmt", MFD_CLOEXEC);
    if (fd < 0 || pwrite(fd, &file, sizeof file, 0) != sizeof file) {
        error_set(error, "cannot be read: %s", strerror(errno));
        close(fd);
        return false;
    }
    SNDFILE *sound = sf_open_fd(fd, SFM_READ, info, SF_TRUE); // on failure it closes in any case
    return sound ? sf_close(sound) == 0
                 : error_set(error,
                             "has a fmt chunk that cannot be used (%s); expected integers of 8 "
                             "to 32 bits, or floats of 32 or 64",
                             sf_strerror(NULL));
}

bool wav_format_read(const uint8_t body[WAV_FORMAT_BYTES], bool is_big_endian,
                     struct description *description, struct error *error)
{
    SF_INFO info = {0};
    if (!open_alone(body, is_big_endian, &info, error))
        return false;
    if (info.channels % 2 || info.channels / 2 > MAX_IQ_CHANNELS)
        return error_set(error, "has %d channel%s; expected 2, I and Q", info.channels,
                         info.channels == 1 ? " (mono audio)" : "s");
    description->layout.channel_count = (size_t)info.channels / 2;
    description->facts.sample_rate_hz = (struct optional_number){true, info.samplerate};
    for (const struct encoding *known = ENCODINGS; known < ENCODINGS + COUNT_OF(ENCODINGS);
         known++) {
        if (known->subtype == (info.format & SF_FORMAT_SUBMASK)) {
            description->facts.type = (struct sample_type){.kind = known->kind,
                                                           .part_bytes = known->part_bytes,
                                                           .is_big_endian = is_big_endian};
            return true;
        }
    }
    return error_set(error, "is compressed; expected integer or floating-point samples");
}
