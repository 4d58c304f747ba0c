#include "support/random.h"

#include <stdlib.h>

/* POSIX fixes jrand48's sequence. */
static unsigned short generator[3];

void random_seed(uint64_t seed)
{
    for (int word = 0; word < 3; word++)
        generator[word] = (unsigned short)(seed >> (16 * word));
    (void)random_bits();
}

uint64_t random_bits(void)
{
    uint64_t high = (uint32_t)jrand48(generator);
    uint64_t low = (uint32_t)jrand48(generator);

    /* The low bits of such a generator repeat soonest. */
    return (high << 32 | low) ^ (high >> 11);
}

int64_t random_between(int64_t least, int64_t most)
{
    uint64_t choices = (uint64_t)most - (uint64_t)least + 1;

    return (int64_t)((uint64_t)least + (choices ? random_bits() % choices : random_bits()));
}

bool one_in(int64_t times)
{
    return random_between(1, times) == 1;
}
