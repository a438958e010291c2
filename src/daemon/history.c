#include "daemon/history.h"

#include "base/fault.h"

PassResult pass_result(const Pass *pass) {
    switch (pass->fault) {
    case 0:
        return PASS_COMPLETE;
    case FAULT_HALTED:
        return PASS_HALTED;
    case FAULT_DENIED:
        return PASS_DENIED;
    default:
        return PASS_INCOMPLETE;
    }
}

const char *pass_result_name(PassResult result) {
    static const char *const names[PASS_RESULT_COUNT] = {"complete", "incomplete", "halted",
                                                         "denied"};
    return names[result];
}

History history_new(void) {
    return (History){.busy = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free)};
}

void history_clear(History *history) {
    g_hash_table_unref(history->busy);
}

void history_note_pass(History *history, const Pass *pass) {
    history->passes[pass_result(pass)]++;
    if (pass->fault == 0) {
        history->complete_pass_took = pass->ended_at - pass->started_at;
        history->complete_pass_time = g_get_real_time();
    }
}

void history_note_busy(History *history, const char *node_name, Micros busy) {
    Micros *total = g_hash_table_lookup(history->busy, node_name);
    if (!total) {
        total = g_new0(Micros, 1);
        g_hash_table_insert(history->busy, g_strdup(node_name), total);
    }
    *total += busy;
}

static void carry_scope_over(const Scope *old, Ledger *to) {
    for (guint i = 0; i < layout_count(to->layout); i++) {
        const Namespace *space = layout_namespace(to->layout, i);
        if (!g_str_equal(space->name, old->space->name))
            continue;
        /* Only what keeps keys is carried over: the new URL may name another store. */
        Scope *scope = ledger_scope(to, space, old->database);
        scope->halted = g_strdup(old->halted);
        scope->has_redisson = old->has_redisson;
        for (Trigger trigger = 0; trigger < TRIGGER_COUNT; trigger++)
            scope->totals[trigger] = old->totals[trigger];
    }
}

void history_carry_over(const Ledger *from, Ledger *to) {
    for (guint i = 0; i < from->scopes->len; i++)
        carry_scope_over(from->scopes->pdata[i], to);
    GHashTableIter each;
    g_hash_table_iter_init(&each, from->events);
    for (void *name, *count; g_hash_table_iter_next(&each, &name, &count);) {
        EventCount *events = ledger_events(to, name);
        *events = *(const EventCount *)count;
        events->is_subscribed = false;
    }
    to->rule_ttls = from->rule_ttls;
    to->errors = from->errors;
    to->latency_sum = from->latency_sum;
    for (size_t i = 0; i <= LATENCY_BOUND_COUNT; i++)
        to->latency_counts[i] = from->latency_counts[i];
}
