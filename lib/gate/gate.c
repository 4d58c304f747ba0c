#include "gate/gate.h"

#include "util/error.h"

#include <string.h>

const char *const gate_kind_names[] = {"cutover", "reassign", "maintenance", NULL};

struct tidegate_gate *tidegate_gate_open(struct tidegate *library, const char *name)
{
    return (struct tidegate_gate *)instance_open(library, SECTION_GATES, name);
}

void tidegate_gate_close(struct tidegate_gate *gate)
{
    instance_close(instance_of(gate));
}

const char *tidegate_gate_kind(struct tidegate_gate *gate)
{
    struct instance *instance = instance_of(gate);
    const struct binding *binding = instance_lock(instance);
    const char *name = binding ? binding->kind->name : NULL;

    instance_unlock(instance);
    return name;
}

int gate_lock(struct tidegate_gate *gate, enum gate_kind kind, const struct binding **locked,
              struct tidegate_error *error)
{
    struct instance *instance = instance_of(gate);
    const struct binding *binding = instance_lock(instance);
    const struct kind *actual = binding ? binding->kind : NULL;

    *locked = binding;
    if (actual && !strcmp(actual->name, gate_kind_names[kind])) {
        if (actual->correct_clock)
            actual->correct_clock(binding);
        return TIDEGATE_OK;
    }
    instance_unlock(instance);
    if (!actual)
        return instance_not_found(instance, error);
    return error_set(error, TIDEGATE_BAD_REQUEST, "the gate %s is of kind \"%s\", not \"%s\"",
                     instance->name, actual->name, gate_kind_names[kind]);
}

int gate_policy_failed(const struct binding *binding, const char *fault,
                       struct tidegate_error *error)
{
    return error_set(error, TIDEGATE_POLICY_FAILED, "the gate %s stays shut: its policy %s %s",
                     binding->instance->name, binding->policy->descriptor->name, fault);
}

int gate_policy_refused(const struct binding *binding, int result,
                        const struct tidegate_error *refusal, struct tidegate_error *error)
{
    if (result != TIDEGATE_BAD_REQUEST && result != TIDEGATE_CONFLICT &&
        result != TIDEGATE_TOO_LARGE && result != TIDEGATE_BUSY)
        return gate_policy_failed(binding, "failed", error);
    return error_set(error, result, "%.*s", (int)sizeof refusal->message, refusal->message);
}
