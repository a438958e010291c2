/* fuzz.h: libFuzzer targets for our parsers. They link into one program, in which the variable
 * FUZZ_TARGET chooses; without it, the program lists them. */
#pragma once

#include "base/bytes.h"

/* Defines and registers a target. Its body is given `Bytes input`. */
#define FUZZ_TARGET(name)                                                                          \
    static void fuzz_##name(Bytes input);                                                          \
    __attribute__((constructor)) static void register_##name(void) {                               \
        fuzz_register(#name, fuzz_##name);                                                         \
    }                                                                                              \
    static void fuzz_##name(Bytes input)

void fuzz_register(const char *name, void (*target)(Bytes input));

/* The input up to its first NUL. The caller frees it. */
char *fuzz_text(Bytes input);
/* Whether the text is UTF-8 without control characters, and so harmless in a terminal or log. */
bool is_safe_line(const char *text);
/* Asserts that a call has either succeeded or given a message that is one safe line. */
void assert_outcome(const void *result, const GError *error);
