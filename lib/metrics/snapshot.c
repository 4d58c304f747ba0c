#include "metrics/snapshot.h"

#include "config/declarations.h"
#include "core/generation.h"
#include "core/instance.h"

#include <stdio.h>
#include <string.h>
#include <sys/queue.h>

enum {
    GENERATION,
    FAILED_RELOADS,
    LAST_RELOAD_OK,
    POLICY_INFO,
};

const struct tidegate_metric library_metrics[] = {
    [GENERATION] = TIDEGATE_METRIC("tidegate_generation", TIDEGATE_GAUGE,
                                   "How many files have been accepted; 0 if none has."),
    [FAILED_RELOADS] = TIDEGATE_METRIC("tidegate_failed_reloads_total", TIDEGATE_COUNTER,
                                       "Loads and reloads that were refused."),
    [LAST_RELOAD_OK] = TIDEGATE_METRIC("tidegate_last_reload_ok", TIDEGATE_GAUGE,
                                       "0 while the latest load or reload stands refused."),
    [POLICY_INFO] =
        TIDEGATE_METRIC("tidegate_loaded_policy_info", TIDEGATE_GAUGE,
                        "1 for each loaded policy, by `policy`, `version` and `sha256`."),
    {0},
};

struct collected {
    TAILQ_ENTRY(collected) listed;
    struct tidegate_sample sample;
    struct tidegate_label labels[];
};

struct family {
    TAILQ_ENTRY(family) listed;
    struct tidegate_metric metric;
    TAILQ_HEAD(, collected) samples;
};

struct sample_writer {
    struct arena arena;
    TAILQ_HEAD(, family) families;
    struct family *latest;          /* instances repeat one order, so the search starts here */
    struct tidegate_label instance; /* no name while the library's own are collected */
    bool failed;
};

static struct family *add_family(struct sample_writer *writer, const struct tidegate_metric *metric)
{
    struct family *family = arena_allocate(&writer->arena, sizeof *family);

    if (!family)
        return NULL;
    family->metric = (struct tidegate_metric)TIDEGATE_METRIC(
        arena_copy(&writer->arena, metric->name), metric->type,
        arena_copy(&writer->arena, metric->help));
    if (!family->metric.name || !family->metric.help)
        return NULL;
    TAILQ_INIT(&family->samples);
    TAILQ_INSERT_TAIL(&writer->families, family, listed);
    return family;
}

static struct family *find_family(struct family *from, const char *name)
{
    while (from && strcmp(from->metric.name, name) != 0)
        from = TAILQ_NEXT(from, listed);
    return from;
}

void sample_add_labelled(struct sample_writer *writer, const struct tidegate_metric *metric,
                         double value, const struct tidegate_label *labels, size_t label_count)
{
    struct family *family = find_family(writer->latest, metric->name);
    struct collected *collected =
        arena_allocate(&writer->arena, sizeof *collected + (label_count + 1) * sizeof *labels);
    size_t count = 0;

    family = family ? family : find_family(TAILQ_FIRST(&writer->families), metric->name);
    family = family ? family : add_family(writer, metric);
    if (!family || !collected) {
        writer->failed = true;
        return;
    }
    if (writer->instance.name)
        collected->labels[count++] = writer->instance;
    for (size_t index = 0; index < label_count; index++) {
        const char *copy = arena_copy(&writer->arena, labels[index].value);
        writer->failed |= !copy;
        collected->labels[count++] = (struct tidegate_label){labels[index].name, copy};
    }
    collected->sample = (struct tidegate_sample){sizeof collected->sample, &family->metric,
                                                 collected->labels, count, value};
    TAILQ_INSERT_TAIL(&family->samples, collected, listed);
    writer->latest = family;
}

void sample_add(struct sample_writer *writer, const struct tidegate_metric *metric, double value)
{
    sample_add_labelled(writer, metric, value, NULL, 0);
}

static void collect_policy_metrics(struct sample_writer *writer, const struct binding *binding)
{
    const double *value = binding->metrics;

    EACH_ROW (struct tidegate_metric, row, binding->hook->metrics) {
        char name[sizeof "tidegate_policy__" + 2 * (size_t)TIDEGATE_NAME_MAX];
        struct tidegate_metric metric = TIDEGATE_METRIC(name, row->type, row->help);

        snprintf(name, sizeof name, "tidegate_policy_%s_%s", binding->policy->descriptor->name,
                 row->name);
        sample_add(writer, &metric, *value++);
    }
}

static void collect_instance(struct sample_writer *writer, struct instance *instance)
{
    const struct binding *binding = instance_lock(instance);

    if (binding) {
        writer->instance =
            (struct tidegate_label){sections[instance->section].noun, instance->name};
        binding->kind->publish(binding, writer);
        collect_policy_metrics(writer, binding);
    }
    instance_unlock(instance);
}

static void collect_loaded_policies(struct sample_writer *writer, const struct policy_set *set)
{
    for (size_t index = 0; index < set->count; index++) {
        const struct policy *policy = set->members[index].policy;
        const struct tidegate_label labels[] = {
            {"policy", policy->descriptor->name},
            {"version", policy->descriptor->version},
            {"sha256", policy->sha256},
        };
        size_t first = 0;

        while (set->members[first].policy != policy)
            first++;
        if (first == index)
            sample_add_labelled(writer, &library_metrics[POLICY_INFO], 1, labels, 3);
    }
}

static void add_hosts_sample(void *writer, const struct tidegate_sample *sample)
{
    sample_add_labelled(writer, sample->metric, sample->value, sample->labels, sample->label_count);
}

static void collect(struct sample_writer *writer, struct tidegate *library,
                    const struct generation *generation)
{
    struct tidegate_status status = {.size = sizeof status};

    (void)tidegate_status(library, &status);
    sample_add(writer, &library_metrics[GENERATION], (double)status.generation);
    sample_add(writer, &library_metrics[FAILED_RELOADS], (double)status.failed_reloads);
    sample_add(writer, &library_metrics[LAST_RELOAD_OK], status.last_reload.code == TIDEGATE_OK);
    if (library->options.publish)
        library->options.publish(library->options.context, add_hosts_sample, writer);
    if (!generation)
        return;
    collect_loaded_policies(writer, &generation->policies);
    for (size_t index = 0; index < generation->binding_count; index++)
        collect_instance(writer, generation->bindings[index].instance);
}

int tidegate_each_sample(struct tidegate *library,
                         void (*visit)(void *context, const struct tidegate_sample *),
                         void *context)
{
    /* Held to the end, because samples point to its instances' names. */
    struct generation *generation = generation_acquire(library);
    struct sample_writer writer = {.families = TAILQ_HEAD_INITIALIZER(writer.families)};
    struct family *family = NULL;
    struct collected *each = NULL;

    collect(&writer, library, generation);
    if (!writer.failed)
        TAILQ_FOREACH (family, &writer.families, listed)
            TAILQ_FOREACH (each, &family->samples, listed)
                visit(context, &each->sample);
    arena_free(&writer.arena);
    generation_release(generation);
    return writer.failed ? TIDEGATE_NO_MEMORY : TIDEGATE_OK;
}
