/* cleaner.h: the door to this room. A cleaner sweeps when it is told to, watches expiry events if
 * it is asked to, and follows the store through failovers and lost connections by itself.
 *
 * There is one way to stop it, for shutdown, reload, pause and a lost lease alike. */
#pragma once

#include "clean/outcome.h"
#include "clean/pass.h"
#include "redis/store.h"

/* All of it is borrowed until the cleaner's task has ended, but for `scopes`, which is copied. */
typedef struct {
    Store *store; /* With a topology: run discovery_start() first. */
    Ledger *ledger;
    const GPtrArray *scopes; /* Of the ledger's Scope: where to work. Not empty. */
    const CleanOptions *options;
    Recorder recorder; /* All zero for none. */
    bool watches;      /* Subscribe to expiry events. */

    /* A pass has ended, for whatever reason, and all its writes are recorded. */
    void (*swept)(void *data, Pass *pass);
    /* Something may have been missed: a connection or subscription has come back, the topology has
     * changed, events were dropped, or a halt was lifted. `reason` reads after "because". A pass
     * that is running does not make up for it. May be NULL. */
    void (*wants_sweep)(void *data, const char *reason);
    /* An event came from one of our namespaces in a database that no scope covers. May be NULL. */
    void (*met_database)(void *data, int database);
    void *data;
} CleanerSetup;

typedef struct {
    /* Only check the view. The watcher writes nothing before some pass has done that. */
    bool is_view_check;
    guint64 key_limit; /* Stop scanning after this many in each primary and database. 0 for none. */
} PassPlan;

typedef struct Cleaner Cleaner;

Cleaner *cleaner_new(Task *parent, const CleanerSetup *setup);
/* Finishes when the cleaner has stopped. The cleaner is then gone. */
Task *cleaner_task(Cleaner *cleaner);

/* Begins a pass; `plan` is NULL for a whole one. Only one runs at a time: call this again once
 * `swept` has been called. The pass is borrowed until then; it shows the progress. */
Pass *cleaner_sweep(Cleaner *cleaner, const PassPlan *plan);
/* What the running pass is waiting for, in a word or two: "pace", "fork", "event budget"... */
const char *cleaner_limit(const Cleaner *cleaner);

/* Begins no more writes, and gives those already sent up to 20 s to finish their last look and
 * their record. A running pass ends with `reason` as its problem. May be called again. */
void cleaner_stop(Cleaner *cleaner, const char *reason);
/* After cleaner_stop(), when somebody is waiting: cuts that time to 3 s. */
void cleaner_hurry(Cleaner *cleaner);
