/* samples.h: values and assertions that the tests of several rooms use. */
#pragma once

#include "base/bytes.h"
#include "unit.h"

#define SAMPLE_ID "33fdd1b6-b496-4b33-9f7d-df96679d32fe"
#define JDK_SAMPLE_ID "\xac\xed\x00\x05\x74\x00\x24" SAMPLE_ID

enum {
    TRIALS = 3000
};

/* Compares through the escaped form, so that a failure shows both sides. */
#define assert_bytes(actual, expected)                                                             \
    do {                                                                                           \
        g_autofree char *actual_text = bytes_escape(actual);                                       \
        g_autofree char *expected_text = bytes_escape(expected);                                   \
        ck_assert_str_eq(actual_text, expected_text);                                              \
    } while (0)

/* Replaces the content of `text` with up to `most` of the NULL-terminated pieces, drawn at random.
 * A parser's own tokens reach corners that random bytes never do. */
static inline Bytes random_pieces(GString *text, const char *const *pieces, guint most) {
    g_string_truncate(text, 0);
    for (guint count = unit_random_below(most + 1); count > 0; count--)
        g_string_append(text, pieces[unit_random_below(g_strv_length((char **)pieces))]);
    return bytes_of_string(text);
}

/* Replaces the content of `text` with up to `most` random bytes. */
static inline Bytes random_bytes(GString *text, guint most) {
    g_string_set_size(text, unit_random_below(most + 1));
    unit_random_fill(text->str, text->len);
    return bytes_of_string(text);
}

/* Replaces the content of `text` with `sound`, with one byte changed or its end cut off. */
static inline Bytes random_damage(GString *text, Bytes sound) {
    g_string_truncate(text, 0);
    bytes_append(text, sound);
    guint at = unit_random_below((guint32)sound.size);
    if (unit_random_below(2))
        g_string_truncate(text, at);
    else
        unit_random_fill(text->str + at, 1);
    return bytes_of_string(text);
}
