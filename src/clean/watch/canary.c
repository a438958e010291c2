#include "clean/watch/canary.h"

#include "base/log.h"

typedef struct {
    Task *task;
    Site *site;
    const EventCount *events;
    char key[40];
    Timer *poke;
    Timer *verdict;
} Canary;

static void advise(void) {
    log_once("Redis sends no expiry events, so only sweeps will clean. To turn them on, add Egx to "
             "notify-keyspace-events on every node: run springclean doctor --fix, or use your "
             "provider's settings");
}

static Round *canary_round(const Canary *canary, const char *command) {
    int database = g_array_index(canary->site->databases, int, 0);
    Round *round = round_new(canary->task, canary->site->store, database, ROUND_PROMPT);
    round_add_keyed(round, command, bytes_of(canary->key));
    return round;
}

static void on_verdict(void *data) {
    Canary *canary = data;
    if (canary->events->is_subscribed && canary->events->received == 0)
        advise();
    task_cancel(canary->task);
}

static void on_poked(void *data, const Round *round) {
    Canary *canary = data;
    if (round_reply(round, 0).status == REPLY_OK)
        timer_start(canary->verdict, 2 * SECOND);
    else
        task_cancel(canary->task);
}

/* Looking at an overdue key makes it expire at once. */
static void on_poke_due(void *data) {
    round_send(canary_round(data, "EXISTS"), on_poked, data);
}

static void on_set(void *data, const Round *round) {
    Canary *canary = data;
    if (value_is(round_value(round, 0), "OK"))
        timer_start(canary->poke, SECOND);
    else
        task_cancel(canary->task);
}

static void release_canary(Task *parent, Site *site, Node *primary, const EventCount *events) {
    const Topology *topology = store_topology(site->store);
    guint slot = 0;
    while (slot < SLOT_COUNT - 1 && topology_owner(topology, slot) != primary)
        slot++;
    Canary *canary = g_new(Canary, 1);
    *canary = (Canary){task_new(parent, canary, g_free), site, .events = events};
    g_snprintf(canary->key, sizeof canary->key, "springclean:{%u}:canary", slot_tag(slot));
    canary->poke = timer_new(canary->task, on_poke_due, canary);
    canary->verdict = timer_new(canary->task, on_verdict, canary);
    Round *round = canary_round(canary, "SET");
    round_text(round, "");
    round_text(round, "PX");
    round_number(round, 500);
    round_send(round, on_set, canary);
}

void canary_check(Task *parent, Site *site, Node *primary) {
    const EventSetting *setting = &primary->vitals.events;
    EventCount *events = ledger_events(site->ledger, node_name(primary));
    if (setting->read_at && !setting->announces_expiry)
        advise();
    if (!setting->refused || site->options->dry_run || events->received > 0 || events->had_canary)
        return;
    events->had_canary = true;
    release_canary(parent, site, primary, events);
}
