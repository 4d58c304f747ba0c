#include "run/quota_guard.h"

#include <string.h>
#include <sys/param.h>

/* Above the policy's aim, so that the policy sees too high a use and lowers the limit. */
static const double spent_from = 0.98;

void quota_guard_note(struct quota_guard *guard, int64_t now, int64_t usage, double cores)
{
    struct quota_mark *marks = guard->marks;

    if (usage < 0 || !(cores > 0)) {
        *guard = (struct quota_guard){0};
        return;
    }
    memmove(marks + 1, marks, sizeof guard->marks - sizeof *marks);
    marks->at = now;
    /* The usage can fall when a process ends. */
    marks->spent += MAX(usage - guard->usage, 0);
    guard->usage = usage;

    guard->use = 0;
    for (struct quota_mark *old = marks + 1; old < marks + QUOTA_GUARD_MARKS && old->at; old++) {
        if (now - old->at >= QUOTA_GUARD_WINDOW - QUOTA_GUARD_STEP / 2) {
            guard->use = (double)(marks->spent - old->spent) / (double)(now - old->at) / cores;
            return;
        }
    }
}

bool quota_guard_is_spent(const struct quota_guard *guard)
{
    return guard->use >= spent_from;
}
