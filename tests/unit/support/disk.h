/* A disk under SQLite that fails on request. It skips real syncs, which only a power cut would
 * notice, so that tests with many commits stay quick. */
#ifndef SUPPORT_DISK_H
#define SUPPORT_DISK_H

#include <stdbool.h>

enum disk_fault {
    DISK_FULL,
    DISK_BAD_WRITE,
    DISK_BAD_SYNC,
    DISK_BAD_TRUNCATE,
    DISK_DEAD, /* all three calls */
    DISK_FAULT_COUNT,
};

/* Call it once, before any store is opened. */
void disk_install(void);

/* Fails the `nth` call of that kind from now, counted from 1, and if it `persists` all later ones.
 */
void disk_break(enum disk_fault, long nth, bool persists);

/* Runs `during` in the next sync, on the thread that syncs. */
void disk_interrupt_sync(void (*during)(void));

/* Returns whether any call has failed since disk_break. */
bool disk_mend(void);

#endif
