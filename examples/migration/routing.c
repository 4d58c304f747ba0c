#include "routing.h"

#include "array.h"
#include "failure.h"
#include "orders.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static const char *const attributes[] = {"client", "operation", NULL};
static const char *const backends[] = {[SIDE_OLD] = "old", [SIDE_NEW] = "new", NULL};
static const char *const operations[] = {
    [OPERATION_REPORT] = "report",
    [OPERATION_PAY] = "pay",
    [OPERATION_TIP] = "tip",
    [OPERATION_STEP] = "step",
};

struct key {
    char text[24];
};

static struct key key_of(int64_t number)
{
    struct key key;

    (void)snprintf(key.text, sizeof key.text, "%" PRId64, number);
    return key;
}

static struct tidegate_text text_of(const char *string)
{
    return (struct tidegate_text){string, strlen(string)};
}

static enum side side_of(const char *backend)
{
    return strcmp(backend, backends[SIDE_OLD]) ? SIDE_NEW : SIDE_OLD;
}

bool routing_open(struct routing *routing)
{
    routing->caller = tidegate_caller_open(routing->router, attributes, backends);
    return routing->caller || failure(routing->error, "out of memory");
}

void routing_close(struct routing *routing)
{
    tidegate_caller_close(routing->caller);
    free(routing->waiting);
}

static bool unpin(struct routing *routing, int64_t transaction)
{
    return !tidegate_router_unpin(routing->router, key_of(transaction).text, NULL, routing->error);
}

static bool answer(struct routing *routing, const struct request *request, enum side side)
{
    if (!orders_execute(&routing->stores[side], request, routing->error) ||
        (request->commits && !unpin(routing, request->transaction)))
        return false;
    routing->counts[request->client].answered[side]++;
    return routing->acknowledge(routing->context, request);
}

static bool keep_waiting(struct routing *routing, const struct request *request)
{
    struct request *waiting =
        array_with_room(routing->waiting, routing->waiting_count, sizeof *waiting);

    if (!waiting)
        return failure(routing->error, "out of memory");
    routing->waiting = waiting;
    waiting[routing->waiting_count++] = *request;
    routing->counts[request->client].queued++;
    return true;
}

bool routing_submit(struct routing *routing, const struct request *request)
{
    const struct tidegate_text values[] = {text_of(client_name(request->client)),
                                           text_of(operations[request->operation])};
    const struct key id = key_of((int64_t)routing->waiting_count);
    const struct key pin = key_of(request->transaction);
    struct tidegate_ticket ticket = {.size = sizeof ticket, .now = TIDEGATE_NOW, .id = id.text};
    struct tidegate_route route = {.size = sizeof route};

    if (request->operation == OPERATION_STEP) {
        ticket.pin = pin.text;
        routing->transactions[request->transaction % SESSIONS] = request->transaction;
    }
    if (tidegate_route_ticket(routing->caller, values, &ticket, &route, routing->error))
        return false;
    if (route.routing == TIDEGATE_QUEUE)
        return keep_waiting(routing, request);
    if (route.routing == TIDEGATE_SEND && route.backend_index != TIDEGATE_NONE)
        return answer(routing, request, (enum side)route.backend_index);
    /* These clients never retry, so only a tip may be refused without breaking a transaction. */
    if (route.rejection != TIDEGATE_REJECTED_BY_RULE || request->operation != OPERATION_TIP)
        return failure(routing->error, "a request found no store: %s", route.reason);
    routing->counts[request->client].refused++;
    routing->refuse(routing->context, request, route.reason);
    return true;
}

static void release(void *context, const char *id, const char *backend, enum tidegate_release how)
{
    struct routing *routing = context;
    const struct request *request = &routing->waiting[strtoul(id, NULL, 10)];

    if (routing->release_failed)
        return;
    routing->release_failed =
        how == TIDEGATE_RELEASED
            ? !answer(routing, request, side_of(backend))
            : !failure(routing->error, "a queued request %s", tidegate_release_name(how));
}

bool routing_sweep(struct routing *routing)
{
    return !tidegate_router_sweep(routing->router, TIDEGATE_NOW, release, routing,
                                  routing->error) &&
           !routing->release_failed;
}

bool routing_open_new_store(struct routing *routing)
{
    return !tidegate_router_set_backend(routing->router, TIDEGATE_NOW, backends[SIDE_NEW],
                                        TIDEGATE_BACKEND_READY, release, routing, routing->error) &&
           !routing->release_failed;
}

static void note_status(void *context, const struct tidegate_backend_status *status)
{
    struct tidegate_backend_status *statuses = context;

    statuses[side_of(status->name)] = *status;
}

bool routing_status(struct routing *routing, struct tidegate_backend_status *statuses)
{
    return !tidegate_router_each_backend(routing->router, note_status, statuses, routing->error);
}

bool routing_hang_up(struct routing *routing)
{
    for (int session = 0; session < SESSIONS; session++)
        if (!unpin(routing, routing->transactions[session]))
            return false;
    return orders_discard_staged(&routing->stores[SIDE_OLD], routing->error) &&
           orders_discard_staged(&routing->stores[SIDE_NEW], routing->error);
}
