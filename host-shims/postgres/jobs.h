/* Each monitor's pacer in shared memory. */
#ifndef POSTGRES_JOBS_H
#define POSTGRES_JOBS_H

#include "shared.h"
#include "standbys.h"

#include <tidegate/host.h>

/* Hold the lock. NULL if the table has no such monitor. */
struct job *job_find(struct job_table *, const char *monitor);

/* The rest are the worker's, which alone changes the table's names and limits. */

/* Brings the table into line with the monitors in force, and with their limits. */
void jobs_publish(struct tidegate *);

/* Sets how batches are sized, from the next jobs_publish. */
void jobs_size_batches(int64 batch_time, int64 max_batch);

/* Ticks every monitor with these readings, its lag and its job's. Says whether any job has work. */
bool jobs_tick(struct tidegate *, struct tidegate_readings, const struct standbys *);

#endif
