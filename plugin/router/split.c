/* Weighted rendezvous hashing. Each arm draws an exponential waiting time from the key, divided
 * by its weight, and the soonest wins. An arm's draw does not depend on the others, so a key
 * only ever moves towards an arm whose weight grew relative to its own. */
#include "router/split.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

__extension__ typedef unsigned __int128 wide;

uint64_t split_seed(const char *router, const char *backend)
{
    return XXH3_64bits_withSeed(backend, strlen(backend), XXH3_64bits(router, strlen(router)));
}

/* SplitMix64's finaliser. */
static uint64_t scramble(uint64_t bits)
{
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9;
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EB;
    return bits ^ bits >> 31;
}

/* -log2(bits / 2^64) with 56 bits of fraction, to within 0.08%. */
static uint64_t waiting_time(uint64_t bits)
{
    unsigned halvings = (unsigned)__builtin_clzll(bits | 1);
    uint64_t shortfall = ~((bits | 1) << halvings) >> 32; /* from 1, in units of 2^-32 */

    /* A cubic fit of -log2(1 - x) / x up to x = 1/2, in units of 2^-28. */
    uint64_t ratio = 284553333;
    ratio = 49011559 + (ratio * shortfall >> 32);
    ratio = 204149293 + (ratio * shortfall >> 32);
    ratio = 386974209 + (ratio * shortfall >> 32);
    return ((uint64_t)halvings << 56) + (ratio * shortfall >> 4);
}

int32_t split_choose(const struct split *split, struct tidegate_text key)
{
    uint64_t hash = XXH3_64bits(key.bytes, key.length);
    const struct arm *best = split->arms;
    uint64_t best_time = waiting_time(scramble(hash ^ best->seed));

    for (const struct arm *arm = best + 1; arm < split->arms + split->count; arm++) {
        uint64_t time = waiting_time(scramble(hash ^ arm->seed));
        /* Cross-multiplied, so that only the weights' ratios matter. A tie goes by seed, so that
         * their order in the file does not. */
        bool is_sooner =
            (wide)time * best->weight < (wide)best_time * arm->weight + (arm->seed < best->seed);

        best = is_sooner ? arm : best;
        best_time = is_sooner ? time : best_time;
    }
    return best->backend;
}
