#include "redis/monitor.h"

#include "redis/discovery.h"
#include "redis/subscription.h"

#define POLL_WHEN_BUSY (500 * MILLISECOND)
#define POLL_WHEN_IDLE (5 * SECOND)
#define BUSY_FOR (5 * SECOND) /* Outlasts the usual wait between two looks. */

/* One recurring question. Each node has its own, so that a frozen one delays no other. */
typedef struct {
    struct Monitor *monitor;
    bool is_out;
    Micros answered_at;
} Poll;

typedef struct Monitor {
    Task *task;
    Store *store;
    VitalsDepth depth;
    Callback disrupted;
    void *data;
    Timer *tick;
    Poll topology;
    GHashTable *polls; /* By Node. */
    guint64 disruptions;
} Monitor;

static void on_answered(void *data, const GError *error G_GNUC_UNUSED) {
    Poll *poll = data;
    poll->is_out = false;
    poll->answered_at = clock_now();
    timer_start(poll->monitor->tick, 0);
}

/* If the poll is not due, makes sure of a tick for when it is. */
static bool is_due(Poll *poll, bool is_urgent) {
    if (poll->is_out)
        return false;
    Micros wait = poll->answered_at + (is_urgent ? POLL_WHEN_BUSY : POLL_WHEN_IDLE) - clock_now();
    if (wait > 0)
        timer_start_within(poll->monitor->tick, wait);
    poll->is_out = wait <= 0;
    return poll->is_out;
}

static void poll_primary(Monitor *monitor, Node *primary) {
    Poll *poll = g_hash_table_lookup(monitor->polls, primary);
    if (!poll) {
        poll = g_new(Poll, 1);
        *poll = (Poll){.monitor = monitor};
        g_hash_table_insert(monitor->polls, primary, poll);
    }
    Micros worked_at = MAX(primary->worked_at, vitals_reader(primary)->worked_at);
    /* Removal waits for a fork to end, and that wait is not work. */
    bool is_urgent = clock_now() - worked_at < BUSY_FOR || vitals_has_forked(primary);
    if (is_due(poll, is_urgent && !primary->failure))
        task_on_done(vitals_read(monitor->task, monitor->store, primary, monitor->depth),
                     on_answered, poll);
}

static void on_tick(void *data) {
    Monitor *monitor = data;
    const Commons *commons = store_commons(monitor->store);
    const GPtrArray *primaries = store_topology(monitor->store)->primaries;
    for (guint i = 0; i < primaries->len; i++)
        poll_primary(monitor, primaries->pdata[i]);
    if (is_due(&monitor->topology, commons->topology_in_doubt))
        task_on_done(discovery_refresh(monitor->task, monitor->store), on_answered,
                     &monitor->topology);
    if (monitor->disruptions != commons->disruptions) {
        monitor->disruptions = commons->disruptions;
        monitor->disrupted(monitor->data);
    }
}

static void on_switch(void *data, Bytes channel G_GNUC_UNUSED, Bytes payload G_GNUC_UNUSED) {
    commons_doubt_topology(store_commons(((Monitor *)data)->store));
}

/* A sentinel's word is only a reason to ask at once; polling finds what it does not announce. */
static void listen_to_sentinels(Monitor *monitor) {
    static const SubscriptionHooks hooks = {.message = on_switch};
    static const char *const channels[] = {"+switch-master", NULL};
    const Url *url = store_options(monitor->store)->urls->pdata[0];
    const GPtrArray *sentinels = store_informants(monitor->store);
    for (guint i = 0; url->sentinel_name && i < sentinels->len; i++)
        subscription_start(monitor->task, sentinels->pdata[i], NULL, channels, &hooks, monitor);
}

static void monitor_free(void *data) {
    Monitor *monitor = data;
    g_hash_table_unref(monitor->polls);
    g_free(monitor);
}

Task *monitor_start(Task *parent, Store *store, VitalsDepth depth, Callback disrupted, void *data) {
    Commons *commons = store_commons(store);
    Monitor *monitor = g_new(Monitor, 1);
    *monitor = (Monitor){.task = task_new(parent, monitor, monitor_free),
                         .store = store,
                         .depth = depth,
                         .disrupted = disrupted,
                         .data = data,
                         .topology = {monitor, .answered_at = clock_now()},
                         .polls = g_hash_table_new_full(NULL, NULL, NULL, g_free),
                         .disruptions = commons->disruptions};
    monitor->tick = timer_new(monitor->task, on_tick, monitor);
    timer_lend(monitor->tick, &commons->monitor);
    timer_start(monitor->tick, POLL_WHEN_BUSY);
    listen_to_sentinels(monitor);
    return monitor->task;
}
