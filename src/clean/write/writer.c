#include "clean/write/writer.h"

#include "base/log.h"
#include "clean/shared/look.h"
#include "clean/write/receipts.h"
#include "redis/vitals.h"

/* If this host stalls after a look, what it saw is no longer news. */
#define LOOK_HOLDS_FOR (3 * SECOND)
#define LAST_LOOK_RETRY (400 * MILLISECOND)
/* After this, a member whose session cannot be seen goes back: garbage is the lesser harm. */
#define PUT_BACK_IN_DOUBT_AFTER (2 * SECOND)
#define PUT_BACK_DEADLINE (8 * SECOND)

struct Writer {
    Site *site;
    Recorder recorder;
    Means means;
    GQueue writings;
    Callback idle;
    void *data;
};

/* One batch's writes, last look and put-back. */
typedef struct {
    Task *task;
    Writer *writer;
    Trial *trial;
    TrialStep next;
    GArray *writes;   /* Those that are on their way, or NULL. */
    Trial *last_look; /* Of the index members that were removed. */
    Micros written_at;
    Timer *retry;
} Writing;

static Trial *current_trial(const Writing *writing) {
    return writing->last_look ? writing->last_look : writing->trial;
}

static void finish(Writing *writing) {
    Writer *writer = writing->writer;
    g_queue_remove(&writer->writings, writing);
    task_cancel(writing->task);
    writing->next(writing->trial);
    if (writer_is_idle(writer))
        writer->idle(writer->data);
}

/* Whether there is a way on without the method: another, or keeping the suspect and saying so. */
static bool is_dispensable(Method method) {
    return method != BY_UNLINK && method != BY_MEMBER_REMOVAL && method != BY_RULE_EXPIRE &&
           method != BY_PUT_BACK;
}

static void take_reply(Writing *writing, const Write *write, const Reply *reply,
                       Receipts *receipts) {
    gint64 count = 0;
    bool is_answered = false;
    if (write->method == BY_RENAME) {
        count = value_is(reply->value, "OK");
        is_answered = count || reply->status == REPLY_NO_KEY;
    } else {
        is_answered = reply->status == REPLY_WRONG_TYPE ||
                      (value_integer(reply->value, &count) && count >= 0 && count <= write->count);
    }
    bool is_unconfirmed =
        !is_answered && (reply->status == REPLY_LOST || reply->status == REPLY_OK);
    /* A script that may not use some command fails in words that differ from server to server. */
    bool is_refused =
        is_dispensable(write->method) && (reply_is_refusal(reply) || reply->status == REPLY_ERROR);
    writing->writer->means.refused[write->method] |= is_refused;
    if (is_refused && write->method == BY_LAST_MEMBER_SCRIPT)
        log_once("the server refuses scripts or RENAME, so emptied sets wait for the event budget");

    receipts_add(receipts, write, is_unconfirmed ? write->count : (guint64)count, is_unconfirmed);
    for (Suspect *suspect = write->first; suspect < write->first + write->count; suspect++) {
        suspect->was_removed = is_unconfirmed || count > 0;
        if (is_answered)
            suspect->fate = FATE_SETTLED;
        else if (is_refused)
            trial_doubt_because(current_trial(writing), suspect, FATE_AGAIN,
                                "the server refused a command");
        else
            trial_doubt(current_trial(writing), suspect, reply);
    }
}

/* `round` is NULL in a dry run, and for writes that have been abandoned. */
static void account(Writing *writing, const Round *round) {
    Writer *writer = writing->writer;
    g_autoptr(GArray) writes = g_steal_pointer(&writing->writes);
    Receipts *receipts = receipts_new(current_trial(writing), &writer->recorder);
    for (guint i = 0; i < writes->len; i++) {
        const Write *write = &g_array_index(writes, Write, i);
        if (round) {
            Reply reply = round_reply(round, write->command);
            take_reply(writing, write, &reply, receipts);
            continue;
        }
        receipts_add(receipts, write, write->count, !writer->site->options->dry_run);
        for (guint s = 0; s < write->count; s++)
            write->first[s].fate = FATE_SETTLED;
    }
    receipts_issue(receipts);
}

static void send_writes(Writing *writing, GArray *writes, RoundDone done) {
    Trial *trial = current_trial(writing);
    Round *round =
        round_new(writing->task, trial->site->store, trial->batch->database, ROUND_PROMPT);
    writing->writes = writes;
    writes_add_to_round(writes, trial, &writing->writer->means, round);
    round_send(round, done, writing);
}

static void warn_of_unchecked(const Writing *writing) {
    const Trial *trial = current_trial(writing);
    guint count = 0;
    FOR_EACH_SUSPECT (suspect, trial->batch)
        count +=
            key_kind_is_index(suspect->kind) &&
            (writing->last_look ? suspect->fate != FATE_SETTLED : suspect->fate == FATE_PENDING);
    if (count == 0)
        return;
    log_warning(
        "could not look again at the sessions of %u index members that were just removed%s%s",
        count, trial->doubt ? ": " : "", trial->doubt ? trial->doubt->message : "");
}

static void on_put_back(void *data, const Round *round) {
    Writing *writing = data;
    bool is_over = true;
    account(writing, round);
    FOR_EACH_SUSPECT (suspect, writing->last_look->batch)
        is_over &= suspect->fate == FATE_SETTLED;
    if (!is_over && clock_now() - writing->written_at < PUT_BACK_DEADLINE) {
        timer_start(writing->retry, LAST_LOOK_RETRY);
        return;
    }
    if (!is_over)
        warn_of_unchecked(writing);
    finish(writing);
}

static void after_last_look(Trial *trial) {
    Writing *writing = trial->owner;
    Micros elapsed = clock_now() - writing->written_at;
    bool gives_benefit_of_doubt = elapsed > PUT_BACK_IN_DOUBT_AFTER && elapsed < PUT_BACK_DEADLINE;
    FOR_EACH_SUSPECT (suspect, trial->batch) {
        if (suspect->fate == FATE_PENDING && suspect->hash == PRESENCE_ABSENT)
            suspect->fate = FATE_SETTLED;
        else if (suspect->fate != FATE_SETTLED && gives_benefit_of_doubt)
            suspect->fate = FATE_PENDING;
    }
    send_writes(writing, writes_plan_put_back(trial, &writing->writer->means), on_put_back);
}

static void take_last_look(void *data) {
    Writing *writing = data;
    FOR_EACH_SUSPECT (suspect, writing->last_look->batch)
        if (suspect->fate != FATE_SETTLED)
            suspect->fate = FATE_PENDING;
    look_for_hashes(writing->last_look, ROUND_PROMPT, NULL, after_last_look);
}

/* A late save can bring a hash back between the second look and the write. Spring would mend
 * every other reference by itself, but not the session's place in an index. */
static void on_written(void *data, const Round *round) {
    Writing *writing = data;
    Trial *trial = writing->trial;
    account(writing, round);
    Batch *removed = batch_new(trial->batch->database);
    FOR_EACH_SUSPECT (suspect, trial->batch) {
        if (suspect->was_removed && key_kind_is_index(suspect->kind))
            batch_add(removed, suspect);
        suspect->was_removed = false;
    }
    writing->last_look = trial_new(writing->task, trial->site, trial->trigger, removed);
    writing->last_look->owner = writing;
    writing->written_at = clock_now();
    if (removed->count > 0)
        take_last_look(writing);
    else
        finish(writing);
}

static void hold_back(const Writer *writer, Trial *trial) {
    const Site *site = writer->site;
    bool is_outdated = trial->batch->generation != store_generation(site->store);
    bool is_stale = trial->looked_at && clock_now() - trial->looked_at > LOOK_HOLDS_FOR;
    FOR_EACH_PENDING (suspect, trial->batch) {
        if (site->is_stopping || (suspect->scope && suspect->scope->halted))
            suspect->fate = FATE_SETTLED;
        else if (is_outdated)
            trial_doubt_because(trial, suspect, FATE_AGAIN,
                                "connections or the topology kept changing");
        else if (is_stale)
            trial_doubt_because(trial, suspect, FATE_AGAIN, "the server's answers took too long");
    }
}

static void writing_free(void *data) {
    Writing *writing = data;
    g_clear_pointer(&writing->writes, g_array_unref);
    g_free(writing);
}

void writer_write(Writer *writer, Trial *trial, TrialStep next) {
    Writing *writing = g_new(Writing, 1);
    *writing = (Writing){task_new(trial->task, writing, writing_free), writer, trial, .next = next};
    writing->retry = timer_new(writing->task, take_last_look, writing);
    g_queue_push_tail(&writer->writings, writing);

    hold_back(writer, trial);
    GArray *writes = writes_plan(trial, &writer->means);
    if (!writer->site->options->dry_run) {
        send_writes(writing, writes, on_written);
        return;
    }
    writing->writes = writes;
    account(writing, NULL);
    finish(writing);
}

const char *writer_objection(const Writer *writer, Trigger trigger) {
    const Site *site = writer->site;
    if (trigger == TRIGGER_SWEEP && site->is_opening)
        return NULL;
    if (!site->view_is_checked)
        return "view check";
    if (writer->recorder.keeps_up && !writer->recorder.keeps_up(writer->recorder.data))
        return "audit trail";
    /* During a fork every page that we touch is copied, and drained tables do not shrink. */
    const GPtrArray *primaries = store_topology(site->store)->primaries;
    for (guint i = 0; trigger == TRIGGER_SWEEP && !site->options->dry_run && i < primaries->len;
         i++)
        if (vitals_has_forked(primaries->pdata[i]))
            return "fork";
    return NULL;
}

bool writer_is_idle(const Writer *writer) {
    return writer->writings.length == 0;
}

void writer_abandon(Writer *writer) {
    while (!writer_is_idle(writer)) {
        Writing *writing = g_queue_pop_head(&writer->writings);
        warn_of_unchecked(writing);
        if (writing->writes)
            account(writing, NULL);
        task_cancel(writing->task);
    }
}

Scratch *writer_scratch(Writer *writer) {
    return writer->means.scratch;
}

void writer_begin_pass(Writer *writer) {
    writer->means = (Means){writer->means.budget, writer->means.scratch, .refused = {false}};
}

static void writer_free(void *data) {
    Writer *writer = data;
    budget_free(writer->means.budget);
    g_queue_clear(&writer->writings);
    g_free(writer);
}

Writer *writer_new(Task *parent, Site *site, Recorder recorder, Callback idle, void *data) {
    Writer *writer = g_new(Writer, 1);
    *writer = (Writer){site, recorder, .idle = idle, .data = data};
    writer->means.budget = budget_new(site->options->events_per_second);
    writer->means.scratch =
        scratch_new(task_new(parent, writer, writer_free), site, writer->means.budget);
    return writer;
}
