#include "base/fault.h"
#include "base/loop.h"
#include "base/task.h"
#include "unit.h"

#include <signal.h>

/* What has happened, one word after another. */
static char story[100];
#define WORD(literal) ((char *)(literal))

static void tell(void *word) {
    g_strlcat(story, word, sizeof story);
}

static void tell_done(void *word, const GError *error G_GNUC_UNUSED) {
    tell(word);
}

static void finish(void *task) {
    task_finish(task, NULL);
}

/* Timers run in the order in which they fall due, so all that were due sooner have run. */
static void let_pass(Micros delay) {
    Task *task = task_new(NULL, NULL, NULL);
    timer_start(timer_new(task, finish, task), delay);
    task_wait(task, NULL);
}

static void assert_story(const char *expected) {
    task_collect();
    loop_close();
    ck_assert_str_eq(story, expected);
    story[0] = '\0';
}

START_TEST(an_end_is_reported_once_and_later_and_then_the_state_is_freed) {
    Task *task = task_new(NULL, WORD("freed"), tell);
    task_on_done(task, tell_done, WORD("done "));
    task_finish(task, NULL);
    task_finish(task, g_error_new_literal(FAULT, FAULT_USAGE, "too late"));
    tell(WORD("returned "));
    let_pass(MILLISECOND);
    assert_story("returned done freed");
}
END_TEST

START_TEST(cancelling_silences_a_task_that_has_already_finished) {
    Task *task = task_new(NULL, WORD("freed"), tell);
    task_on_done(task, tell_done, WORD("done "));
    task_finish(task, NULL);
    task_cancel(task);
    assert_story("freed");
}
END_TEST

START_TEST(children_end_silently_with_their_parent_and_are_freed_first) {
    Task *parent = task_new(NULL, WORD("parent"), tell);
    Task *child = task_new(parent, WORD("child "), tell);
    Task *grandchild = task_new(child, WORD("grandchild "), tell);
    task_on_done(child, tell_done, WORD("done "));
    timer_start(timer_new(grandchild, tell, WORD("rang ")), 0);
    task_finish(parent, NULL);
    ck_assert(task_has_ended(grandchild));
    let_pass(MILLISECOND);
    assert_story("grandchild child parent");
}
END_TEST

START_TEST(the_child_of_an_ended_task_never_runs) {
    Task *parent = task_new(NULL, NULL, NULL);
    task_cancel(parent);
    Task *child = task_new(parent, WORD("freed"), tell);
    timer_start(timer_new(child, tell, WORD("rang ")), 0);
    let_pass(MILLISECOND);
    assert_story("freed");
}
END_TEST

START_TEST(waiting_hands_over_the_error) {
    Task *task = task_new(NULL, NULL, NULL);
    g_autoptr(GError) error = NULL;
    task_finish(task, g_error_new_literal(FAULT, FAULT_DENIED, "no"));
    ck_assert(!task_wait(task, &error));
    ck_assert(g_error_matches(error, FAULT, FAULT_DENIED));
    assert_story("");
}
END_TEST

START_TEST(a_timer_rings_once_at_its_latest_start) {
    Task *task = task_new(NULL, NULL, NULL);
    Timer *postponed = timer_new(task, tell, WORD("postponed "));
    Timer *stopped = timer_new(task, tell, WORD("stopped "));
    Timer *kept = timer_new(task, tell, WORD("kept"));
    timer_start(postponed, 0);
    timer_start(postponed, HOUR);
    timer_start(stopped, 0);
    timer_stop(stopped);
    timer_start(kept, HOUR);
    timer_start_within(kept, 0);
    timer_start_within(kept, HOUR);
    let_pass(5 * MILLISECOND);
    task_cancel(task);
    assert_story("kept");
}
END_TEST

START_TEST(a_lent_timer_is_taken_back_when_its_task_ends) {
    Task *task = task_new(NULL, NULL, NULL);
    Timer *place = NULL;
    timer_lend(timer_new(task, tell, WORD("rang")), &place);
    ck_assert_ptr_nonnull(place);
    task_cancel(task);
    ck_assert_ptr_null(place);
    assert_story("");
}
END_TEST

START_TEST(a_signal_reaches_its_task_through_the_loop) {
    Task *task = task_new(NULL, WORD("freed"), tell);
    task_on_signal(task, SIGUSR1, finish, task);
    ck_assert_int_eq(raise(SIGUSR1), 0);
    ck_assert(!task_has_ended(task));
    ck_assert(task_wait(task, NULL));
    assert_story("freed");
}
END_TEST

UNIT_SUITE(task) {
    tcase_add_test(tests, an_end_is_reported_once_and_later_and_then_the_state_is_freed);
    tcase_add_test(tests, cancelling_silences_a_task_that_has_already_finished);
    tcase_add_test(tests, children_end_silently_with_their_parent_and_are_freed_first);
    tcase_add_test(tests, the_child_of_an_ended_task_never_runs);
    tcase_add_test(tests, waiting_hands_over_the_error);
    tcase_add_test(tests, a_timer_rings_once_at_its_latest_start);
    tcase_add_test(tests, a_lent_timer_is_taken_back_when_its_task_ends);
    tcase_add_test(tests, a_signal_reaches_its_task_through_the_loop);
}
