/* reaper.h: takes suspects through look, wait, look and write, in batches and in bounded memory. */
#pragma once

#include "clean/reap/procedures.h"
#include "clean/write/writer.h"

typedef struct {
    const Procedure *procedure;
    Writer *writer;
    Trigger trigger;
    size_t capacity;  /* In bytes. */
    Callback changed; /* It may have gained room or become idle. */
    void *data;
} ReaperSetup;

typedef struct Reaper Reaper;

Reaper *reaper_new(Task *parent, Site *site, const ReaperSetup *setup);
/* Copies the suspect, and takes it even without room: ask before you fetch more. */
void reaper_add(Reaper *reaper, int database, const Suspect *suspect);
bool reaper_has_room(const Reaper *reaper);
bool reaper_is_idle(const Reaper *reaper);
/* How many batches had to be given up for another cause than a missing permission. */
guint reaper_setbacks(const Reaper *reaper);
/* What keeps suspects from their second look, or NULL. */
const char *reaper_limit(const Reaper *reaper);
