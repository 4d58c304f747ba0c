/* Which of a file's instances a command is about. */
#ifndef CLI_INSTANCE_CHOICE_H
#define CLI_INSTANCE_CHOICE_H

#include "command.h"

/* `noun` is "monitor" or "router". `name` may be NULL if the file has only one. Returns an exit
 * code, with any reason on stderr. */
int instance_choose(const struct command *, struct tidegate *, const char *path, const char *noun,
                    const char *name, char chosen[TIDEGATE_NAME_MAX + 1]);

#endif
