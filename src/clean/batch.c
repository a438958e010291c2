#include "clean/batch.h"

#include <stdint.h>

enum {
    TEXT_BLOCK = 4096
};

bool suspect_is_member(const Suspect *suspect) {
    return key_kind_lists_sessions(suspect->kind);
}

bool suspects_share_key(const Suspect *a, const Suspect *b) {
    return a->kind == b->kind && a->scope == b->scope && bytes_equal(a->subject, b->subject);
}

Batch *batch_new(int database) {
    Batch *batch = g_new(Batch, 1);
    Micros now = clock_now();
    *batch = (Batch){.database = database,
                     .suspects = g_array_sized_new(FALSE, FALSE, sizeof(Suspect), 4),
                     .text = g_string_chunk_new(TEXT_BLOCK),
                     .weight = TEXT_BLOCK,
                     .noticed_at = now,
                     .opened_at = now};
    return batch;
}

void batch_free(Batch *batch) {
    g_array_unref(batch->suspects);
    g_string_chunk_free(batch->text);
    g_free(batch);
}

Bytes batch_keep(Batch *batch, Bytes bytes) {
    if (bytes.size == 0)
        return BYTES("");
    return (Bytes){g_string_chunk_insert_len(batch->text, bytes.data, (gssize)bytes.size),
                   bytes.size};
}

/* If `part` lies inside `whole`, points it to the same place in `copy`. */
static bool relocate(Bytes *part, Bytes whole, Bytes copy) {
    uintptr_t offset = (uintptr_t)part->data - (uintptr_t)whole.data;
    if (part->size > whole.size || offset > whole.size - part->size)
        return false;
    part->data = copy.data + offset;
    return true;
}

void batch_add(Batch *batch, const Suspect *suspect) {
    Suspect copy = *suspect;
    const Suspect *previous = batch->suspects->len > 0 ? batch_end(batch) - 1 : NULL;
    bool is_shared = previous && suspects_share_key(previous, suspect);
    copy.subject = is_shared ? previous->subject : batch_keep(batch, suspect->subject);
    copy.member = batch_keep(batch, suspect->member);
    if (!relocate(&copy.id, suspect->member, copy.member) &&
        !relocate(&copy.id, suspect->subject, copy.subject)) {
        copy.id = batch_keep(batch, suspect->id);
        batch->weight += copy.id.size;
    }
    copy.fate = FATE_PENDING;
    batch->weight += sizeof copy + copy.member.size + (is_shared ? 0 : copy.subject.size);
    g_array_append_val(batch->suspects, copy);
}
