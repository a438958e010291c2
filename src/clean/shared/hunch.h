/* hunch.h: which sessions a pass has lately seen alive. It is a Bloom filter, so it decides
 * nothing. It only sorts the questions, because EXISTS answers cheaply for a group that is all
 * alike. */
#pragma once

#include "base/bytes.h"

typedef struct Hunch Hunch;
Hunch *hunch_new(void);
void hunch_free(Hunch *hunch);
void hunch_note_alive(Hunch *hunch, Bytes id);
bool hunch_seems_alive(const Hunch *hunch, Bytes id);
