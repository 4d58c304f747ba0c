/* All that the server knows of tidegate. */
#ifndef ADAPTER_H
#define ADAPTER_H

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

#define WORKERS 8

/* Succeeds on a broken file too: the job then waits until the file is mended. */
bool adapter_open(const char *config_path);

/* Runs the job on a thread, ticks and serves operators, until one of `signals` other than SIGHUP
 * comes. SIGHUP reloads. At the end it closes the library. */
bool adapter_run(void *(*job)(void *), int admin_listener, const sigset_t *signals);

/* A worker calls these around each of its requests. They take no lock. */
void adapter_request_began(int worker);
void adapter_request_ended(int worker);

/* Reports the last batch, waits for the next and gives its size. 0 means stop. */
int64_t adapter_next_batch(int64_t done, int64_t remaining);

#endif
