#include "control/pause.h"

/* A daemon that cannot reach Redis for longer than this misses the resume. */
#define RESUME_LASTS (7 * DAY)
/* A key that somebody wrote by hand may have no TTL. It holds while it is there. */
#define WITHOUT_TTL (5 * CONTROL_POLL)

typedef struct {
    Task *task;
    Store *store;
    Pause *pause;
    Timer *again; /* NULL for a single read. */
} Reading;

bool pause_holds(const Pause *pause) {
    return clock_now() < pause->ends_at;
}

char *pause_end(const Pause *pause) {
    g_autoptr(GDateTime) end =
        g_date_time_new_from_unix_utc((g_get_real_time() + pause->ends_at - clock_now()) / SECOND);
    return g_date_time_format_iso8601(end);
}

char *pause_describe(const Pause *pause) {
    g_autofree char *end = pause_end(pause);
    return g_strdup_printf("paused by %s until %s", pause->by, end);
}

static void set_author(Pause *pause, const json_t *record) {
    g_autofree char *by = record_text(record, "by");
    const char *end = NULL;
    g_utf8_validate_len(by, MIN(strlen(by), sizeof pause->by - 1), &end);
    g_strlcpy(pause->by, by, (size_t)(end - by) + 1);
}

void pause_observe(Pause *pause, const redisReply *value, const redisReply *ttl) {
    Bytes text;
    if (!value_bytes(value, &text))
        return;
    g_autoptr(json_t) record = record_parse(value);
    if (field_is(record, "state", "resumed")) {
        pause->ends_at = 0;
        return;
    }
    /* Whatever else is there is a pause, even in a form that we do not know. */
    gint64 ttl_ms = 0;
    bool has_ttl = value_integer(ttl, &ttl_ms) && ttl_ms != TTL_NONE;
    pause->ends_at =
        clock_now() + (has_ttl ? CLAMP(ttl_ms, 0, LONGEST_RECORD_MS) * MILLISECOND : WITHOUT_TTL);
    set_author(pause, record);
}

static void on_read(void *data, const Round *round) {
    Reading *reading = data;
    Reply reply = round_reply(round, 0);
    pause_observe(reading->pause, reply.value, round_value(round, 1));
    if (!reading->again)
        task_finish(reading->task, reply.status == REPLY_OK ? NULL : reply_error(&reply));
    else if (pause_holds(reading->pause))
        task_finish(reading->task, NULL);
    else if (!reply_is_refusal(&reply))
        timer_start(reading->again, CONTROL_POLL);
}

static void ask(void *data) {
    Reading *reading = data;
    Round *round = record_round(reading->task, reading->store);
    round_add_keyed(round, "GET", BYTES(PAUSE_KEY));
    round_add_keyed(round, "PTTL", BYTES(PAUSE_KEY));
    round_send(round, on_read, reading);
}

static Reading *reading_new(Task *parent, Store *store, Pause *pause) {
    Reading *reading = g_new(Reading, 1);
    *reading = (Reading){task_new(parent, reading, g_free), store, pause, NULL};
    return reading;
}

Task *pause_read(Task *parent, Store *store, Pause *pause) {
    Reading *reading = reading_new(parent, store, pause);
    ask(reading);
    return reading->task;
}

Task *pause_await(Task *parent, Store *store, Pause *pause) {
    Reading *reading = reading_new(parent, store, pause);
    reading->again = timer_new(reading->task, ask, reading);
    timer_start(reading->again, CONTROL_POLL);
    return reading->task;
}

static json_t *record_by_us(const char *state) {
    g_autofree char *by = g_strdup_printf("%s@%s", g_get_user_name(), g_get_host_name());
    return json_pack("{ss so}", "state", state, "by", json_text(by));
}

static Task *write_pause(Task *parent, Store *store, json_t *record, const char *expected,
                         Micros duration) {
    g_autofree char *text = record_format(record);
    return record_write(parent, store, PAUSE_KEY, expected, text, duration, NULL);
}

Task *pause_begin(Task *parent, Store *store, Micros duration, Pause *pause) {
    json_t *record = record_by_us("paused");
    pause->ends_at = clock_now() + duration;
    set_author(pause, record);
    return write_pause(parent, store, record, RECORD_ANY, duration);
}

Task *pause_restore(Task *parent, Store *store, const Pause *pause) {
    return write_pause(parent, store, json_pack("{ss ss}", "state", "paused", "by", pause->by),
                       RECORD_ABSENT, MAX(pause->ends_at - clock_now(), 0));
}

Task *pause_lift(Task *parent, Store *store) {
    return write_pause(parent, store, record_by_us("resumed"), RECORD_ANY, RESUME_LASTS);
}
