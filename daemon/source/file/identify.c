#include "daemon/source/file/identify.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/source/file/blue.h"
#include "daemon/source/file/file_meta.h"
#include "daemon/source/file/file_name.h"
#include "daemon/source/file/sdriq.h"
#include "daemon/source/file/sigmf_archive.h"
#include "daemon/source/file/sigmf_meta.h"
#include "daemon/source/file/signature.h"
#include "daemon/source/file/wav.h"
#include "daemon/source/file/ziq.h"
#include "dsp/base/numbers.h"

static size_t count_same_letters(const char *first, const char *second)
{
    size_t count = 0;
    while (first[count] && first[count] == second[count])
        count++;
    return count;
}

// Mends the letter case of the file's name to that of the likest file in its folder, if any.
static bool find_in_any_case(char path[PATH_MAX])
{
    if (access(path, F_OK) == 0)
        return true;
    char *name = path + (file_name_of(path) - path);
    char folder_path[PATH_MAX + 1], best[NAME_MAX + 1] = "";
    snprintf(folder_path, sizeof folder_path, "%.*s.", (int)(name - path), path);
    DIR *folder = opendir(folder_path);
    if (!folder)
        return false;
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (strcasecmp(entry->d_name, name) == 0 &&
            count_same_letters(entry->d_name, name) >= count_same_letters(best, name))
            snprintf(best, sizeof best, "%s", entry->d_name);
    closedir(folder);
    memcpy(name, best, strlen(best));
    return best[0] != '\0';
}

// Looks for the start of the path with another ending. Leaves `found` empty if there is none.
static bool find_sibling(const char *path, size_t kept, const char *ending, char found[PATH_MAX])
{
    if (snprintf(found, PATH_MAX, "%.*s%s", (int)kept, path, ending) >= PATH_MAX ||
        !find_in_any_case(found))
        found[0] = '\0';
    return found[0] != '\0';
}

// Without the ending of one of SigMF's files, or as much of it as a shell completes.
static size_t recording_name_length(const char *path)
{
    static const char *const endings[] = {SIGMF_META, SIGMF_DATA, SIGMF_ARCHIVE, ".sigmf-"};
    for (size_t index = 0; index < COUNT_OF(endings); index++)
        if (file_name_ends_with(path, endings[index]))
            return strlen(path) - strlen(endings[index]);
    return strlen(path);
}

// Leaves the data's path empty if the metadata is to tell it.
static bool find_files(const char *path, struct capture_files *files, struct error *error)
{
    struct stat found;
    const bool is_file =
        strcmp(path, "-") == 0 || (stat(path, &found) == 0 && !S_ISDIR(found.st_mode));
    const size_t kept = recording_name_length(path);
    const bool is_data = file_name_ends_with(path, SIGMF_DATA);
    if (is_data)
        find_sibling(path, kept, SIGMF_META, files->meta_path);
    else if (!is_file && (find_sibling(path, kept, SIGMF_META, files->meta_path) ||
                          find_sibling(path, kept, SIGMF_ARCHIVE, files->data_path)))
        return true;
    char *given = file_name_ends_with(path, SIGMF_META) ? files->meta_path : files->data_path;
    return snprintf(given, PATH_MAX, "%s", path) < PATH_MAX ||
           error_set(error, "cannot read %.200s...: %s", path, strerror(ENAMETOOLONG));
}

static bool read_meta(const char *path, struct stop_signal stop, struct description *description,
                      struct sigmf_dataset *dataset, struct error *error)
{
    size_t bytes = SIGMF_MAX_META_BYTES + 1; // only the pages that are filled take memory
    char *text = malloc(bytes);
    if (!text)
        return error_set(error, "out of memory for %s", path);
    struct source meta;
    const bool worked = source_open(&meta, path, stop, error) &&
                        source_read(&meta, 0, text, &bytes, error) &&
                        sigmf_meta_parse(path, text, bytes, description, dataset, error);
    source_close(&meta);
    free(text);
    return worked;
}

static bool follow_meta(struct capture_files *files, struct stop_signal stop,
                        struct description *description, struct error *error)
{
    struct sigmf_dataset dataset;
    if (!read_meta(files->meta_path, stop, description, &dataset, error))
        return false;
    if (files->data_path[0])
        return true;
    return sigmf_data_path(files->meta_path, &dataset, files->data_path, error) &&
           (find_in_any_case(files->data_path) ||
            error_set(error, "%s lacks its samples: there is no %s", files->meta_path,
                      files->data_path));
}

static bool read_kind(struct source *source, struct file_kind *kind, struct error *error)
{
    uint8_t head[SIGNATURE_BYTES];
    size_t head_bytes = sizeof head;
    if (!source_read(source, 0, head, &head_bytes, error))
        return false;
    *kind = file_kind_of((struct bytes){head, head_bytes});
    return head_bytes > 0 || stop_signal_wait(source->stop, 0) ||
           error_set(error, "%s is empty", source->name);
}

// That of raw samples for whatever is no regular file, or cannot be read.
static struct file_kind peek_kind(const char *path)
{
    struct stat found;
    struct source source = {0};
    struct file_kind kind = {.container = CONTAINER_NONE};
    struct error ignored;
    if (strcmp(path, "-") != 0 && stat(path, &found) == 0 && S_ISREG(found.st_mode) &&
        source_open(&source, path, (struct stop_signal){-1}, &ignored))
        read_kind(&source, &kind, &ignored);
    source_close(&source);
    return kind;
}

// Leaves `found` empty unless a File Meta Sink has put headers beside those samples.
static bool find_detached_headers(const char *path, char found[PATH_MAX])
{
    if (strcmp(path, "-") == 0 ||
        snprintf(found, PATH_MAX, "%s" FILE_META_DETACHED, path) >= PATH_MAX ||
        peek_kind(found).container != CONTAINER_FILE_META)
        found[0] = '\0';
    return found[0] != '\0';
}

static bool follow_detached_headers(const char *path, struct stop_signal stop,
                                    struct description *description, struct error *error)
{
    struct source headers;
    const bool worked = source_open(&headers, path, stop, error) &&
                        file_meta_describe(&headers, true, description, error);
    source_close(&headers);
    return worked;
}

// The name may promise a header that is not there.
static bool describe_raw(struct source *source, struct capture_files *files,
                         struct description *description, struct error *error)
{
    const char *name = source->name;
    if (find_detached_headers(files->data_path, files->meta_path))
        return follow_detached_headers(files->meta_path, source->stop, description, error);
    if (file_name_ends_with(name, SIGMF_ARCHIVE))
        return sigmf_archive_describe(source, description, error);
    if (file_name_ends_with(name, ".sdriq"))
        return error_set(error, "%s has no SDRangel header, or one whose CRC is wrong", name);
    if (file_name_ends_with(name, SIGMF_DATA))
        phrase_append(description_warning(description), "has no " SIGMF_META " beside it");
    if (file_name_ends_with(name, ".wav"))
        phrase_append(description_warning(description), "has no WAV header");
    if (file_name_ends_with(name, ".ziq"))
        phrase_append(description_warning(description), "has no ZIQ header");
    return true;
}

static bool refuse_kind(const struct source *source, struct file_kind kind, struct error *error)
{
    return error_set(error, "%s is %s, and cannot be read; %s", source->name, kind.name,
                     kind.remedy);
}

static bool describe_by_kind(struct source *source, struct file_kind kind,
                             struct capture_files *files, struct description *description,
                             struct error *error)
{
    switch (kind.container) {
    case CONTAINER_NONE:
        return describe_raw(source, files, description, error);
    case CONTAINER_WAV:
        return wav_describe(source, description, error);
    case CONTAINER_TAR:
        return sigmf_archive_describe(source, description, error);
    case CONTAINER_ZIQ:
        return ziq_describe(source, description, error);
    case CONTAINER_SDRIQ:
        return sdriq_describe(source, description, error);
    case CONTAINER_BLUE:
        return blue_describe(source, description, error);
    case CONTAINER_FILE_META:
        return file_meta_describe(source, false, description, error);
    case CONTAINER_UNREADABLE:
        break;
    }
    return refuse_kind(source, kind, error);
}

// Metadata may pass over the header of a foreign file, whatever that is.
static bool place_sigmf_data(const struct source *source, struct file_kind kind,
                             struct layout *layout, struct error *error)
{
    if (source->file_bytes > 0)
        sigmf_place_data(layout, 0, source->file_bytes);
    return kind.container != CONTAINER_UNREADABLE ||
           layout_segment_at(layout, 0).header_bytes > 0 || refuse_kind(source, kind, error);
}

bool identify_capture(const char *path, struct stop_signal stop, struct capture_files *files,
                      struct source *source, struct description *description, struct error *error)
{
    if (!find_files(path, files, error))
        return false;
    if (file_name_ends_with(files->data_path, FILE_META_DETACHED) &&
        peek_kind(files->data_path).container == CONTAINER_FILE_META)
        files->data_path[strlen(files->data_path) - strlen(FILE_META_DETACHED)] = '\0';
    const bool is_sigmf_pair = files->meta_path[0] != '\0';
    struct layout *layout = &description->layout;
    struct file_kind kind;
    if ((is_sigmf_pair && !follow_meta(files, stop, description, error)) ||
        !source_open(source, files->data_path, stop, error) || !read_kind(source, &kind, error) ||
        !(is_sigmf_pair ? place_sigmf_data(source, kind, layout, error)
                        : describe_by_kind(source, kind, files, description, error)))
        return false;
    return source->file_bytes == 0 ||
           (layout->data_bytes > 0 && layout->data_offset < source->file_bytes) ||
           error_set(error, "%s holds no samples", source->name);
}

static bool names_as_dataset(const char *meta_path, const struct stat *file)
{
    struct description description = description_blank();
    struct sigmf_dataset dataset = {""};
    struct error ignored;
    struct stat found;
    char data_path[PATH_MAX];
    if (stat(meta_path, &found) == 0 && S_ISREG(found.st_mode))
        read_meta(meta_path, (struct stop_signal){-1}, &description, &dataset, &ignored);
    description_free(&description);
    return dataset.name[0] && sigmf_data_path(meta_path, &dataset, data_path, &ignored) &&
           find_in_any_case(data_path) && stat(data_path, &found) == 0 &&
           found.st_dev == file->st_dev && found.st_ino == file->st_ino;
}

// Any SigMF metadata in its folder may name it.
static bool is_dataset(const char *path, const struct stat *file)
{
    const int folder_bytes = (int)(file_name_of(path) - path);
    char other[PATH_MAX + NAME_MAX];
    snprintf(other, sizeof other, "%.*s.", folder_bytes, path);
    DIR *folder = opendir(other);
    if (!folder)
        return false;
    bool is_named = false;
    for (const struct dirent *entry; !is_named && (entry = readdir(folder));) {
        snprintf(other, sizeof other, "%.*s%s", folder_bytes, path, entry->d_name);
        is_named = file_name_ends_with(other, SIGMF_META) && names_as_dataset(other, file);
    }
    closedir(folder);
    return is_named;
}

const char *identify_recording(const char *path)
{
    char target[PATH_MAX], headers[PATH_MAX];
    struct stat found;
    if (!realpath(path, target) || stat(target, &found) != 0 || !S_ISREG(found.st_mode) ||
        found.st_size == 0)
        return NULL;
    const struct file_kind kind = peek_kind(target);
    if (kind.is_recording)
        return kind.name;
    if (file_name_is_chapter_10(path) || file_name_is_chapter_10(target))
        return "a Chapter 10 recording by its name";
    if (file_name_is_capture(path) || file_name_is_capture(target))
        return "a capture by its name";
    if (is_dataset(path, &found) || is_dataset(target, &found))
        return "the dataset of a SigMF recording";
    return find_detached_headers(target, headers) ? "a File Meta Sink recording" : NULL;
}
