#include "backfill.h"

#include "adapter.h"
#include "table.h"

void *backfill_run(void *unused)
{
    int64_t next_row = 0;
    int64_t batch = 0;

    while ((batch = adapter_next_batch(batch, TABLE_ROWS - next_row)) > 0) {
        table_fill((uint32_t)next_row, (uint32_t)batch);
        next_row += batch;
    }
    return unused;
}
