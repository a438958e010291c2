#include "clean/watch/leads.h"

#include "clean/reap/reaper.h"
#include "clean/reap/references.h"
#include "clean/shared/owners.h"

#include <string.h>

enum {
    READY_CAPACITY = 5 * 1024 * 1024,
    LATER_CAPACITY = 5 * 1024 * 1024,
    REAPER_CAPACITY = 6 * 1024 * 1024,
    LEAD_OVERHEAD = 96,
    LEADS_PER_ROUND = 256,
    ROUNDS_AT_ONCE = 3,
};
/* A hash with longer to live than its grace belongs to a session that is still in use. */
#define FOLLOW_FOR (2 * SESSION_GRACE_S * SECOND)
#define GATHER_FOR (10 * MILLISECOND)

typedef struct {
    Scope *scope;
    LeadKind kind;
    Trigger trigger;
    Micros due;
    guint command;
    guint time_command;
    size_t size;
    char id[];
} Lead;

struct Leads {
    Task *task;
    Site *site;
    Reaper *reapers[TRIGGER_COUNT];
    GSequence *later;
    size_t later_weight;
    size_t ready_weight;
    guint rounds;
    Timer *pump;
    GString *text;
    GString *member;
    GString *scratch;
    guint turn;
    guint database_count;
    GQueue ready[]; /* One for each database. */
};

/* The leads in one round. */
typedef struct {
    Task *task;
    Leads *leads;
    GPtrArray *asked;
} Inquiry;

/* The attributes in which an application may name the user, and the index that each leads to. */
static const struct {
    const char *field;
    KeyKind kind;
    const char *subject_prefix;
} attributes[] = {
    {ATTRIBUTE_PREFIX LONG_PRINCIPAL_INDEX, KEY_INDEX, ""},
    {ATTRIBUTE_PREFIX PRINCIPAL_INDEX, KEY_REACTIVE_INDEX, PRINCIPAL_INDEX ":"},
};

static Bytes id_of(const Lead *lead) {
    return (Bytes){lead->id, lead->size};
}

static Bytes key_of(const Leads *leads, const Lead *lead, KeyKind kind) {
    return site_key(leads->site, lead->scope, kind,
                    kind == KEY_EXPIRATIONS ? BYTES("") : id_of(lead));
}

static Lead *lead_new(LeadKind kind, Trigger trigger, Scope *scope, Bytes id) {
    Lead *lead = g_malloc(sizeof(Lead) + id.size);
    *lead = (Lead){scope, kind, trigger, .size = id.size};
    memcpy(lead->id, id.data, id.size);
    return lead;
}

static void make_ready(Leads *leads, Lead *lead) {
    leads->ready_weight += LEAD_OVERHEAD + lead->size;
    g_queue_push_tail(&leads->ready[site_database_index(leads->site, lead->scope->database)], lead);
    timer_start_within(leads->pump, GATHER_FOR);
}

bool leads_add(Leads *leads, LeadKind kind, Trigger trigger, Scope *scope, Bytes id) {
    if (scope->halted)
        return true;
    if (leads->ready_weight > READY_CAPACITY)
        return false;
    make_ready(leads, lead_new(kind, trigger, scope, id));
    return true;
}

static int by_due(const void *a, const void *b, void *data G_GNUC_UNUSED) {
    Micros difference = ((const Lead *)a)->due - ((const Lead *)b)->due;
    return (difference > 0) - (difference < 0);
}

/* Redis may be minutes late to notice an expiry, and looking makes it. Without room here, the
 * event still comes in the end. */
static void return_later(Leads *leads, const Lead *lead, Micros wait) {
    if (wait > FOLLOW_FOR || leads->later_weight > LATER_CAPACITY)
        return;
    Lead *copy = lead_new(LEAD_FOLLOW, lead->trigger, lead->scope, id_of(lead));
    copy->due = clock_now() + wait + GATHER_FOR;
    leads->later_weight += LEAD_OVERHEAD + copy->size;
    g_sequence_insert_sorted(leads->later, copy, by_due, NULL);
}

/* While the hash lives. */

static void ask_about_hash(Leads *leads, Round *round, Lead *lead) {
    lead->command = round_add_keyed(round, "PTTL", key_of(leads, lead, KEY_SESSION));
    round_add_keyed(round, "HMGET", key_of(leads, lead, KEY_SESSION));
    for (size_t i = 0; i < G_N_ELEMENTS(attributes); i++)
        round_text(round, attributes[i].field);
}

static void note_owners(Leads *leads, const Lead *lead, const redisReply *values) {
    for (size_t i = 0; i < G_N_ELEMENTS(attributes) && value_is_array(values, i + 1); i++) {
        Bytes user;
        if (!value_bytes(values->element[i], &user) ||
            text_decode(user, leads->scratch, &user) == ENCODING_UNKNOWN)
            continue;
        bytes_append(g_string_assign(leads->text, attributes[i].subject_prefix), user);
        Owner owners[] = {{attributes[i].kind, ENCODING_UNKNOWN, bytes_of_string(leads->text)},
                          {KEY_SHORT_INDEX, ENCODING_UNKNOWN, user}};
        for (size_t o = 0; o < G_N_ELEMENTS(owners); o++)
            owners_note(leads->site->owners, lead->scope, id_of(lead), &owners[o]);
    }
}

static void read_hash(Leads *leads, const Round *round, const Lead *lead) {
    gint64 ttl_ms = 0;
    note_owners(leads, lead, round_value(round, lead->command + 1));
    if (lead->kind == LEAD_NOTE || !value_integer(round_value(round, lead->command), &ttl_ms))
        return;
    if (ttl_ms == TTL_NO_KEY)
        make_ready(leads, lead_new(LEAD_GONE, lead->trigger, lead->scope, id_of(lead)));
    else if (ttl_ms >= 0)
        return_later(leads, lead, MIN(ttl_ms, DAY / MILLISECOND) * MILLISECOND);
}

/* Once it is gone. */

static void ask_about_remains(Leads *leads, Round *round, Lead *lead, const Lead *previous) {
    Store *store = leads->site->store;
    lead->time_command =
        previous && previous->scope == lead->scope
            ? previous->time_command
            : round_add(round, store_owner(store, key_of(leads, lead, KEY_EXPIRATIONS)), "TIME");
    lead->command = round_add_keyed(round, "SSCAN", key_of(leads, lead, KEY_INDEX_LIST));
    round_text(round, "0");
    for (Encoding encoding = 0; encoding < ENCODING_UNKNOWN; encoding++) {
        round_add_keyed(round, "ZSCORE", key_of(leads, lead, KEY_EXPIRATIONS));
        round_bytes(round, text_encode(encoding, id_of(lead), leads->member));
    }
}

/* One gone session's turn with its owners. */
typedef struct {
    Leads *leads;
    const Lead *lead;
} Remains;

static void suspect_member(const Remains *remains, KeyKind kind, Bytes subject, Encoding encoding,
                           ReferenceFacts facts) {
    Leads *leads = remains->leads;
    const Lead *lead = remains->lead;
    Bytes member = text_encode(encoding, id_of(lead), leads->member);
    Suspect suspect = suspect_of_member(lead->scope, kind, subject, member, leads->scratch);
    suspect.is_unverified = kind != KEY_EXPIRATIONS;
    if (!verdict_keeps(suspect_verdict_if_dead(leads->site, &suspect, facts)))
        reaper_add(leads->reapers[lead->trigger], lead->scope->database, &suspect);
}

static void suspect_owner(void *data, const Owner *owner) {
    const Remains *remains = data;
    Site *site = remains->leads->site;
    const Scope *scope = remains->lead->scope;
    /* A user's name can spell a key of another kind or namespace. */
    KeyName name =
        layout_classify(site->ledger->layout, site_key(site, scope, owner->kind, owner->subject));
    if (name.kind != owner->kind || name.space != scope->space)
        return;
    for (Encoding encoding = 0; encoding < ENCODING_UNKNOWN; encoding++)
        if (owner->encoding == encoding || owner->encoding == ENCODING_UNKNOWN)
            suspect_member(remains, owner->kind, owner->subject, encoding, (ReferenceFacts){0});
}

/* Returns whether there is a list. */
static bool note_listed_owners(Leads *leads, const Lead *lead, const redisReply *page) {
    const redisReply *names = value_is_array(page, 2) ? page->element[1] : NULL;
    for (size_t i = 0; value_is_array(names, i + 1); i++) {
        Bytes key;
        if (!value_bytes(names->element[i], &key))
            continue;
        Encoding encoding = text_decode(key, leads->scratch, &key);
        if (encoding != ENCODING_UNKNOWN &&
            bytes_strip_prefix(&key, lead->scope->space->prefix[KEY_REACTIVE_INDEX]))
            owners_note(leads->site->owners, lead->scope, id_of(lead),
                        &(Owner){KEY_REACTIVE_INDEX, encoding, key});
    }
    return value_is_array(names, 1);
}

static void suspect_key(Leads *leads, const Lead *lead, KeyKind kind) {
    KeyName name = layout_classify(leads->site->ledger->layout, key_of(leads, lead, kind));
    Suspect suspect = suspect_of_key(lead->scope, kind, id_of(lead));
    if (name.kind == kind && name.space == lead->scope->space)
        reaper_add(leads->reapers[lead->trigger], lead->scope->database, &suspect);
}

static void read_remains(Leads *leads, const Round *round, const Lead *lead) {
    Remains remains = {leads, lead};
    suspect_key(leads, lead, KEY_SENTINEL);
    if (note_listed_owners(leads, lead, round_value(round, lead->command)))
        suspect_key(leads, lead, KEY_INDEX_LIST);
    owners_take(leads->site->owners, lead->scope, id_of(lead), suspect_owner, &remains);

    gint64 now_ms = 0;
    for (Encoding encoding = 0; encoding < ENCODING_UNKNOWN; encoding++) {
        const redisReply *score = round_value(round, lead->command + 1 + encoding);
        if (!value_is_nil(score) && value_time_ms(round_value(round, lead->time_command), &now_ms))
            suspect_member(&remains, KEY_EXPIRATIONS, BYTES(""), encoding,
                           (ReferenceFacts){.score_is_future = score_is_future(score, now_ms)});
    }
}

static void on_answers(void *data, const Round *round) {
    Inquiry *inquiry = data;
    Leads *leads = inquiry->leads;
    for (guint i = 0; i < inquiry->asked->len; i++) {
        const Lead *lead = inquiry->asked->pdata[i];
        (lead->kind == LEAD_GONE ? read_remains : read_hash)(leads, round, lead);
    }
    for (guint i = 0; i < round_count(round); i++) {
        Reply reply = round_reply(round, i);
        if (reply.status != REPLY_OK && reply.status != REPLY_WRONG_TYPE) {
            site_reply_trouble(leads->site, TRIGGER_EVENT, &reply);
            break;
        }
    }
    task_cancel(inquiry->task);
    leads->rounds--;
    timer_start(leads->pump, 0);
}

static void inquiry_free(void *data) {
    Inquiry *inquiry = data;
    g_ptr_array_unref(inquiry->asked);
    g_free(inquiry);
}

static void inquire(Leads *leads, GQueue *ready) {
    Inquiry *inquiry = g_new(Inquiry, 1);
    *inquiry = (Inquiry){task_new(leads->task, inquiry, inquiry_free), leads,
                         g_ptr_array_new_with_free_func(g_free)};
    int database = ((Lead *)g_queue_peek_head(ready))->scope->database;
    Round *round = round_new(inquiry->task, leads->site->store, database, ROUND_PACED);
    const Lead *previous_gone = NULL;
    while (ready->length > 0 && inquiry->asked->len < LEADS_PER_ROUND) {
        Lead *lead = g_queue_pop_head(ready);
        leads->ready_weight -= LEAD_OVERHEAD + lead->size;
        g_ptr_array_add(inquiry->asked, lead);
        if (lead->kind == LEAD_GONE) {
            ask_about_remains(leads, round, lead, previous_gone);
            previous_gone = lead;
        } else {
            ask_about_hash(leads, round, lead);
        }
    }
    leads->rounds++;
    round_send(round, on_answers, inquiry);
}

static void release_due(Leads *leads) {
    while (!g_sequence_is_empty(leads->later) && leads->ready_weight <= READY_CAPACITY) {
        GSequenceIter *first = g_sequence_get_begin_iter(leads->later);
        const Lead *lead = g_sequence_get(first);
        Micros wait = lead->due - clock_now();
        if (wait > 0) {
            timer_start_within(leads->pump, MAX(wait, GATHER_FOR));
            return;
        }
        leads->later_weight -= LEAD_OVERHEAD + lead->size;
        leads_add(leads, lead->kind, lead->trigger, lead->scope, id_of(lead));
        g_sequence_remove(first);
    }
}

static void pump(void *data) {
    Leads *leads = data;
    release_due(leads);
    while (leads->ready_weight > 0 && leads->rounds < ROUNDS_AT_ONCE &&
           reaper_has_room(leads->reapers[TRIGGER_EVENT]) &&
           reaper_has_room(leads->reapers[TRIGGER_BUCKET])) {
        GQueue *ready = &leads->ready[leads->turn++ % leads->database_count];
        if (ready->length > 0)
            inquire(leads, ready);
    }
}

static void leads_free(void *data) {
    Leads *leads = data;
    for (guint i = 0; i < leads->database_count; i++)
        g_queue_clear_full(&leads->ready[i], g_free);
    g_sequence_free(leads->later);
    g_string_free(leads->text, TRUE);
    g_string_free(leads->member, TRUE);
    g_string_free(leads->scratch, TRUE);
    g_free(leads);
}

Leads *leads_new(Task *parent, Site *site) {
    Leads *leads = g_malloc0(sizeof(Leads) + site->databases->len * sizeof(GQueue));
    *leads = (Leads){.task = task_new(parent, leads, leads_free),
                     .site = site,
                     .later = g_sequence_new(g_free),
                     .text = g_string_new(NULL),
                     .member = g_string_new(NULL),
                     .scratch = g_string_new(NULL),
                     .database_count = site->databases->len};
    leads->pump = timer_new(leads->task, pump, leads);
    for (Trigger trigger = TRIGGER_EVENT; trigger < TRIGGER_COUNT; trigger++)
        leads->reapers[trigger] = reaper_new(leads->task, site, &reference_procedure, trigger,
                                             REAPER_CAPACITY, pump, leads);
    return leads;
}
