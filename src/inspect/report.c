#include "inspect/report.h"

#include "base/fault.h"
#include "inspect/report_advice.h"
#include "inspect/report_encodings.h"
#include "inspect/report_expiry.h"
#include "inspect/report_hot.h"
#include "inspect/report_json.h"
#include "inspect/report_key.h"
#include "inspect/report_tree.h"
#include "redis/monitor.h"
#include "session/redact.h"

#include <string.h>

enum {
    TREE_CAPACITY = 60000,
    MOST_PREFIXES = 1000,
    MOST_PROBLEMS = 20,
    /* A new key's LFU counter starts at 5, and the next few uses are luck. */
    LEAST_HOT_FREQUENCY = 8,
};

typedef struct {
    const ReportOptions *options;
    Micros begun_at;
    ProbeMeans means;
    Usage total;
    Usage kinds[KEY_KIND_COUNT];
    GHashTable *shards; /* From Node to Usage. */
    Tree *tree;
    Expiry *expiry;
    Encodings *encodings;
    Ranking *big;
    Ranking *lasting;
    Ranking *hot;
    const char *hot_source;
    gint64 big_keys;
    gint64 unread_keys;
    gint64 stray_session_keys;
    SizeBasis basis; /* The least exact that was met. */
    json_t *problems;
    json_t *notes;
    int fault;
} Census;

static const char *const basis_names[] = {"measured", "sampled", "estimated"};

static void on_failed(void *data, const GError *error) {
    Census *census = data;
    if (census->fault != FAULT_DENIED)
        census->fault = fault_of_gap(error->code);
    if (json_array_size(census->problems) == MOST_PROBLEMS)
        return;
    g_autoptr(json_t) problem = json_text(error->message);
    for (size_t i = 0; i < json_array_size(census->problems); i++)
        if (json_equal(json_array_get(census->problems, i), problem))
            return;
    json_array_append(census->problems, problem);
}

static json_t *sized_key_row(const Census *census, const KeyFacts *facts) {
    json_t *row = key_row(census->options->layout, facts->key, facts->node, facts->database);
    json_object_set_new(row, "bytes", json_integer(facts->bytes));
    return row;
}

static void note_big_key(Census *census, const KeyFacts *facts, const Shape *shape) {
    census->big_keys++;
    if (!ranking_wants(census->big, facts->bytes, 0))
        return;
    json_t *row = sized_key_row(census, facts);
    json_object_update_new(
        row,
        json_pack("{ss sI ss so ss? so}", "type", facts->type ? facts->type : "unknown", "elements",
                  (json_int_t)facts->elements, "size", basis_names[facts->basis], "ttl_seconds",
                  facts->ttl_ms == TTL_NONE ? json_null() : json_integer(facts->ttl_ms / 1000),
                  "kind", kind_label(shape->kind), "unlink", json_taking(unlink_command(facts))));
    ranking_add(census->big, facts->bytes, 0, row);
}

/* Spring never gives these a TTL, so they would make poor examples. */
static bool lasts_by_design(KeyKind kind) {
    return key_kind_is_index(kind) || kind == KEY_EXPIRATIONS || kind == KEY_INDEX_LIST;
}

static void on_measured(void *data, const KeyFacts *facts) {
    Census *census = data;
    bool lasts = !facts->is_unread && facts->ttl_ms == TTL_NONE;
    Usage usage = {1, facts->bytes, lasts, lasts ? facts->bytes : 0};
    Shape shape;
    shape_read(&shape, census->options->layout, facts->key, facts->name);
    guint64 prefix = tree_add(census->tree, &shape, &usage);
    usage_add(&census->total, &usage);
    usage_add(&census->kinds[shape.kind], &usage);
    usage_add(g_hash_table_lookup(census->shards, facts->node), &usage);
    ++*census->options->scanned;
    Bytes space;
    census->stray_session_keys +=
        shape.kind == KEY_FOREIGN && shape.is_secret && layout_guess_namespace(facts->key, &space);
    if (facts->is_unread) {
        census->unread_keys++;
        return;
    }

    census->basis = MAX(census->basis, facts->basis);
    expiry_add(census->expiry, clock_now() - census->begun_at, facts->ttl_ms, facts->bytes);
    encodings_add(census->encodings, facts);
    if (facts->bytes > BIG_KEY_BYTES || facts->elements > BIG_KEY_ELEMENTS)
        note_big_key(census, facts, &shape);
    if (lasts && !lasts_by_design(shape.kind) &&
        ranking_wants(census->lasting, facts->bytes, prefix))
        ranking_add(census->lasting, facts->bytes, prefix, sized_key_row(census, facts));
    if (facts->frequency >= LEAST_HOT_FREQUENCY)
        hot_offer(census->hot, census->options->layout, facts, facts->frequency);
}

static bool counts_frequencies(const Topology *topology) {
    for (guint i = 0; i < topology->primaries->len; i++) {
        const Node *node = topology->primaries->pdata[i];
        const char *policy = info_text(node->vitals.info, "maxmemory_policy");
        if (policy && strstr(policy, "lfu"))
            return true;
    }
    return false;
}

static void sample_traffic(Census *census, Task *task, Store *store, const GArray *databases) {
    const ReportOptions *options = census->options;
    g_autoptr(GError) error = NULL;
    HotSample sample = {options->layout, databases, options->match, options->hot_for, census->hot};
    census->hot_source = hot_sample(task, store, &sample, &error);
    if (error)
        json_array_append_new(census->notes, json_sprintf("Traffic was not sampled%s: %s.",
                                                          census->hot_source ? " everywhere" : "",
                                                          error->message));
}

static void add_note(const Census *census, bool applies, const char *text) {
    if (applies)
        json_array_append_new(census->notes, json_string(text));
}

static void add_notes(const Census *census) {
    add_note(census, census->basis == SIZE_SAMPLED,
             "Key counts are exact. The sizes of large collections are sampled.");
    add_note(census, census->basis == SIZE_ESTIMATED,
             "Key counts are exact. MEMORY USAGE is not available, so sizes are estimated from "
             "lengths: closely for strings, roughly for collections.");
    add_note(census, !census->means.encoding,
             "OBJECT is not available, so encodings were not checked.");
    add_note(census, !census->hot_source,
             census->options->hot_for
                 ? "Hot keys are unknown: no LFU counters, HOTKEYS or MONITOR could be read."
                 : "Hot keys are unknown: no LFU counters could be read. Sample the traffic with "
                   "--hot 5s.");
    add_note(census, census->stray_session_keys > 0,
             "Some of Spring Session's keys are in a namespace that was not given, and do not "
             "count as session keys. springclean doctor names it.");
}

static json_t *describe_kinds(const Census *census) {
    json_t *rows = json_array();
    for (KeyKind kind = KEY_FOREIGN + 1; kind < KEY_KIND_COUNT; kind++)
        if (census->kinds[kind].keys > 0)
            json_array_append_new(
                rows,
                usage_describe(&census->kinds[kind], json_pack("{ss}", "kind", kind_label(kind))));
    return rows;
}

static json_t *describe_shards(const Census *census, const Topology *topology) {
    json_t *rows = json_array();
    for (guint i = 0; i < topology->primaries->len; i++) {
        const Node *node = topology->primaries->pdata[i];
        json_t *row =
            json_pack("{so sI sI}", "node", json_escaping(node_name(node)), "used_memory",
                      (json_int_t)info_number(node->vitals.info, "used_memory", 0), "maxmemory",
                      (json_int_t)info_number(node->vitals.info, "maxmemory", 0));
        json_array_append_new(rows, usage_describe(g_hash_table_lookup(census->shards, node), row));
    }
    return rows;
}

/* A pattern can name a session or a user too. */
static json_t *describe_match(const ReportOptions *options) {
    Bytes secret;
    if (options->match && redact_find_secret(options->layout, bytes_of(options->match), &secret) &&
        !bytes_equal(secret, BYTES("*")))
        return json_taking(redact_key(options->layout, bytes_of(options->match)));
    return json_escaping(options->match);
}

static json_t *describe(const Census *census, const Topology *topology, GDateTime *taken_at) {
    json_t *report = json_pack("{si so sf sb sO sO so}", "format_version", REPORT_FORMAT,
                               "taken_at", json_taking(g_date_time_format(taken_at, "%FT%TZ")),
                               "seconds", (double)(clock_now() - census->begun_at) / SECOND,
                               "complete", census->fault == 0, "problems", census->problems,
                               "notes", census->notes, "match", describe_match(census->options));
    usage_describe(&census->total, report);
    const Usage *foreign = &census->kinds[KEY_FOREIGN];
    bool is_whole = false;
    json_t *prefixes = tree_rows(census->tree, MOST_PREFIXES, &is_whole);
    struct {
        const char *name;
        json_t *value;
    } fields[] = {
        {"sizes", json_string(basis_names[census->basis])},
        {"unread_keys", json_integer(census->unread_keys)},
        {"session_keys", json_integer(census->total.keys - foreign->keys)},
        {"session_bytes", json_integer(census->total.bytes - foreign->bytes)},
        {"session_kinds", describe_kinds(census)},
        {"prefixes", prefixes},
        {"lists_every_prefix", json_boolean(is_whole)},
        {"big_key_count", json_integer(census->big_keys)},
        {"big_keys", ranking_rows(census->big)},
        {"examples_without_ttl", ranking_rows(census->lasting)},
        {"ttl_spread", expiry_spread(census->expiry)},
        {"expiry_spikes", expiry_spikes(census->expiry, census->options->top)},
        {"encodings", encodings_rows(census->encodings)},
        {"shards", describe_shards(census, topology)},
        {"hot_source", json_escaping(census->hot_source)},
        {"hot_keys", ranking_rows(census->hot)},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(fields); i++)
        json_object_set_new(report, fields[i].name, fields[i].value);
    json_object_set_new(report, "advice", advice_for(report));
    return report;
}

static void on_disrupted(void *data G_GNUC_UNUSED) {
    /* The walk and the probe report whatever they miss. */
}

static void walk(Census *census, Task *task, Store *store, const GArray *databases) {
    static const ProbeHooks hooks = {on_measured, on_failed};
    WalkOptions options = {census->options->layout, databases, census->options->match,
                           .mode = ROUND_PACED};
    Task *probe = probe_start(task, store, &options, &census->means, &hooks, census);
    monitor_start(probe, store, VITALS_INFO, on_disrupted, NULL);
    task_wait(probe, NULL);
}

json_t *report_make(Task *parent, Store *store, const ReportOptions *options, int *fault) {
    g_autoptr(GArray) databases = store_databases(store);
    g_autoptr(GHashTable) shards = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_autoptr(Tree) tree = tree_new(TREE_CAPACITY);
    g_autoptr(Expiry) expiry = expiry_new();
    g_autoptr(Encodings) encodings = encodings_new(parent, store, options->layout);
    g_autoptr(Ranking) big = ranking_new(options->top);
    g_autoptr(Ranking) lasting = ranking_new(options->top);
    g_autoptr(Ranking) hot = ranking_new(options->top);
    g_autoptr(json_t) problems = json_array();
    g_autoptr(json_t) notes = json_array();
    Census census = {options,        .shards = shards,       .tree = tree,       .expiry = expiry,
                     .big = big,     .encodings = encodings, .lasting = lasting, .hot = hot,
                     .notes = notes, .problems = problems};
    /* First, or our own reads would be in the sample. */
    if (options->hot_for)
        sample_traffic(&census, parent, store, databases);

    const Topology *topology = topology_ref(store_topology(store));
    for (guint i = 0; i < topology->primaries->len; i++)
        g_hash_table_insert(shards, topology->primaries->pdata[i], g_new0(Usage, 1));
    g_autoptr(GDateTime) taken_at = g_date_time_new_now_utc();
    census.begun_at = clock_now();
    census.means = (ProbeMeans){true, true, !census.hot_source && counts_frequencies(topology)};
    walk(&census, parent, store, databases);
    if (census.means.frequency)
        census.hot_source = "lfu";
    add_notes(&census);
    *fault = census.fault;
    json_t *report = describe(&census, topology, taken_at);
    topology_unref(topology);
    return report;
}
