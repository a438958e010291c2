/* subscription.h: a standing subscription on one node, which finds its way back when it is lost. */
#pragma once

#include "redis/node.h"

typedef struct {
    void (*message)(void *data, Bytes channel, Bytes payload);
    /* Without an error it has been made; with one it has been lost or refused. Failed attempts to
     * renew it are not reported. Messages are missed between the two. May be NULL. */
    void (*changed)(void *data, const Node *node, const GError *error);
} SubscriptionHooks;

/* Subscribes to `pattern`, or to `channels` if that is NULL or refused. Copies both, borrows
 * `hooks`, and runs until it is cancelled. */
Task *subscription_start(Task *parent, const Node *node, const char *pattern,
                         const char *const *channels, const SubscriptionHooks *hooks, void *data);
