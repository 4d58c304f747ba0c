/* Memory that runs out on request, for a test that CMake's no_memory_test has built. It covers
 * this tree's calls to the C library's allocators, and each piece that an arena hands out. */
#ifndef SUPPORT_NO_MEMORY_H
#define SUPPORT_NO_MEMORY_H

#include <stdbool.h>

/* Fails that one allocation from now, counted from 1. */
void memory_break(long nth);

/* Returns whether it has failed since memory_break. */
bool memory_mend(void);

/* For a group of tests: prints how many allocations were failed. Returns 0. */
int memory_report(void **state);

#endif
