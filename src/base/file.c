#include "base/file.h"

#include <errno.h>
#include <stdio.h>

const char *file_read(const char *path, size_t limit, GString *content) {
    FILE *file = fopen(path, "re");
    if (!file)
        return g_strerror(errno);
    char piece[BUFSIZ];
    while (content->len <= limit && !feof(file) && !ferror(file))
        g_string_append_len(content, piece, (gssize)fread(piece, 1, sizeof piece, file));
    const char *failure = ferror(file) ? g_strerror(errno) : NULL;
    (void)fclose(file);
    return failure;
}
