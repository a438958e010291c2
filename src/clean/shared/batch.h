/* batch.h: suspects of one database that travel together. */
#pragma once

#include "clean/shared/suspect.h"

enum {
    BATCH_SIZE = 1024
};

/* The speed of a purge is how many suspects can wait at a time, so they wait tightly packed. */
typedef struct {
    int database;
    guint count;
    Suspect *suspects; /* NULL until it is unpacked. */
    Micros noticed_at; /* When its first suspect came. */
    Micros opened_at;
    Micros due;
    guint64 generation; /* In which its hashes were first found absent. */

    /* Private. */
    GString *packed;
    const Scope *last_scope;
    size_t last_subject_at;
    size_t last_subject_size;
    GStringChunk *kept;
} Batch;

Batch *batch_new(int database);
void batch_free(Batch *batch);
void batch_add(Batch *batch, const Suspect *suspect); /* Copies all of it. */
bool batch_is_full(const Batch *batch);      /* By its bytes, which is at some 700 references. */
size_t batch_weight(const Batch *batch);     /* Its bytes while it is packed. */
void batch_unpack(Batch *batch);             /* All are then pending, and no more may be added. */
Bytes batch_keep(Batch *batch, Bytes bytes); /* A copy that lasts as long as the batch. */

const Suspect *batch_first_pending(const Batch *batch); /* Or NULL. */

static inline Suspect *batch_begin(const Batch *batch) {
    return batch->suspects;
}

static inline Suspect *batch_end(const Batch *batch) {
    return batch->suspects + batch->count;
}

// NOLINTBEGIN(bugprone-macro-parentheses): `suspect` is declared here.
#define FOR_EACH_SUSPECT(suspect, batch)                                                           \
    for (Suspect *suspect = batch_begin(batch); suspect < batch_end(batch); suspect++)
#define FOR_EACH_PENDING(suspect, batch)                                                           \
    FOR_EACH_SUSPECT (suspect, batch)                                                              \
        if (suspect->fate != FATE_PENDING) {                                                       \
        } else
// NOLINTEND(bugprone-macro-parentheses)
