#include "daemon/capture/identify.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/capture/file_name.h"
#include "daemon/capture/sigmf_archive.h"
#include "daemon/capture/sigmf_meta.h"
#include "daemon/capture/wav.h"
#include "dsp/numbers.h"

static const struct compressor {
    const char *extension, *signature, *unpacker;
} COMPRESSORS[] = {
    {"gz", "\x1F\x8B", "gunzip"}, {"xz", "\xFD\x37zXZ", "unxz"},         {"bz2", "BZh", "bunzip2"},
    {"zip", "PK\3\4", "unzip"},   {"zst", "\x28\xB5\x2F\xFD", "unzstd"},
};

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

// Samples can begin with so short a signature by chance, so the name must agree.
static bool check_uncompressed(const char *path, const uint8_t *head, struct error *error)
{
    for (size_t index = 0; index < COUNT_OF(COMPRESSORS); index++) {
        const struct compressor *kind = &COMPRESSORS[index];
        if (memcmp(head, kind->signature, strlen(kind->signature)) == 0 &&
            (file_name_ends_with(path, kind->extension) ||
             file_name_ends_with(path, SIGMF_ARCHIVE)))
            return error_set(error, "%s is compressed; unpack it first, with %s", path,
                             kind->unpacker);
    }
    return true;
}

static bool describe_by_head(struct source *source, const uint8_t *head,
                             struct description *description, struct error *error)
{
    const char *name = source->name;
    if (wav_has_signature(head))
        return wav_describe(source, description, error);
    if (!check_uncompressed(name, head, error))
        return false;
    if (tar_has_signature(head) || file_name_ends_with(name, SIGMF_ARCHIVE))
        return sigmf_archive_describe(source, description, error);
    if (file_name_ends_with(name, SIGMF_DATA))
        phrase_append(description_warning(description), "has no " SIGMF_META " beside it");
    if (file_name_ends_with(name, ".wav"))
        phrase_append(description_warning(description), "has no WAV header");
    return true;
}

bool identify_capture(const char *path, struct stop_signal stop, struct capture_files *files,
                      struct source *source, struct description *description, struct error *error)
{
    uint8_t head[TAR_SIGNATURE_BYTES] = {0};
    size_t head_bytes = sizeof head;
    if (!find_files(path, files, error) ||
        (files->meta_path[0] && !follow_meta(files, stop, description, error)) ||
        !source_open(source, files->data_path, stop, error) ||
        !source_read(source, 0, head, &head_bytes, error))
        return false;
    if (head_bytes == 0 && !stop_signal_wait(stop, 0))
        return error_set(error, "%s is empty", source->name);

    struct layout *layout = &description->layout;
    if (!files->meta_path[0] && !describe_by_head(source, head, description, error))
        return false;
    if (files->meta_path[0] && source->file_bytes > 0)
        sigmf_place_data(layout, 0, source->file_bytes);
    return source->file_bytes == 0 ||
           (layout->data_bytes > 0 && layout->data_offset < source->file_bytes) ||
           error_set(error, "%s holds no samples", source->name);
}
