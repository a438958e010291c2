/* boot.h: an application's properties as Spring Boot would see them, with profiles applied and
 * placeholders filled in. */
#pragma once

#include "config/properties.h"

typedef struct Boot Boot;

/* `text` is the content of `path`; the files of active profiles are read from beside it. `profiles`
 * is separated by commas, or NULL to let the environment and the file choose. */
Boot *boot_new(const char *path, Bytes text, const char *profiles, GError **error);
void boot_free(Boot *boot);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Boot, boot_free)

/* Where a property, or the first item of a list, is set. NULL if it is not. */
const Property *boot_find(const Boot *boot, const char *name);
/* Its value, trimmed, with a list joined by commas. NULL if it is not set or empty. A placeholder
 * that has no value stays as "${NAME}". The caller frees it. */
char *boot_value(const Boot *boot, const char *name);

/* The profiles that are active, and those that the file names besides, as safe text. The
 * caller frees them. */
char *boot_active_profiles(const Boot *boot);
char *boot_idle_profiles(const Boot *boot);
