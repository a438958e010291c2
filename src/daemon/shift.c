#include "daemon/shift.h"

#include "base/log.h"
#include "control/last_pass.h"
#include "daemon/telling.h"

#include <malloc.h>

enum {
    /* With the back-off between them, so many passes outlast a failover. */
    MOST_FAILED_PASSES = 5
};

static void plan_next_pass(Shift *shift) {
    if (shift->schedule.due_at != G_MAXINT64)
        timer_start(shift->next_pass, shift->schedule.due_at - clock_now());
}

static void on_pass_due(void *data) {
    Shift *shift = data;
    if (!shift->cleaner || shift->is_stopping || shift->pass)
        return;
    if (clock_now() < shift->schedule.due_at) {
        plan_next_pass(shift);
        return;
    }
    log_info("sweeping, because %s", shift->schedule.reason);
    schedule_begin(&shift->schedule);
    shift->pass = cleaner_sweep(shift->cleaner, NULL);
}

static void keep_results(Shift *shift, const Pass *pass) {
    const Config *config = shift->setup.config;
    history_note_pass(shift->setup.history, pass);
    for (guint i = 0; i < shift->scopes->len; i++) {
        Scope *scope = shift->scopes->pdata[i];
        if (pass->fault == 0)
            g_hash_table_insert(
                shift->findings, scope,
                g_memdup2(&(Findings){scope->pass, scope->census}, sizeof(Findings)));
        if (!config->clean.dry_run)
            last_pass_write(shift->task, shift->setup.store, scope->space->name, scope->database,
                            tell_pass_as_json(pass, scope), config->sweep.interval);
    }
}

static bool is_failing(const Shift *shift) {
    return shift->failed_passes >= MOST_FAILED_PASSES;
}

/* A halt does not count: it is about the store, and another host would do no better. */
static void count_failure(Shift *shift, PassResult result) {
    if (result == PASS_DENIED)
        shift->failed_passes = MOST_FAILED_PASSES;
    else
        shift->failed_passes = result == PASS_INCOMPLETE ? shift->failed_passes + 1 : 0;
    if (is_failing(shift))
        shift->setup.failing(shift->setup.data);
}

static void on_swept(void *data, Pass *pass) {
    Shift *shift = data;
    if (!shift->is_checking_view) {
        tell_pass(pass, shift->setup.config->clean.dry_run);
        if (!shift->is_stopping) {
            keep_results(shift, pass);
            count_failure(shift, pass_result(pass));
        }
        schedule_end(&shift->schedule, clock_now(), pass->fault);
    } else if (pass->fault != 0) {
        schedule_request(&shift->schedule, clock_now(), "the view could not be checked");
    }
    shift->is_checking_view = false;
    shift->pass = NULL;
    plan_next_pass(shift);
#ifdef __GLIBC__
    malloc_trim(0);
#endif
}

static void on_sweep_wanted(void *data, const char *reason) {
    Shift *shift = data;
    schedule_request(&shift->schedule, clock_now(), reason);
    plan_next_pass(shift);
}

void shift_sweep(Shift *shift, const char *reason) {
    schedule_demand(&shift->schedule, clock_now(), reason);
    plan_next_pass(shift);
}

static void on_database_met(void *data, int database) {
    const Shift *shift = data;
    shift->setup.met_database(shift->setup.data, database);
}

static void on_cleaner_stopped(void *data, const GError *error G_GNUC_UNUSED) {
    Shift *shift = data;
    shift->cleaner = NULL;
    shift->is_stopping = false;
    shift->setup.stopped(shift->setup.data);
}

static void carry_on_from(Shift *shift, Micros pass_at) {
    log_info("carrying on from the last holder's pass");
    schedule_inherit(&shift->schedule, pass_at);
    shift->setup.history->complete_pass_time = g_get_real_time() - (clock_now() - pass_at);
    shift->is_checking_view = true;
    shift->pass = cleaner_sweep(shift->cleaner, &(PassPlan){.is_view_check = true});
}

void shift_begin(Shift *shift, GPtrArray *scopes, Micros inherited_pass_at) {
    const Config *config = shift->setup.config;
    const char *reason = shift->scopes ? "cleaning has begun again" : "cleaning has begun";
    g_clear_pointer(&shift->scopes, g_ptr_array_unref);
    shift->scopes = g_ptr_array_ref(scopes);
    shift->cleaner = cleaner_new(shift->task, &(CleanerSetup){
                                                  .store = shift->setup.store,
                                                  .ledger = shift->setup.ledger,
                                                  .scopes = scopes,
                                                  .options = &config->clean,
                                                  .recorder = shift->setup.recorder,
                                                  .watches = config->events.enabled,
                                                  .swept = on_swept,
                                                  .wants_sweep = on_sweep_wanted,
                                                  .met_database = on_database_met,
                                                  .data = shift,
                                              });
    task_on_done(cleaner_task(shift->cleaner), on_cleaner_stopped, shift);

    if (inherited_pass_at != 0 && clock_now() - inherited_pass_at < config->sweep.interval) {
        carry_on_from(shift, inherited_pass_at);
        return;
    }
    /* A lease that goes back and forth must not keep resetting the back-off. */
    if (!is_failing(shift))
        shift->schedule = schedule_new(config->sweep.interval);
    shift_sweep(shift, reason);
}

bool shift_has_scopes(const Shift *shift, const GPtrArray *scopes) {
    return scopes->len == shift->scopes->len &&
           memcmp(scopes->pdata, shift->scopes->pdata, scopes->len * sizeof *scopes->pdata) == 0;
}

void shift_stop(Shift *shift, const char *reason) {
    shift->schedule.covered_at = 0;
    if (!shift->cleaner)
        return;
    shift->is_stopping = true;
    cleaner_stop(shift->cleaner, reason);
}

void shift_forget_findings(Shift *shift, const Scope *scope) {
    g_hash_table_remove(shift->findings, scope);
}

static void shift_free(void *data) {
    Shift *shift = data;
    g_hash_table_unref(shift->findings);
    g_clear_pointer(&shift->scopes, g_ptr_array_unref);
    g_free(shift);
}

Shift *shift_new(Task *parent, const ShiftSetup *setup) {
    Shift *shift = g_new(Shift, 1);
    *shift = (Shift){.schedule = schedule_new(setup->config->sweep.interval),
                     .findings = g_hash_table_new_full(NULL, NULL, NULL, g_free),
                     .task = task_new(parent, shift, shift_free),
                     .setup = *setup};
    shift->next_pass = timer_new(shift->task, on_pass_due, shift);
    return shift;
}
