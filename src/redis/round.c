#include "redis/round.h"

#include "base/fault.h"
#include "base/loop.h"
#include "redis/vitals.h"

/* What one node is asked. */
typedef struct {
    Node *node;
    Request *request;
    const char *script; /* The latest that it was sent in full. */
    char *script_digest;
} Part;

typedef struct {
    const char *name;
    guint part;
    guint position;
} Command;

struct Round {
    Task *task;
    Store *store;
    int database;
    RoundMode mode;
    GArray *parts;
    GArray *commands;

    GString *text; /* The words of the latest command, end to end. */
    GArray *words; /* Their sizes, as Bytes that point nowhere yet. */

    guint unanswered;
    bool answered;
    Timer *report;
    RoundDone done;
    void *data;
};

static void part_clear(void *data) {
    Part *part = data;
    part->request->done = NULL;
    request_unref(part->request);
    g_free(part->script_digest);
}

static void destroy(void *data) {
    Round *round = data;
    g_array_unref(round->parts);
    g_array_unref(round->commands);
    g_string_free(round->text, TRUE);
    g_array_unref(round->words);
    g_free(round);
}

static void on_report(void *data) {
    Round *round = data;
    round->answered = true;
    if (round->done) {
        round->done(round->data, round);
        round_free(round);
    }
}

static void on_part_answered(void *data) {
    Round *round = data;
    if (--round->unanswered == 0)
        timer_start(round->report, 0);
}

Round *round_new(Task *parent, Store *store, int database, RoundMode mode) {
    Round *round = g_new(Round, 1);
    *round = (Round){.task = task_new(parent, round, destroy),
                     .store = store,
                     .database = database,
                     .mode = mode,
                     .parts = g_array_new(FALSE, FALSE, sizeof(Part)),
                     .commands = g_array_new(FALSE, FALSE, sizeof(Command)),
                     .text = g_string_new(NULL),
                     .words = g_array_new(FALSE, FALSE, sizeof(Bytes))};
    g_array_set_clear_func(round->parts, part_clear);
    round->report = timer_new(round->task, on_report, round);
    return round;
}

void round_free(Round *round) {
    task_cancel(round->task);
}

static Part *part_at(const Round *round, guint index) {
    return &g_array_index(round->parts, Part, index);
}

static guint part_for(Round *round, Node *node) {
    for (guint i = 0; i < round->parts->len; i++)
        if (part_at(round, i)->node == node)
            return i;
    Part part = {.node = node, .request = request_new()};
    part.request->database = round->database;
    part.request->paced = round->mode != ROUND_PROMPT;
    part.request->stale_reads = round->mode == ROUND_STALE;
    part.request->done = on_part_answered;
    part.request->data = round;
    g_array_append_val(round->parts, part);
    return round->parts->len - 1;
}

static void close_command(Round *round) {
    if (round->words->len == 0)
        return;
    Bytes *words = &g_array_index(round->words, Bytes, 0);
    const char *at = round->text->str;
    for (guint i = 0; i < round->words->len; at += words[i++].size)
        words[i].data = at;
    const Command *command = &g_array_index(round->commands, Command, round->commands->len - 1);
    wire_append_command(part_at(round, command->part)->request->wire, words, round->words->len);
    g_string_truncate(round->text, 0);
    g_array_set_size(round->words, 0);
}

void round_bytes(Round *round, Bytes argument) {
    bytes_append(round->text, argument);
    g_array_append_val(round->words, argument);
}

void round_text(Round *round, const char *argument) {
    round_bytes(round, bytes_of(argument));
}

void round_number(Round *round, gint64 argument) {
    char text[24];
    g_snprintf(text, sizeof text, "%" G_GINT64_FORMAT, argument);
    round_text(round, text);
}

guint round_add(Round *round, Node *node, const char *command) {
    close_command(round);
    guint part = part_for(round, node);
    Command added = {command, part, part_at(round, part)->request->count++};
    g_array_append_val(round->commands, added);
    Bytes word;
    for (Bytes rest = bytes_of(command); bytes_next_field(&rest, ' ', &word);)
        round_bytes(round, word);
    return round->commands->len - 1;
}

static Node *route(const Round *round, Bytes key) {
    Node *primary = store_owner(round->store, key);
    return primary && round->mode == ROUND_STALE ? vitals_reader(primary) : primary;
}

guint round_add_keyed(Round *round, const char *command, Bytes key) {
    guint index = round_add(round, route(round, key), command);
    round_bytes(round, key);
    return index;
}

/* Sending the text once in every pipeline costs little, and no server is ever without it. */
guint round_add_script(Round *round, const char *script, const Bytes *keys, guint key_count) {
    Node *node = route(round, keys[0]);
    Part *part = part_at(round, part_for(round, node));
    bool is_loaded = part->script == script;
    if (is_loaded && !part->script_digest)
        part->script_digest = g_compute_checksum_for_string(G_CHECKSUM_SHA1, script, -1);
    if (!is_loaded)
        g_clear_pointer(&part->script_digest, g_free);
    part->script = script;

    guint index = round_add(round, node, is_loaded ? "EVALSHA" : "EVAL");
    round_text(round, is_loaded ? part->script_digest : script);
    round_number(round, key_count);
    for (guint i = 0; i < key_count; i++)
        round_bytes(round, keys[i]);
    return index;
}

void round_send(Round *round, RoundDone done, void *data) {
    close_command(round);
    round->done = done;
    round->data = data;
    round->unanswered = 1;
    for (guint i = 0; i < round->parts->len && !task_has_ended(round->task); i++) {
        const Part *part = part_at(round, i);
        if (part->node) {
            round->unanswered++;
            node_send(part->node, part->request);
        } else {
            part->request->failure = g_error_new(FAULT, FAULT_INCOMPLETE, UNSERVED_SLOTS);
            commons_doubt_topology(store_commons(round->store));
        }
    }
    on_part_answered(round);
}

void round_wait(Round *round) {
    round_send(round, NULL, NULL);
    loop_run_until(&round->answered);
}

guint round_count(const Round *round) {
    return round->commands->len;
}

const redisReply *round_value(const Round *round, guint index) {
    const Command *command = &g_array_index(round->commands, Command, index);
    const GPtrArray *replies = part_at(round, command->part)->request->replies;
    return command->position < replies->len ? replies->pdata[command->position] : NULL;
}

Reply round_reply(const Round *round, guint index) {
    const Command *command = &g_array_index(round->commands, Command, index);
    const Part *part = part_at(round, command->part);
    Reply reply = {.value = round_value(round, index),
                   .command = command->name,
                   .node = part->node,
                   .node_name = part->node ? node_name(part->node) : "",
                   .connection = part->request->connection};
    if (reply.value) {
        reply.status = reply_classify(reply.value);
    } else {
        reply.status = part->request->sent_at ? REPLY_LOST : REPLY_UNSENT;
        reply.failure = part->request->failure;
    }
    return reply;
}

Micros round_took(const Round *round) {
    Micros longest = 0;
    for (guint i = 0; i < round->parts->len; i++)
        longest = MAX(longest, part_at(round, i)->request->took);
    return longest;
}
