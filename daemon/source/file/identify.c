#include "daemon/source/file/identify.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/source/file/file_name.h"
#include "daemon/source/file/formats.h"
#include "daemon/source/file/sigmf_meta.h"
#include "dsp/base/numbers.h"

static size_t count_same_letters(const char *first, const char *second)
{
    size_t count = 0;
    while (first[count] && first[count] == second[count])
        count++;
    return count;
}

// Opens the folder that holds the file.
static DIR *open_folder_of(const char *path)
{
    char folder_path[PATH_MAX + 1];
    snprintf(folder_path, sizeof folder_path, "%.*s.", (int)(file_name_of(path) - path), path);
    return opendir(folder_path);
}

// Corrects the letter case of the file's name to that of the closest match in its folder, if any.
static bool find_in_any_case(char path[PATH_MAX])
{
    if (access(path, F_OK) == 0)
        return true;
    char *name = path + (file_name_of(path) - path);
    char best[NAME_MAX + 1] = "";
    DIR *folder = open_folder_of(path);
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

// The path's length without a SigMF ending, or without the part of one that a shell completes.
static size_t recording_name_length(const char *path)
{
    static const char *const endings[] = {SIGMF_META, SIGMF_DATA, SIGMF_ARCHIVE, ".sigmf-"};
    for (size_t index = 0; index < COUNT_OF(endings); index++)
        if (file_name_ends_with(path, endings[index]))
            return strlen(path) - strlen(endings[index]);
    return strlen(path);
}

// Finds the other file of a SigMF pair, or the pair or archive that a bare name stands for. It
// leaves the data's path empty if the metadata is to tell it.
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

static bool read_meta(const char *path, struct stop_signal stop,
                      struct capture_description *description, struct error *error)
{
    size_t bytes = SIGMF_MAX_META_BYTES + 1; // only the pages that are filled take memory
    char *text = malloc(bytes);
    if (!text)
        return error_set(error, "out of memory for %s", path);
    struct byte_reader meta;
    const bool worked = byte_reader_open(&meta, path, stop, error) &&
                        byte_reader_read(&meta, 0, text, &bytes, error) &&
                        sigmf_meta_parse(path, text, bytes, description, error);
    byte_reader_close(&meta);
    free(text);
    return worked;
}

static bool read_sigmf_pair(struct capture_files *files, struct stop_signal stop,
                            struct capture_description *description, struct error *error)
{
    if (!read_meta(files->meta_path, stop, description, error))
        return false;
    if (files->data_path[0])
        return true;
    return sigmf_data_path(files->meta_path, description->dataset, files->data_path, error) &&
           (find_in_any_case(files->data_path) ||
            error_set(error, "%s lacks its samples: there is no %s", files->meta_path,
                      files->data_path));
}

static bool read_kind(struct byte_reader *reader, struct file_kind *kind, struct error *error)
{
    uint8_t head[SIGNATURE_BYTES];
    size_t head_bytes = sizeof head;
    if (!byte_reader_read(reader, 0, head, &head_bytes, error))
        return false;
    *kind = file_kind_of((struct bytes){head, head_bytes});
    return head_bytes > 0 || stop_signal_wait(reader->stop, 0) ||
           error_set(error, "%s is empty", reader->name);
}

// Anything that is not a readable, regular file counts as raw samples.
static struct file_kind peek_kind(const char *path)
{
    struct stat found;
    struct byte_reader reader = {0};
    struct file_kind kind = {0};
    struct error ignored;
    if (strcmp(path, "-") != 0 && stat(path, &found) == 0 && S_ISREG(found.st_mode) &&
        byte_reader_open(&reader, path, (struct stop_signal){-1}, &ignored))
        read_kind(&reader, &kind, &ignored);
    byte_reader_close(&reader);
    return kind;
}

// Leaves `found` empty unless a File Meta Sink has put headers beside those samples.
static bool find_detached_headers(const char *path, char found[PATH_MAX])
{
    if (strcmp(path, "-") == 0 ||
        snprintf(found, PATH_MAX, "%s" FILE_META_DETACHED, path) >= PATH_MAX ||
        peek_kind(found).describe != file_meta_describe)
        found[0] = '\0';
    return found[0] != '\0';
}

static bool read_detached_headers(const char *path, struct stop_signal stop,
                                  struct capture_description *description, struct error *error)
{
    struct byte_reader headers;
    const bool worked = byte_reader_open(&headers, path, stop, error) &&
                        file_meta_read(&headers, true, description, error);
    byte_reader_close(&headers);
    return worked;
}

// For a file without a signature. Its headers may lie beside it, or its name may promise a header
// that is not there.
static bool describe_raw(struct byte_reader *reader, struct capture_files *files,
                         struct capture_description *description, struct error *error)
{
    const char *name = reader->name;
    if (find_detached_headers(files->data_path, files->meta_path))
        return read_detached_headers(files->meta_path, reader->stop, description, error);
    if (file_name_ends_with(name, SIGMF_ARCHIVE))
        return sigmf_archive_describe(reader, description, error);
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

bool identify_capture(const char *path, struct stop_signal stop, struct capture_files *files,
                      struct byte_reader *reader, struct capture_description *description,
                      struct error *error)
{
    if (!find_files(path, files, error))
        return false;
    if (file_name_ends_with(files->data_path, FILE_META_DETACHED) &&
        peek_kind(files->data_path).describe == file_meta_describe)
        files->data_path[strlen(files->data_path) - strlen(FILE_META_DETACHED)] = '\0';
    const bool is_sigmf_pair = files->meta_path[0] != '\0';
    struct capture_layout *layout = &description->layout;
    struct file_kind kind;
    if ((is_sigmf_pair && !read_sigmf_pair(files, stop, description, error)) ||
        !byte_reader_open(reader, files->data_path, stop, error) ||
        !read_kind(reader, &kind, error))
        return false;
    // SigMF's core:header_bytes may skip the header of a file that could not otherwise be read.
    if (kind.remedy && layout_segment_at(layout, 0).header_bytes == 0)
        return error_set(error, "%s is %s, and cannot be read; %s", reader->name, kind.name,
                         kind.remedy);
    if (is_sigmf_pair && reader->file_bytes > 0)
        sigmf_place_data(layout, 0, reader->file_bytes);
    if (!is_sigmf_pair && !(kind.describe ? kind.describe(reader, description, error)
                                          : describe_raw(reader, files, description, error)))
        return false;
    return reader->file_bytes == 0 ||
           (layout->data_bytes > 0 && layout->data_offset < reader->file_bytes) ||
           error_set(error, "%s holds no samples", reader->name);
}

static bool names_as_dataset(const char *meta_path, const struct stat *file)
{
    struct capture_description description = description_blank();
    struct error ignored;
    struct stat found;
    char data_path[PATH_MAX];
    if (stat(meta_path, &found) == 0 && S_ISREG(found.st_mode))
        read_meta(meta_path, (struct stop_signal){-1}, &description, &ignored);
    description_free(&description);
    return description.dataset[0] &&
           sigmf_data_path(meta_path, description.dataset, data_path, &ignored) &&
           find_in_any_case(data_path) && stat(data_path, &found) == 0 &&
           found.st_dev == file->st_dev && found.st_ino == file->st_ino;
}

// Whether any SigMF metadata in the file's folder names it as its core:dataset.
static bool is_dataset(const char *path, const struct stat *file)
{
    const int folder_bytes = (int)(file_name_of(path) - path);
    char other[PATH_MAX + NAME_MAX];
    DIR *folder = open_folder_of(path);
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
