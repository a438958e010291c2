/* clock.h: instants and durations, both in microseconds. */
#pragma once

#include <glib.h>

typedef gint64 Micros;

#define MILLISECOND ((Micros)G_TIME_SPAN_MILLISECOND)
#define SECOND ((Micros)G_TIME_SPAN_SECOND)
#define MINUTE ((Micros)G_TIME_SPAN_MINUTE)
#define HOUR ((Micros)G_TIME_SPAN_HOUR)
#define DAY ((Micros)G_TIME_SPAN_DAY)

/* Monotonic. Whatever decides about a key's age asks the server for the time instead. */
static inline Micros clock_now(void) {
    return g_get_monotonic_time();
}

/* The wait that follows `previous` (0 at first) in a doubling back-off. */
static inline Micros clock_back_off(Micros previous, Micros shortest, Micros longest) {
    return MIN(MAX(2 * previous, shortest), longest);
}
