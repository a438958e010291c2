#include "cli/rehearsal.h"

#include "base/fault.h"
#include "cli/progress.h"

typedef struct {
    Cleaner *cleaner;
    Pass *pass;
    bool is_whole;
} Rehearsal;

static Progress read_progress(void *data) {
    const Rehearsal *rehearsal = data;
    const Pass *pass = rehearsal->pass;
    return (Progress){pass->scanned_keys, rehearsal->is_whole ? pass->expected_keys : 0,
                      .prelude = "Sampling"};
}

static void on_swept(void *data, Pass *pass G_GNUC_UNUSED) {
    cleaner_stop(((Rehearsal *)data)->cleaner, "the pass has ended");
}

static void on_deadline(void *data) {
    cleaner_stop(data, "the time ran out");
}

Pass *rehearse(const Context *context, Store *store, Ledger *ledger, const PassPlan *plan,
               Micros deadline) {
    CleanOptions options = context->config->clean;
    g_autoptr(GArray) no_rules = g_array_new(FALSE, FALSE, sizeof(TtlRule));
    options.dry_run = true;
    options.ttl_rules = no_rules;
    /* Nothing is at stake, and somebody is waiting. */
    options.settle = MIN(options.settle, SECOND);

    g_autoptr(GArray) databases = store_databases(store);
    g_autoptr(GPtrArray) scopes = ledger_scopes_in(ledger, databases);
    Rehearsal rehearsal = {.is_whole = plan->key_limit == 0};
    CleanerSetup setup = {store, ledger, scopes, &options, .swept = on_swept, .data = &rehearsal};
    Cleaner *cleaner = rehearsal.cleaner = cleaner_new(context->root, &setup);
    rehearsal.pass = pass_ref(cleaner_sweep(cleaner, plan));
    if (deadline)
        timer_start(timer_new(cleaner_task(cleaner), on_deadline, cleaner), deadline - clock_now());
    Task *progress = progress_start(context->root, read_progress, &rehearsal);
    task_wait(cleaner_task(cleaner), NULL);
    progress_end(progress);
    return rehearsal.pass;
}

GError *rehearsal_failure(const Pass *pass) {
    if (!pass->fault || pass->fault == FAULT_HALTED)
        return NULL;
    return g_error_new_literal(FAULT, pass->fault, pass->problems->pdata[0]);
}
