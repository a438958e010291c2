/* file.h: small files that people write. */
#pragma once

#include <glib.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* Appends the file to `content`, but stops soon after `limit` bytes: the path may be a pipe or a
 * device. Returns NULL, or why it could not be read. */
const char *file_read(const char *path, size_t limit, GString *content);
