/* progress.h: a line on stderr that shows how a scan is going, if stderr is a terminal. */
#pragma once

#include "base/task.h"

typedef struct {
    guint64 scanned_keys;
    guint64 expected_keys; /* An estimate. */
    const char *limit;     /* What it is waiting for, or NULL. */
    guint64 dead;          /* References found dead and dealt with so far. */
    const char *prelude;   /* Shown until the scan has begun. NULL for "Preparing". */
} Progress;

/* Asks `read` a few times a second, and adds the rate and the time left. */
Task *progress_start(Task *parent, Progress (*read)(void *data), void *data);
/* Erases the line and ends the task. Call it before printing results. */
void progress_end(Task *task);
