/* record.h: our own keys. Each is a string in database 0 that holds a JSON object and has a TTL.
 * Those under RECORD_PREFIX share a slot, so that one MGET reads any of them on any topology.
 *
 * Hosts run different releases side by side: add fields, never change one, and ignore those that
 * are unknown. */
#pragma once

#include "base/json.h"
#include "redis/round.h"

#define RECORD_PREFIX "springclean:{control}:"
/* How often they are read. A pause is to be obeyed within 5 s. */
#define CONTROL_POLL (2 * SECOND)
#define LONGEST_RECORD_MS (36500 * DAY / MILLISECOND)

/* What a write expects to find: one of these, or the exact text that was read. */
#define RECORD_ANY NULL
#define RECORD_ABSENT ""

/* A prompt round in the database that holds our keys. */
Round *record_round(Task *parent, Store *store);

/* Writes `text` if the key, which has a {hash tag}, is as `expected`, even to a server that is
 * full, and then sets `*written` if that is not NULL. Where scripts are refused, an expected text
 * is not compared: any will do. */
Task *record_write(Task *parent, Store *store, const char *key, const char *expected,
                   const char *text, Micros ttl, bool *written);

/* Takes `fields`, and adds the version of the format. The caller frees the text. */
char *record_format(json_t *fields);
/* NULL unless the value is a JSON object. Like jansson's getters, those below accept NULL. */
json_t *record_parse(const redisReply *value);
/* A field as text that is safe to show, or "?". The caller frees it. */
char *record_text(const json_t *record, const char *field);
/* A field of milliseconds: a duration, or a time since the epoch. -1 if it is missing or absurd. */
Micros record_duration(const json_t *record, const char *field);
