#include "serve/handover.h"

#include "fleet/controls.h"
#include "serve/log.h"
#include "util/monotonic.h"

#include <sys/param.h>

static bool takes_an_actuator(const struct job *successor, const struct job *old,
                              const struct job *same_name)
{
    for (size_t index = 0; index < old->actuator_count; index++) {
        const struct actuator *actuator = &old->actuators[index].actuator;

        if (job_actuator_like(successor, actuator) >= 0 &&
            (!same_name || job_actuator_like(same_name, actuator) < 0))
            return true;
    }
    return false;
}

static bool inherits(const struct job *successor, struct job *list, const struct job *old,
                     struct job *old_list)
{
    const struct job *same_name = job_named(old_list, successor->name);

    return takes_an_actuator(successor, old, same_name) ||
           (!same_name && job_is_renamed(old, successor, list));
}

/* Of several, the lowest. */
static struct manual_limit inherited_limit(struct scheduler *scheduler, const struct job *successor,
                                           struct job *list)
{
    struct manual_limit lowest = {0};

    pthread_mutex_lock(&scheduler->lock);
    for (const struct job *old = scheduler->jobs; old; old = old->next)
        if (old->manual.is_set && (!lowest.is_set || old->manual.limit < lowest.limit) &&
            inherits(successor, list, old, scheduler->jobs))
            lowest = old->manual;
    pthread_mutex_unlock(&scheduler->lock);
    return lowest;
}

static void set_inherited_limit(struct tidegate *library, struct fleet *fleet, const char *name,
                                const struct manual_limit *inherited)
{
    struct tidegate_monitor *monitor = tidegate_monitor_open(library, name);
    struct tidegate_monitor_status status = {.size = sizeof status};
    struct tidegate_error error = {.message = "out of memory"};
    const struct tidegate_manual_limit manual = {
        sizeof manual, inherited->limit,
        inherited->ends_at ? MAX(inherited->ends_at - monotonic_ms(), 1) : 0, inherited->reason};

    if (monitor && !fleet && !tidegate_monitor_status(monitor, TIDEGATE_NOW, &status, NULL) &&
        status.action == TIDEGATE_MANUAL && status.limit < manual.limit)
        serve_log(TIDEGATE_LOG_INFO, "monitor %s keeps its own operator's limit, which is lower",
                  name);
    else if (monitor &&
             !(fleet ? controls_inherit(fleet, name, &manual, &error)
                     : tidegate_monitor_set_limit(monitor, TIDEGATE_NOW, &manual, &error)))
        serve_log(TIDEGATE_LOG_WARNING,
                  "monitor %s took over another's work, and its operator's limit with it", name);
    else
        serve_log(TIDEGATE_LOG_ERROR,
                  "monitor %s took over another's work, but not its operator's limit: %s", name,
                  error.message);
    tidegate_monitor_close(monitor);
}

/* Without the scheduler's lock, which comes after the controls'. Only a reload changes the list of
 * jobs, or what `inherits` reads of them. */
static void note_origins(struct fleet *fleet, const struct job *successor, struct job *list)
{
    struct job *old_list = fleet->scheduler->jobs;

    for (const struct job *old = old_list; old; old = old->next)
        if (inherits(successor, list, old, old_list))
            controls_note_heir(fleet, successor->name, old->name);
}

void hand_over_manual_limits(struct scheduler *scheduler, struct fleet *fleet, struct job *list)
{
    for (const struct job *successor = list; successor; successor = successor->next) {
        const struct manual_limit inherited = inherited_limit(scheduler, successor, list);

        if (fleet)
            note_origins(fleet, successor, list);
        if (inherited.is_set)
            set_inherited_limit(scheduler->library, fleet, successor->name, &inherited);
    }
}
