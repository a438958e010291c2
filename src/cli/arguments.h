/* arguments.h: from the words of a command line to a command, its flags and its overrides.
 * No error repeats a value: a URL or password may have been typed anywhere. */
#pragma once

#include "cli/command.h"

extern const Command *const commands[]; /* Ends in NULL. */
const Command *command_find(const char *name, GError **error);
/* Of Flag: its own, and then those that commands share. The caller frees the array. */
GPtrArray *command_flags(const Command *command);

typedef struct {
    GHashTable *flags; /* From the name of each one given to its values, or to NULL for a switch. */
    char *url;
    char *operand;
    GArray *overrides;
    ConfigSource source;
} Arguments;

/* `words` starts with the command's name. With --help, nothing else is required. */
Arguments *arguments_parse(const Command *command, char **words, GError **error);
void arguments_free(Arguments *arguments);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Arguments, arguments_free)
