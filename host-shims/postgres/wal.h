/* Positions in the write-ahead log. */
#ifndef POSTGRES_WAL_H
#define POSTGRES_WAL_H

#include <postgres.h>

/* The bytes that the slowest connected standby has yet to replay; 0 with none. */
uint64 wal_standby_lag(void);

#endif
