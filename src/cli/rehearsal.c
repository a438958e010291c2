#include "cli/rehearsal.h"

#include "base/fault.h"

static void on_swept(void *data, Pass *pass G_GNUC_UNUSED) {
    cleaner_stop(*(Cleaner **)data, "the pass has ended");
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
    Cleaner *cleaner = NULL;
    CleanerSetup setup = {store, ledger, scopes, &options, .swept = on_swept, .data = &cleaner};
    cleaner = cleaner_new(context->root, &setup);
    Pass *pass = pass_ref(cleaner_sweep(cleaner, plan));
    if (deadline)
        timer_start(timer_new(cleaner_task(cleaner), on_deadline, cleaner), deadline - clock_now());
    task_wait(cleaner_task(cleaner), NULL);
    return pass;
}

GError *rehearsal_failure(const Pass *pass) {
    if (!pass->fault || pass->fault == FAULT_HALTED)
        return NULL;
    return g_error_new_literal(FAULT, pass->fault, pass->problems->pdata[0]);
}
