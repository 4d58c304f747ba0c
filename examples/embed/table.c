#include "table.h"

#include <pthread.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static uint32_t factors[TABLE_ROWS];

static uint32_t smallest_factor(uint32_t number)
{
    for (uint32_t factor = 2; factor * factor <= number; factor++)
        if (number % factor == 0)
            return factor;
    return number;
}

uint32_t table_read(uint32_t row)
{
    pthread_mutex_lock(&lock);
    uint32_t factor = factors[row];
    pthread_mutex_unlock(&lock);
    return factor ? factor : smallest_factor(row);
}

void table_fill(uint32_t first, uint32_t count)
{
    pthread_mutex_lock(&lock);
    for (uint32_t row = first; row < first + count; row++)
        factors[row] = smallest_factor(row);
    pthread_mutex_unlock(&lock);
}
