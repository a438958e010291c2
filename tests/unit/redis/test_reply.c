#include "base/fault.h"
#include "redis/reply.h"
#include "samples.h"

#include <string.h>

static redisReply text_reply(int type, const char *text) {
    return (redisReply){.type = type, .str = (char *)text, .len = strlen(text)};
}

static GError *error_for(const char *text) {
    redisReply value = text_reply(REDIS_REPLY_ERROR, text);
    return reply_error(
        &(Reply){reply_classify(&value), &value, .command = "GET", .node_name = "n"});
}

START_TEST(errors_are_classified_by_their_words) {
    static const struct {
        const char *text;
        ReplyStatus status;
    } cases[] = {
        {"MOVED 1 :7000", REPLY_ELSEWHERE},
        {"ASK 1 h:7000", REPLY_ELSEWHERE},
        {"READONLY You can't write against a read only replica.", REPLY_ELSEWHERE},
        {"NOPERM this user has no permissions to run the 'scan' command", REPLY_DENIED},
        {"ERR The user executing the script can't run this command", REPLY_DENIED},
        {"ERR unknown command 'CONFIG', with args beginning with: 'GET'", REPLY_UNSUPPORTED},
        {"ERR Error running script (call to f_1): @user_script:1: -OOM command", REPLY_BUSY},
        {"BUSY Redis is busy running a script.", REPLY_BUSY},
        {"BUSYKEY Target key name already exists.", REPLY_ERROR},
        {"WRONGTYPE Operation against a key holding the wrong kind of value", REPLY_WRONG_TYPE},
        {"ERR no such key", REPLY_NO_KEY},
        {"", REPLY_ERROR},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        redisReply error = text_reply(REDIS_REPLY_ERROR, cases[i].text);
        redisReply string = text_reply(REDIS_REPLY_STRING, cases[i].text);
        ck_assert_msg(reply_classify(&error) == cases[i].status, "%s", cases[i].text);
        ck_assert_int_eq(reply_classify(&string), REPLY_OK);
    }
}
END_TEST

START_TEST(an_error_or_a_lost_reply_never_reads_as_a_value) {
    redisReply error = text_reply(REDIS_REPLY_ERROR, "none");
    const redisReply *values[] = {&error, NULL};
    gint64 number = 0;
    Bytes bytes;
    for (size_t i = 0; i < G_N_ELEMENTS(values); i++)
        ck_assert(!value_integer(values[i], &number) && !value_bytes(values[i], &bytes) &&
                  !value_is(values[i], "none") && !value_is_nil(values[i]) &&
                  !value_is_array(values[i], 0) && !value_time_ms(values[i], &number));
}
END_TEST

START_TEST(a_denial_leads_to_its_own_exit_status_and_the_acl) {
    g_autoptr(GError) error = error_for("NOPERM User u has no permissions to access the 'k' key");
    ck_assert_int_eq(error->code, FAULT_DENIED);
    ck_assert_str_eq(error->message,
                     "n refused GET: NOPERM for one of its keys (see check-config --print-acl)");
}
END_TEST

START_TEST(the_name_of_a_user_does_not_change_what_was_denied) {
    g_autoptr(GError) error =
        error_for("NOPERM User keycloak has no permissions to run the 'get' command");
    ck_assert_str_eq(error->message, "n refused GET: NOPERM (see check-config --print-acl)");
}
END_TEST

START_TEST(what_the_server_quotes_is_never_shown) {
    static const char *const pieces[] = {"ERR ",   "NOPERM ", "unknown command ",
                                         "can't ", ": ",      NULL};
    static const char *const quoted[] = {"'SECRET'", "`SECRET`", "\"SECRET\""};
    g_autoptr(GString) text = g_string_new(NULL);
    for (int trial = 0; trial < TRIALS; trial++) {
        random_pieces(text, pieces, 4);
        g_autoptr(GError) error = error_for(g_string_append(text, quoted[trial % 3])->str);
        ck_assert_msg(!strstr(error->message, "SECRET"), "%s", error->message);
    }
}
END_TEST

START_TEST(the_servers_time_is_read_in_milliseconds) {
    redisReply seconds = text_reply(REDIS_REPLY_STRING, "1767225600");
    redisReply micros = text_reply(REDIS_REPLY_STRING, "123999");
    redisReply time = {
        .type = REDIS_REPLY_ARRAY, .elements = 2, .element = (redisReply *[]){&seconds, &micros}};
    gint64 now_ms = 0;
    ck_assert(value_time_ms(&time, &now_ms));
    ck_assert_int_eq(now_ms, 1767225600123);
    seconds = text_reply(REDIS_REPLY_STRING, "9223372036854775807");
    ck_assert(!value_time_ms(&time, &now_ms));
}
END_TEST

UNIT_SUITE(reply) {
    tcase_add_test(tests, errors_are_classified_by_their_words);
    tcase_add_test(tests, an_error_or_a_lost_reply_never_reads_as_a_value);
    tcase_add_test(tests, a_denial_leads_to_its_own_exit_status_and_the_acl);
    tcase_add_test(tests, the_name_of_a_user_does_not_change_what_was_denied);
    tcase_add_test(tests, what_the_server_quotes_is_never_shown);
    tcase_add_test(tests, the_servers_time_is_read_in_milliseconds);
}
