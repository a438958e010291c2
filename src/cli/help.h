/* help.h: --help and shell completion, both from the table of commands. */
#pragma once

#include "cli/command.h"

void help_print_overview(void);
void help_print_command(const Command *command);

/* What may follow `words`, the arguments before the one being typed: a line for each candidate,
 * with a tab and its description. The line "FILE" stands for the names of files. */
void help_print_completions(char **words);
