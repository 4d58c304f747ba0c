/* From one instance's group in the file to its binding. */
#include "reload/binding_build.h"

#include "config/declarations.h"
#include "gate/gate.h"
#include "reload/descriptor.h"
#include "reload/kinds.h"
#include "reload/policy_search.h"
#include "util/error.h"

int load_policy(struct builder *builder, const struct tidegate_value *plugin, const char *inherited,
                const char *sha256, const struct policy **policy)
{
    const struct tidegate *library = builder->library;

    struct policy_search search = {
        .config_path = library->absolute_config_path,
        .policy_dir = library->options.policy_dir,
        .followed = builder->followed,
        .running = library->current ? &library->current->policies : NULL,
    };

    int result = policy_set_add(&builder->generation->policies, &search,
                                plugin->text ? plugin->text : inherited, sha256, policy,
                                builder->binder.error);
    if (result)
        bind_locate(&builder->binder, plugin);
    return result;
}

static int choose_kind(struct builder *builder, enum section section,
                       const struct tidegate_value *place, const struct node *node,
                       struct binding *binding)
{
    static const struct tidegate_setting gate_settings[] = {GATE_KIND_SETTING, {0}};
    const struct tidegate_value *gate_keys = NULL;

    if (section == SECTION_GATES) {
        int result = bind_table(&builder->binder, place, node, gate_settings, &gate_keys);
        if (result)
            return result;
    }
    binding->kind = kind_find(section, gate_keys ? gate_keys->items[0]->text : NULL);
    return TIDEGATE_OK;
}

static int choose_hook(struct builder *builder, const struct tidegate_value *plugin,
                       const char *sha256, const struct tidegate_value *place,
                       struct binding *binding)
{
    const char *files_plugin = builder->generation->policies.members[0].plugin;
    size_t metric_count = 0;

    int result = load_policy(builder, plugin, files_plugin, sha256, &binding->policy);
    if (result)
        return result;
    binding->hook = descriptor_hook(binding->policy->descriptor, binding->kind->hook_id);
    if (!binding->hook)
        return bind_refuse(&builder->binder, place, "the policy %s lacks the hook %s",
                           binding->policy->descriptor->name, binding->kind->hook_id);
    EACH_ROW (struct tidegate_metric, row, binding->hook->metrics)
        metric_count++;
    binding->metrics = arena_array(builder->binder.arena, metric_count, sizeof(double));
    return binding->metrics ? TIDEGATE_OK : error_no_memory(builder->binder.error);
}

static int choose_shadow(struct builder *builder, const struct tidegate_value *place,
                         const struct node *node, struct binding *binding)
{
    const struct tidegate_setting table[] = {binding->kind->settings[0], {0}};
    const struct tidegate_value *keys = NULL;

    if (!binding->kind->takes_shadow || !node_member(node, table->name))
        return TIDEGATE_OK;
    int result = bind_table(&builder->binder, place, node, table, &keys);
    if (result)
        return result;
    binding->shadow = arena_allocate(builder->binder.arena, sizeof *binding->shadow);
    if (!binding->shadow)
        return error_no_memory(builder->binder.error);
    binding->shadow->kind = binding->kind;
    return choose_hook(builder, keys->items[0], NULL, keys->items[0], binding->shadow);
}

static int choose_policies(struct builder *builder, const struct tidegate_value *place,
                           const struct node *node, struct binding *binding)
{
    int result = bind_table(&builder->binder, place, node, plugin_settings, &binding->plugin_keys);

    if (!result)
        result = choose_hook(builder, binding->plugin_keys->items[KEY_PLUGIN],
                             binding->plugin_keys->items[KEY_PLUGIN_SHA256]->text, place, binding);
    return result ? result : choose_shadow(builder, place, node, binding);
}

/* The subgroup named after a policy is never skipped, even if it declares none. */
static struct tidegate_setting undeclared_subgroup(const struct binding *binding)
{
    const char *name = binding->policy->descriptor->name;

    if (setting_find(binding->hook->settings, name))
        return (struct tidegate_setting){0};
    return (struct tidegate_setting)TIDEGATE_SETTING(name, TIDEGATE_GROUP);
}

static int bind_policy_keys(struct binder *binder, const struct tidegate_value *place,
                            const struct node *node, struct binding *binding)
{
    const struct tidegate_setting subgroup[] = {undeclared_subgroup(binding), {0}};
    const struct tidegate_value *unused = NULL;
    int result = node_member(node, binding->policy->descriptor->name)
                     ? bind_table(binder, place, node, subgroup, &unused)
                     : TIDEGATE_OK;

    return result ? result
                  : bind_table(binder, place, node, binding->hook->settings, &binding->policy_keys);
}

static int bind_instance_keys(struct builder *builder, const struct tidegate_value *place,
                              const struct node *node, struct binding *binding)
{
    struct binder *binder = &builder->binder;
    const struct binding *second = binding->shadow ? binding->shadow : binding;
    const struct tidegate_setting subgroups[][2] = {{undeclared_subgroup(binding)},
                                                    {undeclared_subgroup(second)}};
    const struct tidegate_setting *const tables[] = {
        binding->kind->settings, binding->hook->settings,
        plugin_settings,         subgroups[0],
        second->hook->settings,  subgroups[1],
    };
    struct known_keys known = {tables, sizeof tables / sizeof *tables, "another policy's subgroup"};

    int result = bind_refuse_unknown(binder, place, node, &known);
    if (!result)
        result = bind_table(binder, place, node, binding->kind->settings, &binding->library_keys);
    if (!result)
        result = bind_policy_keys(binder, place, node, binding);
    return result || !binding->shadow ? result
                                      : bind_policy_keys(binder, place, node, binding->shadow);
}

static int attach_instance(struct builder *builder, const char *name, struct binding *binding)
{
    binding->instance = instance_open(builder->library, binding->kind->section, name);
    /* Between commits an instance's binding is constant, so reading it needs no lock. */
    if (!binding->instance || !binding_acquire_memory(binding, binding->instance->binding))
        return error_no_memory(builder->binder.error);
    binding->instance->position = (size_t)(binding - builder->generation->bindings);
    if (binding->shadow)
        binding->shadow->instance = binding->instance;
    return TIDEGATE_OK;
}

int build_binding(struct builder *builder, enum section section,
                  const struct tidegate_value *section_place, const struct node *node)
{
    struct generation *generation = builder->generation;
    struct binding *binding = &generation->bindings[generation->binding_count++];
    const struct tidegate_value *place = bind_place(&builder->binder, section_place, node);

    if (!place)
        return error_no_memory(builder->binder.error);
    if (node->kind != NODE_GROUP)
        return bind_refuse(&builder->binder, place, "must be a group: each %s is NAME = { ... };",
                           sections[section].noun);
    int result = choose_kind(builder, section, place, node, binding);
    if (!result)
        result = choose_policies(builder, place, node, binding);
    if (!result)
        result = bind_instance_keys(builder, place, node, binding);
    if (!result)
        result = attach_instance(builder, node->name, binding);
    return result ? result : binding->kind->prepare(&builder->preparation, binding);
}
