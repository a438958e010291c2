#include "clean/reap/references.h"

#include "clean/reap/fence.h"
#include "clean/reap/view.h"
#include "clean/shared/look.h"
#include "clean/shared/owners.h"
#include "redis/vitals.h"

enum {

    SMALL_SET = 32
};

Suspect suspect_of_key(Scope *scope, KeyKind kind, Bytes subject) {
    return (Suspect){.scope = scope, .subject = subject, .id = subject, .kind = kind};
}

Suspect suspect_of_member(Scope *scope, KeyKind kind, Bytes subject, Bytes member,
                          GString *scratch) {
    Member read = member_read(kind, member, scratch);
    return (Suspect){scope,
                     subject,
                     member,
                     read.id,
                     .kind = kind,
                     .encoding = read.encoding,
                     .certainty = read.certainty};
}

static Verdict judge(const Site *site, const Suspect *suspect, ReferenceFacts facts) {
    Policy policy = site_policy(site, suspect->scope);
    facts.kind = suspect->kind;
    facts.space = suspect->scope->space;
    facts.certainty = suspect->certainty;
    return judge_reference(&facts, &policy);
}

Verdict suspect_verdict_if_dead(const Site *site, const Suspect *suspect, ReferenceFacts facts) {
    facts.hash = PRESENCE_ABSENT;
    return judge(site, suspect, facts);
}

bool score_is_future(const redisReply *score, gint64 server_time_ms) {
    Bytes text;
    char *end = NULL;
    return !value_bytes(score, &text) ||
           !(g_ascii_strtod(text.data, &end) < (double)server_time_ms) || end == text.data;
}

/* Marks the members around a live one. Members of one set lie side by side in a batch. */
static void mark_neighbours(const Batch *batch, Suspect *live) {
    if (live->has_live_neighbour)
        return;
    for (Suspect *s = live; s < batch_end(batch) && suspects_share_key(s, live); s++)
        s->has_live_neighbour = true;
    for (Suspect *s = live; s > batch_begin(batch) && suspects_share_key(s - 1, live); s--)
        s[-1].has_live_neighbour = true;
}

static void release_live(Trial *trial) {
    Site *site = trial->site;
    FOR_EACH_PENDING (suspect, trial->batch) {
        trial_judge(suspect, judge(site, suspect, (ReferenceFacts){.hash = suspect->hash}));
        if (suspect->verdict != KEEP_LIVE)
            continue;
        if (site->hunch)
            hunch_note_alive(site->hunch, suspect->id);
        if (suspect->is_sample)
            view_note(suspect->scope, true);
        if (!suspect_is_member(suspect))
            continue;
        if (!suspect->is_unverified)
            mark_neighbours(trial->batch, suspect);
        if (site->owners && key_kind_is_index(suspect->kind))
            owners_note(site->owners, suspect->scope, suspect->id,
                        &(Owner){suspect->kind, suspect->encoding, suspect->subject});
    }
}

/* Only a sentinel whose TTL is running says anything about the view. */
static void ask_sampled_ttls(const Trial *trial, Round *round) {
    FOR_EACH_PENDING (suspect, trial->batch)
        if (suspect->is_sample)
            trial_ask(trial, round, suspect, "PTTL");
}

static void read_sampled_ttl(Trial *trial, const Round *round, Suspect *suspect) {
    gint64 ttl_ms = 0;
    if (!trial_read_ttl(trial, suspect, round, &ttl_ms))
        return;
    suspect->is_sample =
        ttl_ms != TTL_NONE && !site_has_partial(trial->site, suspect->scope, suspect->id);
    if (suspect->is_only_sample && !suspect->is_sample)
        suspect->fate = FATE_SETTLED;
}

/* The first look: sampled TTLs, the replica if there is one to ask, then the primary. */

static void after_first_look(Trial *trial) {
    release_live(trial);
    trial->conclude(trial);
}

static void look_on_primary(Trial *trial) {
    bool is_first = trial_read_mode(trial) != ROUND_STALE;
    look_for_hashes(trial, ROUND_PACED, is_first ? trial->live_share : NULL, after_first_look);
}

static void after_replica_look(Trial *trial) {
    release_live(trial);
    look_on_primary(trial);
}

static void on_first_ttls(void *data, const Round *round) {
    Trial *trial = data;
    FOR_EACH_PENDING (suspect, trial->batch)
        if (suspect->is_sample)
            read_sampled_ttl(trial, round, suspect);
    if (trial_read_mode(trial) == ROUND_STALE)
        look_for_hashes(trial, ROUND_STALE, trial->live_share, after_replica_look);
    else
        look_on_primary(trial);
}

static void first_look(Trial *trial) {
    Round *round = trial_round(trial, trial_read_mode(trial));
    ask_sampled_ttls(trial, round);
    round_send(round, on_first_ttls, trial);
}

/* The second look: what each suspect is, then its hash, then the fence. The first of these waits
 * for the pacer, so that nothing has to between the look and the write. */

static void after_fence(Trial *trial) {
    Site *site = trial->site;
    FOR_EACH_PENDING (suspect, trial->batch) {
        if (suspect->is_sample) {
            suspect->is_sample = false;
            view_note(suspect->scope, false);
            /* The opening sample is judged whole. */
            if (!site->is_opening)
                view_judge(site, suspect->scope);
        }
        if (suspect->is_only_sample)
            suspect->fate = FATE_SETTLED;
    }
    trial->conclude(trial);
}

static void after_second_look(Trial *trial) {
    release_live(trial);
    fence_check(trial, after_fence);
}

static void read_sentinel(Trial *trial, Suspect *suspect, const Reply *reply, guint place) {
    Bytes value;
    const redisReply *item =
        value_is_array(reply->value, place + 1) ? reply->value->element[place] : NULL;
    if (value_is_nil(item))
        trial_judge(suspect, judge(trial->site, suspect, (ReferenceFacts){.wrong_type = true}));
    else if (!value_bytes(item, &value))
        trial_doubt(trial, suspect, reply);
    else if (value.size > 0) /* Spring's own are empty. */
        suspect->scope->has_redisson = true;
    /* One huge value is enough to lose the reply, and it would be lost again. */
    suspect->is_large = reply->status == REPLY_LOST;
}

/* STRLEN does not tell a missing key from an empty one, but the write will. */
static void read_sentinel_length(Trial *trial, Suspect *suspect, const Reply *reply) {
    gint64 length = 0;
    if (reply->status == REPLY_WRONG_TYPE)
        trial_judge(suspect, judge(trial->site, suspect, (ReferenceFacts){.wrong_type = true}));
    else if (!value_integer(reply->value, &length))
        trial_doubt(trial, suspect, reply);
    suspect->scope->has_redisson |= length > 0;
}

static void read_index_list(Trial *trial, Suspect *suspect, const Reply *reply) {
    const redisReply *members = value_is_array(reply->value, 2) ? reply->value->element[1] : NULL;
    if (reply->status == REPLY_WRONG_TYPE) {
        trial_judge(suspect, judge(trial->site, suspect, (ReferenceFacts){.wrong_type = true}));
    } else if (!value_is_array(members, 0)) {
        trial_doubt(trial, suspect, reply);
    } else {
        suspect->is_large = !value_is(reply->value->element[0], "0");
        if (!suspect->is_large && members->elements == 0)
            suspect->fate = FATE_SETTLED;
    }
}

static void read_membership(Trial *trial, Suspect *suspect, const Reply *reply) {
    gint64 found = 0;
    if (!value_integer(reply->value, &found) && reply->status != REPLY_WRONG_TYPE)
        trial_doubt(trial, suspect, reply);
    else if (found != 1)
        suspect->fate = FATE_SETTLED;
}

static void on_identified(void *data, const Round *round) {
    Trial *trial = data;
    guint mget = G_MAXUINT;
    guint place = 0;
    for (guint i = round_count(round); i > 0; i--) {
        Reply reply = round_reply(round, i - 1);
        if (!g_str_equal(reply.command, ASK_EVENT_SETTING))
            break;
        vitals_note_events(&reply);
    }
    FOR_EACH_PENDING (suspect, trial->batch) {
        if (suspect_is_member(suspect) && !suspect->is_unverified)
            continue;
        Reply reply = round_reply(round, suspect->command);
        if (suspect->kind == KEY_SENTINEL && suspect->is_large) {
            read_sentinel_length(trial, suspect, &reply);
        } else if (suspect->kind == KEY_SENTINEL) {
            place = suspect->command == mget ? place + 1 : 0;
            mget = suspect->command;
            read_sentinel(trial, suspect, &reply, place);
        } else if (suspect->kind == KEY_INDEX_LIST) {
            read_index_list(trial, suspect, &reply);
        } else {
            read_membership(trial, suspect, &reply);
        }
    }
    FOR_EACH_PENDING (suspect, trial->batch)
        if (look_needs_redisson(suspect) && !suspect->had_redisson_look)
            trial_doubt_because(trial, suspect, FATE_AGAIN, "they may be Redisson's");
    trial->looked_at = clock_now();
    look_for_hashes(trial, ROUND_PROMPT, NULL, after_second_look);
}

static void ask_identity(const Trial *trial, Round *round, Suspect *suspect) {
    if (suspect->kind == KEY_SENTINEL) {
        trial_ask(trial, round, suspect, "STRLEN");
    } else if (suspect->kind == KEY_INDEX_LIST) {
        trial_ask(trial, round, suspect, "SSCAN");
        round_text(round, "0");
        round_text(round, "COUNT");
        round_number(round, SMALL_SET);
    } else if (suspect->is_unverified) {
        trial_ask(trial, round, suspect, "SISMEMBER");
        round_bytes(round, suspect->member);
    }
}

static void on_second_ttls(void *data, const Round *answers) {
    Trial *trial = data;
    Round *round = trial_round(trial, ROUND_PACED);
    Group group = {0};
    const Suspect *any = NULL;
    FOR_EACH_PENDING (suspect, trial->batch)
        if (suspect->is_sample)
            read_sampled_ttl(trial, answers, suspect);
    FOR_EACH_PENDING (suspect, trial->batch) {
        any = suspect;
        if (suspect->kind == KEY_SENTINEL && !suspect->is_large) {
            group_add(&group, trial, round, "MGET", trial_key(trial, suspect), trial->most_keys);
            suspect->command = group.command;
        } else {
            ask_identity(trial, round, suspect);
        }
    }
    /* An application that starts turns events on, so a plain UNLINK needs the latest word. */
    const GPtrArray *primaries = store_topology(trial->site->store)->primaries;
    for (guint i = 0; any && i < primaries->len; i++)
        if (vitals_deletions_are_unheard(primaries->pdata[i]))
            round_add(round, primaries->pdata[i], ASK_EVENT_SETTING);
    /* With nothing to ask, we still have to wait our turn. */
    if (any && round_count(round) == 0)
        round_add(round, store_owner(trial->site->store, trial_key(trial, any)), "PING");
    round_send(round, on_identified, trial);
}

static void second_look(Trial *trial) {
    Round *round = trial_round(trial, ROUND_PACED);
    ask_sampled_ttls(trial, round);
    round_send(round, on_second_ttls, trial);
}

const Procedure reference_procedure = {first_look, second_look};

static const KeyKind telling_kinds[] = {KEY_SESSION, KEY_SENTINEL};

static void on_types(void *data, const Round *round) {
    Trial *trial = data;
    guint command = 0;
    FOR_EACH_SUSPECT (suspect, trial->batch) {
        suspect->fate = FATE_SETTLED;
        for (size_t i = 0; i < G_N_ELEMENTS(telling_kinds); i++) {
            Reply reply = round_reply(round, command++);
            if (reply.status != REPLY_OK)
                trial_doubt(trial, suspect, &reply);
            suspect->scope->notes.met_custom_id |=
                value_is(reply.value, key_kind_type(telling_kinds[i]));
        }
    }
    trial->conclude(trial);
}

static void look_for_custom_ids(Trial *trial) {
    Round *round = trial_round(trial, trial_read_mode(trial));
    FOR_EACH_SUSPECT (suspect, trial->batch)
        for (size_t i = 0; i < G_N_ELEMENTS(telling_kinds); i++)
            round_add_keyed(round, "TYPE",
                            site_key(trial->site, suspect->scope, telling_kinds[i], suspect->id));
    round_send(round, on_types, trial);
}

const Procedure custom_id_procedure = {.first_look = look_for_custom_ids};
