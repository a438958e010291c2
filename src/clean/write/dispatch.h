/* dispatch.h: sends planned writes, and sees that each is accounted for exactly once. */
#pragma once

#include "clean/write/writes.h"

typedef struct Dispatch Dispatch;

/* Takes `writes`. When `done` runs, their suspects have a fate and `was_removed`, and the dispatch
 * is gone. `*place` holds it until then, and NULL afterwards. */
void dispatch_send(Dispatch **place, Trial *trial, Means *means, GArray *writes, Callback done,
                   void *data);
/* Records its writes as unconfirmed; `done` never runs. Accepts NULL. */
void dispatch_abandon(Dispatch *dispatch);
/* For a dry run: takes `writes`, and records them without sending any. */
void dispatch_pretend(Trial *trial, const Means *means, GArray *writes);
