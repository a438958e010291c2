/* fence.h: a deposed primary calls live sessions absent. That is harmless for references on the
 * same node, whose writes are discarded with it, but must not condemn one on another node. Nor must
 * the owner of a slot whose keys are partly elsewhere condemn any. */
#pragma once

#include "clean/shared/trial.h"

/* Puts in doubt the pending suspects for which the cluster does not vouch, then calls `next`. */
void fence_check(Trial *trial, TrialStep next);
