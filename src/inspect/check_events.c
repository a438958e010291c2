/* Whether we can reach each node, and whether the applications hear its events. */
#include "inspect/exam.h"
#include "inspect/fix.h"

#include "base/fault.h"

#define GRANT_ADVICE "`springclean check-config --print-acl` prints the whole rule, keys included."

/* What is wrong with a replica does no harm before a failover. */
static FindingStatus fail_if_primary(const Exam *exam) {
    return exam->node->is_replica ? FINDING_WARN : FINDING_FAIL;
}

void check_keyspace_events(Exam *exam) {
    const char *flags = info_text(exam->node->settings, EVENTS_SETTING);
    if (!flags) {
        exam_find(exam, FINDING_UNKNOWN,
                  "See that " EVENTS_SETTING " includes Egx in the service's parameters. Spring "
                  "cannot set it there.",
                  "The server does not tell " EVENTS_SETTING ".");
        return;
    }
    g_autofree char *merged = fix_event_flags(flags);
    if (merged)
        exam_find(exam, fail_if_primary(exam),
                  exam_text(exam,
                            "CONFIG SET " EVENTS_SETTING " %s\n"
                            "Then CONFIG REWRITE, since Spring sets it only when an application "
                            "starts. `springclean doctor --fix` does both.",
                            exam_escaped(exam, merged)),
                  EVENTS_SETTING " is \"%s\", which does not cover Egx. %s not hear that a session "
                                 "has ended, and its index entry stays for ever.",
                  exam_escaped(exam, flags),
                  exam->node->is_replica ? "Once this replica is promoted, Spring will"
                                         : "Spring does");
    exam_pass(exam, EVENTS_SETTING " is \"%s\".", exam_escaped(exam, flags));
}

static void find_no_listener(Exam *exam, const char *where) {
    if (exam->node->patterns > 0)
        exam_find(exam, FINDING_UNKNOWN, "CLIENT LIST TYPE pubsub shows who is subscribed.",
                  "Nobody is subscribed by name to expiry events%s. Somebody is subscribed to a "
                  "pattern, which may be springclean, or Spring Session before 2.0.7.",
                  where);
    else
        exam_find(exam, FINDING_WARN,
                  "Keep `springclean run` running: it listens on every primary and to every "
                  "database.",
                  "No application is subscribed to expiry events%s, so sessions that time out here "
                  "leave their index entries behind.%s",
                  where,
                  info_is(exam->node->info, "cluster_enabled", "1") ? " In a cluster Spring "
                                                                      "listens to one node only, "
                                                                      "and events do not cross "
                                                                      "nodes."
                                                                    : " The applications are down, "
                                                                      "or listen to another "
                                                                      "database.");
}

void check_listeners(Exam *exam) {
    const KeySample *sample = &exam->evidence->sample;
    const GArray *subscribers = exam->node->subscribers;
    bool is_indexed = g_hash_table_size(sample->indexed_databases) > 0;
    if (!is_indexed && sample->kinds[KEY_SESSION] > 0) {
        exam_pass(exam, "The sessions have no sentinels or indexes, so they need no listener.");
        return;
    }
    if (!subscribers) {
        exam_cannot_see(exam, "who is subscribed", "PUBSUB");
        return;
    }
    guint64 total = 0;
    for (guint i = 0; i < subscribers->len; i++) {
        const Subscribers *entry = &g_array_index(subscribers, Subscribers, i);
        total += (guint64)entry->count;
        if (entry->count == 0 &&
            g_hash_table_contains(sample->indexed_databases, GINT_TO_POINTER(entry->database)))
            find_no_listener(exam, exam_text(exam, " of database %d", entry->database));
    }
    if (total == 0 && !exam->has_found)
        find_no_listener(exam, "");
    exam_pass(exam, "Subscribers to expiry events: %s.", exam_count(exam, total));
}

static void find_lack(Exam *exam, const GString *lacks, FindingStatus status, const char *effect) {
    if (lacks->len > 0)
        exam_find(exam, status, exam_text(exam, "Grant this user %s\n" GRANT_ADVICE, lacks->str),
                  "The server lacks these commands, or denies them or their keys: %s. %s",
                  lacks->str, effect);
}

void check_access(Exam *exam) {
    const NodeFacts *node = exam->node;
    if (node->failure) {
        exam_find(exam, fail_if_primary(exam),
                  node->failure->code == FAULT_DENIED ? "Create the same user on every node: an "
                                                        "ACL is not replicated. " GRANT_ADVICE
                                                      : "Check that the node is up, that this host "
                                                        "can reach it at that address, and the "
                                                        "settings under redis.tls.",
                  "%s", node->failure->message);
        return;
    }
    const char *link = node->uses_tls ? "with TLS and a valid certificate" : "without TLS";
    const GError *refusal = exam->evidence->sweep_failure;
    find_lack(exam, node->lacks_essential, fail_if_primary(exam), "Cleaning cannot be complete.");
    find_lack(exam, node->lacks_optional, FINDING_WARN,
              "Sweeps work, but prompt cleaning, TTL repair, the lease or the pause will not.");
    if (!exam->has_found && refusal && refusal->code == FAULT_DENIED &&
        g_str_has_prefix(refusal->message, exam_text(exam, "%s ", node->name)))
        exam_find(exam, FINDING_FAIL, GRANT_ADVICE, "%s", refusal->message);
    if (node->denies_scripts)
        exam_find(exam, FINDING_WARN, "Grant this user +eval +evalsha\n" GRANT_ADVICE,
                  "The server refuses scripts. Without them a lost TTL cannot be repaired, and "
                  "doctor cannot ask about the permission to write.");
    if (!exam->has_found && !node->permissions_are_known)
        exam_find(exam, FINDING_UNKNOWN,
                  "Compare ACL GETUSER with `springclean check-config --print-acl`.",
                  "Connected %s. Only Redis 7 and later can tell whether we may write without our "
                  "trying it.",
                  link);
    exam_pass(exam, "Connected %s, with every permission that cleaning needs.", link);
}
