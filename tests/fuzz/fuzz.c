#include "fuzz.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void (*chosen)(Bytes input);

void fuzz_register(const char *name, void (*target)(Bytes input)) {
    const char *wanted = getenv("FUZZ_TARGET");
    if (!wanted)
        puts(name);
    else if (g_str_equal(wanted, name))
        chosen = target;
}

int LLVMFuzzerInitialize(int *argc G_GNUC_UNUSED, char ***argv G_GNUC_UNUSED) {
    if (!getenv("FUZZ_TARGET"))
        exit(EXIT_SUCCESS);
    if (!chosen) {
        fputs("FUZZ_TARGET names no target; without it, they are listed\n", stderr);
        exit(EXIT_FAILURE);
    }
    g_log_set_always_fatal(G_LOG_LEVEL_CRITICAL | G_LOG_LEVEL_WARNING);
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    chosen((Bytes){(const char *)data, size});
    return 0;
}

char *fuzz_text(Bytes input) {
    return g_strndup(input.data, input.size);
}

bool is_safe_line(const char *text) {
    if (!g_utf8_validate(text, -1, NULL))
        return false;
    for (; *text; text = g_utf8_next_char(text))
        if (g_unichar_iscntrl(g_utf8_get_char(text)))
            return false;
    return true;
}

void assert_outcome(const void *result, const GError *error) {
    g_assert_true(!result != !error);
    g_assert_true(!error || is_safe_line(error->message));
}
