/* vitals.h: reading how the nodes are, and what follows from it. */
#pragma once

#include "redis/round.h"

typedef enum {
    VITALS_INFO,     /* INFO from the primary. */
    VITALS_EVENTS,   /* Also the event setting, from its replicas too if theirs can matter. */
    VITALS_REPLICAS, /* Both, from the primary and its replicas. */
} VitalsDepth;

/* Reads one primary, or all if it is NULL. It never fails: a node that does not answer keeps its
 * old vitals, and their age shows it. */
Task *vitals_read(Task *parent, Store *store, Node *primary, VitalsDepth depth);
/* Takes in a reply to a plain INFO. False if it is none. */
bool vitals_note_info(Store *store, const Reply *reply);

#define ASK_EVENT_SETTING "CONFIG GET notify-keyspace-events"
void vitals_note_events(const Reply *reply); /* Takes in the reply to that. */

/* Known just now for the primary and all its replicas; in doubt, the answer is no. */
bool vitals_deletions_are_unheard(const Node *primary);
/* It fetches the keys of the next few commands from memory together, as Redis 8.8 does. */
bool vitals_prefetches_keys(const Node *node);
bool vitals_has_forked(const Node *node);
/* It evicts keys when full, and has been full or nearly. */
bool vitals_may_have_evicted(const Node *node);
guint vitals_online_replicas(const Info *info);
/* Adds the replicas that a primary's INFO lists to an array of Node. */
void vitals_add_replicas(Store *store, const Info *info, GPtrArray *nodes);
/* A replica that is known to keep up, or else the primary itself. */
Node *vitals_reader(Node *primary);
