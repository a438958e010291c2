#include "redis/info.h"
#include "samples.h"

#define TEXT                                                                                       \
    "# Server\r\nexecutable:/a:b\r\nhz:10\r\nratio:1.5\r\n\r\n# Keyspace\r\n"                      \
    "db10:keys=7,expires=2\r\ndb2:subkeys=1,keys=3\ndbfilename:x\ndb-1:keys=1"

START_TEST(fields_and_their_parts_are_read) {
    g_autoptr(Info) info = info_parse(BYTES(TEXT));
    ck_assert(info_is(info, "executable", "/a:b"));
    ck_assert_int_eq(info_number(info, "hz", -1), 10);
    ck_assert_int_eq(info_part_number(info, "db10", "expires", -1), 2);
    ck_assert_int_eq(info_key_count(info, 2), 3);
}
END_TEST

START_TEST(what_is_absent_or_no_integer_gives_the_fallback) {
    g_autoptr(Info) info = info_parse(BYTES(TEXT));
    ck_assert_int_eq(info_number(info, "ratio", -1), -1);
    ck_assert_int_eq(info_part_number(info, "db10", "key", -1), -1);
    ck_assert_int_eq(info_number(NULL, "hz", -1), -1);
    ck_assert_int_eq(info_key_count(NULL, 0), 0);
    ck_assert_ptr_null(info_text(info, "role"));
}
END_TEST

START_TEST(databases_come_in_order_and_once_each) {
    static const char *const lines[] = {"db0:keys=1\r\n",
                                        "db3:keys=1\r\n",
                                        "db11:keys=1\r\n",
                                        "db:1\r\n",
                                        "db99999999999:keys=1\r\n",
                                        "db1x:1\n",
                                        "\n",
                                        NULL};
    g_autoptr(GString) text = g_string_new(NULL);
    for (int trial = 0; trial < TRIALS; trial++) {
        g_autoptr(Info) info = info_parse(random_pieces(text, lines, 6));
        g_autoptr(GArray) databases = g_array_new(FALSE, FALSE, sizeof(int));
        info_add_databases(info, databases);
        info_add_databases(info, databases);
        guint count = 0;
        for (int database = 0; database < 12; database++)
            if (info_key_count(info, database) > 0)
                ck_assert(count < databases->len &&
                          g_array_index(databases, int, count++) == database);
        ck_assert_uint_eq(databases->len, count);
    }
}
END_TEST

UNIT_SUITE(info) {
    tcase_add_test(tests, fields_and_their_parts_are_read);
    tcase_add_test(tests, what_is_absent_or_no_integer_gives_the_fallback);
    tcase_add_test(tests, databases_come_in_order_and_once_each);
}
