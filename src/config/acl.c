#include "config/acl.h"

#include "base/glob.h"

/* Redis refuses a space in a pattern, and redis-cli would act on a quote. A ? matches either. */
static void append_keys(GString *rule, const char *pattern) {
    g_string_append(rule, " ~");
    for (const char *at = pattern; *at; at++) {
        bool is_escaped = at[0] == '\\' && at[1];
        at += is_escaped;
        if (strchr(" \"'", *at))
            g_string_append_c(rule, '?');
        else
            g_string_append_len(rule, at - is_escaped, 1 + is_escaped);
    }
}

static void append_all_keys(GString *rule, const Config *config) {
    const GArray *ttl_rules = config->clean.ttl_rules;
    for (guint i = 0; i < ttl_rules->len; i++) {
        /* Redis refuses any other pattern after this one. */
        if (g_str_equal(g_array_index(ttl_rules, TtlRule, i).match, "*")) {
            append_keys(rule, "*");
            return;
        }
    }
    for (char **name = config->namespaces; *name; name++) {
        g_autoptr(GString) pattern = g_string_new(NULL);
        glob_append_literal(pattern, bytes_of(*name));
        append_keys(rule, g_string_append(pattern, ":*")->str);
    }
    append_keys(rule, "springclean:*");
    for (guint i = 0; i < ttl_rules->len; i++)
        append_keys(rule, g_array_index(ttl_rules, TtlRule, i).match);
}

/* CONFIG GET is left out although we would use it, because it also shows the server's password.
 * CLIENT NO-TOUCH is left out because Redis 7.0 refuses a rule that names it. */
char *acl_rule(const Config *config) {
    bool watches = config->events.enabled;
    const struct {
        bool is_needed;
        const char *grants;
    } parts[] = {
        {watches, "&__keyevent@*__:expired +psubscribe"},
        {true, "+ping +info +time +select +client|setname"},
        {true, "+cluster|info +cluster|slots +cluster|nodes +cluster|countkeysinslot"},
        {true, "&springclean:peers +subscribe +pubsub|numsub"},
        {config->clean.read_from_replica, "+readonly"},
        {true, "+scan +sscan +zscan +type +exists +pttl +get +mget +strlen +hmget +hscan +zscore"},
        {!config->clean.dry_run, "+rename +unlink +srem +zrem +sadd +set +pexpire"},
        {!config->clean.dry_run, "+eval +evalsha +scard"},
        {watches || !config->clean.dry_run, "+sismember"},
    };
    GString *rule = g_string_new("-@all resetkeys resetchannels");
    append_all_keys(rule, config);
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++)
        if (parts[i].is_needed)
            g_string_append_printf(rule, " %s", parts[i].grants);
    return g_string_free(rule, FALSE);
}
