#include "base/log.h"

#include <stdio.h>
#include <syslog.h>
#include <unistd.h>

static void (*clear_line)(void *data);
static void *clear_line_data;

void log_before_each_line(void (*clear)(void *data), void *data) {
    clear_line = clear;
    clear_line_data = data;
}

bool log_goes_to_journal(void) {
    return g_log_writer_is_journald(STDERR_FILENO);
}

static void write_line(int priority, const char *text) {
    if (clear_line)
        clear_line(clear_line_data);
    if (log_goes_to_journal())
        (void)fprintf(stderr, "<%d>%s\n", priority, text);
    else
        (void)fprintf(stderr, "springclean: %s%s\n", priority == LOG_WARNING ? "warning: " : "",
                      text);
}

#define FORMAT_INTO(text, format)                                                                  \
    va_list arguments;                                                                             \
    va_start(arguments, format);                                                                   \
    g_autofree char *text = g_strdup_vprintf(format, arguments);                                   \
    va_end(arguments)

void log_error(const char *format, ...) {
    FORMAT_INTO(text, format);
    write_line(LOG_ERR, text);
}

void log_warning(const char *format, ...) {
    FORMAT_INTO(text, format);
    write_line(LOG_WARNING, text);
}

void log_info(const char *format, ...) {
    FORMAT_INTO(text, format);
    write_line(LOG_INFO, text);
}

void log_once(const char *format, ...) {
    static GHashTable *said;
    if (!said)
        said = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    FORMAT_INTO(text, format);
    if (g_hash_table_add(said, g_strdup(text)))
        write_line(LOG_WARNING, text);
}
