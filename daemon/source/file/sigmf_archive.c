// Reads a SigMF archive, which is a tar file with one recording. libarchive finds its members, and
// the samples are then read where they lie, without unpacking.
#include "daemon/source/file/formats.h"

#include <archive.h>
#include <archive_entry.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "daemon/source/file/file_name.h"
#include "daemon/source/file/sigmf_meta.h"

enum {
    TAR_BLOCK_BYTES = 512,
    MAX_MEMBERS = 10000, // each costs a seek, and a recording needs two
};

// The members may come in any order, so there is one pass for the metadata and one for the data.
struct search {
    const struct byte_reader *reader;
    struct capture_description *description;
    struct archive *archive;
    struct archive_entry *entry;
    size_t members;
    bool is_damaged; // where the latest member was looked for
    char meta_path[PATH_MAX], data_path[PATH_MAX];
};

static bool refuse_unreadable(const struct search *search, struct error *error)
{
    const char *reason = archive_error_string(search->archive);
    return error_set(error, "%s is not a readable tar archive: %s", search->reader->name,
                     reason ? reason : "it is cut short");
}

// The next regular file's path; NULL at the end, or where the archive is damaged.
static const char *next_file(struct search *search)
{
    while (search->members++ < MAX_MEMBERS) {
        const int result = archive_read_next_header(search->archive, &search->entry);
        search->is_damaged =
            result != ARCHIVE_OK && result != ARCHIVE_WARN && result != ARCHIVE_EOF;
        if (search->is_damaged || result == ARCHIVE_EOF)
            break;
        const char *path = archive_entry_pathname(search->entry);
        // macOS keeps a file's attributes in a member of the same name, after "._".
        if (path && archive_entry_filetype(search->entry) == AE_IFREG &&
            strncmp(file_name_of(path), "._", 2) != 0)
            return path + (strncmp(path, "./", 2) == 0 ? 2 : 0);
    }
    return NULL;
}

static bool read_meta(struct search *search, const char *path, struct error *error)
{
    struct phrase name = {""};
    phrase_append(&name, "%s, member %s", search->reader->name, path);
    const size_t bytes = fewer((size_t)archive_entry_size(search->entry), SIGMF_MAX_META_BYTES + 1);
    char *text = malloc(bytes + 1);
    if (!text)
        return error_set(error, "out of memory for %s", name.text);
    snprintf(search->meta_path, sizeof search->meta_path, "%s", path);
    const bool worked =
        (archive_read_data(search->archive, text, bytes) == (la_ssize_t)bytes ||
         refuse_unreadable(search, error)) &&
        sigmf_meta_parse(name.text, text, bytes, search->description, error) &&
        sigmf_data_path(path, search->description->dataset, search->data_path, error);
    free(text);
    return worked;
}

static bool find_meta(struct search *search, struct error *error)
{
    const char *name = search->reader->name;
    for (const char *path; (path = next_file(search));) {
        if (!file_name_ends_with(path, SIGMF_META))
            continue;
        if (search->meta_path[0])
            return error_set(error,
                             "%s holds several recordings, among them %s and %s; unpack it with "
                             "tar -xf, and give one of them",
                             name, search->meta_path, path);
        if (!read_meta(search, path, error))
            return false;
    }
    if (search->members > MAX_MEMBERS)
        return error_set(error, "%s has too many members; expected under %d", name, MAX_MEMBERS);
    if (search->meta_path[0]) // a copy that was cut short within the samples is still of use
        return true;
    return search->is_damaged
               ? refuse_unreadable(search, error)
               : error_set(error, "%s is a tar archive with no " SIGMF_META " in it", name);
}

static bool find_data(struct search *search, struct error *error)
{
    const struct byte_reader *reader = search->reader;
    const char *path;
    do
        path = next_file(search);
    while (path && strcasecmp(path, search->data_path) != 0);
    if (!path)
        return search->is_damaged
                   ? refuse_unreadable(search, error)
                   : error_set(error, "%s lacks its samples, %s", reader->name, search->data_path);
    if (archive_entry_sparse_count(search->entry) > 0)
        return error_set(error, "%s stores its samples as a sparse file; unpack it with tar -xf",
                         reader->name);

    const uint64_t offset = (uint64_t)archive_filter_bytes(search->archive, 0);
    const uint64_t bytes = (uint64_t)archive_entry_size(search->entry);
    sigmf_place_data(&search->description->layout, offset, bytes);
    if (bytes > reader->file_bytes - offset)
        phrase_append(description_warning(search->description), "is cut short within its samples");
    return true;
}

static bool make_pass(struct search *search, bool (*find)(struct search *, struct error *),
                      struct error *error)
{
    const struct byte_reader *reader = search->reader;
    search->members = 0;
    search->archive = archive_read_new();
    if (!search->archive)
        return error_set(error, "out of memory for reading %s", reader->name);
    archive_read_support_format_tar(search->archive);
    lseek(reader->fd, (off_t)reader->first_byte, SEEK_SET);
    const bool worked =
        archive_read_open_fd(search->archive, reader->fd, TAR_BLOCK_BYTES) == ARCHIVE_OK
            ? find(search, error)
            : refuse_unreadable(search, error);
    archive_read_free(search->archive);
    return worked;
}

bool sigmf_archive_describe(struct byte_reader *reader, struct capture_description *description,
                            struct error *error)
{
    if (reader->file_bytes == 0)
        return error_set(error, "%s is an archive on a pipe; give its file instead", reader->name);
    struct search search = {.reader = reader, .description = description};
    return make_pass(&search, find_meta, error) && make_pass(&search, find_data, error);
}
