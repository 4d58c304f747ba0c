/* The TIDEGATE command and its subcommands. */
#ifndef REDIS_COMMANDS_H
#define REDIS_COMMANDS_H

#include "api.h"

bool commands_register(struct context *);

#endif
