#include "unit.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Only a hang should reach this, even under sanitizers on a busy machine. */
enum {
    TEST_TIMEOUT_S = 120
};

static SRunner *runner;
static GRand *generator;
static guint32 seed = 1;

static void reseed(void) {
    g_rand_set_seed(generator, seed);
}

void unit_register(const char *name, void (*add_tests)(TCase *tests)) {
    TCase *tests = tcase_create(name);
    tcase_set_timeout(tests, TEST_TIMEOUT_S);
    tcase_add_checked_fixture(tests, reseed, NULL);
    add_tests(tests);

    Suite *suite = suite_create(name);
    suite_add_tcase(suite, tests);
    if (runner)
        srunner_add_suite(runner, suite);
    else
        runner = srunner_create(suite);
}

GRand *unit_random(void) {
    return generator;
}

guint32 unit_random_below(guint32 limit) {
    return (guint32)(((guint64)g_rand_int(generator) * limit) >> 32);
}

void unit_random_fill(void *buffer, size_t size) {
    for (size_t i = 0; i < size; i++)
        ((guint8 *)buffer)[i] = (guint8)g_rand_int(generator);
}

char *unit_random_text(const char *alphabet, size_t max_length) {
    size_t length = unit_random_below((guint32)max_length + 1);
    char *text = g_malloc0(length + 1);
    for (size_t i = 0; i < length; i++)
        text[i] = alphabet[unit_random_below((guint32)strlen(alphabet))];
    return text;
}

int main(void) {
    const char *chosen_seed = getenv("UNIT_SEED");
    guint64 number = seed;
    if (chosen_seed &&
        !g_ascii_string_to_unsigned(chosen_seed, 10, 0, G_MAXUINT32, &number, NULL)) {
        fprintf(stderr, "UNIT_SEED must be a number from 0 to %u\n", G_MAXUINT32);
        return EXIT_FAILURE;
    }
    seed = (guint32)number;
    generator = g_rand_new_with_seed(seed);
    g_log_set_always_fatal(G_LOG_LEVEL_CRITICAL | G_LOG_LEVEL_WARNING);

    if (!runner)
        runner = srunner_create(NULL);
    srunner_run_all(runner, CK_ENV);
    int failed = srunner_ntests_failed(runner);
    srunner_free(runner);
    g_rand_free(generator);
    return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
