#include "daemon/tool/wav.h"

#include <ctype.h>
#include <string.h>
#include <unistd.h>

bool wav_has_signature(const uint8_t head[WAV_SIGNATURE_BYTES])
{
    return memcmp(head + 8, "WAVE", 4) == 0; // after RIFF, RF64 or the like, and a size
}

// 0 for a compressed encoding.
static uint64_t stored_sample_bytes(const SF_INFO *info)
{
    switch (info->format & SF_FORMAT_SUBMASK) {
    case SF_FORMAT_PCM_U8:
        return 2;
    case SF_FORMAT_PCM_16:
        return 4;
    case SF_FORMAT_PCM_24:
        return 6;
    case SF_FORMAT_PCM_32:
    case SF_FORMAT_FLOAT:
        return 8;
    case SF_FORMAT_DOUBLE:
        return 16;
    default:
        return 0;
    }
}

static bool open_from_start(struct wav *wav, int fd, SF_INFO *info, struct error *error)
{
    lseek(fd, 0, SEEK_SET);
    wav->file = sf_open_fd(dup(fd), SFM_READ, info, SF_TRUE); // on failure it closes in any case
    return wav->file || error_set(error, "is not a readable WAV file: %s", sf_strerror(NULL));
}

static bool reopen_without_header(struct wav *wav, int fd, SF_INFO info, sf_count_t data_offset,
                                  struct error *error)
{
    wav_close(wav);
    info.format = SF_FORMAT_RAW | (info.format & (SF_FORMAT_SUBMASK | SF_FORMAT_ENDMASK));
    if (!open_from_start(wav, fd, &info, error))
        return false;
    sf_command(wav->file, SFC_SET_RAW_START_OFFSET, &data_offset, sizeof data_offset);
    return wav_seek(wav, 0) || error_set(error, "cannot be read: %s", sf_strerror(wav->file));
}

// Whether nothing but whole chunks lies between `at` and the end of the file.
static bool only_chunks_follow(int fd, uint64_t at, uint64_t file_bytes)
{
    struct {
        unsigned char name[4];
        uint32_t bytes;
    } header;
    while (at + sizeof header <= file_bytes) {
        if (pread(fd, &header, sizeof header, (off_t)at) != sizeof header)
            return false;
        for (size_t i = 0; i < sizeof header.name; i++)
            if (!isprint(header.name[i]))
                return false;
        at += sizeof header + header.bytes + header.bytes % 2;
    }
    return at <= file_bytes + 1; // the last chunk may lack its pad byte
}

bool wav_open(struct wav *wav, int fd, uint64_t file_bytes, struct error *error)
{
    SF_INFO info = {0};
    if (!open_from_start(wav, fd, &info, error))
        return false;
    if (info.channels != 2)
        return error_set(error, "has %d channel%s; expected 2, I and Q", info.channels,
                         info.channels == 1 ? " (mono audio)" : "s");
    const uint64_t sample_bytes = stored_sample_bytes(&info);
    if (sample_bytes == 0)
        return error_set(error, "is compressed; expected integer or floating-point samples");
    wav->format = (info.format & SF_FORMAT_SUBMASK) == SF_FORMAT_PCM_16 ? IQ_CI16 : IQ_CF32;
    wav->sample_rate_hz = info.samplerate;
    wav->samples = (uint64_t)info.frames;

    // Recorders that are cut off leave the length at 0 or out of date, and some let it wrap past
    // 4 GiB. libsndfile believes them all. Once open, it stands at the first sample.
    const off_t data_offset = lseek(fd, 0, SEEK_CUR);
    const uint64_t room_samples = (file_bytes - (uint64_t)data_offset) / sample_bytes;
    if ((uint64_t)data_offset > file_bytes || room_samples == 0)
        return error_set(error, "holds no samples");
    wav->data_offset = (uint64_t)data_offset;
    const int encoding = info.format & SF_FORMAT_SUBMASK;
    wav->is_stored_as_read = (encoding == SF_FORMAT_PCM_16 || encoding == SF_FORMAT_FLOAT) &&
                             !sf_command(wav->file, SFC_RAW_DATA_NEEDS_ENDSWAP, NULL, 0);
    wav->length_was_wrong =
        wav->samples == 0 ||
        !only_chunks_follow(fd, (uint64_t)data_offset + wav->samples * sample_bytes, file_bytes);
    if (!wav->length_was_wrong)
        return true;
    wav->samples = room_samples;
    return reopen_without_header(wav, fd, info, data_offset, error);
}

void wav_close(struct wav *wav)
{
    if (wav->file)
        sf_close(wav->file);
    wav->file = NULL;
}

bool wav_read(struct wav *wav, void *samples, size_t *count, struct error *error)
{
    const sf_count_t wanted = (sf_count_t)*count;
    *count = (size_t)(wav->format == IQ_CI16 ? sf_readf_short(wav->file, samples, wanted)
                                             : sf_readf_float(wav->file, samples, wanted));
    return sf_error(wav->file) == SF_ERR_NO_ERROR ||
           error_set(error, "cannot be read: %s", sf_strerror(wav->file));
}

bool wav_seek(struct wav *wav, uint64_t sample)
{
    return sf_seek(wav->file, (sf_count_t)sample, SEEK_SET) == (sf_count_t)sample;
}
