/* bytes.h: a borrowed run of bytes. Keys and members may hold anything, NUL included. */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct {
    const char *data;
    size_t size;
} Bytes;

#define BYTES(literal) ((Bytes){"" literal, sizeof(literal) - 1})

Bytes bytes_of(const char *text);
Bytes bytes_of_string(const GString *string); /* Valid until the string changes. */

bool bytes_equal(Bytes a, Bytes b);
bool bytes_has_prefix(Bytes bytes, Bytes prefix);
/* Each shortens `bytes` and returns true if it has that end, or else leaves it alone. */
bool bytes_strip_prefix(Bytes *bytes, Bytes prefix);
bool bytes_strip_suffix(Bytes *bytes, Bytes suffix);
bool bytes_contains(Bytes bytes, Bytes needle);
/* Splits around the first `separator`. Either output may be NULL, or the input's own variable. */
bool bytes_split(Bytes bytes, Bytes separator, Bytes *before, Bytes *after);
/* Takes the text up to the next `separator` off `rest`. False once `rest` is empty. */
bool bytes_next_field(Bytes *rest, char separator, Bytes *field);

bool bytes_are_digits(Bytes bytes); /* At least one. */
bool bytes_to_integer(Bytes bytes, gint64 *number);
/* A well-mixed 64-bit hash for tables. Not for secrets. */
guint64 bytes_fingerprint(Bytes bytes);

void bytes_append(GString *string, Bytes bytes);
/* Text that is safe in a log or terminal: what is not printable UTF-8 becomes \xHH, and a
 * backslash is doubled. The caller frees it. */
char *bytes_escape(Bytes bytes);
