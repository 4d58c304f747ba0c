#include "serve/job.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    INTERVAL = ROLE_COUNT,
    ACTUATORS,
};

static const struct tidegate_setting job_settings[] = {
    [ROLE_SIGNAL] = TIDEGATE_SETTING("signal", TIDEGATE_GROUP, .members = source_settings,
                                     .help = "Without it, ticks come through the API."),
    [ROLE_OVERRIDE] = TIDEGATE_SETTING("override", TIDEGATE_GROUP, .members = source_settings),
    [ROLE_USED] = TIDEGATE_SETTING("used", TIDEGATE_GROUP, .members = source_settings),
    [ROLE_DEMAND] = TIDEGATE_SETTING("demand", TIDEGATE_GROUP, .members = source_settings),
    [INTERVAL] = TIDEGATE_SETTING("interval", TIDEGATE_DURATION, .preset = "1s", .at_least = "10ms",
                                  .at_most = "1h", .help = "Between ticks."),
    [ACTUATORS] = TIDEGATE_SETTING("actuators", TIDEGATE_LIST, .members = &actuator_element),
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

static bool same_tree(const struct tidegate_value *first, const struct tidegate_value *second)
{
    bool same = !strcmp(first->name, second->name) && first->count == second->count &&
                first->integer == second->integer && first->number == second->number &&
                (first->text && second->text ? !strcmp(first->text, second->text)
                                             : first->text == second->text);

    for (size_t index = 0; same && index < first->count; index++)
        same = same_tree(first->items[index], second->items[index]);
    return same;
}

bool job_is_same(const struct job *first, const struct job *second)
{
    return same_tree(first->settings, second->settings);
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
    for (enum role role = 0; !result && role < ROLE_COUNT; role++) {
        if (keys[role]->origin != TIDEGATE_WRITTEN)
            continue;
        if (keys[ROLE_SIGNAL]->origin != TIDEGATE_WRITTEN)
            return prepare->refuse(prepare, keys[role], "needs a source for signal too");
        job->sources[role].errand = (struct errand){job, job_settings[role].name};
        result = source_prepare(prepare, keys[role], job->interval_ms, &job->sources[role].source);
    }
    for (size_t index = 0; !result && index < job->actuator_count; index++)
        result = actuator_prepare(prepare, keys[ACTUATORS]->items[index],
                                  &job->actuators[index].actuator);
    return result;
}

static int move_to_own_copy(const struct tidegate_value *settings, struct job *job)
{
    job->settings = copy_tree(&job->arena, settings);
    if (!job->settings)
        return TIDEGATE_NO_MEMORY;
    job->name = job->settings->name;
    for (enum role role = 0; role < ROLE_COUNT; role++)
        job->sources[role].source.keys = job->settings->items[role]->items;
    for (size_t index = 0; index < job->actuator_count; index++) {
        struct job_actuator *each = &job->actuators[index];

        actuator_bind(&each->actuator, job->settings->items[ACTUATORS]->items[index]);
        each->errand = (struct errand){job, each->actuator.target};
    }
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

bool job_actuator_is_behind(const struct job_actuator *each)
{
    const struct job *job = each->errand.job;
    struct order order;

    if (!job->min_limit)
        return true;
    return actuator_order(&each->actuator, job->limit, job->min_limit, &order) &&
           (!each->has_tried || order.limit != each->tried.limit ||
            order.paused != each->tried.paused);
}

void job_release(struct job *job)
{
    if (--job->references)
        return;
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
