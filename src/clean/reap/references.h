/* references.h: the evidence that it takes to remove a reference. */
#pragma once

#include "clean/shared/trial.h"

extern const Procedure reference_procedure;
/* Only looks whether members name real sessions, which shows that a namespace has custom ids. */
extern const Procedure custom_id_procedure;

Suspect suspect_of_key(Scope *scope, KeyKind kind, Bytes subject);
/* Its id may point into `scratch`. */
Suspect suspect_of_member(Scope *scope, KeyKind kind, Bytes subject, Bytes member,
                          GString *scratch);
/* What would become of it if its session were gone. `facts` has what is known of its key. */
Verdict suspect_verdict_if_dead(const Site *site, const Suspect *suspect, ReferenceFacts facts);
/* Reads a sorted set's score. What is not plainly past is taken for future. */
bool score_is_future(const redisReply *score, gint64 server_time_ms);
