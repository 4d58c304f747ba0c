/* Built in several versions. Each tick raises the limit by the version, which shows whose code
 * ran, and is counted twice: in a metric, and in scratch. */
#include <tidegate/policy.h>

#define TEXT_OF(number) #number
#define TEXT(number) TEXT_OF(number)

enum {
    DECISIONS,
    SCRATCH_COUNT,
};

/* Not static: another version that is loaded globally must not capture this call. */
int64_t tally_step(void);

__attribute__((noinline)) int64_t tally_step(void)
{
    return TALLY_VERSION;
}

static int decide(const struct tidegate_tick *tick, struct tidegate_decision *decision)
{
    uint64_t *count = tick->scratch;

    tick->metrics[DECISIONS]++;
    tick->metrics[SCRATCH_COUNT] = (double)++*count;
    decision->action = TIDEGATE_UP;
    decision->limit = tick->limit + tally_step();
    return TIDEGATE_OK;
}

static const struct tidegate_metric metrics[] = {
    [DECISIONS] = TIDEGATE_METRIC("decisions_total", TIDEGATE_COUNTER, "Counted in the metric."),
    [SCRATCH_COUNT] = TIDEGATE_METRIC("scratch_count", TIDEGATE_GAUGE, "Counted in scratch."),
    {0},
};

static const struct tidegate_monitor_calls calls = {.size = sizeof calls, .decide = decide};

static const struct tidegate_hook monitor = {
    .size = sizeof monitor,
    .id = TIDEGATE_MONITOR_HOOK,
    .calls = &calls,
    .metrics = metrics,
    .scratch_layout = "count",
    .scratch_size = sizeof(uint64_t),
};

static const struct tidegate_hook *const hooks[] = {&monitor, NULL};

const struct tidegate_policy tidegate_policy = {
    TIDEGATE_POLICY_ABI,
    .name = "tally",
    .version = TEXT(TALLY_VERSION),
    .hooks = hooks,
};
