#include "config/draft.h"

#include "base/fault.h"
#include "unit.h"

#define PROPERTIES "/nonexistent/application.properties"

static void assert_value(const char *text, const char *profiles, const char *expected) {
    g_autoptr(GError) error = NULL;
    g_autoptr(Boot) boot = boot_new(PROPERTIES, bytes_of(text), profiles, &error);
    ck_assert_msg(boot, "%s", error ? error->message : "");
    g_autofree char *value = boot_value(boot, "the.key");
    ck_assert_msg(g_strcmp0(value, expected) == 0, "%s gives %s", text, value ? value : "nothing");
}

START_TEST(properties_are_read_as_java_reads_them) {
    static const char *const texts[] = {
        "the.key=a:b",
        "the.key:a:b\r",
        "  the.key \t a:b  \r\n",
        "the.key = a\\:b",
        "the.key=\\u0061:b",
        "the.key=a\\\r\n     :b",
        "\xef\xbb\xbfthe.key=a:b",
        "# comment \\\nthe.key=a:b\n!the.key=no",
        "other=c:\\\\\nthe.key=a:b\\",
        "the.key=first\nThe.K-e_y=a:b",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        assert_value(texts[i], NULL, "a:b");
}
END_TEST

START_TEST(any_escaped_value_reads_back_as_itself) {
    for (int i = 0; i < 1000; i++) {
        g_autofree char *value = unit_random_text("au \\=:#!\t\n\r", 12);
        g_autoptr(GString) text = g_string_new("key=");
        for (const char *at = value; *at; at++) {
            g_string_append(text, unit_random_below(4) ? "" : "\\\n  ");
            if (strchr("au\n\r", *at) || unit_random_below(2))
                g_string_append_printf(text, "\\u%04x", *at);
            else
                g_string_append_printf(text, "\\%c", *at);
        }
        g_autoptr(GPtrArray) documents = properties_parse(PROPERTIES, bytes_of_string(text), NULL);
        const Property *property = g_hash_table_lookup(documents->pdata[0], "key");
        ck_assert_str_eq(property->value, value);
    }
}
END_TEST

START_TEST(placeholders_nest_and_fall_back) {
    assert_value("the.key=${x.a:${x.b:c:d}}", NULL, "c:d");
    assert_value("the.key=${x.a:no}:${x.b:{tag}}\nx.a=${x.c}\nx.c=yes", NULL, "yes:{tag}");
    assert_value("the.key=${x.${x.b}}\nx.b=c\nx.c=found", NULL, "found");
    assert_value("the.key=${x.a:}", NULL, NULL);
    assert_value("the.key=a${x.a}", NULL, "a${x.a}");
    assert_value("the.key=${the.key}", NULL, "${the.key}");
}
END_TEST

START_TEST(a_document_applies_when_its_expression_holds) {
    static const struct {
        const char *expression;
        bool holds;
    } cases[] = {{"a", true},      {"c", false},       {"!c", true},   {"a & b", true},
                 {"a & c", false}, {"c | b", true},    {"c, a", true}, {"!(a | c)", false},
                 {"a&!b", false},  {"(c|a) & b", true}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *text =
            g_strconcat("spring.profiles.active=a,b\nthe.key=no\n#---\nthe.key=yes\n"
                        "spring.config.activate.on-profile=",
                        cases[i].expression, NULL);
        assert_value(text, NULL, cases[i].holds ? "yes" : "no");
    }
}
END_TEST

START_TEST(a_later_list_replaces_an_earlier_one_whole) {
    assert_value("the.key[0]=a\nthe.key[1]=b", NULL, "a,b");
    assert_value("the.key[0]=a\nthe.key[1]=b\n#---\nthe.key[0]=c", NULL, "c");
}
END_TEST

START_TEST(damaged_settings_give_a_draft_or_one_line_and_never_the_password) {
    static const char *const lines[] = {
        "spring.data.redis.url=rediss://ann:hunter2@db:6380/2",
        "spring.data.redis.url=redis://hunter2@db",
        "spring.data.redis.password=${x.a:hunter2}",
        "spring.redis.host=${x.host:db}",
        "spring.data.redis.database=3",
        "spring.data.redis.cluster.nodes=a:1,::1:2",
        "spring.data.redis.sentinel.nodes[0]=a:1",
        "spring.data.redis.sentinel.master=main",
        "spring.session.redis.namespace={shop}",
        "x.host=${x.host}${x.host}",
        "#---\nspring.config.activate.on-profile=!(a & b)",
    };
    guint drafted = 0;
    for (int i = 0; i < 1000; i++) {
        g_autoptr(GString) text = g_string_new(NULL);
        for (int count = 0; count < 4; count++) {
            g_autofree char *noise = unit_random_text("a1:${}(,#\"\xff", unit_random_below(2) * 3);
            g_string_append_printf(text, "%s%s\n", lines[unit_random_below(G_N_ELEMENTS(lines))],
                                   noise);
        }
        g_autoptr(GError) error = NULL;
        g_autoptr(Boot) boot = boot_new(PROPERTIES, bytes_of_string(text), NULL, &error);
        g_autoptr(GPtrArray) notes = g_ptr_array_new_with_free_func(g_free);
        g_autofree char *yaml = boot ? draft_config(boot, notes, &error) : NULL;
        drafted += yaml != NULL;
        ck_assert(yaml ||
                  (g_error_matches(error, FAULT, FAULT_CONFIG) && !strchr(error->message, '\n')));
        ck_assert_msg(!strstr(yaml ? yaml : error->message, "hunter2"), "%s", text->str);
    }
    ck_assert_uint_gt(drafted, 200);
}
END_TEST

UNIT_SUITE(boot) {
    tcase_add_test(tests, properties_are_read_as_java_reads_them);
    tcase_add_test(tests, any_escaped_value_reads_back_as_itself);
    tcase_add_test(tests, placeholders_nest_and_fall_back);
    tcase_add_test(tests, a_document_applies_when_its_expression_holds);
    tcase_add_test(tests, a_later_list_replaces_an_earlier_one_whole);
    tcase_add_test(tests, damaged_settings_give_a_draft_or_one_line_and_never_the_password);
}
