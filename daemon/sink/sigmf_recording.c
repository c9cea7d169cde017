// Writes the .sigmf-meta file that describes a .sigmf-data file, and keeps the two names paired.
#include "daemon/sink/sigmf_recording.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define DATA_SUFFIX   ".sigmf-data"
#define META_SUFFIX   ".sigmf-meta"
#define SIGMF_VERSION "1.2.0"

void sigmf_recording_init(struct sigmf_recording *recording, const struct input_config *input)
{
    *recording = (struct sigmf_recording){
        .format = input->format,
        .sample_rate_hz = input->sample_rate_hz,
        .data = {.names = {.pattern = recording->pattern, .channel = ""},
                 .companion_path = recording->meta_path},
    };
    const char *name = input->record.text, *dot = strrchr(name, '.');
    const bool has_suffix =
        dot && (strcasecmp(dot, DATA_SUFFIX) == 0 || strcasecmp(dot, META_SUFFIX) == 0 ||
                strcasecmp(dot, ".sigmf") == 0);
    snprintf(recording->pattern, sizeof recording->pattern, "%.*s" DATA_SUFFIX,
             (int)(has_suffix ? (size_t)(dot - name) : strlen(name)), name);
}

static json_t *metadata_of(const struct sigmf_recording *recording)
{
    static const char *const datatypes[] = {
        [IQ_CI16] = "ci16_le", [IQ_CF32] = "cf32_le", [IQ_CI8] = "ci8", [IQ_CU8] = "cu8"};
    // clang-format off
    return json_pack("{s{ss ss sf ss} sO s[]}",
                     "global",
                         "core:datatype", datatypes[recording->format],
                         "core:version", SIGMF_VERSION,
                         "core:sample_rate", recording->sample_rate_hz,
                         "core:recorder", "pcmfmd " PCMFM_VERSION,
                     "captures", recording->captures,
                     "annotations");
    // clang-format on
}

int sigmf_recording_save(struct sigmf_recording *recording)
{
    if (!recording->has_unsaved_captures)
        return 0;
    char draft_path[sizeof recording->meta_path + sizeof ".new"];
    snprintf(draft_path, sizeof draft_path, "%s.new", recording->meta_path);
    json_t *metadata = metadata_of(recording);
    errno = ENOMEM;
    int failure = json_dump_file(metadata, draft_path, JSON_INDENT(2)) == 0 ? 0 : errno;
    json_decref(metadata);
    // Without this sync, a power cut after the rename could leave the metadata empty.
    if (!failure && recording->data.file_bytes > 0)
        failure = sync_path(draft_path);
    if (!failure && rename(draft_path, recording->meta_path) != 0)
        failure = errno;
    recording->has_unsaved_captures = failure != 0;
    if (failure)
        unlink(draft_path);
    else
        recording_note_change(&recording->data, true);
    return failure;
}

int sigmf_recording_mark(struct sigmf_recording *recording, struct anchor next)
{
    const struct optional_number center_hz = recording->center_frequency_hz;
    const uint64_t written = recording->data.file_bytes / iq_sample_bytes(recording->format);
    // clang-format off
    json_t *capture = json_pack("{sI sI ss so*}",
                                "core:sample_start", (json_int_t)written,
                                "core:global_index", (json_int_t)next.sample,
                                "core:datetime", utc_format(next.utc_ns).text,
                                "core:frequency", center_hz.is_set ? json_real(center_hz.value) : NULL);
    // clang-format on
    recording->has_unsaved_captures = true;
    return json_array_append_new(recording->captures, capture) == 0 ? 0 : ENOMEM;
}

// Reserves the name that goes with the open data file, by creating an empty file.
static int claim_meta_path(struct sigmf_recording *recording)
{
    const char *data_path = recording->data.names.path;
    snprintf(recording->meta_path, sizeof recording->meta_path, "%.*s" META_SUFFIX,
             (int)(strlen(data_path) - strlen(DATA_SUFFIX)), data_path);
    const int fd = file_create_new(recording->meta_path);
    return fd >= 0 && close(fd) == 0 ? 0 : errno;
}

// Goes on through the numbers until both names are free.
static int claim_paths(struct sigmf_recording *recording, int64_t utc_ns)
{
    for (;; recording->data.names.number++) {
        int failure = recording_open(&recording->data, utc_ns);
        if (!failure)
            failure = claim_meta_path(recording);
        if (failure)
            recording_close(&recording->data);
        if (failure != EEXIST || !recording->data.is_regular)
            return failure;
    }
}

int sigmf_recording_open(struct sigmf_recording *recording, struct anchor first)
{
    int failure = claim_paths(recording, first.utc_ns);
    if (failure)
        return failure;
    recording->captures = json_array();
    failure = sigmf_recording_mark(recording, first);
    if (!failure)
        failure = sigmf_recording_save(recording);
    if (failure)
        sigmf_recording_close(recording);
    return failure;
}

int sigmf_recording_close(struct sigmf_recording *recording)
{
    if (!recording->data.is_open)
        return 0;
    const int unsaved = sigmf_recording_save(recording);
    if (recording->data.file_bytes == 0)
        unlink(recording->meta_path);
    json_decref(recording->captures);
    recording->captures = NULL;
    recording->has_unsaved_captures = false;
    const int unclosed = recording_close(&recording->data);
    return unsaved ? unsaved : unclosed;
}
