/* json.h: jansson, for text that may not be UTF-8. */
#pragma once

#include <glib.h>
#include <jansson.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(json_t, json_decref)

/* A JSON string in which what is not UTF-8 has become U+FFFD, or JSON's null for NULL. Pass a key's
 * name through redact_key() first, which loses nothing. */
static inline json_t *json_text(const char *text) {
    g_autofree char *valid = text ? g_utf8_make_valid(text, -1) : NULL;
    return valid ? json_string(valid) : json_null();
}
