#include "daemon/worker.h"

#include "base/fault.h"
#include "base/log.h"
#include "control/last_pass.h"
#include "control/peers.h"
#include "daemon/telling.h"

#include <malloc.h>

#define RELEASE_WITHIN (1500 * MILLISECOND)

enum {
    /* Those who clean without a lease cannot always be counted, so assume at least this many. */
    FEWEST_PEERS = 4,
    /* With the back-off between them, so many passes outlast a failover. */
    MOST_FAILED_PASSES = 5,
};

static void reconcile(Worker *worker, bool is_fresh);

static bool is_stopping(const Worker *worker) {
    return !worker->listening;
}

Scope *worker_scope(const Worker *worker, const Lease *lease) {
    guint index = 0;
    while (!g_str_equal(layout_namespace(worker->layout, index)->name, lease->space))
        index++;
    return ledger_scope(worker->ledger, layout_namespace(worker->layout, index), lease->database);
}

/* Passes */

static void plan_next_pass(Worker *worker) {
    if (worker->schedule.due_at != G_MAXINT64)
        timer_start(worker->next_pass, worker->schedule.due_at - clock_now());
}

static void on_pass_due(void *data) {
    Worker *worker = data;
    if (!worker->cleaner || worker->is_cleaner_stopping || worker->pass || !worker->is_up)
        return;
    if (clock_now() < worker->schedule.due_at) {
        plan_next_pass(worker);
        return;
    }
    log_info("sweeping, because %s", worker->schedule.reason);
    schedule_begin(&worker->schedule);
    worker->pass = cleaner_sweep(worker->cleaner, NULL);
}

static void keep_results(Worker *worker, const Pass *pass) {
    history_note_pass(worker->history, pass);
    for (guint i = 0; i < worker->cleaned->len; i++) {
        Scope *scope = worker->cleaned->pdata[i];
        if (pass->fault == 0)
            g_hash_table_insert(
                worker->findings, scope,
                g_memdup2(&(Findings){scope->pass, scope->census}, sizeof(Findings)));
        if (!worker->config->clean.dry_run)
            last_pass_write(worker->task, worker->store, scope->space->name, scope->database,
                            tell_pass_as_json(pass, scope), worker->config->sweep.interval);
    }
}

static bool keeps_failing(const Worker *worker) {
    return worker->failed_passes >= MOST_FAILED_PASSES;
}

/* The fault may be this host's alone. A halt is the store's, and must not pass to a host that has
 * not seen its cause. */
static void give_way_if_failing(Worker *worker, PassResult result) {
    if (result == PASS_DENIED)
        worker->failed_passes = MOST_FAILED_PASSES;
    else
        worker->failed_passes = result == PASS_INCOMPLETE ? worker->failed_passes + 1 : 0;
    if (keeps_failing(worker) && leases_give_way(worker->leases))
        log_info("offering the lease to any daemon that stands by");
}

static void on_swept(void *data, Pass *pass) {
    Worker *worker = data;
    bool was_view_check = worker->is_checking_view;
    worker->is_checking_view = false;
    worker->pass = NULL;
    if (!was_view_check) {
        tell_pass(pass, worker->config->clean.dry_run);
        if (!worker->is_cleaner_stopping) {
            keep_results(worker, pass);
            give_way_if_failing(worker, pass_result(pass));
        }
        schedule_end(&worker->schedule, clock_now(), pass->fault);
    } else if (pass->fault != 0) {
        schedule_request(&worker->schedule, clock_now(), "the view could not be checked");
    }
    plan_next_pass(worker);
#ifdef __GLIBC__
    malloc_trim(0);
#endif
}

static void on_sweep_wanted(void *data, const char *reason) {
    Worker *worker = data;
    schedule_request(&worker->schedule, clock_now(), reason);
    plan_next_pass(worker);
}

void worker_sweep(Worker *worker, const char *reason) {
    if (!worker->cleaner || !worker->is_up) {
        g_autofree char *role = tell_role(worker);
        log_info("not sweeping now, although %s: %s", reason, role);
    }
    schedule_demand(&worker->schedule, clock_now(), reason);
    plan_next_pass(worker);
}

/* The cleaner */

static void want_leases(void *data, int database) {
    Worker *worker = data;
    for (char **name = worker->config->namespaces; *name; name++)
        leases_want(worker->leases, *name, database);
}

static void on_database_met(void *data, int database) {
    Worker *worker = data;
    if (!worker->config->store.databases)
        want_leases(worker, database);
}

static void finish_if_stopped(Worker *worker) {
    if (is_stopping(worker) && !worker->cleaner && !worker->release)
        task_finish(worker->task, NULL);
}

static void on_cleaner_stopped(void *data, const GError *error G_GNUC_UNUSED) {
    Worker *worker = data;
    worker->cleaner = NULL;
    worker->pass = NULL;
    worker->is_checking_view = false;
    worker->is_cleaner_stopping = false;
    finish_if_stopped(worker);
    reconcile(worker, false);
}

static void stop_cleaner(Worker *worker, const char *reason) {
    if (!worker->cleaner || worker->is_cleaner_stopping)
        return;
    worker->is_cleaner_stopping = true;
    cleaner_stop(worker->cleaner, reason);
}

/* What the leases allow just now. */
typedef struct {
    GPtrArray *scopes;
    bool is_shared;           /* Some lease is waived. */
    Micros inherited_pass_at; /* The oldest, or 0 unless every scope has one. */
} Duty;

static Duty read_duty(Worker *worker) {
    Duty duty = {.scopes = g_ptr_array_new(), .inherited_pass_at = G_MAXINT64};
    const GPtrArray *leases = leases_all(worker->leases);
    for (guint i = 0; i < leases->len; i++) {
        const Lease *lease = leases->pdata[i];
        if (!lease_lets_us_clean(lease)) {
            g_hash_table_remove(worker->findings, worker_scope(worker, lease));
            continue;
        }
        g_ptr_array_add(duty.scopes, worker_scope(worker, lease));
        duty.is_shared |= lease->state == LEASE_WAIVED;
        if (lease->inherited_pass_at == 0 || duty.inherited_pass_at == 0)
            duty.inherited_pass_at = 0;
        else
            duty.inherited_pass_at = MIN(duty.inherited_pass_at, lease->inherited_pass_at);
    }
    return duty;
}

static void start_cleaner(Worker *worker, const Duty *duty) {
    const char *reason = worker->cleaned ? "cleaning has begun again" : "cleaning has begun";
    g_clear_pointer(&worker->cleaned, g_ptr_array_unref);
    worker->cleaned = g_ptr_array_ref(duty->scopes);
    worker->cleaner = cleaner_new(worker->task, &(CleanerSetup){
                                                    .store = worker->store,
                                                    .ledger = worker->ledger,
                                                    .scopes = duty->scopes,
                                                    .options = &worker->config->clean,
                                                    .recorder = worker->recorder,
                                                    .watches = worker->config->events.enabled,
                                                    .swept = on_swept,
                                                    .wants_sweep = on_sweep_wanted,
                                                    .met_database = on_database_met,
                                                    .data = worker,
                                                });
    task_on_done(cleaner_task(worker->cleaner), on_cleaner_stopped, worker);
    leases_spend_inheritance(worker->leases);

    Micros pass_age = clock_now() - duty->inherited_pass_at;
    if (duty->inherited_pass_at == 0 || pass_age >= worker->config->sweep.interval) {
        if (!keeps_failing(worker))
            worker->schedule = schedule_new(worker->config->sweep.interval);
        schedule_demand(&worker->schedule, clock_now(), reason);
        return;
    }
    log_info("carrying on from the last holder's pass");
    schedule_inherit(&worker->schedule, duty->inherited_pass_at);
    worker->history->complete_pass_time = g_get_real_time() - pass_age;
    worker->is_checking_view = true;
    worker->pass = cleaner_sweep(worker->cleaner, &(PassPlan){.is_view_check = true});
}

static bool are_same_scopes(const GPtrArray *a, const GPtrArray *b) {
    return a->len == b->len && memcmp(a->pdata, b->pdata, a->len * sizeof *a->pdata) == 0;
}

static void log_role(Worker *worker) {
    char *role = tell_role(worker);
    if (g_strcmp0(role, worker->logged_role) != 0)
        log_info("%s", role);
    g_free(worker->logged_role);
    worker->logged_role = role;
}

static void set_pace(Worker *worker, bool is_shared) {
    double pace = worker->config->sweep.pace;
    if (is_shared && pace < PACE_MAX) {
        if (!worker->peers)
            worker->peers = peers_join(worker->listening, worker->store, &worker->peer_count);
        pace /= MAX(worker->peer_count, FEWEST_PEERS);
    } else {
        task_cancel(g_steal_pointer(&worker->peers));
    }
    store_set_pace(worker->store, pace);
    if (is_shared && worker->control_trouble && !worker->config->clean.dry_run)
        log_once("cleaning without a lease, and at no more than a quarter of any limited pace: %s",
                 worker->control_trouble);
}

/* Brings the cleaner into line with the leases and the pause. */
static void reconcile(Worker *worker, bool is_fresh) {
    if (!worker->is_up || is_stopping(worker))
        return;
    Duty duty = read_duty(worker);
    g_autoptr(GPtrArray) scopes = duty.scopes;
    set_pace(worker, duty.is_shared);
    log_role(worker);

    if (pause_holds(&worker->history->pause)) {
        leases_spend_inheritance(worker->leases);
        worker->schedule.covered_at = 0;
        stop_cleaner(worker, "paused");
    } else if (worker->cleaner) {
        if (!are_same_scopes(scopes, worker->cleaned)) {
            worker->schedule.covered_at = 0;
            stop_cleaner(worker, "the leases have changed");
        }
    } else if (scopes->len > 0 && !is_fresh) {
        /* A standby's topology is old, and it may have missed a database. */
        contact_refresh(worker->contact);
    } else if (scopes->len > 0) {
        start_cleaner(worker, &duty);
    }
    if (worker->cleaner)
        plan_next_pass(worker);
}

/* Contact with Redis */

static void on_pause_changed(void *data) {
    reconcile(data, false);
}

static Task *poll_leases(void *data, Task *parent) {
    Worker *worker = data;
    worker->may_give_up = false;
    if (!worker->pause_watch)
        worker->pause_watch = pause_watch(worker->listening, worker->store, &worker->history->pause,
                                          !worker->config->clean.dry_run, on_pause_changed, worker);
    g_autoptr(GArray) databases = store_databases(worker->store);
    for (guint i = 0; i < databases->len; i++)
        want_leases(worker, g_array_index(databases, int, i));
    return leases_poll(parent, worker->leases, worker->recorder.keeps_up(worker->recorder.data));
}

static void on_polled(void *data, const GError *error, bool is_fresh) {
    Worker *worker = data;
    if (worker->trouble)
        log_info("Redis can be used again");
    g_clear_pointer(&worker->trouble, g_free);
    worker->is_up = true;
    g_free(worker->control_trouble);
    worker->control_trouble = error ? g_strdup(error->message) : NULL;
    worker->ledger->errors += error != NULL;
    history_note_busy(worker->history, store_topology(worker->store));
    reconcile(worker, is_fresh);
}

static void on_lost(void *data, const GError *error) {
    Worker *worker = data;
    if (worker->may_give_up && error->code != FAULT_UNREACHABLE) {
        task_finish(worker->task, g_error_copy(error));
        return;
    }
    if (!worker->trouble || error->code != worker->trouble_code)
        log_warning("%s; trying again until it works", error->message);
    g_free(worker->trouble);
    worker->trouble = g_strdup(error->message);
    worker->trouble_code = error->code;
    worker->is_up = false;
    worker->ledger->errors++;
    task_cancel(g_steal_pointer(&worker->pause_watch));
    task_cancel(g_steal_pointer(&worker->peers));
    /* From here on we would not hear of a pause, or of losing the lease. */
    worker->schedule.covered_at = 0;
    stop_cleaner(worker, "Redis cannot be used");
}

static bool is_cleaning(void *data) {
    return ((const Worker *)data)->cleaner != NULL;
}

/* Beginning and end */

static void on_released(void *data, const GError *error G_GNUC_UNUSED) {
    Worker *worker = data;
    worker->release = NULL;
    finish_if_stopped(worker);
}

static void on_release_late(void *data) {
    task_finish(((Worker *)data)->release, NULL);
}

void worker_stop(Worker *worker, const char *reason) {
    if (is_stopping(worker))
        return;
    task_cancel(g_steal_pointer(&worker->listening));
    worker->release = leases_release(worker->task, worker->leases, worker->schedule.covered_at);
    task_on_done(worker->release, on_released, worker);
    timer_start(timer_new(worker->release, on_release_late, worker), RELEASE_WITHIN);
    stop_cleaner(worker, reason);
    if (worker->cleaner)
        cleaner_hurry(worker->cleaner);
}

static void worker_free(void *data) {
    Worker *worker = data;
    g_hash_table_unref(worker->findings);
    g_clear_pointer(&worker->cleaned, g_ptr_array_unref);
    ledger_free(worker->ledger);
    layout_free(worker->layout);
    g_free(worker->trouble);
    g_free(worker->control_trouble);
    g_free(worker->logged_role);
    g_free(worker);
}

Worker *worker_new(Task *parent, const Config *config, History *history, Recorder recorder,
                   const Worker *predecessor) {
    static const ContactHooks hooks = {poll_leases, on_polled, on_lost, is_cleaning};
    Worker *worker = g_new(Worker, 1);
    Task *task = task_new(parent, worker, worker_free);
    *worker = (Worker){.task = task,
                       .config = config,
                       .history = history,
                       .layout = layout_new((const char *const *)config->namespaces),
                       .store = store_new(task, &config->store, config->sweep.pace),
                       .findings = g_hash_table_new_full(NULL, NULL, NULL, g_free),
                       .schedule = schedule_new(config->sweep.interval),
                       .recorder = recorder,
                       .listening = task_new(task, NULL, NULL),
                       .may_give_up = !predecessor,
                       .next_pass = timer_new(task, on_pass_due, worker)};
    worker->ledger = ledger_new(worker->layout);
    worker->leases = leases_new(task, worker->store, config->clean.dry_run);
    if (predecessor) {
        history_carry_over(predecessor->ledger, worker->ledger);
        history_change_store(history, &predecessor->config->store, &config->store);
    }
    worker->contact =
        contact_new(worker->listening, worker->store, &history->pause, &hooks, worker);
    return worker;
}
