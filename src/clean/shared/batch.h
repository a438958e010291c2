/* batch.h: suspects, and the batches in which they travel. */
#pragma once

#include "clean/ledger.h"
#include "session/verdict.h"

typedef enum {
    FATE_PENDING,  /* Goes on to the next step. */
    FATE_SETTLED,  /* Kept or written: nothing more to do. */
    FATE_AGAIN,    /* In doubt for now: starts over from its first look. */
    FATE_GIVEN_UP, /* In doubt: left for the next pass. */
    FATE_DEFERRED, /* Over the event budget: gets another second look shortly. */
} Fate;

/* A key or member that may need a write.  */
typedef struct {
    Scope *scope;  /* NULL for a key under a TTL rule. */
    Bytes subject; /* Of its key; without a scope, the whole key. */
    Bytes member;  /* As stored. For a session hash, its maxInactiveInterval as stored. */
    Bytes id;
    guint command; /* Its place in the current round. */

    union {
        guint32 traits; /* All of the following. */
        struct {
            KeyKind kind : 4;
            Encoding encoding : 2;
            Certainty certainty : 2;
            Presence hash : 2;
            Verdict verdict : 4;
            Fate fate : 3;
            unsigned attempts : 3;
            bool is_unverified : 1; /* The watcher expects this member, but nobody has seen it. */
            bool is_sample : 1;     /* A sentinel that counts towards the check of the view. */
            bool is_only_sample : 1;
            bool had_redisson_look : 1;
            bool has_live_neighbour : 1; /* So removing it will not empty its set. */
            bool is_large : 1;
            bool has_ttl : 1;
            bool seems_alive : 1;
            bool was_removed : 1; /* Or may have been. */
        };
    };
} Suspect;
G_STATIC_ASSERT(sizeof(Suspect) == offsetof(Suspect, traits) + sizeof(guint32));

bool suspect_is_member(const Suspect *suspect);
bool suspects_share_key(const Suspect *a, const Suspect *b);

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
