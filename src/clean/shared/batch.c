#include "clean/shared/batch.h"

#include <stdint.h>
#include <string.h>

/* A packed suspect is its traits, a byte of these flags, and the parts that they call for. */
enum {
    HAS_SCOPE = 1 << 0,   /* Or else it has the previous suspect's. */
    HAS_SUBJECT = 1 << 1, /* Likewise. */
    ID_IS_SUBJECT = 1 << 2,
    ID_IN_MEMBER = 1 << 3, /* Then its offset and size follow, in place of its bytes. */
};

enum {
    BATCH_OVERHEAD = 256,
    /* Just short of a size that the string doubles to, so that none of it is wasted. */
    FULL_AT = 32 * 1024 - 512,
};

Batch *batch_new(int database) {
    Batch *batch = g_new(Batch, 1);
    Micros now = clock_now();
    *batch = (Batch){
        .database = database, .packed = g_string_new(NULL), .noticed_at = now, .opened_at = now};
    return batch;
}

void batch_free(Batch *batch) {
    g_string_free(batch->packed, TRUE);
    g_free(batch->suspects);
    g_clear_pointer(&batch->kept, g_string_chunk_free);
    g_free(batch);
}

bool batch_is_full(const Batch *batch) {
    return batch->packed->len >= FULL_AT;
}

size_t batch_weight(const Batch *batch) {
    return BATCH_OVERHEAD + batch->packed->allocated_len;
}

Bytes batch_keep(Batch *batch, Bytes bytes) {
    if (!batch->kept)
        batch->kept = g_string_chunk_new(1024);
    return (Bytes){g_string_chunk_insert_len(batch->kept, bytes.data, (gssize)bytes.size),
                   bytes.size};
}

static char *put(char *at, const void *data, size_t size) {
    return size > 0 ? (char *)memcpy(at, data, size) + size : at;
}

static const char *take(const char *at, void *data, size_t size) {
    memcpy(data, at, size);
    return at + size;
}

/* Nearly every size fits one byte. */
static char *put_size(char *at, size_t size) {
    *at++ = (char)MIN(size, G_MAXUINT8);
    return size < G_MAXUINT8 ? at : put(at, &size, sizeof size);
}

static const char *take_size(const char *at, size_t *size) {
    *size = (guint8)*at++;
    return *size < G_MAXUINT8 ? at : take(at, size, sizeof *size);
}

static char *put_bytes(char *at, Bytes bytes) {
    return put(put_size(at, bytes.size), bytes.data, bytes.size);
}

static const char *take_bytes(const char *at, Bytes *bytes) {
    bytes->data = take_size(at, &bytes->size);
    return bytes->data + bytes->size;
}

void batch_add(Batch *batch, const Suspect *suspect) {
    GString *packed = batch->packed;
    Bytes last_subject = {packed->str + batch->last_subject_at, batch->last_subject_size};
    size_t id_offset = (uintptr_t)suspect->id.data - (uintptr_t)suspect->member.data;
    guint8 form = (suspect->scope != batch->last_scope ? HAS_SCOPE : 0) |
                  (bytes_equal(suspect->subject, last_subject) ? 0 : HAS_SUBJECT);
    if (bytes_equal(suspect->id, suspect->subject))
        form |= ID_IS_SUBJECT;
    else if (suspect->id.size <= suspect->member.size &&
             id_offset <= suspect->member.size - suspect->id.size)
        form |= ID_IN_MEMBER;

    size_t start = packed->len;
    size_t most = sizeof *suspect + suspect->subject.size + suspect->member.size + suspect->id.size;
    char *at = g_string_set_size(packed, start + most)->str + start;
    at = put(put(at, &suspect->traits, sizeof suspect->traits), &form, sizeof form);
    if (form & HAS_SCOPE)
        at = put(at, (const void *)&suspect->scope, sizeof(Scope *));
    if (form & HAS_SUBJECT) {
        at = put_bytes(at, suspect->subject);
        batch->last_subject_size = suspect->subject.size;
        batch->last_subject_at = (size_t)(at - packed->str) - suspect->subject.size;
    }
    at = put_bytes(at, suspect->member);
    if (form & ID_IN_MEMBER)
        at = put_size(put_size(at, id_offset), suspect->id.size);
    else if (!(form & ID_IS_SUBJECT))
        at = put_bytes(at, suspect->id);
    g_string_truncate(packed, (size_t)(at - packed->str));
    batch->last_scope = suspect->scope;
    batch->count++;
}

void batch_unpack(Batch *batch) {
    const char *at = batch->packed->str;
    Suspect suspect = {.subject = BYTES("")};
    batch->suspects = g_new(Suspect, batch->count + 1);
    for (guint i = 0; i < batch->count; i++) {
        guint8 form = 0;
        size_t id_offset = 0;
        at = take(take(at, &suspect.traits, sizeof suspect.traits), &form, sizeof form);
        if (form & HAS_SCOPE)
            at = take(at, (void *)&suspect.scope, sizeof(Scope *));
        if (form & HAS_SUBJECT)
            at = take_bytes(at, &suspect.subject);
        at = take_bytes(at, &suspect.member);
        if (form & ID_IN_MEMBER) {
            at = take_size(take_size(at, &id_offset), &suspect.id.size);
            suspect.id.data = suspect.member.data + id_offset;
        } else if (form & ID_IS_SUBJECT) {
            suspect.id = suspect.subject;
        } else {
            at = take_bytes(at, &suspect.id);
        }
        suspect.fate = FATE_PENDING;
        batch->suspects[i] = suspect;
    }
}

const Suspect *batch_first_pending(const Batch *batch) {
    FOR_EACH_PENDING (suspect, batch)
        return suspect;
    return NULL;
}
