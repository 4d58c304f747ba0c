#include "support/test.h"

enum {
    VERSIONS_KEPT = 256
};

/* Read by policies/puppet.c as it loads. */
TIDEGATE_API struct tidegate_policy puppet_descriptor;
struct tidegate_policy puppet_descriptor;

struct puppet puppet;

static struct puppet versions[VERSIONS_KEPT];
static size_t version_count;

static int hold(const struct tidegate_tick *given, struct tidegate_decision *decision)
{
    (void)given, (void)decision;
    return TIDEGATE_OK;
}

void puppet_reset(void)
{
    if (!host.library)
        version_count = 0;
    puppet = (struct puppet){
        .policy = {TIDEGATE_POLICY_ABI, .name = "puppet", .version = "1", .hooks = puppet.hooks},
        .monitor = {sizeof puppet.monitor, TIDEGATE_MONITOR_HOOK, &puppet.calls},
        .calls = {.size = sizeof puppet.calls, .decide = hold},
        .hooks = {&puppet.monitor},
    };
}

void install_puppet(void)
{
    assert_true(version_count < VERSIONS_KEPT);
    struct puppet *frozen = &versions[version_count++];

    *frozen = puppet;
    if (frozen->policy.hooks == puppet.hooks)
        frozen->policy.hooks = frozen->hooks;
    if (frozen->hooks[0] == &puppet.monitor)
        frozen->hooks[0] = &frozen->monitor;
    if (frozen->monitor.calls == &puppet.calls)
        frozen->monitor.calls = &frozen->calls;
    puppet_descriptor = frozen->policy;

    /* The library loads a file again only if its bytes differ. */
    install_policy("puppet", "puppet.so");
    append_file("puppet.so", text("%zu", version_count));
}
