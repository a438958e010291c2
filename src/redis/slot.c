#include "redis/slot.h"

/* CRC-16/XMODEM, which none of our libraries offers. */
static guint16 checksum(Bytes bytes) {
    static guint16 table[256];
    if (!table[1]) {
        for (guint byte = 0; byte < 256; byte++) {
            guint crc = byte << 8;
            for (int bit = 0; bit < 8; bit++)
                crc = crc & 0x8000 ? (crc << 1) ^ 0x1021 : crc << 1;
            table[byte] = (guint16)crc;
        }
    }
    guint16 crc = 0;
    for (size_t i = 0; i < bytes.size; i++)
        crc = (guint16)(crc << 8) ^ table[(crc >> 8) ^ (guchar)bytes.data[i]];
    return crc;
}

guint slot_of_key(Bytes key) {
    Bytes tag;
    bool is_tagged = bytes_split(key, BYTES("{"), NULL, &tag) &&
                     bytes_split(tag, BYTES("}"), &tag, NULL) && tag.size > 0;
    return checksum(is_tagged ? tag : key) % SLOT_COUNT;
}

guint slot_tag(guint slot) {
    static guint tags[SLOT_COUNT];
    static guint tried;
    while (tags[slot] == 0) {
        char text[16];
        g_snprintf(text, sizeof text, "%u", ++tried);
        guint *tag = &tags[slot_of_key(bytes_of(text))];
        if (*tag == 0)
            *tag = tried;
    }
    return tags[slot];
}
