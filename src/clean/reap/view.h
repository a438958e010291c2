/* view.h: the guard against seeing only part of a store, where live sessions look dead. */
#pragma once

#include "clean/shared/site.h"

/* So many keys of each primary and database are sampled before anything is written. */
enum {
    OPENING_SAMPLE_KEYS = 50000
};

/* Whether to sample the next sentinel that the rest of the pass meets. */
bool view_wants_sample(const Site *site, const Scope *scope);
/* Counts a sampled sentinel whose TTL is running. */
void view_note(Scope *scope, bool has_hash);
/* Halts the scope's namespace if its samples so far look partial. */
void view_judge(Site *site, Scope *scope);
/* At the end of a pass. Reports the halts; returns whether one was lifted. */
bool view_conclude(Site *site, bool pass_was_whole);
