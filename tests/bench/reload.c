/* A reload's cost must grow in line with the number of instances. */
#include "bench.h"

#include <unistd.h>

enum {
    FEW = 1000,
    MANY = 10000,
    ROUNDS = 7,
    GUIDE_NS_EACH = 20000,
    RATIO_MAX = 2 * MANY / FEW, /* linear is 10, and quadratic is 100 */
};

static void run_reload(void *library)
{
    struct tidegate_error error = {0};

    bench_require(!tidegate_reload(library, &error), error.message);
}

bool bench_reload(void)
{
    struct bench_file few_file = bench_monitors_file(FEW);
    struct bench_file many_file = bench_monitors_file(MANY);
    const struct trial few = {"reload of 1,000 monitors", run_reload, bench_open(few_file.path), 1,
                              FEW * GUIDE_NS_EACH};
    const struct trial many = {"reload of 10,000 monitors", run_reload, bench_open(many_file.path),
                               1, MANY * GUIDE_NS_EACH};

    bool passed = bench_compare(&many, &few, ROUNDS, RATIO_MAX);
    tidegate_close(few.context);
    tidegate_close(many.context);
    unlink(few_file.path);
    unlink(many_file.path);
    return passed;
}
