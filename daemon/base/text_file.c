#include "daemon/base/text_file.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_FILE_BYTES = 1 << 20 // far more than any settings, far less than a capture
};

char *text_file_read(const char *path, const char *what, size_t *length, struct error *error)
{
    FILE *file = fopen(path, "re");
    char *text = file ? calloc(MAX_FILE_BYTES + 1, 1) : NULL;
    *length = text ? fread(text, 1, MAX_FILE_BYTES, file) : 0;

    bool is_read = true;
    if (!text || ferror(file))
        is_read = error_set(error, "%s: cannot read the %s: %s", path, what, strerror(errno));
    else if (*length == MAX_FILE_BYTES)
        is_read =
            error_set(error, "%s: is too long for a %s; expected less than 1 MiB", path, what);

    if (file)
        fclose(file);
    if (is_read)
        return text;
    free(text);
    return NULL;
}
