#include "samples.h"

START_TEST(a_nul_is_a_byte_like_any_other) {
    ck_assert(!bytes_equal(BYTES("a\0b"), BYTES("a\0c")));
    ck_assert(!bytes_equal(BYTES("a\0"), BYTES("a")));
    ck_assert(bytes_contains(BYTES("a\0b:c"), BYTES(":c")));
    ck_assert_uint_ne(bytes_fingerprint(BYTES("a\0")), bytes_fingerprint(BYTES("a")));
}
END_TEST

START_TEST(an_end_that_is_not_there_is_not_stripped) {
    Bytes bytes = BYTES("abc");
    ck_assert(!bytes_strip_prefix(&bytes, BYTES("abcd")));
    ck_assert(!bytes_strip_suffix(&bytes, BYTES("ab")));
    assert_bytes(bytes, BYTES("abc"));
    ck_assert(bytes_strip_prefix(&bytes, BYTES("a")) && bytes_strip_suffix(&bytes, BYTES("c")));
    assert_bytes(bytes, BYTES("b"));
}
END_TEST

START_TEST(fields_are_those_that_glib_splits) {
    for (int trial = 0; trial < TRIALS; trial++) {
        g_autofree char *text = unit_random_text("ab,", 10);
        g_auto(GStrv) expected = g_strsplit(text, ",", -1);
        guint count = 0;
        Bytes field;
        for (Bytes rest = bytes_of(text); bytes_next_field(&rest, ',', &field); count++)
            assert_bytes(field, bytes_of(expected[count]));
        ck_assert_uint_eq(count + (guint)g_str_has_suffix(text, ","), g_strv_length(expected));
    }
}
END_TEST

START_TEST(every_integer_is_read_back) {
    for (int trial = 0; trial < TRIALS; trial++) {
        gint64 number = trial == 0 ? G_MININT64 : G_MAXINT64;
        if (trial > 1)
            unit_random_fill(&number, sizeof number);
        g_autofree char *text = g_strdup_printf("%" G_GINT64_FORMAT, number);
        gint64 read = 0;
        ck_assert(bytes_to_integer(bytes_of(text), &read));
        ck_assert_int_eq(read, number);
    }
}
END_TEST

START_TEST(only_a_whole_integer_in_range_is_read) {
    const Bytes refused[] = {BYTES(""),    BYTES("-"),   BYTES(" 1"),
                             BYTES("1 "),  BYTES("1.0"), BYTES("1\0"),
                             BYTES("0x1"), BYTES("1e3"), BYTES("9223372036854775808")};
    gint64 number = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(refused); i++)
        ck_assert_msg(!bytes_to_integer(refused[i], &number), "read \"%s\"", refused[i].data);
}
END_TEST

START_TEST(escaping_shows_letters_and_hides_controls) {
    g_autofree char *text = bytes_escape(BYTES("é\\\0\n\x1b[2J\xff\xc2\x9b\xe2\x80\xae"));
    ck_assert_str_eq(text, "é\\\\\\x00\\x0a\\x1b[2J\\xff\\xc2\\x9b\\xe2\\x80\\xae");
}
END_TEST

static Bytes unescape(const char *text, GString *plain) {
    g_string_truncate(plain, 0);
    for (; *text; text++) {
        if (g_str_has_prefix(text, "\\x")) {
            text += 3;
            g_string_append_c(
                plain, (char)(g_ascii_xdigit_value(text[-1]) * 16 + g_ascii_xdigit_value(text[0])));
        } else {
            text += *text == '\\';
            g_string_append_c(plain, *text);
        }
    }
    return bytes_of_string(plain);
}

START_TEST(any_bytes_escape_to_printable_text_and_nothing_is_lost) {
    g_autoptr(GString) raw = g_string_new(NULL);
    g_autoptr(GString) back = g_string_new(NULL);
    for (int trial = 0; trial < TRIALS; trial++) {
        g_autofree char *text = bytes_escape(random_bytes(raw, 24));
        ck_assert(g_utf8_validate(text, -1, NULL));
        for (const char *at = text; *at; at = g_utf8_next_char(at))
            ck_assert(g_unichar_isprint(g_utf8_get_char(at)));
        ck_assert(bytes_equal(unescape(text, back), bytes_of_string(raw)));
    }
}
END_TEST

UNIT_SUITE(bytes) {
    tcase_add_test(tests, a_nul_is_a_byte_like_any_other);
    tcase_add_test(tests, an_end_that_is_not_there_is_not_stripped);
    tcase_add_test(tests, fields_are_those_that_glib_splits);
    tcase_add_test(tests, every_integer_is_read_back);
    tcase_add_test(tests, only_a_whole_integer_in_range_is_read);
    tcase_add_test(tests, escaping_shows_letters_and_hides_controls);
    tcase_add_test(tests, any_bytes_escape_to_printable_text_and_nothing_is_lost);
}
