/* round.h: commands for any nodes, and one callback with all their replies.
 *
 *     Round *round = round_new(task, store, database, ROUND_PACED);
 *     guint ttl = round_add_keyed(round, "PTTL", key);
 *     round_add(round, node, "INFO");
 *     round_text(round, "memory");
 *     round_send(round, on_replies, self);
 *
 * Each node gets its commands in order, as one pipeline. A round never fails as a whole and never
 * follows a redirect or sends a command twice: each reply says what became of its command. */
#pragma once

#include "redis/reply.h"
#include "redis/store.h"

typedef enum {
    ROUND_PACED,  /* Waits for its turn on each node. For all bulk work. */
    ROUND_PROMPT, /* Goes at once. For small questions, and for steps that must not grow stale. */
    ROUND_STALE,  /* Paced, and keyed commands go to a replica if one is fit to answer. */
} RoundMode;

typedef struct Round Round;
/* The round and its replies are freed when this has returned. */
typedef void (*RoundDone)(void *data, const Round *round);

/* A child of `parent`, which may be NULL only if the round is waited for. */
Round *round_new(Task *parent, Store *store, int database, RoundMode mode);

/* Each begins a command and returns its index; they count up from 0. `command` is a literal, and
 * may be several words: "CLUSTER SLOTS". */
guint round_add(Round *round, Node *node, const char *command);
guint round_add_keyed(Round *round, const char *command, Bytes key); /* Routed by its key. */
/* `script` is a literal too. The keys, at least one, must share a slot. */
guint round_add_script(Round *round, const char *script, const Bytes *keys, guint key_count);
/* Each copies one more argument into the latest command. */
void round_bytes(Round *round, Bytes argument);
void round_text(Round *round, const char *argument);
void round_number(Round *round, gint64 argument);

/* `done` never runs inside this call, even if the round is empty. */
void round_send(Round *round, RoundDone done, void *data);
/* Sends, and runs the loop until all is answered. For commands only. Free the round yourself. */
void round_wait(Round *round);
void round_free(Round *round); /* Also withdraws one that is under way. */
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Round, round_free)

guint round_count(const Round *round);
Reply round_reply(const Round *round, guint index);
const redisReply *round_value(const Round *round, guint index); /* NULL if unsent or lost. */
Micros round_took(const Round *round);                          /* The busiest server's time. */
