#include "session/redact.h"

#include <string.h>

Digest digest_of(Bytes secret) {
    g_autofree char *hex =
        g_compute_checksum_for_data(G_CHECKSUM_SHA256, (const guchar *)secret.data, secret.size);
    Digest digest;
    g_strlcpy(digest.hex, hex, sizeof digest.hex);
    return digest;
}

/* In a namespace that we were not told of, all that follows one of Spring's words is hidden. */
static bool find_secret_by_shape(Bytes key, Bytes *secret) {
    static const char *const markers[] = {
        PRINCIPAL_INDEX ":", ":sessions:expires:", ":sessions:index:", ":sessions:", ":index:"};
    if (!layout_resembles_spring(key))
        return false;
    for (size_t i = 0; i < G_N_ELEMENTS(markers); i++)
        if (bytes_split(key, bytes_of(markers[i]), NULL, secret))
            return !bytes_equal(*secret, BYTES("expirations"));
    const char *colon = memrchr(key.data, ':', key.size);
    *secret = colon ? (Bytes){colon + 1, key.size - (size_t)(colon + 1 - key.data)} : key;
    return !bytes_are_digits(*secret);
}

static bool find_secret(const Layout *layout, Bytes key, Bytes *secret) {
    KeyName name = layout_classify(layout, key);
    if (name.kind == KEY_FOREIGN)
        return find_secret_by_shape(key, secret);
    *secret = key_kind_is_index(name.kind) ? key_user(name.kind, name.subject) : name.subject;
    return name.kind != KEY_BUCKET && name.kind != KEY_EXPIRATIONS;
}

char *redact_key(const Layout *layout, Bytes key) {
    Bytes secret;
    if (!find_secret(layout, key, &secret))
        return bytes_escape(key);
    size_t start = (size_t)(secret.data - key.data);
    size_t end = start + secret.size;
    g_autofree char *before = bytes_escape((Bytes){key.data, start});
    g_autofree char *after = bytes_escape((Bytes){key.data + end, key.size - end});
    return g_strconcat(before, "#", digest_of(secret).hex, after, NULL);
}
