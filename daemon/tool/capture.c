#include "daemon/tool/capture.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/common/log.h"

static bool refuse_errno(const struct capture *capture, struct error *error)
{
    return error_set(error, "cannot read %s: %s", capture->name, strerror(errno));
}

// Lowers `count` to the bytes that were there: none at the end, or if a signal ends the wait.
static bool read_some(struct capture *capture, void *bytes, size_t *count, struct error *error)
{
    ssize_t got;
    do {
        const bool is_ready = stop_signal_wait_for_fd(capture->stop, capture->fd, POLLIN, 0);
        got = is_ready ? read(capture->fd, bytes, *count) : 0;
    } while (got < 0 && (errno == EINTR || errno == EAGAIN));
    *count = got < 0 ? 0 : (size_t)got;
    return got >= 0 || refuse_errno(capture, error);
}

static bool read_head(struct capture *capture, struct error *error)
{
    size_t count;
    do {
        count = sizeof capture->head - capture->head_bytes;
        if (!read_some(capture, capture->head + capture->head_bytes, &count, error))
            return false;
        capture->head_bytes += count;
    } while (count > 0 && capture->head_bytes < sizeof capture->head);
    return capture->head_bytes > 0 || stop_signal_wait(capture->stop, 0) ||
           error_set(error, "%s is empty", capture->name);
}

static bool open_wav(struct capture *capture, struct error *error)
{
    if (capture->file_bytes == 0)
        return error_set(error, "%s is a WAV stream; expected raw samples, or WAV in a file",
                         capture->name);
    struct error cause;
    if (!wav_open(&capture->wav, capture->fd, capture->file_bytes, &cause))
        return error_set(error, "%s %s", capture->name, cause.text);
    capture->data_offset = capture->wav.data_offset;
    if (capture->wav.length_was_wrong)
        log_line("warning: the length in the header of %s is wrong; reading all %" PRIu64
                 " samples",
                 capture->name, capture->wav.samples);
    return true;
}

bool capture_open(struct capture *capture, const char *path, struct stop_signal stop,
                  struct error *error)
{
    // Without O_NONBLOCK, opening a named pipe would wait for a writer, deaf to signals.
    const bool is_standard = strcmp(path, "-") == 0;
    *capture = (struct capture){
        .name = is_standard ? "standard input" : path,
        .fd = is_standard ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC),
        .stop = stop,
        .wav_lock = PTHREAD_MUTEX_INITIALIZER,
    };
    struct stat found;
    if (capture->fd < 0 || fstat(capture->fd, &found) != 0)
        return refuse_errno(capture, error);
    if (S_ISDIR(found.st_mode))
        return error_set(error, "%s is a folder; expected a file of samples", capture->name);
    capture->file_bytes = S_ISREG(found.st_mode) ? (uint64_t)found.st_size : 0;
    if (capture->file_bytes > 0) // standard input may have been read in part
        capture->data_offset = (uint64_t)lseek(capture->fd, 0, SEEK_CUR);
    return read_head(capture, error) &&
           (!wav_has_signature(capture->head) || open_wav(capture, error));
}

void capture_close(struct capture *capture)
{
    wav_close(&capture->wav);
    free(capture->block);
    if (capture->fd >= 0)
        close(capture->fd);
}

static bool assign_flag(struct settings *settings, enum key key, const char *flag,
                        const char *value, struct error *error)
{
    return !value || settings_assign(settings, &settings->top, key, value,
                                     (struct origin){.source = flag}, error);
}

static bool check_known(const struct capture *capture, const struct settings *settings,
                        enum key key, const char *flag, struct error *error)
{
    return settings->top.mentions[key].given ||
           error_set(error, "%s is raw samples, so %s is needed: give %s, %s", capture->name,
                     KEYS[key].name, flag, field_accepted(&KEYS[key]).text);
}

bool capture_describe(const struct capture *capture, const struct capture_flags *flags,
                      const struct text_list *assignments, struct settings *settings,
                      struct error *error)
{
    const struct wav *wav = &capture->wav;
    if (!assign_flag(settings, KEY_INPUT_FORMAT, "--format", flags->format, error) ||
        !assign_flag(settings, KEY_INPUT_SAMPLE_RATE, "--sample-rate", flags->sample_rate, error))
        return false;
    if (wav->file && !flags->sample_rate &&
        !assign_flag(settings, KEY_INPUT_SAMPLE_RATE, capture->name,
                     text_from_number(wav->sample_rate_hz).text, error))
        return false;
    if (!settings_override(settings, assignments, error))
        return false;

    if (wav->file) {
        if (flags->format)
            log_line("warning: --format is not used, because a WAV file states its own");
        settings->input.format = wav->format;
        settings->top.mentions[KEY_INPUT_FORMAT].given = true;
    }
    return check_known(capture, settings, KEY_INPUT_FORMAT, "--format", error) &&
           check_known(capture, settings, KEY_INPUT_SAMPLE_RATE, "--sample-rate", error);
}

bool capture_start(struct capture *capture, enum iq_format format, size_t block_samples,
                   struct error *error)
{
    capture->joiner = (struct joiner){.sample_bytes = iq_sample_bytes(format)};
    joiner_feed(&capture->joiner, capture->head, capture->head_bytes);
    capture->block_samples = block_samples;
    capture->block = malloc(block_samples * iq_sample_bytes(format));
    return capture->block || error_set(error, "out of memory for reading %s", capture->name);
}

static bool read_raw(struct capture *capture, struct sample_run *run, struct error *error)
{
    for (;;) {
        *run = joiner_next(&capture->joiner);
        if (run->count > 0)
            return true;
        size_t bytes = capture->block_samples * capture->joiner.sample_bytes;
        if (!read_some(capture, capture->block, &bytes, error))
            return false;
        if (bytes == 0)
            return true;
        joiner_feed(&capture->joiner, capture->block, bytes);
    }
}

bool capture_read(struct capture *capture, struct sample_run *run, struct error *error)
{
    *run = (struct sample_run){0};
    if (stop_signal_wait(capture->stop, 0))
        return true;
    if (!capture->wav.file)
        return read_raw(capture, run, error);

    struct error cause;
    *run = (struct sample_run){capture->block, capture->block_samples};
    return wav_read(&capture->wav, capture->block, &run->count, &cause) ||
           error_set(error, "%s %s", capture->name, cause.text);
}

static bool read_stored(const struct capture *capture, uint64_t first_sample, uint8_t *samples,
                        size_t *count, struct error *error)
{
    const size_t sample_bytes = capture->joiner.sample_bytes;
    const uint64_t offset = capture->data_offset + first_sample * sample_bytes;
    const size_t wanted = *count * sample_bytes;
    size_t done = 0;
    for (ssize_t got = 1; got > 0 && done < wanted; done += (size_t)got) {
        got = TEMP_FAILURE_RETRY(
            pread(capture->fd, samples + done, wanted - done, (off_t)(offset + done)));
        if (got < 0)
            return refuse_errno(capture, error);
    }
    *count = done / sample_bytes;
    return true;
}

static bool read_converted(struct capture *capture, uint64_t first_sample, void *samples,
                           size_t *count, struct error *error)
{
    struct error cause = {"cannot be read out of order"};
    pthread_mutex_lock(&capture->wav_lock);
    const bool worked =
        wav_seek(&capture->wav, first_sample) && wav_read(&capture->wav, samples, count, &cause);
    pthread_mutex_unlock(&capture->wav_lock);
    return worked || error_set(error, "%s %s", capture->name, cause.text);
}

bool capture_read_at(struct capture *capture, uint64_t first_sample, void *samples, size_t *count,
                     struct error *error)
{
    const struct wav *wav = &capture->wav;
    if (wav->file && first_sample + *count > wav->samples) // other chunks may follow the samples
        *count = first_sample < wav->samples ? (size_t)(wav->samples - first_sample) : 0;
    if (*count == 0 || stop_signal_wait(capture->stop, 0)) {
        *count = 0;
        return true;
    }
    return wav->file && !wav->is_stored_as_read
               ? read_converted(capture, first_sample, samples, count, error)
               : read_stored(capture, first_sample, samples, count, error);
}

bool capture_rewind(struct capture *capture, struct error *error)
{
    capture->joiner = (struct joiner){.sample_bytes = capture->joiner.sample_bytes};
    return (capture->wav.file ? wav_seek(&capture->wav, 0)
                              : lseek(capture->fd, 0, SEEK_SET) == 0) ||
           refuse_errno(capture, error);
}

static uint64_t raw_file_bytes(const struct capture *capture)
{
    return capture->file_bytes > capture->data_offset ? capture->file_bytes - capture->data_offset
                                                      : 0;
}

uint64_t capture_length_samples(const struct capture *capture)
{
    return capture->wav.file ? capture->wav.samples
                             : raw_file_bytes(capture) / capture->joiner.sample_bytes;
}

void capture_warn_of_remainder(const struct capture *capture)
{
    const size_t sample_bytes = capture->joiner.sample_bytes;
    const size_t bytes = capture->file_bytes > 0 ? raw_file_bytes(capture) % sample_bytes
                                                 : capture->joiner.split_bytes;
    if (bytes > 0 && !capture->wav.file && !stop_signal_wait(capture->stop, 0))
        log_line("warning: %s ends with a partial sample (%zu of %zu bytes), which was left out",
                 capture->name, bytes, sample_bytes);
}
