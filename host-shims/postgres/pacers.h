/* Each monitor's pacer in shared memory. */
#ifndef POSTGRES_PACERS_H
#define POSTGRES_PACERS_H

#include "shared.h"
#include "standbys.h"

#include <tidegate/host.h>

/* Hold the lock. NULL if the table has no such monitor. */
struct named_pacer *pacers_find(struct pacer_table *, const char *monitor);

/* The rest are the worker's, which alone changes the table's names and limits. */

/* Brings the table into line with the monitors in force, and with their limits. */
void pacers_publish(struct tidegate *);

/* Sets how batches are sized, from the next pacers_publish. */
void pacers_size_batches(int64 batch_time, int64 max_batch);

/* Names the monitors that pace vacuums, from the next pacers_publish. Either may be NULL. */
void pacers_assign_vacuums(const char *manual, const char *automatic);

/* Ticks every monitor with these readings, its lag and its job's. Says whether any job has work. */
bool pacers_tick(struct tidegate *, struct tidegate_readings, const struct standbys *);

#endif
