/* ttls.h: the evidence that it takes to change a key's TTL, or to remove a partial session. */
#pragma once

#include "clean/shared/trial.h"

extern const Procedure session_hash_procedure;
extern const Procedure ttl_rule_procedure;

/* The first rule that matches, or NULL. No rule covers our keys or anything like Spring's. */
const TtlRule *ttl_rule_for(const CleanOptions *options, Bytes key);
/* The longest TTL that the rule gives, so that one pass does not shorten what another has set. */
gint64 ttl_rule_longest_ms(const TtlRule *rule);
gint64 ttl_rule_draw_ms(const TtlRule *rule);
