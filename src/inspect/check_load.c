/* What a node's clients ask of it, and whether it can keep its data safe meanwhile. */
#include "base/clock.h"
#include "inspect/exam.h"

#define HIT_RATE_LIMIT 0.90
#define CLIENT_SHARE_LIMIT 0.80
#define STALL (100 * MILLISECOND)
#define SLOW_FORK (250 * MILLISECOND)
#define MEBIBYTE ((gint64)1024 * 1024)

enum {
    LEAST_LOOKUPS = 1000,
    MOST_CLIENTS = 8000,
    BACKLOG_SECONDS = 10,
};

void check_hit_rate(Exam *exam) {
    if (exam_lacks_field(exam, "keyspace_hits") || exam_lacks_field(exam, "keyspace_misses"))
        return;
    guint64 hits = (guint64)MAX(exam_number(exam, "keyspace_hits"), 0);
    guint64 lookups = hits + (guint64)MAX(exam_number(exam, "keyspace_misses"), 0);
    if (lookups < LEAST_LOOKUPS) {
        exam_pass(exam, "Lookups so far: %s, too few to judge by.", exam_count(exam, lookups));
        return;
    }
    double rate = (double)hits / (double)lookups;
    const char *figures = exam_text(exam, "%.1f%% of %s lookups found their key.", 100 * rate,
                                    exam_count(exam, lookups));
    if (rate < HIT_RATE_LIMIT)
        exam_find(exam, FINDING_WARN,
                  "Look for TTLs that are too short, and see evictions. A sweep also misses once "
                  "or more for each dead session: after a large one, CONFIG RESETSTAT.",
                  "Only %s", figures);
    exam_pass(exam, "%s", figures);
}

/* What to do about a command whose time grows with the data, or NULL for any other. */
static const char *bounded_alternative(const char *command) {
    static const char *const alternatives[][2] = {
        {"KEYS", "SCAN"},
        {"HGETALL", "HSCAN or HMGET"},
        {"HKEYS", "HSCAN"},
        {"HVALS", "HSCAN"},
        {"SMEMBERS", "SSCAN"},
        {"DEL", "UNLINK"},
        {"LRANGE", "a short range"},
        {"ZRANGE", "a short range"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(alternatives); i++)
        if (g_str_equal(command, alternatives[i][0]))
            return alternatives[i][1];
    return NULL;
}

void check_slowlog(Exam *exam) {
    const GArray *commands = exam->node->slow_commands;
    if (!commands) {
        exam_cannot_see(exam, "its slow log", "SLOWLOG GET");
        return;
    }
    const char *culprits = NULL;
    const char *swaps = NULL;
    for (guint i = 0; i < commands->len; i++) {
        const SlowCommand *slow = &g_array_index(commands, SlowCommand, i);
        const char *alternative = bounded_alternative(slow->command);
        if (alternative)
            swaps =
                exam_listed(exam, swaps, exam_text(exam, "%s with %s", slow->command, alternative));
        if (alternative || slow->longest_us >= STALL)
            culprits = exam_listed(exam, culprits,
                                   exam_text(exam, "%s (%u, up to %s)", slow->command, slow->count,
                                             exam_duration(exam, slow->longest_us)));
    }
    if (culprits)
        exam_find(exam, FINDING_WARN,
                  exam_text(exam, "SLOWLOG GET 128 shows the keys and the clients.%s",
                            swaps ? exam_text(exam, " Replace %s.", swaps) : ""),
                  "Every client had to wait for these commands in the slow log: %s.", culprits);
    else if (info_number(exam->node->settings, "slowlog-log-slower-than", 0) < 0)
        exam_find(exam, FINDING_UNKNOWN, "CONFIG SET slowlog-log-slower-than 10000",
                  "The slow log is turned off.");
    exam_pass(exam, "The slow log holds no unbounded command, and none that took 100ms.");
}

void check_clients(Exam *exam) {
    static const char remedy[] = "Shrink the applications' connection pools, or raise maxclients. "
                                 "CLIENT LIST shows who holds them.";
    if (exam_lacks_field(exam, "connected_clients"))
        return;
    /* INFO counts replicas and the cluster's bus apart, but maxclients covers them too. */
    static const char *const kinds[] = {"connected_clients", "connected_slaves",
                                        "cluster_connections"};
    gint64 clients = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++)
        clients += CLAMP(exam_number(exam, kinds[i]), 0, G_MAXUINT32);
    gint64 rejected = exam_number(exam, "rejected_connections");
    gint64 limit = info_number(exam->node->info, "maxclients",
                               info_number(exam->node->settings, "maxclients", 0));
    const char *figures = exam_text(
        exam, "Clients: %s%s.", exam_count(exam, (guint64)clients),
        limit > 0 ? exam_text(exam, " of at most %s", exam_count(exam, (guint64)limit)) : "");
    if (limit > 0 && (double)clients >= CLIENT_SHARE_LIMIT * (double)limit)
        exam_find(exam, FINDING_WARN, remedy, "%s New ones will soon be turned away.", figures);
    else if (rejected > 0)
        exam_find(exam, FINDING_WARN, remedy,
                  "%s Connections turned away at the limit: %s. That includes any that protected "
                  "mode refused.",
                  figures, exam_count(exam, (guint64)rejected));
    else if (clients > MOST_CLIENTS)
        exam_find(exam, FINDING_WARN,
                  "Shrink the applications' connection pools. CLIENT LIST shows who holds them.",
                  "%s So many cost memory, and time whenever they all reconnect.", figures);
    exam_pass(exam, "%s", figures);
}

/* From "normal 0 0 0 slave 268435456 67108864 60 pubsub 33554432 8388608 60"; -1 if absent. */
static gint64 hard_output_limit(const Exam *exam, const char *class) {
    const char *text = info_text(exam->node->settings, "client-output-buffer-limit");
    Bytes rest = bytes_of(text ? text : "");
    Bytes word;
    gint64 limit = 0;
    while (bytes_next_field(&rest, ' ', &word))
        if (bytes_equal(word, bytes_of(class)) && bytes_next_field(&rest, ' ', &word) &&
            bytes_to_integer(word, &limit))
            return limit;
    return -1;
}

static void examine_output_limits(Exam *exam) {
    gint64 subscriber = hard_output_limit(exam, "pubsub");
    gint64 replica = MAX(hard_output_limit(exam, "slave"), hard_output_limit(exam, "replica"));
    gint64 dropped = exam_number(exam, "client_output_buffer_limit_disconnections");
    const char *usual = "CONFIG SET client-output-buffer-limit \"pubsub 32mb 8mb 60\"";
    if (subscriber == 0)
        exam_find(exam, FINDING_WARN, usual,
                  "Subscribers have no output limit, so one that stalls can fill the memory.");
    else if (subscriber > 0 && subscriber < 8 * MEBIBYTE)
        exam_find(exam, FINDING_WARN, usual,
                  "Subscribers are cut off at %s of output, so a burst of expiries loses its "
                  "events.",
                  exam_size(exam, subscriber));
    if (replica > 0 && replica < 64 * MEBIBYTE)
        exam_find(exam, FINDING_WARN,
                  "CONFIG SET client-output-buffer-limit \"replica 256mb 64mb 60\"",
                  "Replicas are cut off at %s of output, so a synchronisation under load may never "
                  "finish.",
                  exam_size(exam, replica));
    if (dropped > 0)
        exam_find(exam, FINDING_WARN,
                  "The server's log names them. Speed them up, or raise "
                  "client-output-buffer-limit.",
                  "Clients cut off at their output limit: %s. A subscriber among them lost events.",
                  exam_count(exam, (guint64)dropped));
}

static void examine_backlog(Exam *exam) {
    gint64 replicas = exam_number(exam, "connected_slaves");
    gint64 backlog = exam_number(exam, "repl_backlog_size");
    gint64 failed = exam_number(exam, "sync_partial_err");
    if (replicas <= 0 || backlog <= 0)
        return;
    const char *kibibytes = info_text(exam->node->info, "instantaneous_output_repl_kbps");
    double rate = kibibytes ? 1024 * g_ascii_strtod(kibibytes, NULL) / (double)replicas : 0;
    const char *remedy = exam_text(exam, "CONFIG SET repl-backlog-size %.0fmb",
                                   MAX(60 * rate, 4.0 * (double)backlog) / MEBIBYTE + 1);
    /* A replica's first attempt fails as a matter of course. */
    if (failed > replicas)
        exam_find(exam, FINDING_WARN, remedy,
                  "Replicas have needed %s full copies because they could not resume from the "
                  "backlog of %s.",
                  exam_count(exam, (guint64)failed), exam_size(exam, backlog));
    else if (rate * BACKLOG_SECONDS > (double)backlog)
        exam_find(exam, FINDING_WARN, remedy,
                  "The replication backlog of %s holds %.1f s of writes. A replica that is away "
                  "for longer needs a full copy.",
                  exam_size(exam, backlog), (double)backlog / rate);
}

void check_buffers(Exam *exam) {
    examine_output_limits(exam);
    examine_backlog(exam);
    if (!exam_lacks_setting(exam, "client-output-buffer-limit"))
        exam_pass(exam, "The output limits and the replication backlog are large enough.");
}

static bool may_fork(const Exam *exam) {
    const char *schedule = info_text(exam->node->settings, "save");
    return (schedule && *schedule) || exam_number(exam, "aof_enabled") > 0 ||
           exam_number(exam, "connected_slaves") > 0 || exam_number(exam, "latest_fork_usec") > 0;
}

static void examine_forks(Exam *exam) {
    gint64 fork_us = exam_number(exam, "latest_fork_usec");
    gint64 resident = exam_number(exam, "used_memory_rss");
    gint64 host = exam_number(exam, "total_system_memory");
    gint64 copied = MAX(exam_number(exam, "rdb_last_cow_size"), exam_number(exam, "aof_last_cow_"
                                                                                  "size"));
    if (fork_us > SLOW_FORK)
        exam_find(exam, FINDING_WARN,
                  "Save on a replica instead, or split the data over more shards.",
                  "The last fork stalled every client for %s.", exam_duration(exam, fork_us));
    if (host > 0 && resident > 0 && host - resident < MAX(copied, resident / 4))
        exam_find(exam, FINDING_WARN, "Give the host more memory, or lower maxmemory.",
                  "The process holds %s of the host's %s, which leaves little for copy-on-write "
                  "during a save. The last one copied %s.",
                  exam_size(exam, resident), exam_size(exam, host), exam_size(exam, copied));
    if (info_is(exam->node->settings, "disable-thp", "no"))
        exam_find(exam, FINDING_WARN,
                  "In redis.conf, before a restart:\n"
                  "disable-thp yes",
                  "The server accepts transparent huge pages, so during a save each write may copy "
                  "2 MiB.");
}

void check_persistence(Exam *exam) {
    static const char *const outcomes[][2] = {
        {"rdb_last_bgsave_status", "snapshot"},
        {"aof_last_write_status", "write to the append-only file"},
        {"aof_last_bgrewrite_status", "rewrite of the append-only file"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(outcomes); i++)
        if (info_is(exam->node->info, outcomes[i][0], "err"))
            exam_find(exam, FINDING_FAIL,
                      "The server's log has the cause: usually a full disk, permissions, or "
                      "vm.overcommit_memory not being 1.",
                      "The last %s failed. Until one succeeds, Redis may refuse writes.",
                      outcomes[i][1]);
    if (may_fork(exam))
        examine_forks(exam);
    if (!exam_lacks_field(exam, outcomes[0][0]))
        exam_pass(exam, "No save has failed, and no fork has been slow or short of memory.");
}
