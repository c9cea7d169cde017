// Reads the format, rate, centre and time that recorders write into the names of their files.
// Letter case never matters.
#pragma once

#include "daemon/source/file/description.h"

// The folders in the path say nothing.
struct capture_facts file_name_facts(const char *path);

const char *file_name_of(const char *path);
bool file_name_ends_with(const char *path, const char *ending);

// Whether the name is one that a recorder would give. Such a file is not overwritten without
// --force.
bool file_name_is_capture(const char *path);
bool file_name_is_chapter_10(const char *path);
