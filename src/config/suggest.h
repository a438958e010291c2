/* suggest.h: what to say about a name that we do not know. */
#pragma once

#include <glib.h>

/* "unknown option '--dryrun'; did you mean '--dry-run'?", or else it ends in `advice`. `known`
 * holds strings. What is not shaped like a name is left out, as it may be a secret in the wrong
 * place. The caller frees the result. */
char *unknown_name_message(const char *what, const char *name, const GPtrArray *known,
                           const char *advice);
