/* One client's question, from the library's guards to the policy's answer.
 *
 * The policy is called for every question, so that it can keep its accounts. Its yes counts only
 * if no pause, stop or missing signal holds the client, and the shared budget has room. */
#include "monitor/accounts.h"
#include "monitor/monitor.h"
#include "plugin/monitor/fair_share.h"
#include "util/error.h"
#include "util/given_text.h"

#include <math.h>
#include <string.h>

enum {
    /* For a policy that names no batch. */
    USUAL_BATCHES_A_SECOND = 10,
};

/* From this part of `max_limit` up, yes-or-no clients share less and less. */
static const double blend_from = 0.9;

struct question {
    const struct binding *binding;
    const struct tidegate_client *asker;
    bool takes_batches;
    struct tidegate_monitor_facts facts; /* whose limit, for a member, is its share */
    int64_t whole_limit;
    uint32_t hold; /* TIDEGATE_MAY_WORK if there is none */
    int64_t now;
};

/* The calls that have the rule for clients: the policy's own, or else the shipped one. */
static const struct tidegate_monitor_calls *client_rule(const struct binding *binding)
{
    static const struct tidegate_monitor_calls shipped = {
        .size = sizeof shipped, .check = fair_share_check, .client_layout = FAIR_SHARE_LAYOUT};
    const struct tidegate_monitor_calls *calls = binding->hook->calls;

    return SIZED_GET(calls, check) ? calls : &shipped;
}

void monitor_adopt_clients(const struct binding *binding, const struct binding *previous)
{
    struct clients *clients = &monitor_state(binding)->clients;

    clients->total = &binding->instance->library->client_count;
    if (previous &&
        strcmp(client_rule(binding)->client_layout, client_rule(previous)->client_layout) != 0)
        clients_clear_memory(clients);
}

static bool is_enforced(const struct tidegate_monitor_facts *facts)
{
    return facts->action != TIDEGATE_OFF && facts->action != TIDEGATE_OBSERVE;
}

/* What a second of a yes-or-no client's work costs. That is `max_limit`, so that together they work
 * for limit / max_limit of one worker's time. At the ceiling it is nothing, and all work at once.
 * Just under the ceiling it falls towards an even part of `max_limit`, which leaves no cliff. */
static double price_of_time(const struct question *question, size_t own_workers)
{
    const struct tidegate_monitor_facts *facts = &question->facts;
    double height = (double)question->whole_limit / (double)facts->max_limit;
    double blend = fmax(height - blend_from, 0) / (1 - blend_from);
    bool is_at_ceiling = question->whole_limit >= facts->max_limit;

    if (!is_enforced(facts) || is_at_ceiling)
        return 0;
    /* A fleet is taken to have as many workers for each unit of its limit as this member has. */
    double workers = (double)MAX(own_workers, 1) *
                     ((double)MAX(question->whole_limit, 1) / (double)MAX(facts->limit, 1));
    return (double)facts->max_limit / (1 + blend * (workers - 1));
}

static struct client *admit(struct clients *clients, const struct question *question)
{
    struct client *client = clients_add(clients, question->asker->name, question->now);
    struct tidegate_reading done = reading_usable(question->asker->done);

    if (!client || (question->takes_batches && !(done.known && done.value > 0)))
        return client;
    struct client *former =
        clients_take_predecessor(clients, question->takes_batches, question->now);
    if (former)
        account_inherit(client, former, question->now);
    return client;
}

static bool ask_policy(const struct question *question, struct client *client, bool is_new,
                       struct tidegate_check_decision *decision)
{
    const struct binding *binding = question->binding;
    struct monitor_state *state = monitor_state(binding);
    struct clients *clients = &state->clients;
    const struct tidegate_check check = {
        .size = sizeof check,
        .is_held = question->hold != TIDEGATE_MAY_WORK,
        .is_new = is_new,
        .takes_batches = question->takes_batches,
        .was_working = client_is_working(client),
        .config = binding->config,
        .monitor = &question->facts,
        .now = question->now,
        .client = question->asker->name,
        .done = reading_usable(question->asker->done),
        .remaining = client->remaining,
        .max_batch = question->asker->max_batch,
        .silence = question->now - client->asked_at,
        .streak = question->now - client->changed_at,
        .charged = client->account.charged,
        .owed = client->account.owed,
        .client_count = id_count(&clients->by_name),
        .active_count = MAX(clients->active_counts[false] + clients->active_counts[true], 1),
        .total_wait = shared_budget_wait(&clients->budget),
        .overdraft = question->takes_batches ? BATCH_OVERDRAFT_MS : TURN_OVERDRAFT_MS,
        .memory = client->memory,
        .shared_memory = clients->shared_memory,
        .scratch = binding_scratch(binding),
        .metrics = binding->metrics,
    };

    client->account.charged = 0;
    if (client_rule(binding)->check(&check, decision) == TIDEGATE_OK)
        return true;
    *decision = (struct tidegate_check_decision){0};
    state->paced.failures++;
    return false;
}

static void answer_with_batch(const struct question *question, struct client *client,
                              const struct tidegate_check_decision *decision,
                              struct tidegate_grant *grant)
{
    struct shared_budget *budget = &monitor_state(question->binding)->clients.budget;
    int64_t limit = question->facts.limit;
    int64_t batch = decision->batch > 0 ? decision->batch : limit / USUAL_BATCHES_A_SECOND;

    batch = MAX(MIN(batch, limit), 1);
    if (question->asker->max_batch)
        batch = MIN(batch, question->asker->max_batch);
    if (decision->may_work && account_grant_batch(budget, client, batch, question->now)) {
        grant->batch = batch;
        return;
    }
    int64_t wait = decision->wait > 0 ? decision->wait : TIDEGATE_WAIT_MAX;
    grant->permission = TIDEGATE_SHARE_USED;
    grant->wait = decision->may_work ? shared_budget_wait(budget) : wait;
    grant->wait = MAX(MIN(grant->wait, TIDEGATE_WAIT_MAX), 1);
}

static int answer(const struct question *question, struct tidegate_grant *grant,
                  struct tidegate_error *error)
{
    const struct binding *binding = question->binding;
    struct clients *clients = &monitor_state(binding)->clients;
    struct tidegate_check_decision decision = {.size = sizeof decision};
    bool is_held = question->hold != TIDEGATE_MAY_WORK;
    bool only_watches = !question->takes_batches && !is_enforced(&question->facts);
    struct client *known = id_find(&clients->by_name, question->asker->name);
    struct client *client = known ? known : admit(clients, question);

    *grant = (struct tidegate_grant){
        sizeof *grant, question->hold, .wait = is_held ? TIDEGATE_WAIT_MAX : 0,
        .limit = question->facts.limit, .max_limit = question->facts.max_limit};
    if (!client)
        return is_held || only_watches ? TIDEGATE_OK : error_no_memory(error);
    client->takes_batches = question->takes_batches;
    if (reading_usable(question->asker->remaining).known)
        client->remaining = question->asker->remaining;
    account_settle(&clients->budget, client, reading_usable(question->asker->done), question->now);
    clients_count_active(clients, question->now);

    double price = price_of_time(question, clients->active_counts[false]);
    if (!question->takes_batches && !is_held && price == 0) {
        client->account.owed = 0;
        shared_budget_forgive_turns(&clients->budget);
    }
    bool has_failed = !ask_policy(question, client, !known, &decision);
    if (!is_held && question->takes_batches)
        answer_with_batch(question, client, &decision, grant);
    else if (!is_held && !only_watches &&
             !(decision.may_work &&
               (price == 0 || account_grant_turn(&clients->budget, client, price, question->now))))
        grant->permission = TIDEGATE_SHARE_USED;

    client->active_for = MAX(decision.active_for, SAVING_MS);
    clients_record(clients, client, grant->permission, question->now);
    if (monitor_is_member(binding))
        membership_note_answer(&monitor_state(binding)->member, grant, question->takes_batches,
                               client->active_for, question->now);
    if (!known)
        clients_keep_to_caps(clients);
    if (has_failed && !is_held && !only_watches)
        return error_set(error, TIDEGATE_POLICY_FAILED,
                         "the policy %s failed to answer a client of %s",
                         binding->policy->descriptor->name, binding->instance->name);
    return TIDEGATE_OK;
}

static int check_asker(const struct tidegate_client *client, struct tidegate_error *error)
{
    if (!sized_is_understood(client))
        return library_refuse_size("tidegate_client", error);
    if (!client->name)
        return error_set(error, TIDEGATE_BAD_REQUEST, "a client needs a name");
    if (strnlen(client->name, TIDEGATE_ID_MAX + 1) > TIDEGATE_ID_MAX)
        return error_set(error, TIDEGATE_TOO_LARGE, "a client's name may have at most %d bytes",
                         TIDEGATE_ID_MAX);
    if (client->max_batch < 0)
        return error_set(error, TIDEGATE_BAD_REQUEST, "max_batch is negative");
    return TIDEGATE_OK;
}

/* Gives both forms of the answer. */
static int ask(struct instance *instance, int64_t now, const struct tidegate_client *client,
               bool takes_batches, struct tidegate_grant *grant, struct tidegate_permit *permit,
               struct tidegate_error *error)
{
    const struct binding *binding = instance_lock(instance);
    struct question question;

    if (!binding) {
        monitor_unlock(instance);
        return instance_not_found(instance, error);
    }
    struct monitor_state *state = monitor_state(binding);
    monitor_advance(binding, now);
    shared_budget_advance(&state->clients.budget, state->clock.elapsed);
    monitor_limit_clients(binding);
    question.binding = binding;
    question.asker = client;
    question.takes_batches = takes_batches;
    question.hold = monitor_hold_on_clients(binding);
    question.now = state->clock.elapsed;
    monitor_read_facts(binding, question.now, &question.facts);
    question.whole_limit = question.facts.limit;
    question.facts.limit = monitor_share(binding);
    /* Work at the ceiling is free, which a member that is cut off cannot know of the fleet. */
    if (monitor_is_member(binding) && question.now >= state->member.share_until)
        question.whole_limit = question.facts.limit;

    int result = answer(&question, grant, error);
    const struct tidegate_signal_facts *signal = &question.facts.signals[question.facts.governing];
    *permit = (struct tidegate_permit){
        .size = sizeof *permit,
        .permission = grant->permission,
        .smoothed = {monitor_has_signal(binding->rules, state), signal->smoothed.value},
        .busy = {signal->busy > 0, signal->busy},
    };
    monitor_unlock(instance);
    return result;
}

int tidegate_monitor_check(struct tidegate_monitor *monitor, int64_t now,
                           const struct tidegate_client *client, struct tidegate_permit *permit,
                           struct tidegate_error *error)
{
    struct tidegate_grant unused;
    struct tidegate_permit whole;
    int result = sized_is_whole(permit) ? check_asker(client, error)
                                        : library_refuse_size("tidegate_permit", error);

    if (!result)
        result = ask(instance_of(monitor), now, client, false, &unused, &whole, error);
    if (!result)
        sized_give(permit, &whole);
    return result;
}

int tidegate_monitor_pace(struct tidegate_monitor *monitor, int64_t now,
                          const struct tidegate_client *client, struct tidegate_grant *grant,
                          struct tidegate_error *error)
{
    struct tidegate_grant whole;
    struct tidegate_permit unused;
    int result = sized_is_whole(grant) ? check_asker(client, error)
                                       : library_refuse_size("tidegate_grant", error);

    if (!result)
        result = given_name_check(client->name, "a client's name", TIDEGATE_ID_MAX, error);
    if (!result)
        result = ask(instance_of(monitor), now, client, true, &whole, &unused, error);
    if (!result)
        sized_give(grant, &whole);
    return result;
}
