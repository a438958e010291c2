/* draft.h: our configuration for a Spring Boot application, from its own settings. */
#pragma once

#include "config/boot.h"

/* YAML that loads as it is, and holds no password. What is left for the user to do stands in
 * comments, and is also added to `notes` as strings. The caller frees the result. */
char *draft_config(const Boot *boot, GPtrArray *notes, GError **error);
