/* report_ranking.h: the few keys with the highest scores, and how they are shown. */
#pragma once

#include "inspect/report_probe.h"

#include <jansson.h>

typedef struct Ranking Ranking;

Ranking *ranking_new(guint limit); /* At least 1. */
void ranking_free(Ranking *ranking);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Ranking, ranking_free)

/* Whether a key with this score could get in. It saves making rows that would be thrown away. */
bool ranking_wants(const Ranking *ranking, gint64 score, guint64 group);
/* Takes a row that it wants. Of those in one group, other than 0, only the best is kept. */
void ranking_add(Ranking *ranking, gint64 score, guint64 group, json_t *row);
json_t *ranking_rows(const Ranking *ranking); /* The best first. */

/* A row with the key's name, redacted and cut to a sane length, and where it is. A negative
 * database is unknown. */
json_t *key_row(const Layout *layout, Bytes key, const Node *node, int database);
/* A shell command that removes the key, or NULL if it may be Spring's or is too long to show. */
char *unlink_command(const KeyFacts *facts);
