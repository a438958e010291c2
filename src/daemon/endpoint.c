#include "daemon/endpoint.h"

#include "base/fault.h"
#include "base/loop.h"

#include <errno.h>
#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/http.h>
#include <event2/listener.h>
#include <sys/socket.h>

enum {
    MOST_CLIENTS = 64,
    LARGEST_REQUEST = 16 * 1024,
    IDLE_TIMEOUT_S = 10
};

typedef struct {
    Task *task;
    struct evhttp *http;
    MetricsWriter write_metrics;
    void *data;
    GQueue clients; /* The latest bufferevents, each with a reference of ours. */
} Endpoint;

static void let_go(void *client) {
    shutdown(bufferevent_getfd(client), SHUT_RDWR);
    bufferevent_decref(client);
}

/* evhttp takes its callbacks off a connection that it is done with. */
static void let_go_of_finished(Endpoint *endpoint) {
    for (guint count = endpoint->clients.length; count > 0; count--) {
        struct bufferevent *client = g_queue_pop_head(&endpoint->clients);
        bufferevent_event_cb on_event = NULL;
        bufferevent_getcb(client, NULL, NULL, &on_event, NULL);
        if (on_event)
            g_queue_push_tail(&endpoint->clients, client);
        else
            let_go(client);
    }
}

/* evhttp has no limit on connections, so each one past ours ends the oldest. */
static struct bufferevent *on_client(struct event_base *base, void *data) {
    Endpoint *endpoint = data;
    let_go_of_finished(endpoint);
    if (endpoint->clients.length == MOST_CLIENTS)
        let_go(g_queue_pop_head(&endpoint->clients));
    struct bufferevent *client = bufferevent_socket_new(base, -1, BEV_OPT_CLOSE_ON_FREE);
    bufferevent_setwatermark(client, EV_READ, 0, 2 * (size_t)LARGEST_REQUEST);
    bufferevent_incref(client);
    g_queue_push_tail(&endpoint->clients, client);
    return client;
}

static void answer(struct evhttp_request *request, const char *type, const char *body) {
    evhttp_add_header(evhttp_request_get_output_headers(request), "Content-Type", type);
    if (evhttp_request_get_command(request) == EVHTTP_REQ_GET)
        evbuffer_add(evhttp_request_get_output_buffer(request), body, strlen(body));
    evhttp_send_reply(request, HTTP_OK, "OK", NULL);
}

static void on_metrics(struct evhttp_request *request, void *data) {
    Endpoint *endpoint = data;
    if (task_has_ended(endpoint->task)) {
        evhttp_send_error(request, HTTP_SERVUNAVAIL, NULL);
        return;
    }
    g_autoptr(GString) page = g_string_new(NULL);
    endpoint->write_metrics(endpoint->data, page);
    answer(request, "text/plain; version=0.0.4; charset=utf-8", page->str);
}

static void on_health(struct evhttp_request *request, void *data G_GNUC_UNUSED) {
    answer(request, "text/plain", "ok\n");
}

static void endpoint_free(void *data) {
    Endpoint *endpoint = data;
    evhttp_free(endpoint->http);
    g_queue_clear_full(&endpoint->clients, let_go);
    g_free(endpoint);
}

static struct evconnlistener *listen_at(const Address *address) {
    struct sockaddr_storage where;
    int size = sizeof where;
    if (evutil_parse_sockaddr_port(address->name, (struct sockaddr *)&where, &size) != 0) {
        errno = EINVAL;
        return NULL;
    }
    return evconnlistener_new_bind(
        loop_base(), NULL, NULL, LEV_OPT_REUSEABLE | LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC,
        MOST_CLIENTS, (struct sockaddr *)&where, size);
}

Task *endpoint_start(Task *parent, const Address *address, MetricsWriter write_metrics, void *data,
                     GError **error) {
    struct evconnlistener *listener = listen_at(address);
    if (!listener) {
        g_set_error(error, FAULT, FAULT_CONFIG, "metrics.listen: cannot listen on %s: %s",
                    address->name, g_strerror(errno));
        return NULL;
    }
    struct evhttp *http = evhttp_new(loop_base());
    Endpoint *endpoint = g_new(Endpoint, 1);
    *endpoint = (Endpoint){task_new(parent, endpoint, endpoint_free), http, write_metrics, data,
                           G_QUEUE_INIT};
    evhttp_set_allowed_methods(http, EVHTTP_REQ_GET | EVHTTP_REQ_HEAD);
    evhttp_set_max_headers_size(http, LARGEST_REQUEST);
    evhttp_set_max_body_size(http, 0);
    evhttp_set_timeout(http, IDLE_TIMEOUT_S);
    evhttp_set_bevcb(http, on_client, endpoint);
    evhttp_set_cb(http, "/metrics", on_metrics, endpoint);
    evhttp_set_cb(http, "/healthz", on_health, NULL);
    evhttp_bind_listener(http, listener);
    return endpoint->task;
}
