#include "clean/look.h"

#include <math.h>

enum {
    LARGEST_GROUP = 256
};

/* Where a session's hash may be, in the order of asking. */
typedef enum {
    PLACE_SPRING,
    PLACE_REDISSON,
    PLACE_NESTED
} Place;

typedef struct {
    Task *task;
    Trial *trial;
    RoundMode mode;
    double *live_share;
    TrialStep next;
    Place place;
    GString *key;
    GArray *sizes; /* Of guint: how many keys each command names. */
} Look;

static void on_answers(void *data, const Round *round);

bool look_needs_redisson(const Suspect *suspect) {
    return suspect->scope->has_redisson ||
           (suspect_is_member(suspect) && suspect->encoding == ENCODING_PLAIN);
}

/* EXISTS gives only a count, so a mixed group has to be asked again one by one. The cheapest size
 * is then one over the root of the rarer answer's share, and small groups do not pay. */
static guint group_size(const double *live_share) {
    double rarer = live_share ? MIN(*live_share, 1 - *live_share) : 0;
    double size = 1 / sqrt(MAX(rarer, 1.0 / (LARGEST_GROUP * LARGEST_GROUP)));
    return size < 3 ? 1 : (guint)size;
}

static Bytes hash_key(const Look *look, const Suspect *suspect) {
    const Namespace *space = suspect->scope->space;
    if (look->place == PLACE_NESTED)
        return layout_nested_session_key(space, suspect->id, look->key);
    return layout_key(space, look->place == PLACE_SPRING ? KEY_SESSION : KEY_REDISSON_SESSION,
                      suspect->id, look->key);
}

/* Returns whether there was anything to ask. */
static bool ask(Look *look, guint most) {
    Trial *trial = look->trial;
    Round *round = round_new(look->task, trial->site->store, trial->batch->database, look->mode);
    Group group = {0};
    g_array_set_size(look->sizes, 0);
    FOR_EACH_PENDING (suspect, trial->batch) {
        if (suspect->hash != PRESENCE_UNKNOWN)
            continue;
        group_add(&group, trial, round, "EXISTS", hash_key(look, suspect), most);
        suspect->command = group.command;
        g_array_set_size(look->sizes, group.command + 1);
        g_array_index(look->sizes, guint, group.command) = group.size;
    }
    if (round_count(round) == 0) {
        round_free(round);
        return false;
    }
    round_send(round, on_answers, look);
    return true;
}

static void learn_share(const Look *look) {
    guint live = 0;
    guint all = 0;
    FOR_EACH_PENDING (suspect, look->trial->batch) {
        live += suspect->hash == PRESENCE_PRESENT;
        all++;
    }
    if (look->live_share && all > 0)
        *look->live_share += ((double)live / all - *look->live_share) * all / (2.0 * BATCH_SIZE);
}

/* Asks about the sessions that are absent so far, if the next place could hold them. */
static bool ask_in_next_place(Look *look) {
    Site *site = look->trial->site;
    look->place++;
    FOR_EACH_PENDING (suspect, look->trial->batch) {
        /* A dry run has to count the references of the hashes that it would have removed. */
        if (site->options->dry_run && site_has_partial(site, suspect->scope, suspect->id))
            suspect->hash = PRESENCE_ABSENT;
        if (look->place == PLACE_REDISSON)
            suspect->had_redisson_look = look_needs_redisson(suspect);
        bool may_be_there = look->place == PLACE_REDISSON
                                ? suspect->had_redisson_look
                                : key_may_be_nested(suspect->kind, suspect->subject);
        if (suspect->hash == PRESENCE_ABSENT && may_be_there)
            suspect->hash = PRESENCE_UNKNOWN;
    }
    return ask(look, LARGEST_GROUP);
}

static void go_on(Look *look) {
    if (ask(look, 1))
        return;
    if (look->place == PLACE_SPRING)
        learn_share(look);
    while (look->place != PLACE_NESTED)
        if (ask_in_next_place(look))
            return;
    task_cancel(look->task);
    look->next(look->trial);
}

static void on_answers(void *data, const Round *round) {
    Look *look = data;
    FOR_EACH_PENDING (suspect, look->trial->batch) {
        if (suspect->hash != PRESENCE_UNKNOWN)
            continue;
        gint64 size = g_array_index(look->sizes, guint, suspect->command);
        gint64 found = 0;
        if (!value_integer(round_value(round, suspect->command), &found) || found < 0 ||
            found > size) {
            Reply reply = round_reply(round, suspect->command);
            trial_doubt(look->trial, suspect, &reply);
        } else if (found == 0) {
            suspect->hash = PRESENCE_ABSENT;
        } else if (found == size) {
            suspect->hash = PRESENCE_PRESENT;
        }
    }
    go_on(look);
}

static void look_free(void *data) {
    Look *look = data;
    g_array_unref(look->sizes);
    g_string_free(look->key, TRUE);
    g_free(look);
}

void look_for_hashes(Trial *trial, RoundMode mode, double *live_share, TrialStep next) {
    Look *look = g_new(Look, 1);
    *look = (Look){task_new(trial->task, look, look_free),
                   trial,
                   mode,
                   .next = next,
                   .key = g_string_new(NULL),
                   .sizes = g_array_new(FALSE, FALSE, sizeof(guint))};
    look->live_share = live_share;
    FOR_EACH_PENDING (suspect, trial->batch)
        suspect->hash = PRESENCE_UNKNOWN;
    if (!ask(look, group_size(live_share)))
        go_on(look);
}
