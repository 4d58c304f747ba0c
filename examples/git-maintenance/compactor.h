/* Compaction of key=value logs, as a kind of maintenance. */
#ifndef COMPACTOR_H
#define COMPACTOR_H

#include "branch.h"

#include <tidegate/host.h>

/* `branch` is the one to compact. For settling alone it may be NULL. */
struct tidegate_maintainer compactor_of(struct branch *branch);

#endif
