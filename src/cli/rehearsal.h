/* rehearsal.h: a dry pass, for commands that tell what a sweep would do. */
#pragma once

#include "clean/cleaner.h"
#include "cli/command.h"

/* Runs the pass to its end, or until `deadline` unless that is 0. Its counts and halts are left in
 * the scopes of `ledger`. The caller owns the result. */
Pass *rehearse(const Context *context, Store *store, Ledger *ledger, const PassPlan *plan,
               Micros deadline);
/* Why it could not read everything, or NULL. A halt is an answer, not a failure. */
GError *rehearsal_failure(const Pass *pass);
