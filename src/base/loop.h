/* loop.h: the process's one event loop. */
#pragma once

#include <stdbool.h>

struct event_base *loop_base(void);
struct evdns_base *loop_resolver(void);

/* Runs the loop until `*flag` is true. For commands only: never call it from a callback. */
void loop_run_until(const bool *flag);
/* Frees the loop. Every task must have ended, and task_collect() must have run. */
void loop_close(void);
