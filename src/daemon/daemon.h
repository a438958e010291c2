/* daemon.h: the process around the worker: signals, reloads, systemd and the metrics endpoint. */
#pragma once

#include "config/config.h"

/* Borrows `config`. Finishes after SIGTERM or SIGINT, or fails if Redis turns it away at the start.
 * NULL if it cannot begin. */
Task *daemon_start(Task *parent, const Config *config, GError **error);
