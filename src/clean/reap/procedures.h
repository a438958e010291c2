/* procedures.h: what it takes to condemn each sort of suspect. Each has a file of its own. */
#pragma once

#include "clean/shared/trial.h"

/* The reaper waits between the two looks. */
typedef struct {
    TrialStep first_look;
    TrialStep second_look;
} Procedure;

extern const Procedure reference_procedure;    /* references.c */
extern const Procedure session_hash_procedure; /* hashes.c */
extern const Procedure ttl_rule_procedure;     /* rule_keys.c */
extern const Procedure custom_id_procedure;    /* custom_ids.c */
