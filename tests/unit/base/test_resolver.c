#include "base/log.h"
#include "base/loop.h"
#include "base/resolver.h"
#include "unit.h"

#include <arpa/inet.h>
#include <event2/dns.h>
#include <event2/dns_struct.h>
#include <event2/util.h>
#include <glib/gstdio.h>
#include <unistd.h>

/* Answers every name with one address, or says nothing if it has none. */
typedef struct {
    const char *address;
    int socket;
    int port;
    struct evdns_server_port *service;
} NameServer;

typedef struct {
    bool is_done;
    char address[INET_ADDRSTRLEN];
} Answer;

static char *folder;
static char *resolv_conf;
static char *hosts;
static Resolver *resolver;
static NameServer first = {"127.0.0.11"};
static NameServer second = {"127.0.0.12"};
static NameServer dead;
static NameServer *const servers[] = {&first, &second, &dead};

static void on_question(struct evdns_server_request *request, void *data) {
    const NameServer *server = data;
    if (!server->address) {
        evdns_server_request_drop(request);
        return;
    }
    if (request->questions[0]->type == EVDNS_TYPE_A)
        evdns_server_request_add_a_reply(request, request->questions[0]->name, 1,
                                         &(in_addr_t){inet_addr(server->address)}, 0);
    evdns_server_request_respond(request, DNS_ERR_NONE);
}

static void serve(NameServer *server) {
    struct sockaddr_in where = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof where;
    server->socket = socket(AF_INET, SOCK_DGRAM | SOCK_NONBLOCK, 0);
    ck_assert_int_eq(bind(server->socket, (struct sockaddr *)&where, size), 0);
    ck_assert_int_eq(getsockname(server->socket, (struct sockaddr *)&where, &size), 0);
    server->port = ntohs(where.sin_port);
    server->service =
        evdns_add_server_port_with_base(loop_base(), server->socket, 0, on_question, server);
}

static void save(const char *path, const char *text) {
    ck_assert(g_file_set_contents(path, text, -1, NULL));
}

static void use(const NameServer *one, const NameServer *other) {
    g_autofree char *text = g_strdup_printf("nameserver 127.0.0.1:%d\nnameserver 127.0.0.1:%d\n",
                                            one->port, other->port);
    save(resolv_conf, text);
}

static void set_up(void) {
    folder = g_dir_make_tmp(NULL, NULL);
    resolv_conf = g_build_filename(folder, "resolv.conf", NULL);
    hosts = g_build_filename(folder, "hosts", NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(servers); i++)
        serve(servers[i]);
    use(&first, &first);
    resolver = resolver_new(loop_base(), resolv_conf, hosts);
}

static void tear_down(void) {
    for (size_t i = 0; i < G_N_ELEMENTS(servers); i++)
        evdns_close_server_port(servers[i]->service);
    resolver_free(resolver);
    loop_close();
    g_unlink(resolv_conf);
    g_unlink(hosts);
    g_rmdir(folder);
    g_free(resolv_conf);
    g_free(hosts);
    g_free(folder);
}

static void on_answer(int result, struct evutil_addrinfo *found, void *data) {
    Answer *answer = data;
    answer->is_done = true;
    if (result != 0)
        return;
    inet_ntop(AF_INET, &((struct sockaddr_in *)found->ai_addr)->sin_addr, answer->address,
              sizeof answer->address);
    evutil_freeaddrinfo(found);
}

static void ask(Answer *answer) {
    struct evutil_addrinfo hints = {.ai_socktype = SOCK_STREAM};
    evdns_getaddrinfo(resolver_current(resolver), "redis.test", NULL, &hints, on_answer, answer);
}

static void assert_resolves_to(const char *address) {
    Answer answer = {0};
    ask(&answer);
    loop_run_until(&answer.is_done);
    ck_assert_str_eq(answer.address, address);
}

START_TEST(a_changed_hosts_file_is_read_again) {
    save(hosts, "127.0.0.21 redis.test\n");
    assert_resolves_to("127.0.0.21");
    save(hosts, "127.0.0.22 redis.test\n");
    assert_resolves_to("127.0.0.22");
    save(hosts, "");
    assert_resolves_to(first.address);
}
END_TEST

START_TEST(new_name_servers_take_over_even_a_look_up_that_is_under_way) {
    Answer early = {0};
    use(&dead, &dead);
    ask(&early);
    use(&second, &second);
    assert_resolves_to(second.address);
    loop_run_until(&early.is_done);
    ck_assert_str_eq(early.address, second.address);
}
END_TEST

/* The questions for IPv4 and IPv6 go to the servers in turn, so each order loses another. */
START_TEST(a_dead_name_server_is_passed_over) {
    use(_i ? &dead : &first, _i ? &first : &dead);
    assert_resolves_to(first.address);
}
END_TEST

static void count_line(void *lines) {
    ++*(int *)lines;
}

START_TEST(libevent_complains_through_our_log) {
    int lines = 0;
    log_before_each_line(count_line, &lines);
    g_autofree char *text =
        g_strdup_printf("nameserver nonsense\nnameserver 127.0.0.1:%d\n", first.port);
    save(resolv_conf, text);
    assert_resolves_to(first.address);
    log_before_each_line(NULL, NULL);
    ck_assert_int_gt(lines, 0);
}
END_TEST

UNIT_SUITE(resolver) {
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_test(tests, a_changed_hosts_file_is_read_again);
    tcase_add_test(tests, new_name_servers_take_over_even_a_look_up_that_is_under_way);
    tcase_add_loop_test(tests, a_dead_name_server_is_passed_over, 0, 2);
    tcase_add_test(tests, libevent_complains_through_our_log);
}
