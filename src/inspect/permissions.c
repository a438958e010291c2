#include "inspect/permissions.h"

#include <string.h>

/* Answers 1 or 0, or -1 before Redis 7. ACL DRYRUN would do as well, but is for administrators.
 * The function raises an error for a command that has been renamed away. */
#define QUESTION                                                                                   \
    "if not redis.acl_check_cmd then return -1 end "                                               \
    "local known, allowed = pcall(redis.acl_check_cmd, unpack(ARGV)) "                             \
    "return known and allowed and 1 or 0"

#define OWN_KEY "springclean:probe"

typedef enum {
    NEED_ALWAYS,
    NEED_IN_CLUSTER,
    NEED_TO_WATCH,
    NEED_FOR_EXTRAS
} Need;

/* Whole commands, since the server checks their keys and channels. KEY stands for a key of each
 * namespace in turn. */
static const struct {
    Need need;
    const char *command;
} needs[] = {
    {NEED_ALWAYS, "scan 0"},
    {NEED_ALWAYS, "time"},
    {NEED_ALWAYS, "exists KEY"},
    {NEED_ALWAYS, "type KEY"},
    {NEED_ALWAYS, "pttl KEY"},
    {NEED_ALWAYS, "mget KEY"},
    {NEED_ALWAYS, "hmget KEY field"},
    {NEED_ALWAYS, "hscan KEY 0"},
    {NEED_ALWAYS, "sscan KEY 0"},
    {NEED_ALWAYS, "zscan KEY 0"},
    {NEED_ALWAYS, "zscore KEY member"},
    {NEED_ALWAYS, "srem KEY member"},
    {NEED_ALWAYS, "sadd KEY member"},
    {NEED_ALWAYS, "zrem KEY member"},
    {NEED_ALWAYS, "unlink KEY"},
    {NEED_ALWAYS, "rename KEY " OWN_KEY},
    {NEED_IN_CLUSTER, "cluster|info"},
    {NEED_IN_CLUSTER, "cluster|nodes"},
    {NEED_IN_CLUSTER, "cluster|slots"},
    {NEED_IN_CLUSTER, "cluster|countkeysinslot 0"},
    {NEED_TO_WATCH, "psubscribe __keyevent@*__:expired"},
    {NEED_FOR_EXTRAS, "evalsha digest 1 KEY"},
    {NEED_FOR_EXTRAS, "scard KEY"},
    {NEED_FOR_EXTRAS, "strlen KEY"},
    {NEED_FOR_EXTRAS, "sismember KEY member"},
    {NEED_FOR_EXTRAS, "pexpire KEY 1"},
    {NEED_FOR_EXTRAS, "get " OWN_KEY},
    {NEED_FOR_EXTRAS, "set " OWN_KEY " value"},
};

typedef struct {
    bool is_essential;
    const char *command;
    const Namespace *space;
} Question;

struct Permissions {
    GArray *questions;
};

Permissions *permissions_new(const Layout *layout, bool is_cluster, bool watches) {
    Permissions *permissions = g_new(Permissions, 1);
    permissions->questions = g_array_new(FALSE, FALSE, sizeof(Question));
    for (size_t i = 0; i < G_N_ELEMENTS(needs); i++) {
        Need need = needs[i].need;
        if ((need == NEED_IN_CLUSTER && !is_cluster) || (need == NEED_TO_WATCH && !watches))
            continue;
        guint spaces = strstr(needs[i].command, "KEY") ? layout_count(layout) : 1;
        for (guint n = 0; n < spaces; n++) {
            Question question = {need <= NEED_IN_CLUSTER, needs[i].command,
                                 layout_namespace(layout, n)};
            g_array_append_val(permissions->questions, question);
        }
    }
    return permissions;
}

void permissions_free(Permissions *permissions) {
    g_array_unref(permissions->questions);
    g_free(permissions);
}

void permissions_ask(const Permissions *permissions, Round *round, Node *node) {
    g_autoptr(GString) key = g_string_new(NULL);
    for (guint i = 0; i < permissions->questions->len; i++) {
        const Question *question = &g_array_index(permissions->questions, Question, i);
        g_auto(GStrv) words = g_strsplit_set(question->command, " |", -1);
        round_add(round, node, "EVAL");
        round_text(round, QUESTION);
        round_number(round, 0);
        for (char **word = words; *word; word++)
            round_bytes(round, g_str_equal(*word, "KEY")
                                   ? layout_key(question->space, KEY_SESSION, BYTES("probe"), key)
                                   : bytes_of(*word));
    }
}

static void note_lack(GString *lacks, const char *command) {
    g_autofree char *grant = g_strdup_printf("+%.*s", (int)strcspn(command, " "), command);
    if (!g_str_has_suffix(lacks->str, grant))
        g_string_append_printf(lacks, "%s%s", lacks->len ? " " : "", grant);
}

void permissions_read(const Permissions *permissions, const Round *round, guint *next,
                      NodeFacts *facts) {
    facts->permissions_are_known = true;
    for (guint i = 0; i < permissions->questions->len; i++) {
        const Question *question = &g_array_index(permissions->questions, Question, i);
        Reply reply = round_reply(round, (*next)++);
        gint64 answer = -1;
        value_integer(reply.value, &answer);
        facts->denies_scripts |= reply_is_refusal(&reply);
        facts->permissions_are_known &= answer >= 0;
        if (answer == 0)
            note_lack(question->is_essential ? facts->lacks_essential : facts->lacks_optional,
                      question->command);
    }
}
