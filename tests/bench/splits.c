/* bench_splits: how many keys a change of weights moves, and how close shares are to weights.
 * It exits with 1 if a figure is out of bounds, 2 if it cannot run. Nothing is timed. */
#include "bench.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    ARMS_MAX = 10,
    KEYS = 200000,
    RANDOM_CHANGES = 20,
    WEIGHT_MAX = 100,
};

/* In points. Sampling alone gives a standard error of up to 0.11. */
static const double share_error_max = 0.5;
/* For a least of d, rendezvous hashing moves at most 2d / (1 + d), and sampling adds this. */
static const double sampling_slack = 0.005;

struct placement {
    int weights[ARMS_MAX];
    int8_t arm_of[KEYS];
};

static double worst_share_error;

static double share_of(const struct placement *placement, int arm)
{
    double total = 0;

    for (int each = 0; each < ARMS_MAX; each++)
        total += placement->weights[each];
    return placement->weights[arm] / total;
}

static struct tidegate *open_split(const int *weights)
{
    char content[512];
    int length = snprintf(content, sizeof content,
                          "routers = { r = { backends = { a={}; b={}; c={}; d={}; e={}; f={}; g={};"
                          "h={}; i={}; j={}; }; rules = ({ by = \"key\"; split = {");

    for (int arm = 0; arm < ARMS_MAX; arm++)
        length += snprintf(content + length, sizeof content - (size_t)length, "%c = %d;", 'a' + arm,
                           weights[arm]);
    snprintf(content + length, sizeof content - (size_t)length, "}; }); }; };");
    struct bench_file file = bench_file_of(content);
    struct tidegate *library = bench_open(file.path);
    unlink(file.path);
    return library;
}

static void place(struct placement *placement)
{
    static const char *const attributes[] = {"key", NULL};
    struct tidegate *library = open_split(placement->weights);
    struct tidegate_router *router = tidegate_router_open(library, "r");
    struct tidegate_caller *caller = router ? tidegate_caller_open(router, attributes, NULL) : NULL;
    struct tidegate_route route = {.size = sizeof route};
    double counts[ARMS_MAX] = {0};
    char key[32];

    bench_require(caller, "opening a caller");
    for (int index = 0; index < KEYS; index++) {
        struct tidegate_text value = {key, (size_t)snprintf(key, sizeof key, "tenant-%d", index)};

        bench_require(!tidegate_route(caller, &value, &route) && route.routing == TIDEGATE_SEND,
                      "routing a key");
        placement->arm_of[index] = (int8_t)(*route.backend - 'a');
        counts[placement->arm_of[index]]++;
    }
    for (int arm = 0; arm < ARMS_MAX; arm++)
        worst_share_error =
            fmax(worst_share_error, 100 * fabs(counts[arm] / KEYS - share_of(placement, arm)));
    tidegate_close(library);
}

struct movement {
    double moved;
    double least; /* what the growing arms must gain */
};

static struct placement before;
static struct placement after;
static bool moved_too_many;

static struct movement measure(void)
{
    struct movement movement = {0};

    place(&before);
    place(&after);
    for (int index = 0; index < KEYS; index++)
        movement.moved += before.arm_of[index] != after.arm_of[index];
    movement.moved /= KEYS;
    for (int arm = 0; arm < ARMS_MAX; arm++)
        movement.least += fmax(0, share_of(&after, arm) - share_of(&before, arm));
    moved_too_many |= movement.moved > 2 * movement.least / (1 + movement.least) + sampling_slack;
    return movement;
}

static void print_movement(struct movement movement)
{
    printf("  %6.1f%% (%4.1f%%)", 100 * movement.moved, 100 * movement.least);
}

/* From equal weights of 10, to these for the first two arms. */
static struct movement change_two(int arms, int first_before, int first, int second)
{
    for (int arm = 0; arm < ARMS_MAX; arm++)
        before.weights[arm] = after.weights[arm] = arm < arms ? 10 : 0;
    before.weights[0] = first_before;
    after.weights[0] = first;
    after.weights[1] = second;
    return measure();
}

static void print_row(int arms)
{
    struct movement mean = {0};
    double worst_ratio = 0;

    printf("%4d", arms);
    print_movement(change_two(arms, 0, 10, 10));
    print_movement(change_two(arms, 10, 20, 10));
    print_movement(change_two(arms, 10, 15, 5));
    for (int change = 0; change < RANDOM_CHANGES; change++) {
        for (int arm = 0; arm < arms; arm++) {
            before.weights[arm] = 1 + (int)(lrand48() % WEIGHT_MAX);
            after.weights[arm] = 1 + (int)(lrand48() % WEIGHT_MAX);
        }
        struct movement movement = measure();
        mean.moved += movement.moved / RANDOM_CHANGES;
        mean.least += movement.least / RANDOM_CHANGES;
        worst_ratio = fmax(worst_ratio, movement.moved / movement.least);
    }
    print_movement(mean);
    printf("  %11.2f\n", worst_ratio);
}

int main(void)
{
    srand48(1);
    printf("Keys moved, of %d (and the least possible)\n", KEYS);
    printf("arms  %15s  %15s  %15s  %15s  %11s\n", "one is added", "one doubles", "two trade",
           "all at random", "worst ratio");
    for (int arms = 2; arms <= ARMS_MAX; arms++)
        print_row(arms);
    bool is_even = worst_share_error <= share_error_max;
    printf("\nFor a least of d, at most 2d / (1 + d) moved: %s\n",
           moved_too_many ? "FAILED" : "ok");
    printf("A share was at most %.2f points from its weight's; the bound is %g: %s\n",
           worst_share_error, share_error_max, is_even ? "ok" : "FAILED");
    return is_even && !moved_too_many ? 0 : 1;
}
