#include "clean/shared/suspect.h"

Suspect suspect_of_key(Scope *scope, KeyKind kind, Bytes subject) {
    return (Suspect){.scope = scope, .subject = subject, .id = subject, .kind = kind};
}

Suspect suspect_of_member(Scope *scope, KeyKind kind, Bytes subject, Bytes member,
                          GString *scratch) {
    Member read = member_read(kind, member, scratch);
    return (Suspect){scope,
                     subject,
                     member,
                     read.id,
                     .kind = kind,
                     .encoding = read.encoding,
                     .certainty = read.certainty};
}

bool suspect_is_member(const Suspect *suspect) {
    return key_kind_lists_sessions(suspect->kind);
}

bool suspects_share_key(const Suspect *a, const Suspect *b) {
    return a->kind == b->kind && a->scope == b->scope && bytes_equal(a->subject, b->subject);
}

bool suspect_may_be_redissons(const Suspect *suspect) {
    return suspect->scope->has_redisson ||
           (suspect_is_member(suspect) && suspect->encoding == ENCODING_PLAIN);
}

Verdict suspect_verdict(const Site *site, const Suspect *suspect, ReferenceFacts facts) {
    Policy policy = site_policy(site, suspect->scope);
    facts.kind = suspect->kind;
    facts.space = suspect->scope->space;
    facts.certainty = suspect->certainty;
    return judge_reference(&facts, &policy);
}

Verdict suspect_verdict_if_dead(const Site *site, const Suspect *suspect, ReferenceFacts facts) {
    facts.hash = PRESENCE_ABSENT;
    return suspect_verdict(site, suspect, facts);
}

bool score_is_future(const redisReply *score, gint64 server_time_ms) {
    Bytes text;
    char *end = NULL;
    return !value_bytes(score, &text) ||
           !(g_ascii_strtod(text.data, &end) < (double)server_time_ms) || end == text.data;
}
