/* Putting off a fatal signal until the temporary folder is gone. */
#ifndef MIGRATION_INTERRUPT_H
#define MIGRATION_INTERRUPT_H

#include <stdbool.h>

void interrupt_catch(void);

/* Any thread may ask. */
bool interrupt_is_pending(void);

/* Dies of the signal that was caught, if any, so that the shell sees the real cause. */
void interrupt_deliver(void);

#endif
