#include "serve/handover.h"

#include "serve/log.h"
#include "util/monotonic.h"

#include <sys/param.h>

static bool takes_an_actuator(const struct job *heir, const struct job *old,
                              const struct job *heirs_former_self)
{
    for (size_t index = 0; index < old->actuator_count; index++) {
        const struct actuator *actuator = &old->actuators[index].actuator;

        if (job_actuator_like(heir, actuator) >= 0 &&
            (!heirs_former_self || job_actuator_like(heirs_former_self, actuator) < 0))
            return true;
    }
    return false;
}

static bool inherits(const struct job *heir, struct job *list, const struct job *old,
                     struct job *old_list)
{
    const struct job *former_self = job_named(old_list, heir->name);

    return takes_an_actuator(heir, old, former_self) ||
           (!former_self && job_is_renamed(old, heir, list));
}

/* Of several, the lowest. */
static struct manual_limit inherited_limit(struct pacer *pacer, const struct job *heir,
                                           struct job *list)
{
    struct manual_limit lowest = {0};

    pthread_mutex_lock(&pacer->lock);
    for (const struct job *old = pacer->jobs; old; old = old->next)
        if (old->manual.is_set && (!lowest.is_set || old->manual.limit < lowest.limit) &&
            inherits(heir, list, old, pacer->jobs))
            lowest = old->manual;
    pthread_mutex_unlock(&pacer->lock);
    return lowest;
}

static void impose(struct tidegate *library, const char *name, const struct manual_limit *inherited)
{
    struct tidegate_monitor *monitor = tidegate_monitor_open(library, name);
    struct tidegate_monitor_status status = {.size = sizeof status};
    struct tidegate_error error = {.message = "out of memory"};
    const struct tidegate_manual_limit manual = {
        sizeof manual, inherited->limit,
        inherited->ends_at ? MAX(inherited->ends_at - monotonic_ms(), 1) : 0, inherited->reason};

    if (monitor && !tidegate_monitor_status(monitor, TIDEGATE_NOW, &status, NULL) &&
        status.action == TIDEGATE_MANUAL && status.limit < manual.limit)
        serve_log(TIDEGATE_LOG_INFO, "monitor %s keeps its own operator's limit, which is lower",
                  name);
    else if (monitor && !tidegate_monitor_set_limit(monitor, TIDEGATE_NOW, &manual, &error))
        serve_log(TIDEGATE_LOG_WARNING,
                  "monitor %s took over another's work, and its operator's limit with it", name);
    else
        serve_log(TIDEGATE_LOG_ERROR,
                  "monitor %s took over another's work, but not its operator's limit: %s", name,
                  error.message);
    tidegate_monitor_close(monitor);
}

void hand_over_manual_limits(struct pacer *pacer, struct job *list)
{
    for (const struct job *heir = list; heir; heir = heir->next) {
        const struct manual_limit inherited = inherited_limit(pacer, heir, list);

        if (inherited.is_set)
            impose(pacer->library, heir->name, &inherited);
    }
}
