#ifndef CLI_RUN_WATCHDOG_PROCESS_H
#define CLI_RUN_WATCHDOG_PROCESS_H

#include "run/watchdog_link.h"

_Noreturn void watchdog_main(struct watchdog *);

#endif
