/* pacer.h: holds our use of one server's only thread to a share of its time.
 * It is arithmetic alone: the caller brings the clock. */
#pragma once

#include "base/clock.h"

#include <stdbool.h>

#define PACE_MAX 1.0

typedef struct {
    Micros round_trip;  /* The least seen: the network's part of every reply's time. */
    Micros answered_at; /* The server cannot have begun a later request before this. */
    Micros paid_until;  /* When the share will have covered all that we have used. */
    Micros ready_at;
    Micros busy; /* The server's time that we have used in all. */
} Pacer;

/* Accounts for an answered request and returns the server's time that it took. Time spent behind
 * other clients counts as ours, so we yield as the server gets slower. */
Micros pacer_charge(Pacer *pacer, double share, Micros sent_at, Micros answered_at, size_t bytes);
/* Keeps the next request waiting, at any pace. */
void pacer_rest(Pacer *pacer, Micros until);
/* The size for the next command, if one of `size` took `took`. */
guint pacer_resize(guint size, Micros took, double share);
