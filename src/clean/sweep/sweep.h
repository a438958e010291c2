/* sweep.h: one pass: check the view, harvest, and tidy up. It is complete by itself, whatever
 * events have missed. */
#pragma once

#include "clean/shared/site.h"
#include "redis/vitals.h"

typedef struct Sweep Sweep;

/* Fills in the site's pass. `informed` runs once the nodes' vitals have been read. */
Sweep *sweep_start(Task *parent, Site *site, const PassPlan *plan, Callback informed, void *data);
Task *sweep_task(Sweep *sweep); /* Finishes without an error: problems are in the pass. */
const char *sweep_limit(const Sweep *sweep);

VitalsDepth sweep_vitals_depth(const CleanOptions *options);
