#include "clean/ledger.h"

const Micros latency_bounds[LATENCY_BOUND_COUNT] = {
    SECOND / 2, 3 * SECOND / 2, 5 * SECOND / 2, 5 * SECOND, 15 * SECOND, MINUTE, 5 * MINUTE};

const char *trigger_name(Trigger trigger) {
    static const char *const names[TRIGGER_COUNT] = {"sweep", "event", "bucket"};
    return names[trigger];
}

guint64 census_keys(const Census *census) {
    guint64 keys = 0;
    for (KeyKind kind = 0; kind < KEY_KIND_COUNT; kind++)
        keys += census->keys[kind];
    return keys;
}

void *scope_fingerprint(const Scope *scope, Bytes subject) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): GLib keeps small keys in the pointer itself.
    return GSIZE_TO_POINTER(bytes_fingerprint(subject) ^ GPOINTER_TO_SIZE(scope));
}

static void scope_free(void *data) {
    Scope *scope = data;
    g_free(scope->halted);
    g_free(scope);
}

Ledger *ledger_new(const Layout *layout) {
    Ledger *ledger = g_new0(Ledger, 1);
    ledger->layout = layout;
    ledger->scopes = g_ptr_array_new_with_free_func(scope_free);
    ledger->events = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    return ledger;
}

void ledger_free(Ledger *ledger) {
    g_ptr_array_unref(ledger->scopes);
    g_hash_table_unref(ledger->events);
    g_free(ledger);
}

Scope *ledger_scope(Ledger *ledger, const Namespace *space, int database) {
    for (guint i = 0; i < ledger->scopes->len; i++) {
        Scope *scope = ledger->scopes->pdata[i];
        if (scope->space == space && scope->database == database)
            return scope;
    }
    Scope *scope = g_new(Scope, 1);
    *scope = (Scope){.space = space, .database = database};
    g_ptr_array_add(ledger->scopes, scope);
    return scope;
}

GPtrArray *ledger_scopes_in(Ledger *ledger, const GArray *databases) {
    GPtrArray *scopes = g_ptr_array_new();
    for (guint d = 0; d < databases->len; d++)
        for (guint n = 0; n < layout_count(ledger->layout); n++)
            g_ptr_array_add(scopes, ledger_scope(ledger, layout_namespace(ledger->layout, n),
                                                 g_array_index(databases, int, d)));
    return scopes;
}

EventCount *ledger_events(Ledger *ledger, const char *node_name) {
    EventCount *count = g_hash_table_lookup(ledger->events, node_name);
    if (!count) {
        count = g_new0(EventCount, 1);
        g_hash_table_insert(ledger->events, g_strdup(node_name), count);
    }
    return count;
}

void ledger_note_latency(Ledger *ledger, Micros latency, guint64 count) {
    size_t range = 0;
    while (range < LATENCY_BOUND_COUNT && latency > latency_bounds[range])
        range++;
    ledger->latency_counts[range] += count;
    ledger->latency_sum += latency * (Micros)count;
}
