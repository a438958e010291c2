/* harvest.h: one walk over the keys, with each handed to the reaper that deals with its kind. */
#pragma once

#include "clean/watch/buckets.h"

typedef enum {
    HARVEST_SAMPLE,     /* The first sentinels, for the check of the view. Writes nothing. */
    HARVEST_HASHES,     /* Session hashes alone. */
    HARVEST_ALL,        /* Everything, but for hashes that had a walk of their own. */
    HARVEST_CUSTOM_IDS, /* The members that were skipped before custom ids were known of. */
} HarvestKind;

typedef struct {
    HarvestKind kind;
    guint64 key_limit; /* For each primary and database. 0 for none. */
    Writer *writer;
    Buckets *buckets; /* The watcher's, or NULL. */
} HarvestSetup;

typedef struct Harvest Harvest;

Harvest *harvest_start(Task *parent, Site *site, const HarvestSetup *setup);
/* Finishes once every suspect has met its fate. Trouble goes to the site. */
Task *harvest_task(Harvest *harvest);
const char *harvest_limit(const Harvest *harvest); /* What it is waiting for, or NULL. */
