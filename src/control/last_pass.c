#include "control/last_pass.h"

char *last_pass_key(const char *space, int database) {
    return g_strdup_printf(RECORD_PREFIX "pass:%d:%s", database, space);
}

Task *last_pass_write(Task *parent, Store *store, const char *space, int database, json_t *summary,
                      Micros interval) {
    json_object_set_new(summary, "host", json_text(g_get_host_name()));
    json_object_set_new(summary, "version", json_string(PACKAGE_VERSION));
    json_object_set_new(summary, "ended_ms", json_integer(g_get_real_time() / MILLISECOND));
    g_autofree char *key = last_pass_key(space, database);
    g_autofree char *text = record_format(summary);
    return record_write(parent, store, key, RECORD_ANY, text, interval + 7 * DAY, NULL);
}
