/* One client's question, from the library's guards to the policy's answer.
 *
 * The policy is called for every question, so that it can keep its accounts. Its answer counts
 * only while the monitor enforces a limit and no pause, stop or missing signal holds the client. */
#include "monitor/monitor.h"
#include "plugin/monitor/duty_cycle.h"
#include "util/error.h"

#include <string.h>

/* The calls that have the rule for clients: the policy's own, or else the shipped one. */
static const struct tidegate_monitor_calls *client_rule(const struct binding *binding)
{
    static const struct tidegate_monitor_calls shipped = {
        .size = sizeof shipped, .check = duty_cycle_check, .client_layout = DUTY_CYCLE_LAYOUT};
    const struct tidegate_monitor_calls *calls = binding->hook->calls;

    return SIZED_GET(calls, check) ? calls : &shipped;
}

void monitor_adopt_clients(const struct binding *binding, const struct binding *previous)
{
    struct clients *clients = &monitor_state(binding)->clients;

    clients->total = &binding->instance->library->client_count;
    if (previous &&
        strcmp(client_rule(binding)->client_layout, client_rule(previous)->client_layout) != 0)
        clients_forget_all(clients);
}

static bool is_enforced(const struct tidegate_monitor_facts *facts)
{
    return facts->action != TIDEGATE_OFF && facts->action != TIDEGATE_OBSERVE;
}

/* What the library would answer if the policy said yes. */
static struct tidegate_permit apply_guards(const struct binding *binding,
                                           const struct tidegate_monitor_facts *facts)
{
    const struct tidegate_signal_facts *signal = &facts->signals[facts->governing];
    bool has_signal =
        signal->raw.known && !monitor_is_stale(binding->rules, monitor_state(binding));
    struct tidegate_permit permit = {
        .size = sizeof permit,
        .smoothed = {has_signal, signal->smoothed.value},
        .busy = {signal->busy > 0, signal->busy},
    };

    if (facts->action == TIDEGATE_MANUAL)
        permit.permission = facts->limit ? TIDEGATE_MAY_WORK : TIDEGATE_HELD_BY_PAUSE;
    else if (facts->action == TIDEGATE_STOP && (has_signal || signal->smoothed.known))
        permit.permission = TIDEGATE_HELD_BY_STOP;
    else if (is_enforced(facts) && !has_signal)
        permit.permission = TIDEGATE_HELD_WITHOUT_SIGNAL;
    return permit;
}

static int ask_policy(const struct binding *binding, const struct tidegate_monitor_facts *facts,
                      const struct tidegate_client *asker, bool is_held, bool *may_work)
{
    struct monitor_state *state = monitor_state(binding);
    struct clients *clients = &state->clients;
    struct client *known = id_find(&clients->by_name, asker->name);
    const struct client *predecessor = NULL;
    struct client *client = known ? known : clients_add(clients, asker->name, &predecessor);

    if (!client)
        return TIDEGATE_NO_MEMORY;
    struct tidegate_check_decision decision = {.size = sizeof decision};
    const struct tidegate_check check = {
        .size = sizeof check,
        .is_held = is_held,
        .is_new = !known,
        .config = binding->config,
        .monitor = facts,
        .now = state->clock.elapsed,
        .client = asker->name,
        .done = reading_usable(asker->done),
        .client_count = id_count(&clients->by_name),
        .memory = client->memory,
        .shared_memory = clients->shared_memory,
        .predecessor = predecessor ? predecessor->memory : NULL,
        .scratch = binding_scratch(binding),
        .metrics = binding->metrics,
    };

    bool has_failed = client_rule(binding)->check(&check, &decision) != TIDEGATE_OK;
    if (has_failed)
        decision = (struct tidegate_check_decision){0};
    state->paced.failures += has_failed;
    clients_record(clients, client, &decision, state->clock.elapsed);
    if (!known)
        clients_keep_to_caps(clients);
    *may_work = decision.may_work;
    return has_failed ? TIDEGATE_POLICY_FAILED : TIDEGATE_OK;
}

static int check(const struct binding *binding, const struct tidegate_client *client,
                 struct tidegate_permit *permit, struct tidegate_error *error)
{
    struct tidegate_monitor_facts facts;
    bool may_work = false;

    monitor_read_facts(binding, monitor_state(binding)->clock.elapsed, &facts);
    struct tidegate_permit answer = apply_guards(binding, &facts);
    bool is_held = answer.permission != TIDEGATE_MAY_WORK;
    int result = ask_policy(binding, &facts, client, is_held, &may_work);

    if (!is_held && is_enforced(&facts)) {
        if (result == TIDEGATE_NO_MEMORY)
            return error_no_memory(error);
        if (result)
            return error_set(error, result, "the policy %s failed to answer a client of %s",
                             binding->policy->descriptor->name, binding->instance->name);
        answer.permission = may_work ? TIDEGATE_MAY_WORK : TIDEGATE_SHARE_USED;
    }
    sized_give(permit, &answer);
    return TIDEGATE_OK;
}

int tidegate_monitor_check(struct tidegate_monitor *monitor, int64_t now,
                           const struct tidegate_client *client, struct tidegate_permit *permit,
                           struct tidegate_error *error)
{
    struct instance *instance = instance_of(monitor);

    if (!sized_is_understood(client))
        return library_refuse_size("tidegate_client", error);
    if (!sized_is_whole(permit))
        return library_refuse_size("tidegate_permit", error);
    if (!client->name)
        return error_set(error, TIDEGATE_BAD_REQUEST, "a client needs a name");
    if (strnlen(client->name, TIDEGATE_ID_MAX + 1) > TIDEGATE_ID_MAX)
        return error_set(error, TIDEGATE_TOO_LARGE, "a client's name may have at most %d bytes",
                         TIDEGATE_ID_MAX);

    const struct binding *binding = instance_lock(instance);
    if (binding)
        monitor_advance(binding, now);
    int result = binding ? check(binding, client, permit, error) : TIDEGATE_OK;
    monitor_unlock(instance);
    return binding ? result : instance_not_found(instance, error);
}

bool tidegate_monitor_has_clients(struct tidegate_monitor *monitor, int64_t now, int64_t within)
{
    struct instance *instance = instance_of(monitor);
    const struct binding *binding = monitor_lock_to_read(instance, now);
    const struct monitor_state *state = binding ? monitor_state(binding) : NULL;
    bool has_any = state && clients_are_active(&state->clients, state->clock.elapsed, within);

    monitor_unlock(instance);
    return has_any;
}
