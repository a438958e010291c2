#include "control/record.h"

enum {
    FORMAT_VERSION = 1,
    LARGEST_RECORD = 64 * 1024
};

/* A full server refuses SET, but not in a script that has already written. Unlinking a key that
 * does not exist counts as that. A shebang would spoil it. */
static const char write_script[] =
    "if ARGV[3] and (redis.call('GET', KEYS[1]) or '') ~= ARGV[3] then return false end "
    "redis.call('UNLINK', KEYS[2]) "
    "return redis.call('SET', KEYS[1], ARGV[1], 'PX', ARGV[2])";

typedef struct {
    Task *task;
    Store *store;
    char *key;
    char *expected;
    char *text;
    gint64 ttl_ms;
    bool *written;
} Write;

Round *record_round(Task *parent, Store *store) {
    return round_new(parent, store, 0, ROUND_PROMPT);
}

static void on_answer(void *data, const Round *round) {
    Write *write = data;
    Reply reply = round_reply(round, 0);
    if (write->written)
        *write->written = value_is(reply.value, "OK");
    task_finish(write->task, reply.status == REPLY_OK ? NULL : reply_error(&reply));
}

static void on_script_answer(void *data, const Round *answered) {
    Write *write = data;
    Reply reply = round_reply(answered, 0);
    if (!reply_is_refusal(&reply) && reply.status != REPLY_ERROR) {
        on_answer(write, answered);
        return;
    }
    Round *round = record_round(write->task, write->store);
    round_add_keyed(round, "SET", bytes_of(write->key));
    round_text(round, write->text);
    round_text(round, "PX");
    round_number(round, write->ttl_ms);
    if (write->expected)
        round_text(round, *write->expected ? "XX" : "NX");
    round_send(round, on_answer, write);
}

static void write_free(void *data) {
    Write *write = data;
    g_free(write->key);
    g_free(write->expected);
    g_free(write->text);
    g_free(write);
}

Task *record_write(Task *parent, Store *store, const char *key, const char *expected,
                   const char *text, Micros ttl, bool *written) {
    Write *write = g_new(Write, 1);
    *write = (Write){.task = task_new(parent, write, write_free),
                     .store = store,
                     .key = g_strdup(key),
                     .expected = g_strdup(expected),
                     .text = g_strdup(text),
                     .ttl_ms = MAX(ttl / MILLISECOND, 1)};
    write->written = written;
    g_autofree char *nothing = g_strdup_printf("%.*s}:nothing", (int)strcspn(key, "}"), key);
    Round *round = record_round(write->task, store);
    round_add_script(round, write_script, (Bytes[]){bytes_of(key), bytes_of(nothing)}, 2);
    round_text(round, text);
    round_number(round, write->ttl_ms);
    if (expected)
        round_text(round, expected);
    round_send(round, on_script_answer, write);
    return write->task;
}

char *record_format(json_t *fields) {
    g_autoptr(json_t) record = json_pack("{si}", "format", FORMAT_VERSION);
    json_object_update_new(record, fields);
    return json_dumps(record, JSON_COMPACT);
}

json_t *record_parse(const redisReply *value) {
    Bytes text;
    if (!value_bytes(value, &text) || text.size > LARGEST_RECORD)
        return NULL;
    g_autoptr(json_t) record = json_loadb(text.data, text.size, 0, NULL);
    return json_is_object(record) ? json_incref(record) : NULL;
}

char *record_text(const json_t *record, const char *field) {
    const char *text = json_string_value(json_object_get(record, field));
    return bytes_escape(bytes_of(text ? text : "?"));
}

Micros record_duration(const json_t *record, const char *field) {
    const json_t *value = json_object_get(record, field);
    json_int_t ms = json_is_integer(value) ? json_integer_value(value) : -1;
    return ms >= 0 && ms <= LONGEST_RECORD_MS ? ms * MILLISECOND : -1;
}
