#include "base/units.h"

#include "unit.h"

static void assert_taken(char *text, const char *expected) {
    ck_assert_str_eq(text, expected);
    g_free(text);
}

START_TEST(a_duration_is_the_sum_of_its_parts) {
    static const struct {
        const char *text;
        Micros duration;
    } cases[] = {
        {"500ms", 500 * MILLISECOND},
        {"90s", 90 * SECOND},
        {"1h30m", 90 * MINUTE},
        {"1h 30m", 90 * MINUTE},
        {"7d", 7 * DAY},
        {"1m1ms", MINUTE + MILLISECOND},
        {"0s", 0},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        Micros duration = -1;
        ck_assert_msg(duration_parse(cases[i].text, &duration), "%s", cases[i].text);
        ck_assert_int_eq(duration, cases[i].duration);
    }
}
END_TEST

START_TEST(a_duration_that_could_be_misread_is_refused) {
    static const char *const texts[] = {
        "",     "10",   "s",      "1h30",    "-1s",
        "+1s",  "1.5h", "1M",     "1min",    "1s1h",
        "1s1s", "1w",   "36526d", "1,000ms", "99999999999999999999s"};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        ck_assert_msg(!duration_parse(texts[i], &(Micros){0}), "%s", texts[i]);
}
END_TEST

START_TEST(a_written_duration_reads_back_as_itself) {
    for (int i = 0; i < 2000; i++) {
        Micros duration = unit_random_below(400) * DAY * (i % 2) +
                          (unit_random_below(G_MAXINT32) >> unit_random_below(31)) * MILLISECOND;
        g_autofree char *text = duration_format(duration);
        Micros again = -1;
        ck_assert(duration_parse(text, &again));
        ck_assert_int_eq(again, duration);
    }
}
END_TEST

START_TEST(random_text_is_refused_or_in_range) {
    for (int i = 0; i < 5000; i++) {
        g_autofree char *text = unit_random_text("01999dhms%. -\xff", i % 2 ? 4 : 24);
        Micros duration = 0;
        double share = 0;
        if (duration_parse(text, &duration))
            ck_assert(duration >= 0 && duration <= 36525 * DAY);
        if (share_parse(text, &share))
            ck_assert(share >= 0 && share <= 1);
    }
}
END_TEST

START_TEST(a_share_needs_its_percent_sign) {
    double share = 0;
    ck_assert(share_parse("25%", &share) && share == 0.25);
    ck_assert(share_parse("12.5 %", &share) && share == 0.125);
    ck_assert(share_parse("max", &share) && share == 1);
    static const char *const texts[] = {"",    "%",    "25",   "0.25", "101%",
                                        "-1%", "1e1%", "nan%", "2,5%"};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        ck_assert_msg(!share_parse(texts[i], &share), "%s", texts[i]);
}
END_TEST

START_TEST(a_written_share_reads_back_as_itself) {
    for (int i = 0; i < 2000; i++) {
        double share = unit_random_below(1000001) / 1e6;
        g_autofree char *text = share_format(share);
        double again = -1;
        ck_assert_msg(share_parse(text, &again), "%s", text);
        ck_assert_double_eq_tol(again, share, 1e-9);
    }
}
END_TEST

START_TEST(figures_are_written_for_people) {
    assert_taken(count_format(999), "999");
    assert_taken(count_format(1234567), "1,234,567");
    assert_taken(size_format(1023), "1023 B");
    assert_taken(size_format(1536), "1.5 KiB");
    assert_taken(size_format(1024 * 1024 - 1), "1.0 MiB");
    assert_taken(size_format(G_MAXUINT64), "16.0 EiB");
    assert_taken(duration_format_roughly(40 * MILLISECOND), "40ms");
    assert_taken(duration_format_roughly(1900 * MILLISECOND), "1.9s");
    assert_taken(duration_format_roughly(200500 * MILLISECOND), "3m 20s");
    assert_taken(duration_format_roughly(2 * DAY + SECOND), "2d");
}
END_TEST

UNIT_SUITE(units) {
    tcase_add_test(tests, a_duration_is_the_sum_of_its_parts);
    tcase_add_test(tests, a_duration_that_could_be_misread_is_refused);
    tcase_add_test(tests, a_written_duration_reads_back_as_itself);
    tcase_add_test(tests, random_text_is_refused_or_in_range);
    tcase_add_test(tests, a_share_needs_its_percent_sign);
    tcase_add_test(tests, a_written_share_reads_back_as_itself);
    tcase_add_test(tests, figures_are_written_for_people);
}
