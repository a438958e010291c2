/* pause.h: the stop switch that every host obeys. */
#pragma once

#include "control/record.h"

#define PAUSE_KEY RECORD_PREFIX "pause"
#define PAUSE_USUAL_DURATION DAY
/* How often our keys are read. A pause is to be obeyed within 5 s. */
#define CONTROL_POLL (2 * SECOND)

/* What we know of the pause. All zero at first. */
typedef struct {
    Micros ends_at; /* By clock_now(). */
    char by[128];   /* "user@host", safe to show. */
} Pause;

bool pause_holds(const Pause *pause);
/* "paused by root@web1 until 2026-03-01T09:30:00Z". The caller frees it. */
char *pause_describe(const Pause *pause);
char *pause_end(const Pause *pause); /* That time alone. */

/* Takes in the key's value and the reply to its PTTL. A pause that has been seen outlasts its key,
 * which may have been evicted: only time or a resume ends it. */
void pause_observe(Pause *pause, const redisReply *value, const redisReply *ttl);

/* Each needs a topology, and borrows `pause` until it ends. */
Task *pause_read(Task *parent, Store *store, Pause *pause);
Task *pause_begin(Task *parent, Store *store, Micros duration, Pause *pause);
Task *pause_lift(Task *parent, Store *store);
/* Writes the key of a pause that holds, if it is gone, for the hosts that have not seen it. */
Task *pause_restore(Task *parent, Store *store, const Pause *pause);
/* Reads the pause every CONTROL_POLL, and finishes as soon as one holds. It never fails. */
Task *pause_await(Task *parent, Store *store, Pause *pause);
