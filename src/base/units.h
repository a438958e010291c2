/* units.h: durations, shares, counts and sizes, as people write and read them.
 * The caller frees each string. */
#pragma once

#include "base/clock.h"

#include <stdbool.h>

/* Whole numbers of d, h, m, s and ms, largest first: "500ms", "1h30m". Up to a hundred years. */
bool duration_parse(const char *text, Micros *duration);
/* From "0%" to "100%", with up to four decimals; "max" is 100%. The share is from 0 to 1. */
bool share_parse(const char *text, double *share);

/* As their parsers read them. A duration is cut to the millisecond. */
char *duration_format(Micros duration);
char *share_format(double share);

char *duration_format_roughly(Micros duration); /* "40ms", "1.9s", "3m 20s", "2d 4h" */
char *count_format(guint64 count);              /* "1,234,567" */
char *size_format(guint64 bytes);               /* "512 B", "1.5 MiB" */
