/* A seeded generator, the same on every machine. Each test starts from seed 1. */
#ifndef SUPPORT_RANDOM_H
#define SUPPORT_RANDOM_H

#include <stdbool.h>
#include <stdint.h>

void random_seed(uint64_t seed);
uint64_t random_bits(void);

/* Both ends are included. */
int64_t random_between(int64_t least, int64_t most);
bool one_in(int64_t times);

#endif
