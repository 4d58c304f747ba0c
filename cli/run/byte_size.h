/* Amounts of bytes as people write and read them. */
#ifndef CLI_RUN_BYTE_SIZE_H
#define CLI_RUN_BYTE_SIZE_H

#include "util/number.h"

#include <stdbool.h>

#define BYTE_RATE_MAX (INT64_C(1) << 40)

/* Reads "2000000", "50M", "1.5GiB" or "20MB/s". As for dd, M and MiB are powers of 1024, and MB is
 * a power of 1000. False unless it is from 1 to BYTE_RATE_MAX. */
bool byte_rate_parse(const char *text, int64_t *rate);

/* Such as "512 B" or "47.7 MiB". */
struct number_text byte_size_format(double bytes);

#endif
