/* shift.h: the daemon at work: one cleaner at a time, its passes as they fall due, and what they
 * found. Whether to work, and where, is the worker's to say. */
#pragma once

#include "clean/cleaner.h"
#include "config/config.h"
#include "daemon/history.h"
#include "daemon/schedule.h"

/* What the last complete pass met in one scope. */
typedef struct {
    Tally tally;
    Census census;
} Findings;

/* Borrowed for as long as the shift lasts. */
typedef struct {
    const Config *config;
    History *history;
    Store *store;
    Ledger *ledger;
    Recorder recorder;

    Callback stopped; /* The cleaner is gone. */
    Callback failing; /* A pass was denied, or too many in a row were incomplete. */
    void (*met_database)(void *data, int database); /* As in CleanerSetup. */
    void *data;
} ShiftSetup;

/* Read it freely; only shift.c changes it. */
typedef struct {
    Cleaner *cleaner; /* NULL between shifts. */
    Pass *pass;       /* The one that is running. */
    Schedule schedule;
    GHashTable *findings; /* By Scope. */

    /* Private. */
    Task *task;
    ShiftSetup setup;
    GPtrArray *scopes; /* The latest cleaner's. */
    Timer *next_pass;
    guint failed_passes; /* In a row. */
    bool is_checking_view;
    bool is_stopping;
} Shift;

Shift *shift_new(Task *parent, const ShiftSetup *setup); /* Lasts until `parent` ends. */

/* Starts a cleaner; there must be none. It sweeps at once, unless `inherited_pass_at` is the end of
 * somebody else's pass that is recent enough. */
void shift_begin(Shift *shift, GPtrArray *scopes, Micros inherited_pass_at);
bool shift_has_scopes(const Shift *shift, const GPtrArray *scopes); /* Those and no others. */
void shift_sweep(Shift *shift, const char *reason);
/* Stops the cleaner, if there is one. From here on something may be missed. */
void shift_stop(Shift *shift, const char *reason);
void shift_forget_findings(Shift *shift, const Scope *scope);
