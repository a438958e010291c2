/* fnmatch() and GPatternSpec stop at a NUL and read characters; Redis matches bytes. */
#include "base/glob.h"

#include <string.h>

/* Reads the class that starts after its `[`. As in Redis, the pattern's end closes it too. */
static bool class_matches(Bytes pattern, size_t *at, guchar byte) {
    const guchar *p = (const guchar *)pattern.data;
    size_t i = *at;
    bool negated = i < pattern.size && p[i] == '^';
    bool found = false;
    for (i += negated; i < pattern.size && p[i] != ']'; i++) {
        if (p[i] == '\\' && i + 1 < pattern.size) {
            found |= p[++i] == byte;
        } else if (i + 2 < pattern.size && p[i + 1] == '-') {
            found |= byte >= MIN(p[i], p[i + 2]) && byte <= MAX(p[i], p[i + 2]);
            i += 2;
        } else {
            found |= p[i] == byte;
        }
    }
    *at = MIN(i + 1, pattern.size);
    return found != negated;
}

static bool item_matches(Bytes pattern, size_t *at, char byte) {
    char item = pattern.data[(*at)++];
    if (item == '?')
        return true;
    if (item == '[')
        return class_matches(pattern, at, (guchar)byte);
    if (item == '\\' && *at < pattern.size)
        item = pattern.data[(*at)++];
    return item == byte;
}

bool glob_matches(Bytes pattern, Bytes text) {
    size_t p = 0;
    size_t t = 0;
    /* Only the latest star is ever tried again, so this is not exponential. */
    size_t after_star = 0;
    size_t star_reach = 0;
    while (t < text.size) {
        if (p < pattern.size && pattern.data[p] == '*') {
            after_star = ++p;
            star_reach = t;
            if (p == pattern.size)
                return true;
        } else if (p < pattern.size && item_matches(pattern, &p, text.data[t])) {
            t++;
        } else if (after_star) {
            p = after_star;
            t = ++star_reach;
        } else {
            return false;
        }
    }
    while (p < pattern.size && pattern.data[p] == '*')
        p++;
    return p == pattern.size;
}

void glob_append_literal(GString *pattern, Bytes text) {
    for (size_t i = 0; i < text.size; i++) {
        if (text.data[i] && strchr("*?[]\\", text.data[i]))
            g_string_append_c(pattern, '\\');
        g_string_append_c(pattern, text.data[i]);
    }
}
