/* Pacing VACUUM and autovacuum with the monitors that the file names. */
#ifndef POSTGRES_JOBS_VACUUM_H
#define POSTGRES_JOBS_VACUUM_H

#include <postgres.h>

#include <nodes/nodes.h>

void vacuum_install(void);

/* Call these around each top-level utility command. An error needs no call of the second. */
void vacuum_begin_command(const Node *command);
void vacuum_end_command(void);

#endif
