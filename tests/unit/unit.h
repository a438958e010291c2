/* unit.h: what every unit test file shares. All of them link into one program, unit-tests.
 *
 *     START_TEST(a_duration_needs_a_unit) {
 *         ck_assert(...);
 *     }
 *     END_TEST
 *
 *     UNIT_SUITE(units) {
 *         tcase_add_test(tests, a_duration_needs_a_unit);
 *     }
 *
 * CK_RUN_SUITE=units runs one suite, and UNIT_SEED=N changes the random input. */
#pragma once

#include <check.h>
#include <glib.h>

/* Defines and registers a file's suite. The body adds its tests to the TCase `tests`. */
#define UNIT_SUITE(name)                                                                           \
    static void add_##name##_tests(TCase *tests);                                                  \
    __attribute__((constructor)) static void register_##name##_suite(void) {                       \
        unit_register(#name, add_##name##_tests);                                                  \
    }                                                                                              \
    static void add_##name##_tests(TCase *tests)

void unit_register(const char *name, void (*add_tests)(TCase *tests));

/* Random input. The generator is seeded again before each test, so a failure repeats. */
GRand *unit_random(void);
/* From 0 to limit - 1. */
guint32 unit_random_below(guint32 limit);
void unit_random_fill(void *buffer, size_t size);
/* Up to max_length bytes drawn from alphabet. The caller frees the result. */
char *unit_random_text(const char *alphabet, size_t max_length);
