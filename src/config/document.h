/* document.h: YAML as a tree that knows its lines, within limits. No error quotes a value. */
#pragma once

#include "base/bytes.h"

enum {
    DOCUMENT_SIZE_LIMIT = 1024 * 1024,
    DOCUMENT_DEPTH_LIMIT = 32,
    DOCUMENT_VALUE_LIMIT = 100000,
};

typedef enum {
    VALUE_NULL,
    VALUE_TEXT,
    VALUE_LIST,
    VALUE_MAP
} ValueType;

/* Aliases and merges are resolved, and every limit holds with them written out. */
typedef struct {
    ValueType type;
    guint line;
    char *text;
    GPtrArray *items; /* Of Value. In a map, keys (text, each once) alternate with their values. */

    /* Private. */
    guint count;
    guint size;
    guint depth;
} Value;

/* A file's content, up to DOCUMENT_SIZE_LIMIT. */
GString *document_read(const char *path, GError **error);
/* The Value of each document that is not empty. `path` is for messages. */
GPtrArray *document_parse(const char *path, Bytes text, GError **error);

/* Sets a FAULT_CONFIG, "path:line: ...", and returns false. Line 0 is the file as a whole. */
bool refuse_at(GError **error, const char *path, guint line, const char *format, ...)
    G_GNUC_PRINTF(4, 5);
/* Appends UTF-8 text as a scalar, in quotes unless it is plainly safe without. */
void document_append_text(GString *yaml, const char *text);
