#include "clean/shared/hunch.h"

enum {
    /* Wrong for one id in a thousand with 100,000 sessions, and still of use with a million. */
    WORD_COUNT = 1 << 17,
    BITS_PER_ID = 3,
};

/* An id's bits share a word, so that it costs one cache miss. */
struct Hunch {
    guint64 words[WORD_COUNT];
};

Hunch *hunch_new(void) {
    return g_new0(Hunch, 1);
}

void hunch_free(Hunch *hunch) {
    g_free(hunch);
}

static guint64 bits_of(guint64 fingerprint) {
    guint64 bits = 0;
    fingerprint /= WORD_COUNT;
    for (int i = 0; i < BITS_PER_ID; i++, fingerprint /= 64)
        bits |= G_GUINT64_CONSTANT(1) << (fingerprint % 64);
    return bits;
}

void hunch_note_alive(Hunch *hunch, Bytes id) {
    guint64 fingerprint = bytes_fingerprint(id);
    hunch->words[fingerprint % WORD_COUNT] |= bits_of(fingerprint);
}

bool hunch_seems_alive(const Hunch *hunch, Bytes id) {
    guint64 fingerprint = bytes_fingerprint(id);
    guint64 bits = bits_of(fingerprint);
    return (hunch->words[fingerprint % WORD_COUNT] & bits) == bits;
}
