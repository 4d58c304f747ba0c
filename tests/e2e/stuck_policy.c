/* A policy that does not return for as long as the file `stall` is in the working directory. */
#include <sys/stat.h>
#include <tidegate/policy.h>
#include <unistd.h>

static int decide(const struct tidegate_tick *tick, struct tidegate_decision *decision)
{
    (void)tick, (void)decision;
    while (!access("stall", F_OK)) {
        mkdir("stalled", S_IRWXU);
        usleep(5000);
    }
    return TIDEGATE_OK;
}

static const struct tidegate_monitor_calls calls = {.size = sizeof calls, .decide = decide};
static const struct tidegate_hook hook = {sizeof hook, TIDEGATE_MONITOR_HOOK, .calls = &calls};
static const struct tidegate_hook *const hooks[] = {&hook, NULL};

const struct tidegate_policy tidegate_policy = {
    TIDEGATE_POLICY_ABI,
    .name = "stuck",
    .version = "1",
    .hooks = hooks,
};
