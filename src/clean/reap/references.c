/* The evidence that it takes to remove a reference. The steps stand in the order that they run. */
#include "clean/reap/procedures.h"

#include "clean/reap/fence.h"
#include "clean/reap/identity.h"
#include "clean/reap/view.h"
#include "clean/shared/look.h"
#include "redis/vitals.h"

static void on_first_ttls(void *data, const Round *round);
static void after_replica_look(Trial *trial);
static void after_first_look(Trial *trial);
static void on_second_ttls(void *data, const Round *answers);
static void on_identified(void *data, const Round *round);
static void after_second_look(Trial *trial);
static void after_fence(Trial *trial);

/* Marks the members around a live one. Members of one set lie side by side in a batch. */
static void mark_neighbours(const Batch *batch, Suspect *live) {
    if (live->has_live_neighbour)
        return;
    for (Suspect *s = live; s < batch_end(batch) && suspects_share_key(s, live); s++)
        s->has_live_neighbour = true;
    for (Suspect *s = live; s > batch_begin(batch) && suspects_share_key(s - 1, live); s--)
        s[-1].has_live_neighbour = true;
}

/* Lets the references of live sessions go, and keeps what can be learned from them. */
static void release_live(Trial *trial) {
    Site *site = trial->site;
    FOR_EACH_PENDING (suspect, trial->batch) {
        trial_judge(suspect,
                    suspect_verdict(site, suspect, (ReferenceFacts){.hash = suspect->hash}));
        if (suspect->verdict != KEEP_LIVE)
            continue;
        if (site->hunch)
            hunch_note_alive(site->hunch, suspect->id);
        if (suspect->is_sample)
            view_count_live(suspect);
        if (!suspect_is_member(suspect))
            continue;
        if (!suspect->is_unverified)
            mark_neighbours(trial->batch, suspect);
        if (site->owners && key_kind_is_index(suspect->kind))
            owners_note(site->owners, suspect->scope, suspect->id,
                        &(Owner){suspect->kind, suspect->encoding, suspect->subject});
    }
}

/* The first look: the replica if there is one to ask, then the primary. */

static void first_look(Trial *trial) {
    Round *round = trial_round(trial, trial_read_mode(trial));
    view_ask_ttls(trial, round);
    round_send(round, on_first_ttls, trial);
}

static void on_first_ttls(void *data, const Round *round) {
    Trial *trial = data;
    RoundMode mode = trial_read_mode(trial);
    view_read_ttls(trial, round);
    look_for_hashes(trial, mode, trial->live_share,
                    mode == ROUND_STALE ? after_replica_look : after_first_look);
}

static void after_replica_look(Trial *trial) {
    release_live(trial);
    look_for_hashes(trial, ROUND_PACED, NULL, after_first_look);
}

static void after_first_look(Trial *trial) {
    release_live(trial);
    trial->conclude(trial);
}

/* An application that starts turns events on, so a plain UNLINK needs the latest word. */
static void ask_event_settings(const Store *store, Round *round) {
    const GPtrArray *primaries = store_topology(store)->primaries;
    for (guint i = 0; i < primaries->len; i++)
        if (vitals_deletions_are_unheard(primaries->pdata[i]))
            round_add(round, primaries->pdata[i], ASK_EVENT_SETTING);
}

/* They are the round's last replies. */
static void read_event_settings(const Round *round) {
    for (guint i = round_count(round); i > 0; i--) {
        Reply reply = round_reply(round, i - 1);
        if (!g_str_equal(reply.command, ASK_EVENT_SETTING))
            return;
        vitals_note_events(&reply);
    }
}

/* The second look: what each suspect is, then its hash, then the fence. The first of these waits
 * for the pacer, so that nothing has to between the look and the write. */

static void second_look(Trial *trial) {
    Round *round = trial_round(trial, ROUND_PACED);
    view_ask_ttls(trial, round);
    round_send(round, on_second_ttls, trial);
}

static void on_second_ttls(void *data, const Round *answers) {
    Trial *trial = data;
    view_read_ttls(trial, answers);
    const Suspect *any = batch_first_pending(trial->batch);
    if (!any) {
        trial->conclude(trial);
        return;
    }
    Round *round = trial_round(trial, ROUND_PACED);
    identity_ask(trial, round);
    ask_event_settings(trial->site->store, round);
    /* With nothing to ask, we still have to wait our turn. */
    if (round_count(round) == 0)
        round_add(round, trial_node(trial, any), "PING");
    round_send(round, on_identified, trial);
}

static void on_identified(void *data, const Round *round) {
    Trial *trial = data;
    read_event_settings(round);
    identity_read(trial, round);
    FOR_EACH_PENDING (suspect, trial->batch)
        if (suspect_may_be_redissons(suspect) && !suspect->had_redisson_look)
            trial_doubt_because(trial, suspect, FATE_AGAIN, "they may be Redisson's");
    trial->looked_at = clock_now();
    look_for_hashes(trial, ROUND_PROMPT, NULL, after_second_look);
}

static void after_second_look(Trial *trial) {
    release_live(trial);
    fence_check(trial, after_fence);
}

static void after_fence(Trial *trial) {
    view_count_dead(trial);
    trial->conclude(trial);
}

const Procedure reference_procedure = {first_look, second_look};
