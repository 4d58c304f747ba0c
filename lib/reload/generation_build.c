#include "reload/generation_build.h"

#include "config/declarations.h"
#include "core/instance.h"
#include "reload/binding_build.h"
#include "router/closed_backends.h"
#include "router/commits.h"
#include "store/store.h"
#include "util/error.h"
#include "util/path.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

const struct tidegate_setting file_settings[] = {
    [KEY_STATE_DIR] = TIDEGATE_SETTING("state_dir", TIDEGATE_TEXT,
                                       .help = "A folder, relative to this file, for what must "
                                               "survive a restart. A reload cannot change it."),
    {0},
};

static int build_section(struct builder *builder, enum section section, const struct node *node)
{
    const struct tidegate_value *place = bind_place(&builder->binder, builder->file, node);
    int result = place ? TIDEGATE_OK : error_no_memory(builder->binder.error);

    if (!result && node->kind != NODE_GROUP)
        return bind_refuse(&builder->binder, place, "must be a group, { NAME = { ... }; }");
    for (size_t index = 0; !result && index < node->count; index++)
        result = build_binding(builder, section, place, &node->children[index]);
    return result;
}

static int build_sections(struct builder *builder)
{
    const struct node *nodes[SECTION_COUNT];
    size_t count = 0;

    for (enum section section = 0; section < SECTION_COUNT; section++) {
        nodes[section] = node_member(builder->root, sections[section].key);
        count += nodes[section] ? nodes[section]->count : 0;
    }
    if (count > INSTANCES_MAX)
        return bind_refuse(&builder->binder, builder->file,
                           "the file defines more than %d instances", INSTANCES_MAX);
    builder->generation->bindings =
        arena_array(builder->binder.arena, count, sizeof(struct binding));
    int result =
        builder->generation->bindings ? TIDEGATE_OK : error_no_memory(builder->binder.error);

    for (enum section section = 0; !result && section < SECTION_COUNT; section++)
        if (nodes[section])
            result = build_section(builder, section, nodes[section]);
    if (!result && !count)
        return bind_refuse(&builder->binder, builder->file,
                           "the file defines no monitor, gate or router");
    return result;
}

static struct tidegate_setting host_row(const struct tidegate_host_group *group)
{
    if (!group)
        return (struct tidegate_setting){0};
    return (struct tidegate_setting)TIDEGATE_SETTING(group->name, TIDEGATE_GROUP,
                                                     .members = group->settings);
}

static int refuse_unknown_file_keys(struct builder *builder)
{
    struct tidegate_setting groups[SECTION_COUNT + 2] = {{0}};
    const struct tidegate_setting *const tables[] = {groups, plugin_settings, file_settings};
    struct known_keys known = {tables, sizeof tables / sizeof *tables, "another host's group"};

    for (enum section section = 0; section < SECTION_COUNT; section++)
        groups[section] =
            (struct tidegate_setting)TIDEGATE_SETTING(sections[section].key, TIDEGATE_GROUP);
    groups[SECTION_COUNT] = host_row(builder->library->options.host_group);
    return bind_refuse_unknown(&builder->binder, builder->file, builder->root, &known);
}

static int resolve_state_dir(struct builder *builder)
{
    struct generation *generation = builder->generation;
    const struct generation *running = builder->library->current;
    const struct tidegate_value *key = generation->file_keys->items[KEY_STATE_DIR];

    if (key->text) {
        if (!*key->text)
            return bind_refuse(&builder->binder, key, "is empty");
        generation->state_dir = path_beside(builder->library->absolute_config_path, key->text);
        if (!generation->state_dir)
            return error_no_memory(builder->binder.error);
        for (size_t end = strlen(generation->state_dir);
             end > 1 && generation->state_dir[end - 1] == '/'; end--)
            generation->state_dir[end - 1] = '\0';
    }
    if (running && strcmp(running->state_dir ? running->state_dir : "",
                          generation->state_dir ? generation->state_dir : "") != 0)
        return bind_refuse(&builder->binder, key, "cannot change without a restart; it is %s",
                           running->state_dir ? running->state_dir : "unset");
    return TIDEGATE_OK;
}

static int build_file_keys(struct builder *builder)
{
    struct generation *generation = builder->generation;
    struct binder *binder = &builder->binder;

    int result =
        bind_table(binder, builder->file, builder->root, plugin_settings, &generation->plugin_keys);
    if (!result)
        result =
            bind_table(binder, builder->file, builder->root, file_settings, &generation->file_keys);
    if (!result)
        result = resolve_state_dir(builder);
    return result ? result
                  : load_policy(builder, generation->plugin_keys->items[KEY_PLUGIN], "adaptive",
                                generation->plugin_keys->items[KEY_PLUGIN_SHA256]->text,
                                &generation->policy);
}

static int build_host_group(struct builder *builder)
{
    const struct tidegate_options *options = &builder->library->options;
    const struct tidegate_host_group *group = options->host_group;
    const struct tidegate_setting table[] = {host_row(group), {0}};
    const struct tidegate_value *bound = NULL;

    if (!group)
        return TIDEGATE_OK;
    int result = bind_table(&builder->binder, builder->file, builder->root, table, &bound);
    if (result)
        return result;
    builder->generation->host_keys = bound->items[0];
    if (!group->prepare)
        return TIDEGATE_OK;

    struct tidegate_prepare *calls =
        preparation_begin(&builder->preparation, group->name, bound->items[0]);
    result = preparation_end(&builder->preparation, group->prepare(options->context, calls));
    builder->generation->host_config = calls->config;
    return result;
}

/* Tells each running instance whether `next` would drop its state. A gate may refuse that, as
 * when it has work in progress. With no `next`, it tells them all that they are staying. */
static int announce_removals(const struct generation *running, const struct generation *next,
                             struct tidegate_error *error)
{
    int result = TIDEGATE_OK;

    for (size_t index = 0; running && !result && index < running->binding_count; index++) {
        const struct binding *binding = &running->bindings[index];

        if (!binding->kind->set_leaving)
            continue;
        const struct binding *successor =
            next ? generation_find(next, binding->kind->section, binding->instance->name) : binding;
        instance_lock(binding->instance);
        result = binding->kind->set_leaving(
            binding, !successor || successor->state != binding->state, error);
        instance_unlock(binding->instance);
    }
    return result;
}

static int restore_new_states(const struct generation *generation, struct store *store,
                              struct tidegate_error *error)
{
    int result = TIDEGATE_OK;
    bool is_upgraded = false;

    /* A write for a monitor that has left the file must end before its successor is restored. */
    pthread_mutex_lock(&generation->library->control_lock);
    store_begin(store);
    for (size_t index = 0; !result && index < generation->binding_count; index++) {
        struct binding *binding = &generation->bindings[index];
        const struct binding *running = binding->instance->binding;

        if (!binding->kind->restore || (running && running->state == binding->state))
            continue;
        /* Not sooner, so that a reload that adds nothing never waits for the store. */
        if (!is_upgraded)
            store_upgrade(store);
        is_upgraded = true;
        result = binding->kind->restore(binding, store);
    }
    if (!generation->library->options.shared_memory && closed_backends_are_needed(generation)) {
        if (!is_upgraded)
            store_upgrade(store);
        closed_backends_restore(generation, store);
    }
    int stored = store_end(store, error);
    pthread_mutex_unlock(&generation->library->control_lock);
    return result ? error_no_memory(error) : stored;
}

/* The last step, so that a refused file neither makes nor locks a store. */
static int attach_store(struct builder *builder)
{
    struct tidegate *library = builder->library;
    const struct generation *generation = builder->generation;
    struct store *store = library->store;

    if (!generation->state_dir || library->options.ignore_state_dir)
        return TIDEGATE_OK;
    int result = library->options.shared_memory && !builder->followed
                     ? closed_backends_restore_shared(generation, builder->binder.error)
                     : TIDEGATE_OK;
    /* A follower has nothing to read: it shares what the process that accepted the file found. */
    if (!result && library->options.routes_only)
        result =
            builder->followed ? TIDEGATE_OK : commits_restore(generation, builder->binder.error);
    else if (!result && store)
        result = store_follow(store, generation->state_dir, builder->binder.error);
    else if (!result)
        result = (library->options.peek_state_dir ? store_peek : store_open)(
            generation->state_dir, &store, builder->binder.error);
    if (!result && store)
        result = restore_new_states(generation, store, builder->binder.error);
    if (result)
        bind_locate(&builder->binder, generation->file_keys->items[KEY_STATE_DIR]);
    if (result && !library->store)
        store_close(store);
    else if (!library->store)
        library->store = store;
    return result;
}

void generation_abandon(struct tidegate *library, struct generation *generation)
{
    (void)announce_removals(library->current, NULL, NULL);
    generation_release(generation);
}

/* Processes that share a file give it the same number. */
static uint64_t next_number(struct tidegate *library, const struct snapshot *followed)
{
    const struct snapshot *newest = shared_state_lock(library)->snapshot;
    uint64_t agreed = newest ? newest->generation + 1 : 1;

    shared_state_unlock(library);
    return MAX(atomic_load(&library->in_force) + 1, followed ? followed->generation : agreed);
}

int generation_build(struct tidegate *library, const struct node *root,
                     const struct snapshot *followed, struct generation **built,
                     struct tidegate_error *error)
{
    assert_locked(&library->reload_lock);
    struct generation *generation = calloc(1, sizeof *generation);

    if (!generation)
        return error_no_memory(error);
    generation->library = library;
    atomic_init(&generation->references, 1);
    generation->number = next_number(library, followed);

    struct builder builder = {
        .library = library,
        .generation = generation,
        .binder = {&generation->arena, library->options.config_path, error, &generation->remarks},
        .preparation = {.library = library, .generation = generation, .root = root},
        .root = root,
        .followed = followed,
    };
    builder.preparation.binder = &builder.binder;
    builder.file = bind_place(&builder.binder, NULL, root);

    int result = builder.file ? refuse_unknown_file_keys(&builder) : error_no_memory(error);
    if (!result)
        result = build_host_group(&builder);
    if (!result)
        result = build_file_keys(&builder);
    if (!result)
        result = build_sections(&builder);
    if (!result && builder.binder.lost_a_remark)
        result = error_no_memory(error);
    if (!result && announce_removals(library->current, generation, error)) {
        bind_locate(&builder.binder, builder.file);
        result = TIDEGATE_BAD_CONFIG;
    }
    if (!result)
        result = attach_store(&builder);
    if (result) {
        generation_abandon(library, generation);
        return result;
    }
    *built = generation;
    return TIDEGATE_OK;
}
