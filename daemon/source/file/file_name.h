// What recorders write into the names of their files. Letter case never matters.
#pragma once

#include "daemon/source/file/description.h"

// The folders in the path say nothing.
struct facts file_name_facts(const char *path);

const char *file_name_of(const char *path);
bool file_name_ends_with(const char *path, const char *ending);

bool file_name_is_capture(const char *path);
bool file_name_is_chapter_10(const char *path);
