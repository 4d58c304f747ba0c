/* The subcommands that belong to no job: the monitor's controls, reports and RELOAD. */
#ifndef REDIS_CONTROLS_H
#define REDIS_CONTROLS_H

#include "commands.h"

extern const struct subcommand control_subcommands[];

#endif
