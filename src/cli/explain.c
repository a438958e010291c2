#include "inspect/explain.h"
#include "base/fault.h"
#include "base/units.h"
#include "cli/output.h"
#include "cli/progress.h"
#include "cli/rehearsal.h"
#include "inspect/cookie.h"
#include "session/redact.h"
#include "survey/walk.h"

#include <stdio.h>
#include <string.h>

/* No browser keeps a larger cookie. */
enum {
    INPUT_LIMIT = 4096
};

typedef struct {
    Context *context;
    const char *user; /* NULL if an id was given. */
    Explanation *explanation;
    Ledger *ledger;
    guint64 expected_keys;
} Job;

/* What a sweep would do with a trace. */
typedef struct {
    const char *action;
    const char *reason;
    Style style;
} Fate;

static const char *const kind_names[KEY_KIND_COUNT] = {
    [KEY_SESSION] = "session",          [KEY_REDISSON_SESSION] = "redisson_session",
    [KEY_SENTINEL] = "sentinel",        [KEY_INDEX] = "index_member",
    [KEY_SHORT_INDEX] = "index_member", [KEY_REACTIVE_INDEX] = "index_member",
    [KEY_BUCKET] = "bucket_member",     [KEY_EXPIRATIONS] = "expiration_member",
    [KEY_INDEX_LIST] = "index_list",
};

static void *refuse(GError **error, const char *message) {
    g_set_error_literal(error, FAULT, FAULT_USAGE, message);
    return NULL;
}

static char *read_input(GError **error) {
    char content[INPUT_LIMIT + 1];
    Bytes input = {content, fread(content, 1, sizeof content, stdin)};
    if (input.size > INPUT_LIMIT)
        return refuse(error, "standard input is longer than 4,096 bytes");
    if (bytes_contains(input, BYTES("\0")))
        return refuse(error, "standard input holds a NUL byte; give UTF-8, not UTF-16");
    bytes_strip_prefix(&input, BYTES("\xef\xbb\xbf"));
    g_autofree char *text = g_strstrip(g_strndup(input.data, input.size));
    if (strchr(text, '\n'))
        return refuse(error, "standard input has more than one line; give one id or cookie");
    return g_steal_pointer(&text);
}

/* The ids that the operand may mean; none for a user. */
static char **read_ids(const Job *job, GError **error) {
    const char *operand = job->context->operand;
    if (job->user)
        return operand ? refuse(error, "give an ID or --user, not both") : g_new0(char *, 1);
    if (!operand)
        return refuse(error, "explain needs a session id, a cookie value, - or --user NAME");
    g_autofree char *text = g_str_equal(operand, "-") ? read_input(error) : g_strdup(operand);
    if (!text)
        return NULL;
    g_auto(GStrv) ids = cookie_session_ids(text);
    return ids[0] ? g_steal_pointer(&ids) : refuse(error, "the session id is empty");
}

static Progress read_progress(void *data) {
    const Job *job = data;
    return (Progress){job->explanation->scanned_keys, job->expected_keys};
}

static Scope *scope_of(const Job *job, const Trace *trace) {
    return ledger_scope(job->ledger, trace->reference.space, trace->database);
}

static Verdict verdict_for(const Job *job, const Trace *trace, bool has_custom_ids) {
    Policy policy = job->context->config->clean.policy;
    policy.custom_ids |= has_custom_ids;
    return trace_judge(trace, &policy);
}

/* A sweep also goes by what it learns of a namespace: whether the view is partial, and whether the
 * application makes up its own ids. Ask it, if that could change an answer. */
static void consult_sweep(const Job *job, Store *store) {
    Explanation *explanation = job->explanation;
    bool hangs_on_view = false;
    bool hangs_on_ids = false;
    for (guint d = 0; d < explanation->dossiers->len; d++) {
        const Dossier *dossier = explanation->dossiers->pdata[d];
        for (guint t = 0; t < dossier->traces->len; t++) {
            Verdict verdict = verdict_for(job, dossier->traces->pdata[t], false);
            hangs_on_view |= !verdict_keeps(verdict);
            hangs_on_ids |= verdict != verdict_for(job, dossier->traces->pdata[t], true);
        }
    }
    if (!hangs_on_view && !hangs_on_ids)
        return;
    PassPlan plan = {.is_view_check = !hangs_on_ids};
    g_autoptr(Pass) pass = rehearse(job->context, store, job->ledger, &plan, 0);
    if (!explanation->failure)
        explanation->failure = rehearsal_failure(pass);
}

/* Of two readings of the operand, one that names nothing was not meant. */
static void drop_misreading(GPtrArray *dossiers) {
    for (guint i = 0; i < 2 && dossiers->len == 2; i++) {
        const Dossier *other = dossiers->pdata[1 - i];
        if (((Dossier *)dossiers->pdata[i])->traces->len == 0 && other->traces->len > 0)
            g_ptr_array_remove_index(dossiers, i);
    }
}

static Fate fate_of(const Job *job, const Trace *trace) {
    const Scope *scope = scope_of(job, trace);
    Verdict verdict = verdict_for(job, trace, scope->has_custom_ids);
    if (verdict_keeps(verdict))
        return (Fate){"keep", verdict_reason(verdict), STYLE_GOOD};
    if (scope->halted)
        return (Fate){"keep", scope->halted, STYLE_BAD};
    return (Fate){verdict == RESTORE_TTL ? "repair" : "remove", verdict_reason(verdict),
                  STYLE_WARN};
}

static char *history_command(const char *field, Bytes secret) {
    return g_strdup_printf("journalctl SPRINGCLEAN_%s=%s", field, digest_of(secret).hex);
}

static json_t *trace_json(const Job *job, const Trace *trace) {
    Fate fate = fate_of(job, trace);
    g_autofree char *key = redact_key(job->context->layout, bytes_of_string(trace->key));
    return json_pack("{s:s, s:o, s:o, s:i, s:o, s:o, s:s, s:o}", "kind",
                     kind_names[trace->reference.kind], "key", json_text(key), "namespace",
                     json_text(trace->reference.space->name), "database", trace->database, "node",
                     json_text(trace->node_name), "ttl_ms",
                     trace->ttl_ms == TTL_NONE ? json_null() : json_integer(trace->ttl_ms),
                     "action", fate.action, "reason", json_text(fate.reason));
}

static json_t *dossier_json(const Job *job, const Dossier *dossier) {
    Bytes id = bytes_of_string(dossier->id);
    g_autofree char *history = history_command("SESSION", id);
    json_t *keys = json_array();
    for (guint i = 0; i < dossier->traces->len; i++)
        json_array_append_new(keys, trace_json(job, dossier->traces->pdata[i]));
    return json_pack("{s:s, s:o, s:s}", "session", digest_of(id).hex, "keys", keys, "history",
                     history);
}

static json_t *user_json(const Job *job) {
    g_autofree char *history = history_command("USER", bytes_of(job->user));
    return json_pack("{s:s, s:I, s:I, s:s}", "user", digest_of(bytes_of(job->user)).hex,
                     "omitted_members", (json_int_t)job->explanation->omitted_members,
                     "unreadable_members", (json_int_t)job->explanation->unreadable_members,
                     "history", history);
}

static void print_as_json(const Job *job) {
    const Explanation *explanation = job->explanation;
    json_t *sessions = json_array();
    for (guint i = 0; i < explanation->dossiers->len; i++)
        json_array_append_new(sessions, dossier_json(job, explanation->dossiers->pdata[i]));
    g_autoptr(json_t) object =
        json_pack("{s:b, s:o, s:o}", "complete", !explanation->failure, "user",
                  job->user ? user_json(job) : json_null(), "sessions", sessions);
    print_json(object);
}

static void print_trace(const Job *job, const Trace *trace) {
    Fate fate = fate_of(job, trace);
    g_autofree char *key = redact_key(job->context->layout, bytes_of_string(trace->key));
    g_autofree char *ttl =
        trace->ttl_ms == TTL_NONE ? NULL : duration_format_roughly(trace->ttl_ms * MILLISECOND);
    print_styled(fate.style, "  %-8s", fate.action);
    printf("%s%s\n%10s", trace_is_member(trace) ? "its member of " : "", key, "");
    print_wrapped(10, fate.reason);
    print_styled(STYLE_DIM, "%10s%s, database %d, %s%s\n", "", trace->node_name, trace->database,
                 ttl ? "expires in " : "no TTL", ttl ? ttl : "");
}

static void print_dossier(const Job *job, const Dossier *dossier) {
    g_autofree char *history = history_command("SESSION", bytes_of_string(dossier->id));
    print_styled(STYLE_BOLD, "Session #%s\n", digest_of(bytes_of_string(dossier->id)).hex);
    for (guint i = 0; i < dossier->traces->len; i++)
        print_trace(job, dossier->traces->pdata[i]);
    if (dossier->traces->len == 0)
        printf("  No key of it was found in the configured namespaces.\n");
    printf("  History: %s\n", history);
}

static void print_count(guint64 count, const char *label) {
    g_autofree char *number = count_format(count);
    if (count > 0)
        printf("  %s: %s\n", label, number);
}

static void print_user(const Job *job) {
    const Explanation *explanation = job->explanation;
    g_autofree char *history = history_command("USER", bytes_of(job->user));
    print_styled(STYLE_BOLD, "User #%s\n", digest_of(bytes_of(job->user)).hex);
    if (explanation->dossiers->len == 0)
        printf("  No index in the configured namespaces lists a session of this user.\n");
    print_count(explanation->dossiers->len, "Sessions shown");
    print_count(explanation->omitted_members, "Further members, not shown");
    print_count(explanation->unreadable_members, "Members that we cannot read, and keep");
    printf("  History: %s\n", history);
}

static void print_as_text(const Job *job) {
    if (job->user)
        print_user(job);
    for (guint i = 0; i < job->explanation->dossiers->len; i++) {
        if (job->user || i > 0)
            printf("\n");
        print_dossier(job, job->explanation->dossiers->pdata[i]);
    }
}

static bool run(Context *context, GError **error) {
    Job job = {context, context_text(context, "user")};
    g_auto(GStrv) ids = read_ids(&job, error);
    Store *store = ids ? context_connect(context, error) : NULL;
    if (!store)
        return false;
    g_autoptr(GArray) databases = store_databases(store);
    g_autoptr(Explanation) explanation = job.explanation =
        explanation_new(context->layout, databases);
    g_autoptr(Ledger) ledger = job.ledger = ledger_new(context->layout);
    job.expected_keys = walk_expected_keys(store, databases);

    for (char **id = ids; *id; id++)
        explanation_add_id(explanation, bytes_of(*id));
    if (job.user)
        explanation_add_user(explanation, context->root, store, bytes_of(job.user));
    Task *progress = progress_start(context->root, read_progress, &job);
    explanation_gather(explanation, context->root, store);
    progress_end(progress);
    consult_sweep(&job, store);
    if (!job.user)
        drop_misreading(explanation->dossiers);

    (context_has(context, "json") ? print_as_json : print_as_text)(&job);
    if (!explanation->failure)
        return true;
    g_set_error(error, FAULT,
                explanation->failure->code == FAULT_DENIED ? FAULT_DENIED : FAULT_INCOMPLETE,
                "the answer is incomplete: %s", explanation->failure->message);
    return false;
}

const Command explain_command = {
    .name = "explain",
    .summary = "Show what a sweep would do with each key of one session, and why",
    .description =
        "ID is a session id, the value of a session cookie, or - to read either from\n"
        "standard input, which keeps it out of the shell's history. Nothing is written.\n"
        "Finding the indexes that list the session takes one paced scan.",
    .example = "springclean explain 33fdd1b6-b496-4b33-9f7d-df96679d32fe\n"
               "springclean explain -c /etc/springclean/shop.yaml --user alice",
    .operand = "[ID]",
    .flags = (const Flag[]){{"user", "NAME", "Explain the sessions of this user instead"},
                            FLAG_JSON,
                            FLAG_PACE,
                            {0}},
    .run = run,
};
