/* The declared tables, handed to a tool that documents them. */
#include "core/library.h"
#include "metrics/snapshot.h"
#include "reload/descriptor.h"
#include "reload/generation_build.h"
#include "reload/kinds.h"
#include "reload/policy_search.h"
#include "util/error.h"

#include <stdlib.h>
#include <tidegate/host/declarations.h>

typedef void visitor(void *context, const struct tidegate_declarations *);

static const char *name_of(const struct kind *kind)
{
    return kind->name ? kind->name : sections[kind->section].noun;
}

static void visit_library(visitor *visit, void *context)
{
    struct tidegate_declarations tables = {sizeof tables, .settings = plugin_settings};

    visit(context, &tables);
    tables.settings = file_settings;
    tables.metrics = library_metrics;
    visit(context, &tables);
    for (const struct kind *const *kind = kinds; *kind; kind++) {
        tables.kind = name_of(*kind);
        tables.settings = (*kind)->settings;
        tables.metrics = (*kind)->metrics;
        visit(context, &tables);
    }
}

static void visit_policy(const struct tidegate_policy *policy, visitor *visit, void *context)
{
    for (const struct kind *const *kind = kinds; *kind; kind++) {
        const struct tidegate_hook *hook = descriptor_hook(policy, (*kind)->hook_id);

        if (!hook)
            continue;
        const struct tidegate_declarations tables = {sizeof tables, name_of(*kind), policy->name,
                                                     hook->settings, hook->metrics};
        visit(context, &tables);
    }
}

int tidegate_each_declaration(const char *plugin, visitor *visit, void *context,
                              struct tidegate_error *error)
{
    if (!plugin) {
        visit_library(visit, context);
        return TIDEGATE_OK;
    }
    char *folder = library_default_policy_dir();
    /* With no file, a path starts at the working directory. */
    const struct policy_search search = {.config_path = "", .policy_dir = folder};
    struct policy_set set = {0};
    const struct policy *policy = NULL;

    int result = folder ? policy_set_add(&set, &search, plugin, NULL, &policy, error)
                        : error_no_memory(error);
    if (!result)
        visit_policy(policy->descriptor, visit, context);
    policy_set_free(&set);
    free(folder);
    return result;
}
