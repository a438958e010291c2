/* glob.h: Redis's patterns: `*`, `?`, `[a-z]`, `[^a]` and `\` before a literal character. */
#pragma once

#include "base/bytes.h"

bool glob_matches(Bytes pattern, Bytes text);
/* Appends a pattern that matches exactly `text`. */
void glob_append_literal(GString *pattern, Bytes text);
