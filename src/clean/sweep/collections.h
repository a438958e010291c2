/* collections.h: reads the sets and sorted sets that a pass meets, and picks out the suspects. */
#pragma once

#include "clean/reap/reaper.h"
#include "clean/watch/buckets.h"

typedef struct Collections Collections;

typedef struct {
    Reaper *references;
    Reaper *custom_ids;
    Buckets *buckets;     /* Gets those that will expire by themselves. May be NULL. */
    bool only_custom_ids; /* Going over what was skipped before they were known of. */
    Callback changed;     /* It may have gained room or become idle. */
    void *data;
} CollectionsSetup;

Collections *collections_new(Task *parent, Site *site, const CollectionsSetup *setup);
void collections_add(Collections *collections, Scope *scope, KeyKind kind, Bytes subject);
/* Reads on, as far as the reapers have room. Call it after adding, too. */
void collections_resume(Collections *collections);
bool collections_have_room(const Collections *collections);
bool collections_are_idle(const Collections *collections);
