/* The server's data: each row holds the smallest prime factor of its number. One lock covers it,
 * so a client waits while the job fills in a batch. */
#ifndef TABLE_H
#define TABLE_H

#include <stdint.h>

enum {
    TABLE_ROWS = 20000000
};

/* Works the answer out if the job has not yet reached that row. Rows 0 and 1 hold themselves. */
uint32_t table_read(uint32_t row);

void table_fill(uint32_t first, uint32_t count);

#endif
