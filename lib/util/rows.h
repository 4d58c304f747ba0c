/* Walking a table of settings or metrics. */
#ifndef LIB_UTIL_ROWS_H
#define LIB_UTIL_ROWS_H

/* Steps by each row's own size, which differs in a table built for another ABI minor. */
#define EACH_ROW(type, row, table)                                                                 \
    for (const type *(row) = (table); (row) && (row)->size;                                        \
         (row) = (const type *)(const void *)((const char *)(row) + (row)->size))

#endif
