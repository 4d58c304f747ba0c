#include "serve/job.h"

#include "util/value_tree.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    SIGNALS = ROLE_COUNT,
    INTERVAL,
    ACTUATORS,
    INFER_USED,
};

static const struct tidegate_setting signal_element =
    TIDEGATE_SETTING("signal", TIDEGATE_GROUP, .members = source_settings);

static const struct tidegate_setting job_settings[] = {
    [ROLE_SIGNAL] = TIDEGATE_SETTING(
        "signal", TIDEGATE_GROUP, .members = source_settings,
        .help = "A source. Without it or `signals`, send the ticks yourself to /v1/tick."),
    [ROLE_OVERRIDE] = TIDEGATE_SETTING("override", TIDEGATE_GROUP, .members = source_settings,
                                       .help = "A second signal, for `force_min_at`."),
    [ROLE_USED] =
        TIDEGATE_SETTING("used", TIDEGATE_GROUP, .members = source_settings,
                         .help = "How much of the limit the work took. Default: see `infer_used`."),
    [ROLE_DEMAND] = TIDEGATE_SETTING("demand", TIDEGATE_GROUP, .members = source_settings,
                                     .help = "The foreground's request rate."),
    [ROLE_REMAINING] = TIDEGATE_SETTING("remaining", TIDEGATE_GROUP, .members = source_settings,
                                        .help = "The work that is left, for the forecast."),
    [ROLE_QUOTA_USE] =
        TIDEGATE_SETTING("quota_use", TIDEGATE_GROUP, .members = source_settings,
                         .help = "The share of its CPU quota that the server uses; 1 is all."),
    [SIGNALS] = TIDEGATE_SETTING("signals", TIDEGATE_MAP, .members = &signal_element,
                                 .help = "A source for each of the monitor's further signals."),
    [INTERVAL] = TIDEGATE_SETTING("interval", TIDEGATE_DURATION, .preset = "1s", .at_least = "10ms",
                                  .at_most = "1h", .help = "The time between ticks."),
    [ACTUATORS] = TIDEGATE_SETTING("actuators", TIDEGATE_LIST, .members = &actuator_element,
                                   .help = "Each hands the limit to the job."),
    [INFER_USED] =
        TIDEGATE_SETTING("infer_used", TIDEGATE_BOOLEAN, .preset = "true",
                         .help = "With no source for `used`, take it from clients or actuators. "
                                 "Turn it off for a job that gets its limit in another way."),
    {0},
};

const struct tidegate_setting job_element =
    TIDEGATE_SETTING("job", TIDEGATE_GROUP, .members = job_settings);

static const struct tidegate_value *copy_tree(struct arena *arena,
                                              const struct tidegate_value *value)
{
    struct tidegate_value *copy = arena_allocate(arena, sizeof *copy);
    const struct tidegate_value **items = arena_array(arena, value->count, sizeof(void *));

    if (!copy || !items)
        return NULL;
    *copy = *value;
    copy->name = arena_copy(arena, value->name ? value->name : "");
    copy->text = value->text ? arena_copy(arena, value->text) : NULL;
    copy->items = items;
    for (size_t index = 0; index < value->count; index++) {
        items[index] = copy_tree(arena, value->items[index]);
        if (!items[index])
            return NULL;
    }
    return copy->name && (copy->text || !value->text) ? copy : NULL;
}

static bool is_signal(size_t index)
{
    return index == ROLE_SIGNAL || index >= ROLE_COUNT;
}

static bool has_same_signals(const struct job *first, const struct job *second)
{
    const struct tidegate_value *const *keys = first->settings->items;

    return value_trees_are_same(keys[ROLE_SIGNAL], second->settings->items[ROLE_SIGNAL]) &&
           value_trees_are_same(keys[SIGNALS], second->settings->items[SIGNALS]);
}

bool job_is_renamed(const struct job *old, const struct job *successor, struct job *new_list)
{
    return !job_named(new_list, old->name) && has_same_signals(successor, old);
}

int job_actuator_like(const struct job *job, const struct actuator *actuator)
{
    for (size_t index = 0; index < job->actuator_count; index++)
        if (actuator_is_like(&job->actuators[index].actuator, actuator))
            return (int)index;
    return -1;
}

static const struct tidegate_value *source_at(const struct tidegate_value *settings, size_t index)
{
    return index < ROLE_COUNT ? settings->items[index]
                              : settings->items[SIGNALS]->items[index - ROLE_COUNT];
}

bool job_is_same(const struct job *first, const struct job *second)
{
    bool same = value_trees_are_same(first->settings, second->settings);

    /* Writing one of these at its default changes no value, but does change the readings. */
    for (size_t index = 0; same && index < first->source_count; index++) {
        const struct tidegate_value *const *one = first->sources[index].source.keys;
        const struct tidegate_value *const *other = second->sources[index].source.keys;

        same = one[SOURCE_IDLE]->origin == other[SOURCE_IDLE]->origin &&
               one[SOURCE_FRESH]->origin == other[SOURCE_FRESH]->origin;
    }
    return same;
}

/* Checked on the library's tree, where messages have a place and defaults can be derived. */
static int check_parts(struct tidegate_prepare *prepare, const struct tidegate_value *settings,
                       struct job *job)
{
    const struct tidegate_value *const *keys = settings->items;
    int result = TIDEGATE_OK;

    job->interval_ms = keys[INTERVAL]->integer;
    job->actuator_count = keys[ACTUATORS]->count;
    if (!prepare->defines(prepare, "monitors", settings->name))
        return prepare->refuse(prepare, settings, "the file defines no monitor of this name");
    if (job->actuator_count > JOB_ACTUATORS_MAX)
        return prepare->refuse(prepare, keys[ACTUATORS], "has more than %d", JOB_ACTUATORS_MAX);
    if (keys[SIGNALS]->count > TIDEGATE_SIGNALS_MAX)
        return prepare->refuse(prepare, keys[SIGNALS], "has more than %d", TIDEGATE_SIGNALS_MAX);
    job->source_count = ROLE_COUNT + keys[SIGNALS]->count;
    job->reads_signals = tidegate_is_written(keys[ROLE_SIGNAL]) || keys[SIGNALS]->count;
    for (size_t index = 0; !result && index < job->source_count; index++) {
        const struct tidegate_value *source = source_at(settings, index);

        if (!tidegate_is_written(source))
            continue;
        if (index >= ROLE_COUNT && !strcmp(source->name, job_settings[ROLE_SIGNAL].name))
            return prepare->refuse(prepare, source,
                                   "is the main signal, so it goes beside signals");
        if (!job->reads_signals)
            return prepare->refuse(prepare, source, "needs a source for signal too");
        job->sources[index].task.job = job;
        result = source_prepare(prepare, source, job->interval_ms, is_signal(index),
                                &job->sources[index].source);
    }
    for (size_t index = 0; !result && index < job->actuator_count; index++)
        result = actuator_prepare(prepare, keys[ACTUATORS]->items[index],
                                  &job->actuators[index].actuator);
    return result;
}

/* Its path in the job's group, since a signal may be named like a role. */
static const char *signal_label(struct arena *arena, const char *name)
{
    char label[sizeof "signals." + TIDEGATE_NAME_MAX];

    snprintf(label, sizeof label, "signals.%s", name);
    return arena_copy(arena, label);
}

static void plan_to_infer_used(struct job *job)
{
    struct job_source *used = &job->sources[ROLE_USED];

    job->infers_used =
        job->reads_signals && !used->task.job && job->settings->items[INFER_USED]->integer;
    for (size_t index = 0; job->infers_used && index < job->actuator_count; index++) {
        if (!cgroup_is_limited_by(&job->actuators[index].actuator))
            continue;
        job->cgroups[job->cgroup_count++].actuator = &job->actuators[index].actuator;
        used->task.job = job;
        used->source.timeout_ms = job->interval_ms;
    }
}

bool job_source_is_written(const struct job_source *each)
{
    const struct job *job = each->task.job;

    return job && !(job->infers_used && each == &job->sources[ROLE_USED]);
}

static int move_to_own_copy(const struct tidegate_value *settings, struct job *job)
{
    job->settings = copy_tree(&job->arena, settings);
    if (!job->settings)
        return TIDEGATE_NO_MEMORY;
    job->name = job->settings->name;
    for (size_t index = 0; index < job->source_count; index++) {
        const struct tidegate_value *source = source_at(job->settings, index);
        struct job_source *each = &job->sources[index];

        each->source.keys = source->items;
        if (each->task.job && is_signal(index))
            each->signal = source->name;
        each->task.label =
            index < ROLE_COUNT ? source->name : signal_label(&job->arena, source->name);
        if (!each->task.label)
            return TIDEGATE_NO_MEMORY;
    }
    for (size_t index = 0; index < job->actuator_count; index++) {
        struct job_actuator *each = &job->actuators[index];

        actuator_bind(&each->actuator, job->settings->items[ACTUATORS]->items[index]);
        each->task = (struct task){job, each->actuator.target};
    }
    plan_to_infer_used(job);
    return TIDEGATE_OK;
}

int jobs_prepare(struct tidegate_prepare *prepare, const struct tidegate_value *map,
                 struct job **end)
{
    int result = TIDEGATE_OK;

    if (map->count > JOBS_MAX)
        return prepare->refuse(prepare, map, "has more than %d monitors", JOBS_MAX);
    for (size_t index = 0; !result && index < map->count; index++) {
        struct job *job = calloc(1, sizeof *job);

        if (!job)
            return TIDEGATE_NO_MEMORY;
        job->references = 1;
        *end = job;
        end = &job->next;
        result = check_parts(prepare, map->items[index], job);
        if (!result)
            result = move_to_own_copy(map->items[index], job);
    }
    return result;
}

struct job *job_named(struct job *list, const char *name)
{
    while (list && strcmp(list->name, name) != 0)
        list = list->next;
    return list;
}

const struct tidegate_signal_status *job_source_signal(const struct job_source *each,
                                                       const struct tidegate_monitor_status *status)
{
    for (size_t index = 0; each->signal && index < status->signal_count; index++)
        if (!strcmp(status->signals[index].name, each->signal))
            return &status->signals[index];
    return NULL;
}

void job_set_terms(struct job *job, const struct tidegate_monitor_status *status)
{
    for (size_t index = 0; index < job->source_count; index++) {
        struct job_source *each = &job->sources[index];
        const struct tidegate_signal_status *signal = job_source_signal(each, status);
        /* For these two, too low a reading is safer than none. */
        bool takes_any = index == ROLE_OVERRIDE || index == ROLE_USED;
        double busy = signal ? signal->busy : 0;

        each->terms.stale_after = status->stale_after;
        each->terms.stop_at = signal ? signal->stop_at : (struct tidegate_reading){0};
        each->terms.partial_from = (struct tidegate_reading){takes_any || busy > 0, busy};
        each->terms.heeds_demand =
            signal && source_signal_heeds_demand(status, (size_t)(signal - status->signals));
    }
}

void job_forget_lost_series(struct job *job)
{
    for (size_t index = 0; index < job->source_count; index++)
        job->sources[index].terms.forgets_lost_series = true;
}

bool job_order(const struct job_actuator *each, struct order *order)
{
    const struct job *job = each->task.job;

    /* Leaving things as they are would run a stopped job at the pace that caused the stop. */
    return actuator_order(&each->actuator, job->limit, job->min_limit, order) ||
           (job->is_stopped &&
            actuator_order(&each->actuator, job->min_limit, job->min_limit, order));
}

bool job_actuator_is_behind(const struct job_actuator *each)
{
    const struct job *job = each->task.job;
    struct order order;

    if (!job->min_limit)
        return true;
    return job_order(each, &order) && (!each->has_tried || order.limit != each->tried.limit ||
                                       order.paused != each->tried.paused);
}

void job_release(struct job *job)
{
    if (--job->references)
        return;
    for (size_t index = 0; index < job->source_count; index++)
        source_forget(&job->sources[index].source);
    arena_free(&job->arena);
    free(job);
}

void jobs_release(struct job *list)
{
    while (list) {
        struct job *job = list;

        list = job->next;
        atomic_store(&job->cancelled, true);
        job_release(job);
    }
}
