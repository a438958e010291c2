/* resolver.h: libevent's name resolver, kept in step with the files that configure it. */
#pragma once

struct event_base;

typedef struct Resolver Resolver;

/* Borrows the paths. */
Resolver *resolver_new(struct event_base *base, const char *resolv_conf, const char *hosts);
void resolver_free(Resolver *resolver);

/* Call it for each look-up: it reads the files again if either has changed. */
struct evdns_base *resolver_current(Resolver *resolver);
