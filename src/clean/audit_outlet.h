/* audit_outlet.h: a place that audit entries go to. What it will not take waits here, in order, so
 * that nothing is dropped and the loop is never stuck. */
#pragma once

#include "base/task.h"

typedef struct Outlet Outlet;

/* Each lasts until `parent` ends. The journal's is NULL if nobody listens on its socket. */
Outlet *outlet_new_journal(Task *parent);
Outlet *outlet_new_stderr(Task *parent);
Outlet *outlet_new_file(Task *parent); /* Closed at first. */
/* What is waiting goes to the new file. After a failure the old one stays open. */
bool outlet_open_file(Outlet *outlet, const char *path, GError **error);

/* Takes `text`: whole lines, which for the journal are the fields of one entry. `writes` is how
 * many writes to Redis it accounts for. */
void outlet_send(Outlet *outlet, GString *text, guint64 writes);
bool outlet_is_stalled(const Outlet *outlet);
/* Call it last. Blocks until nothing waits, or until `deadline`: then it logs the loss and returns
 * false. */
bool outlet_drain(Outlet *outlet, Micros deadline);
