#include "inspect/report_ranking.h"

#include "inspect/report_json.h"
#include "session/redact.h"

#include <string.h>

enum {
    LONGEST_SHOWN = 1024
};

typedef struct {
    gint64 score;
    guint64 group;
    json_t *row;
} Entry;

struct Ranking {
    guint limit;
    GArray *entries; /* The best first. */
};

static void entry_clear(void *data) {
    json_decref(((Entry *)data)->row);
}

Ranking *ranking_new(guint limit) {
    Ranking *ranking = g_new(Ranking, 1);
    *ranking = (Ranking){limit, g_array_new(FALSE, FALSE, sizeof(Entry))};
    g_array_set_clear_func(ranking->entries, entry_clear);
    return ranking;
}

void ranking_free(Ranking *ranking) {
    g_array_unref(ranking->entries);
    g_free(ranking);
}

static const Entry *entry_at(const Ranking *ranking, guint index) {
    return &g_array_index(ranking->entries, Entry, index);
}

/* The place of the entry that a newcomer has to beat. It is past the end if there is room. */
static guint find_rival(const Ranking *ranking, guint64 group) {
    for (guint i = 0; group && i < ranking->entries->len; i++)
        if (entry_at(ranking, i)->group == group)
            return i;
    return MIN(ranking->entries->len, ranking->limit - 1);
}

bool ranking_wants(const Ranking *ranking, gint64 score, guint64 group) {
    guint count = ranking->entries->len;
    if (count == ranking->limit && score <= entry_at(ranking, count - 1)->score)
        return false;
    guint rival = find_rival(ranking, group);
    return rival == count || score > entry_at(ranking, rival)->score;
}

void ranking_add(Ranking *ranking, gint64 score, guint64 group, json_t *row) {
    guint place = find_rival(ranking, group);
    if (place < ranking->entries->len)
        g_array_remove_index(ranking->entries, place);
    while (place > 0 && entry_at(ranking, place - 1)->score < score)
        place--;
    Entry entry = {score, group, row};
    g_array_insert_val(ranking->entries, place, entry);
}

json_t *ranking_rows(const Ranking *ranking) {
    json_t *rows = json_array();
    for (guint i = 0; i < ranking->entries->len; i++)
        json_array_append(rows, entry_at(ranking, i)->row);
    return rows;
}

json_t *key_row(const Layout *layout, Bytes key, const Node *node, int database) {
    char *name = redact_key(layout, key);
    if (g_utf8_strlen(name, -1) > LONGEST_SHOWN)
        g_strlcpy(g_utf8_offset_to_pointer(name, LONGEST_SHOWN - 3), "...", sizeof "...");
    return json_pack("{so so so}", "key", json_taking(name), "node", json_escaping(node_name(node)),
                     "database", database < 0 ? json_null() : json_integer(database));
}

static void append_quoted(GString *command, const char *option, const char *word) {
    g_autofree char *valid = g_utf8_make_valid(word, -1);
    g_autofree char *quoted = g_shell_quote(valid);
    g_string_append_printf(command, " %s %s", option, quoted);
}

/* As redis-cli reads an argument under --quoted-input. */
static char *quote_for_redis(Bytes key) {
    GString *text = g_string_new("\"");
    for (size_t i = 0; i < key.size; i++) {
        char byte = key.data[i];
        if (g_ascii_isprint(byte) && !strchr("\"'\\", byte))
            g_string_append_c(text, byte);
        else
            g_string_append_printf(text, "\\x%02x", (guchar)byte);
    }
    return g_string_free(g_string_append_c(text, '"'), FALSE);
}

char *unlink_command(const KeyFacts *facts) {
    if (facts->key.size > LONGEST_SHOWN || facts->name.kind != KEY_FOREIGN ||
        layout_resembles_spring(facts->key))
        return NULL;
    const Address *address = facts->node->address;
    const Access *access = facts->node->access;
    GString *command = g_string_new("redis-cli");
    append_quoted(command, address->host ? "-h" : "-s",
                  address->host ? address->host : address->name);
    if (address->host)
        g_string_append_printf(command, " -p %d", address->port);
    if (facts->database != 0)
        g_string_append_printf(command, " -n %d", facts->database);
    if (access->tls)
        g_string_append(command, " --tls");
    if (access->tls && access->tls->ca_file)
        append_quoted(command, "--cacert", access->tls->ca_file);

    g_autofree char *escaped = bytes_escape(facts->key);
    g_autofree char *quoted = quote_for_redis(facts->key);
    if (strlen(escaped) == facts->key.size)
        append_quoted(command, "UNLINK", escaped);
    else
        append_quoted(command, "--quoted-input UNLINK", quoted);
    return g_string_free(command, FALSE);
}
