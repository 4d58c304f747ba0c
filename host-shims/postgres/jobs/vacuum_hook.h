/* A call at each of the server's checks for interrupts, which a vacuum makes about once a page. */
#ifndef POSTGRES_JOBS_VACUUM_HOOK_H
#define POSTGRES_JOBS_VACUUM_HOOK_H

#include <postgres.h>

/* Says whether it wants the next check too. It never runs under a buffer lock or any other
 * lightweight lock, nor in a critical section. Interrupts are held while it runs. */
typedef bool (*vacuum_hook)(void);

/* Prepares this process, and may be repeated. False if the server has no place for the hook. */
bool vacuum_hook_install(vacuum_hook);

/* Asks for a call at the next check. Until then, the server's own cost-based delay does not sleep.
 */
void vacuum_hook_request(void);

/* Whether the server has an interrupt of its own to serve, so that the hook should return. */
bool vacuum_hook_must_return(void);

#endif
