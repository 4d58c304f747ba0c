/* A policy that a test spells out itself, and that still goes through the real loader. It starts
 * as "puppet" version "1", with a monitor hook that always holds. */
#ifndef SUPPORT_PUPPET_H
#define SUPPORT_PUPPET_H

#include <tidegate/policy.h>

/* The line of configuration that loads it. */
#define PUPPET "plugin = \"./puppet.so\";\n"

enum {
    PUPPET_HOOKS_MAX = 4
};

struct puppet {
    struct tidegate_policy policy;
    struct tidegate_hook monitor;
    struct tidegate_monitor_calls calls;
    /* More may follow `monitor`, which is the first. */
    const struct tidegate_hook *hooks[PUPPET_HOOKS_MAX + 1];
};

extern struct puppet puppet;

void puppet_reset(void);

/* Writes puppet.so from `puppet` as it is now. Later changes do not reach that file's policy. */
void install_puppet(void);

#endif
