/* A router's keys that the library acts on, and the names that its policy asks about. */
#include "core/preparation.h"
#include "gate/gate.h"
#include "router/answer.h"
#include "util/error.h"
#include "util/given_text.h"
#include "util/names.h"
#include "util/spelling.h"

#include <sys/param.h>

enum {
    BACKENDS,
    QUEUE_LIMIT,
    QUEUE_TIMEOUT,
    PIN_LIMIT,
    PIN_TIMEOUT,
};

enum {
    ENABLED,
    INITIAL,
};

static const char *const state_names[] = {"ready",   "uninitialized", "connecting", "failed",
                                          "closing", "closed",        NULL};

static const struct tidegate_setting backend_settings[] = {
    [ENABLED] = TIDEGATE_SETTING("enabled", TIDEGATE_BOOLEAN, .preset = "true",
                                 .help = "False rejects its requests."),
    [INITIAL] =
        TIDEGATE_SETTING("initial", TIDEGATE_CHOICE, .preset = "ready", .choices = state_names,
                         .help = "Its state at start, and when a reload adds it."),
    {0},
};

static const struct tidegate_setting backend_row[] = {
    TIDEGATE_SETTING(NULL, TIDEGATE_GROUP, .members = backend_settings)};

const struct tidegate_setting router_library_settings[] = {
    [BACKENDS] = TIDEGATE_SETTING("backends", TIDEGATE_MAP, .required = true,
                                  .members = backend_row, .help = "Where requests can go."),
    [QUEUE_LIMIT] =
        TIDEGATE_SETTING("queue_limit", TIDEGATE_INTEGER, .preset = "1000", .at_least = "0",
                         .at_most = "1000000", .help = "How many ids may wait, over all backends."),
    [QUEUE_TIMEOUT] = TIDEGATE_SETTING("queue_timeout", TIDEGATE_DURATION, .preset = "30s",
                                       .help = "How long an id may wait."),
    [PIN_LIMIT] = TIDEGATE_SETTING(
        "pin_limit", TIDEGATE_INTEGER, .preset = "1000000", .at_least = "0", .at_most = "100000000",
        .help = "How many pins there may be. None gives way to a new one."),
    [PIN_TIMEOUT] = TIDEGATE_SETTING("pin_timeout", TIDEGATE_DURATION, .above = "0s",
                                     .help = "A pin ends once no request has used it for this "
                                             "long. Unset, it lasts until `unpin`."),
    {0},
};

const char *tidegate_backend_state_name(uint32_t state)
{
    return NAME_IN(state_names, state);
}

struct setup {
    struct tidegate_router_setup calls;
    struct preparation *preparation;
    struct tidegate_prepare *prepare;
    struct router_rules *rules;
};

static int compare_destinations(const void *left, const void *right)
{
    return strcmp(((const struct destination *)left)->name,
                  ((const struct destination *)right)->name);
}

int32_t destination_find(const struct router_rules *rules, const char *name)
{
    const struct destination wanted = {.name = name};
    const struct destination *found =
        bsearch(&wanted, rules->destinations, rules->destination_count, sizeof wanted,
                compare_destinations);

    return found ? (int32_t)(found - rules->destinations) : TIDEGATE_NONE;
}

/* Gives an array with room for one more item, or NULL. It doubles at each power of two. */
static void *with_room(const struct setup *setup, void *items, size_t count, size_t item_size)
{
    if (count & (count - 1))
        return items;
    void *larger = arena_array(setup->preparation->binder->arena, MAX(2 * count, 1), item_size);
    return larger && count ? memcpy(larger, items, count * item_size) : larger;
}

static int append_text(const struct setup *setup, const char ***texts, uint32_t *count,
                       const char *text)
{
    const char **larger = with_room(setup, *texts, *count, sizeof *larger);
    const char *copy = arena_copy(setup->preparation->binder->arena, text);

    if (!larger || !copy)
        return TIDEGATE_NO_MEMORY;
    larger[(*count)++] = copy;
    *texts = larger;
    return TIDEGATE_OK;
}

static int name_backend(struct tidegate_router_setup *calls, const struct tidegate_value *at,
                        const char *name, int32_t *index)
{
    const struct setup *setup = (struct setup *)calls;
    struct spelling spelling = {.typed = name};

    *index = destination_find(setup->rules, name);
    if (*index != TIDEGATE_NONE)
        return TIDEGATE_OK;
    for (size_t each = 0; each < setup->rules->destination_count; each++)
        spelling_consider(&spelling, setup->rules->destinations[each].name);
    return setup->prepare->refuse(setup->prepare, at,
                                  "there is no backend \"%.200s\"; the nearest known one is %s",
                                  name, spelling.nearest);
}

static int name_attribute(struct tidegate_router_setup *calls, const struct tidegate_value *at,
                          const char *name, int32_t *index)
{
    const struct setup *setup = (struct setup *)calls;
    struct router_rules *rules = setup->rules;

    for (*index = 0; (uint32_t)*index < rules->attribute_count; ++*index)
        if (!strcmp(rules->attributes[*index], name))
            return TIDEGATE_OK;
    if (!*name)
        return setup->prepare->refuse(setup->prepare, at, "is empty");
    if (rules->attribute_count == TIDEGATE_ATTRIBUTES_MAX)
        return setup->prepare->refuse(setup->prepare, at, "a router reads at most %d attributes",
                                      TIDEGATE_ATTRIBUTES_MAX);
    return append_text(setup, &rules->attributes, &rules->attribute_count, name);
}

static int name_rejection(struct tidegate_router_setup *calls, const struct tidegate_value *at,
                          const char *text, int32_t *index)
{
    const struct setup *setup = (struct setup *)calls;
    struct router_rules *rules = setup->rules;
    struct tidegate_error fault;

    if (given_name_check(text, "a reason", TIDEGATE_REJECTION_MAX, &fault))
        return setup->prepare->refuse(setup->prepare, at, "%s", fault.message);
    *index = (int32_t)rules->rejection_count;
    return append_text(setup, &rules->rejections, &rules->rejection_count, text);
}

static int name_milestone(struct tidegate_router_setup *calls, const struct tidegate_value *at,
                          const char *gate_name, const char *id, int32_t *index)
{
    const struct setup *setup = (struct setup *)calls;
    const struct generation *generation = setup->preparation->generation;
    const struct binding *gate = generation_find(generation, SECTION_GATES, gate_name);
    struct tidegate_prepare *prepare = setup->prepare;
    struct router_rules *rules = setup->rules;
    struct tidegate_error fault;

    if (!gate || gate->kind != &cutover_kind)
        return prepare->refuse(prepare, at, "there is no cut-over gate \"%.200s\"", gate_name);
    rules->is_arbitrated = setup->preparation->is_arbitrated;
    if (!generation->state_dir && !rules->is_arbitrated)
        return prepare->refuse(prepare, at, "needs state_dir, or a restart would undo the commit");
    if (given_name_check(id, "the id", TIDEGATE_ID_MAX, &fault))
        return prepare->refuse(prepare, at, "%s", fault.message);
    struct milestone *milestone = milestone_watch(gate, id);
    if (!milestone)
        return TIDEGATE_NO_MEMORY;
    for (*index = 0; (uint32_t)*index < rules->milestone_count; ++*index)
        if (rules->milestones[*index] == milestone) {
            milestone_unwatch(milestone);
            return TIDEGATE_OK;
        }
    struct milestone **watched =
        with_room(setup, rules->milestones, rules->milestone_count, sizeof *watched);
    const atomic_bool **reached =
        with_room(setup, rules->reached, rules->milestone_count, sizeof *reached);
    if (!watched || !reached) {
        milestone_unwatch(milestone);
        return TIDEGATE_NO_MEMORY;
    }
    rules->milestones = watched;
    rules->reached = reached;
    reached[rules->milestone_count] = milestone->reached;
    watched[rules->milestone_count++] = milestone;
    if (rules->milestone_count > TIDEGATE_MILESTONES_MAX)
        return prepare->refuse(prepare, at, "a router waits for at most %d cut-overs",
                               TIDEGATE_MILESTONES_MAX);
    return TIDEGATE_OK;
}

static int claim_backends(struct binder *binder, const struct tidegate_value *backends,
                          const struct instance *instance, struct router_rules *rules)
{
    const struct router_state *state = router_state(instance);
    bool is_member = atomic_load(&instance->library->is_member);

    for (size_t index = 0; index < backends->count; index++) {
        const struct tidegate_value *written = backends->items[index];
        struct destination *destination = &rules->destinations[rules->destination_count++];

        destination->initial = (uint32_t)written->items[INITIAL]->integer;
        /* The fleet may have closed it, so it queues until the host has found out. */
        bool is_held = is_member && destination->initial == TIDEGATE_BACKEND_READY;
        int result = backend_table_claim(
            state->heap, state->table, written->name,
            is_held ? TIDEGATE_BACKEND_UNINITIALIZED : destination->initial, &destination->backend);
        if (result == TIDEGATE_BUSY)
            return bind_refuse(binder, written,
                               "too many removed backends still have pins or calls in flight");
        if (result)
            return error_no_memory(binder->error);
        destination->is_new = !destination->backend->is_defined;
        destination->name = written->name;
        destination->enabled = written->items[ENABLED]->integer;
    }
    qsort(rules->destinations, rules->destination_count, sizeof *rules->destinations,
          compare_destinations);
    return TIDEGATE_OK;
}

static int read_rules(struct binder *binder, struct binding *binding, struct router_rules *rules)
{
    const struct tidegate_value *const *keys = binding->library_keys->items;
    struct instance *instance = binding->instance;

    if (!keys[BACKENDS]->count || keys[BACKENDS]->count > TIDEGATE_BACKENDS_MAX)
        return bind_refuse(binder, keys[BACKENDS], "a router has 1 to %d", TIDEGATE_BACKENDS_MAX);
    rules->queue_limit = keys[QUEUE_LIMIT]->integer;
    rules->queue_timeout = keys[QUEUE_TIMEOUT]->integer;
    rules->pin_limit = keys[PIN_LIMIT]->integer;
    rules->pin_timeout = keys[PIN_TIMEOUT]->integer;
    if (rules->pin_timeout && rules->pin_timeout <= rules->queue_timeout)
        bind_remark(binder, REMARK_WARNING, keys[PIN_TIMEOUT],
                    "is not above queue_timeout, so a pin can end while its request waits");
    rules->destinations =
        arena_array(binder->arena, keys[BACKENDS]->count, sizeof *rules->destinations);
    if (!rules->destinations)
        return error_no_memory(binder->error);

    router_lock(instance);
    int result = claim_backends(binder, keys[BACKENDS], instance, rules);
    router_unlock(instance);
    return result;
}

int router_prepare(struct preparation *preparation, struct binding *binding)
{
    const struct tidegate_router_calls *calls = binding->hook->calls;
    struct router_rules *rules = arena_allocate(preparation->binder->arena, sizeof *rules);

    if (!rules)
        return error_no_memory(preparation->binder->error);
    binding->rules = rules;
    int result = read_rules(preparation->binder, binding, rules);
    if (result)
        return result;

    struct setup setup = {
        {sizeof setup.calls, name_backend, name_attribute, name_rejection, name_milestone},
        preparation,
        preparation_begin_policy(preparation, binding),
        rules,
    };
    result =
        preparation_end_policy(preparation, binding, calls->prepare(setup.prepare, &setup.calls));
    rules->generation = preparation->generation->number;
    rules->route = calls->route;
    rules->config = binding->config;
    if (!result && !answers_precompute(preparation->binder->arena, rules))
        return error_no_memory(preparation->binder->error);
    return result;
}
