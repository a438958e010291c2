/* strays.h: an abandoned migration leaves keys on a node that does not own their slot, and the
 * owner calls them absent. References to such a slot are kept until it is mended. */
#pragma once

#include "clean/shared/site.h"

/* For the start of a pass: asks each primary which other nodes' slots it has keys in. */
Task *strays_find(Task *parent, Site *site);
/* A scan of `node` has met this hash. It catches what goes astray later in the pass. */
void strays_note_hash(Site *site, const Node *node, Bytes key);
