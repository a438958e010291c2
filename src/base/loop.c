#include "base/loop.h"

#include "base/log.h"
#include "base/resolver.h"

#include <event2/event.h>
#include <glib.h>
#include <signal.h>

static struct event_base *base;
static Resolver *resolver;

/* Mostly news of name servers that have failed or come back. */
static void on_libevent_message(int severity, const char *text) {
    if (severity >= EVENT_LOG_WARN)
        log_warning("libevent: %s", text);
    else if (severity == EVENT_LOG_MSG)
        log_info("libevent: %s", text);
}

struct event_base *loop_base(void) {
    if (base)
        return base;
    /* A peer that has gone must be an error on its own socket, not the end of the process. */
    (void)signal(SIGPIPE, SIG_IGN);
    event_set_log_callback(on_libevent_message);
    struct event_config *config = event_config_new();
    /* The pacer's rests are often shorter than the millisecond that epoll counts in. */
    event_config_set_flag(config, EVENT_BASE_FLAG_PRECISE_TIMER | EVENT_BASE_FLAG_NO_CACHE_TIME);
    base = event_base_new_with_config(config);
    event_config_free(config);
    if (!base)
        g_error("cannot create an event loop");
    return base;
}

struct evdns_base *loop_resolver(void) {
    if (!resolver)
        resolver = resolver_new(loop_base(), "/etc/resolv.conf", "/etc/hosts");
    return resolver_current(resolver);
}

void loop_run_until(const bool *flag) {
    while (!*flag)
        if (event_base_loop(loop_base(), EVLOOP_ONCE) != 0)
            g_error("the event loop has nothing left to wait for");
}

void loop_close(void) {
    if (!base)
        return;
    /* libevent frees cancelled look-ups and closed sockets from deferred callbacks. */
    event_base_loop(base, EVLOOP_NONBLOCK);
    g_clear_pointer(&resolver, resolver_free);
    event_base_free(g_steal_pointer(&base));
}
