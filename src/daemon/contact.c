#include "daemon/contact.h"

#include "base/fault.h"
#include "redis/discovery.h"

#define SHORTEST_RETRY (250 * MILLISECOND)
#define LONGEST_RETRY (5 * SECOND)
#define REDISCOVER_AFTER_FAILURE (10 * SECOND)
/* A standby must not learn only at a takeover that its password is out of date. */
#define CHECK_CREDENTIALS_EVERY (5 * MINUTE)

struct Contact {
    Task *task;
    Store *store;
    Pause *pause;
    const ContactHooks *hooks;
    void *data;

    Timer *next_step;
    bool is_stepping;
    bool is_fresh;
    Micros retry_after;
    Micros discover_at;
    Micros discovered_at;
};

static void rest(Contact *contact, Micros duration) {
    contact->is_stepping = false;
    timer_start(contact->next_step, duration);
}

static void on_polled(void *data, const GError *error) {
    Contact *contact = data;
    if (error) {
        /* Only discovery can tell an outage from trouble with our keys alone. */
        bool is_outage = error->code == FAULT_UNREACHABLE && !contact->is_fresh;
        contact->discover_at = is_outage ? 0 : contact->discovered_at + REDISCOVER_AFTER_FAILURE;
    }
    rest(contact, CONTROL_POLL);
    contact->hooks->polled(contact->data, error, contact->is_fresh);
}

static void begin_poll(Contact *contact, bool is_fresh) {
    contact->is_fresh = is_fresh;
    task_on_done(contact->hooks->poll(contact->data, contact->task), on_polled, contact);
}

/* If it cannot be read, neither can the leases, and their poll will say why. */
static void on_pause_read(void *data, const GError *error G_GNUC_UNUSED) {
    begin_poll(data, true);
}

static void on_discovered(void *data, const GError *error) {
    Contact *contact = data;
    if (error) {
        contact->discover_at = 0;
        contact->retry_after = clock_back_off(contact->retry_after, SHORTEST_RETRY, LONGEST_RETRY);
        rest(contact, (Micros)((double)contact->retry_after * g_random_double_range(0.8, 1)));
        contact->hooks->lost(contact->data, error);
        return;
    }
    contact->retry_after = 0;
    contact->discovered_at = clock_now();
    contact->discover_at = clock_now() + CHECK_CREDENTIALS_EVERY;
    task_on_done(pause_read(contact->task, contact->store, contact->pause), on_pause_read, contact);
}

static void take_step(void *data) {
    Contact *contact = data;
    contact->is_stepping = true;
    bool is_cleaning = contact->hooks->is_cleaning(contact->data);
    bool is_in_doubt = !is_cleaning && store_commons(contact->store)->topology_in_doubt &&
                       clock_now() > contact->discovered_at + REDISCOVER_AFTER_FAILURE;
    if (clock_now() < contact->discover_at && !is_in_doubt) {
        begin_poll(contact, false);
        return;
    }
    /* Credentials are only checked on a new connection. */
    const Topology *topology = store_topology(contact->store);
    for (guint i = 0; topology && !is_cleaning && i < topology->primaries->len; i++)
        node_hang_up(topology->primaries->pdata[i]);
    task_on_done(discovery_start(contact->task, contact->store), on_discovered, contact);
}

void contact_refresh(Contact *contact) {
    if (contact->is_stepping)
        return;
    contact->discover_at = 0;
    timer_start(contact->next_step, 0);
}

Contact *contact_new(Task *parent, Store *store, Pause *pause, const ContactHooks *hooks,
                     void *data) {
    Contact *contact = g_new(Contact, 1);
    *contact = (Contact){task_new(parent, contact, g_free), store, pause, hooks, .data = data};
    contact->next_step = timer_new(contact->task, take_step, contact);
    take_step(contact);
    return contact;
}
