#include "clean/shared/batch.h"
#include "samples.h"

enum {
    COUNT = 500
};

static Bytes random_part(GStringChunk *text) {
    g_autoptr(GString) scratch = g_string_new(NULL);
    Bytes part = random_bytes(scratch, unit_random_below(4) ? 3 : 600);
    return (Bytes){g_string_chunk_insert_len(text, part.data, (gssize)part.size), part.size};
}

static Suspect random_suspect(GStringChunk *text, Scope *scopes, const Suspect *previous) {
    Suspect suspect = {unit_random_below(3) ? &scopes[unit_random_below(2)] : NULL,
                       unit_random_below(2) ? previous->subject : random_part(text),
                       random_part(text), random_part(text)};
    guint32 offset = unit_random_below((guint32)suspect.member.size + 1);
    Bytes ids[] = {suspect.id,
                   suspect.subject,
                   {suspect.member.data + offset, (suspect.member.size - offset) / 2}};
    suspect.id = ids[unit_random_below(G_N_ELEMENTS(ids))];
    suspect.traits = unit_random_below(G_MAXINT32);
    suspect.fate = FATE_PENDING;
    return suspect;
}

START_TEST(suspects_come_out_as_they_went_in) {
    static Scope scopes[2];
    static Suspect added[COUNT + 1] = {{.subject = {"", 0}}};
    g_autoptr(GStringChunk) text = g_string_chunk_new(4096);
    Batch *batch = batch_new(0);
    for (size_t i = 1; i <= COUNT; i++) {
        added[i] = random_suspect(text, scopes, &added[i - 1]);
        batch_add(batch, &added[i]);
    }
    batch_unpack(batch);
    const Suspect *expected = added;
    FOR_EACH_PENDING (suspect, batch) {
        expected++;
        ck_assert_ptr_eq(suspect->scope, expected->scope);
        ck_assert_uint_eq(suspect->traits, expected->traits);
        assert_bytes(suspect->subject, expected->subject);
        assert_bytes(suspect->member, expected->member);
        assert_bytes(suspect->id, expected->id);
    }
    ck_assert_ptr_eq(expected, added + COUNT);
    batch_free(batch);
}
END_TEST

UNIT_SUITE(batch) {
    tcase_add_test(tests, suspects_come_out_as_they_went_in);
}
