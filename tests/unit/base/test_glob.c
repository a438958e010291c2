#include "base/glob.h"
#include "samples.h"

#include <fnmatch.h>
#include <string.h>

/* For well-formed patterns over ASCII, the C library's rules are Redis's. */
START_TEST(well_formed_patterns_match_as_fnmatch_does) {
    static const char *const tokens[] = {"a",    "b",     "*",   "*",    "?",      "[ab]",
                                         "[^a]", "[a-c]", "\\*", "\\\\", "[\\]a]", NULL};
    g_autoptr(GString) pattern = g_string_new(NULL);
    int matches = 0;
    for (int trial = 0; trial < 10 * TRIALS; trial++) {
        g_autofree char *text = unit_random_text("aabbc*]\\", 6);
        bool matched = glob_matches(random_pieces(pattern, tokens, 5), bytes_of(text));
        ck_assert_msg(matched == (fnmatch(pattern->str, text, 0) == 0), "\"%s\" against \"%s\"",
                      pattern->str, text);
        matches += matched;
    }
    ck_assert_int_gt(matches, TRIALS);
}
END_TEST

START_TEST(odd_patterns_mean_what_they_mean_to_redis) {
    ck_assert(glob_matches(BYTES("[c-a]"), BYTES("b")));
    ck_assert(glob_matches(BYTES("[ab"), BYTES("b")));
    ck_assert(glob_matches(BYTES("a\\"), BYTES("a\\")));
    ck_assert(!glob_matches(BYTES("[]"), BYTES("]")));
    ck_assert(!glob_matches(BYTES("[!a]"), BYTES("b")));
    ck_assert(glob_matches(BYTES("a?b"), BYTES("a\0b")));
    ck_assert(!glob_matches(BYTES("?"), BYTES("é")));
}
END_TEST

START_TEST(a_literal_pattern_matches_its_own_text_alone) {
    for (int trial = 0; trial < TRIALS; trial++) {
        g_autofree char *text = unit_random_text("a*?[]\\^-", 4);
        g_autofree char *other = unit_random_text("a*?[]\\^-", 4);
        g_autoptr(GString) pattern = g_string_new(NULL);
        glob_append_literal(pattern, bytes_of(text));
        ck_assert(glob_matches(bytes_of_string(pattern), bytes_of(text)));
        ck_assert(glob_matches(bytes_of_string(pattern), bytes_of(other)) ==
                  (strcmp(text, other) == 0));
    }
}
END_TEST

START_TEST(many_stars_do_not_take_exponential_time) {
    g_autoptr(GString) pattern = g_string_new(NULL);
    g_autofree char *text = g_strnfill(5000, 'a');
    for (int i = 0; i < 100; i++)
        g_string_append(pattern, "*a");
    ck_assert(glob_matches(bytes_of_string(pattern), bytes_of(text)));
    ck_assert(!glob_matches(bytes_of_string(g_string_append_c(pattern, 'b')), bytes_of(text)));
}
END_TEST

UNIT_SUITE(glob) {
    tcase_add_test(tests, well_formed_patterns_match_as_fnmatch_does);
    tcase_add_test(tests, odd_patterns_mean_what_they_mean_to_redis);
    tcase_add_test(tests, a_literal_pattern_matches_its_own_text_alone);
    tcase_add_test(tests, many_stars_do_not_take_exponential_time);
}
