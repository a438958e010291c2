/* report_treemap.h: the prefixes as nested boxes of HTML, whose areas are their sizes. */
#pragma once

#include <glib.h>
#include <jansson.h>

/* Appends markup. Only the arguments are escaped, so text must never be part of `format`. */
void html_add(GString *html, const char *format, ...) G_GNUC_PRINTF(2, 3);

void treemap_draw(GString *html, const json_t *report);
