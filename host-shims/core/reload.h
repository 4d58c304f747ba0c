#ifndef CORE_RELOAD_H
#define CORE_RELOAD_H

#include "sharing.h"

/* Zeros for a file that is not there. */
struct stamp stamp_of(const char *path);

#endif
