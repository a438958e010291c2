/* put_back.h: the last look. A late save can bring a hash back between the second look and the
 * write. Spring would mend every other reference by itself, but not the session's place in an
 * index, so we add that again. */
#pragma once

#include "clean/write/writes.h"

typedef struct PutBack PutBack;

/* For the index members that `written` has just removed, or may have. NULL if there are none.
 * Otherwise `done` runs when each is dead or back, or after 8 s of trying; it is then gone. */
PutBack *put_back_start(Trial *written, Means *means, Callback done, void *data);
/* Only warns of those members, when there is no time left to look. */
void put_back_forgo(const Trial *written);
/* Ends it with that warning; `done` never runs. Accepts NULL. */
void put_back_abandon(PutBack *put_back);
