/* shortlist.h: the first few different texts among many. */
#pragma once

#include <glib.h>

/* Adds a copy of `text` to an array that owns its strings, unless that has it, or has `most`. */
static inline void shortlist_add(GPtrArray *list, const char *text, guint most) {
    if (list->len < most && !g_ptr_array_find_with_equal_func(list, text, g_str_equal, NULL))
        g_ptr_array_add(list, g_strdup(text));
}
