/* monitor.h: keeps a store's topology and vitals fresh: often while there is work, rarely when
 * idle. */
#pragma once

#include "redis/vitals.h"

/* `disrupted` runs after a change of topology, a restart, or a connection that was lost or has come
 * back: whenever something may have been missed. One monitor to a store; it runs until cancelled,
 * and the store must outlive it. */
Task *monitor_start(Task *parent, Store *store, VitalsDepth depth, Callback disrupted, void *data);
