/* The background job. */
#ifndef BACKFILL_H
#define BACKFILL_H

/* A thread that fills in the table. It ends when that is done, or when the server stops. */
void *backfill_run(void *unused);

#endif
