/* What a monitor's clients tell its ticks and its operators. */
#include "monitor/monitor.h"
#include "util/caps.h"
#include "util/text.h"

#include <float.h>
#include <math.h>

const char *tidegate_permission_name(uint32_t permission)
{
    static const char *const names[] = {
        [TIDEGATE_MAY_WORK] = "working",
        [TIDEGATE_SHARE_USED] = "waiting",
        [TIDEGATE_HELD_BY_PAUSE] = "paused",
        [TIDEGATE_HELD_BY_STOP] = "stopped",
        [TIDEGATE_HELD_WITHOUT_SIGNAL] = "no_signal",
    };

    return permission < sizeof names / sizeof *names ? names[permission] : "unknown";
}

void monitor_add_client_readings(struct clients *clients, struct forecast *forecast,
                                 struct tidegate_readings *readings)
{
    struct tidegate_reading used = shared_budget_take_used(&clients->budget);
    struct tidegate_reading remaining = {0};
    bool has_batch_clients = false;
    double progress = 0;

    EACH_ID (struct client, client, &clients->by_name) {
        has_batch_clients |= client->takes_batches;
        if (!client->remaining.known)
            continue;
        remaining.known = true;
        remaining.value = fmin(remaining.value + client->remaining.value, DBL_MAX);
        if (client->remaining_at_tick.known)
            progress += client->remaining_at_tick.value - client->remaining.value;
        client->remaining_at_tick = client->remaining;
    }
    /* A host that reports 0 sees only jobs of its own. */
    if (has_batch_clients && used.known && !(readings->used.known && readings->used.value > 0))
        readings->used = reading_usable(used);
    if (!remaining.known || readings->remaining.known)
        return;
    readings->remaining = remaining;
    /* A client that joins or is forgotten changes the sum, but that is no progress or setback. */
    if (forecast && remaining.value / 2 <= forecast->remaining.value &&
        isfinite(remaining.value + progress))
        forecast->remaining.value = remaining.value + progress;
}

bool tidegate_monitor_has_clients(struct tidegate_monitor *monitor, int64_t now, int64_t within)
{
    struct instance *instance = instance_of(monitor);
    const struct binding *binding = monitor_lock_to_read(instance, now);
    bool has_any = false;

    if (binding) {
        const struct monitor_state *state = monitor_state(binding);

        EACH_ID (const struct client, client, &state->clients.by_name)
            has_any |= !client->takes_batches &&
                       state->clock.elapsed - client->asked_at <= MAX(client->active_for, within);
    }
    monitor_unlock(instance);
    return has_any;
}

/* Held clients come first, the longest held at the top, then working ones, then silent ones. */
static int64_t rank(const struct client *client, int64_t now)
{
    if (!client_is_active(client, now))
        return client->asked_at - now;
    return client_is_working(client) ? 0 : 1 + (now - client->changed_at);
}

static size_t choose_shown(const struct clients *clients, int64_t now, const struct client **shown)
{
    size_t count = 0;

    EACH_ID (const struct client, client, &clients->by_name) {
        size_t place = count;

        for (; place && rank(shown[place - 1], now) < rank(client, now); place--)
            if (place < CLIENTS_SHOWN_MAX)
                shown[place] = shown[place - 1];
        if (place < CLIENTS_SHOWN_MAX)
            shown[place] = client;
        count = MIN(count + 1, CLIENTS_SHOWN_MAX);
    }
    return count;
}

struct tidegate_client_counts monitor_count_clients(const struct monitor_state *state)
{
    struct tidegate_client_counts counts = {.size = sizeof counts};

    EACH_ID (const struct client, client, &state->clients.by_name) {
        if (!client_is_active(client, state->clock.elapsed))
            counts.silent++;
        else if (client_is_working(client))
            counts.working++;
        else
            counts.held++;
    }
    return counts;
}

static void describe(const struct client *client, int64_t now, struct tidegate_client_status *out)
{
    *out = (struct tidegate_client_status){
        .size = sizeof *out,
        .permission = client->permission,
        .takes_batches = client->takes_batches,
        .is_silent = !client_is_active(client, now),
        .streak = now - client->changed_at,
        .silence = now - client->asked_at,
        .work = client->work,
        .owed = client->account.owed,
        .remaining = client->remaining,
    };
    size_t length = strlen(id_of(client));

    if (text_is_valid(id_of(client), length))
        memcpy(out->name, id_of(client), length);
    else
        text_printable(out->name, sizeof out->name, id_of(client));
}

int tidegate_monitor_clients(struct tidegate_monitor *monitor, int64_t now,
                             struct tidegate_client_counts *counts,
                             void (*visit)(void *context, const struct tidegate_client_status *),
                             void *context, struct tidegate_error *error)
{
    struct instance *instance = instance_of(monitor);
    struct tidegate_client_status copies[CLIENTS_SHOWN_MAX];
    const struct client *shown[CLIENTS_SHOWN_MAX];
    size_t count = 0;

    if (!sized_is_whole(counts))
        return library_refuse_size("tidegate_client_counts", error);
    const struct binding *binding = monitor_lock_to_read(instance, now);
    if (binding) {
        const struct monitor_state *state = monitor_state(binding);
        const struct tidegate_client_counts whole = monitor_count_clients(state);

        sized_give(counts, &whole);
        count = visit ? choose_shown(&state->clients, state->clock.elapsed, shown) : 0;
        for (size_t index = 0; index < count; index++)
            describe(shown[index], state->clock.elapsed, &copies[index]);
    }
    monitor_unlock(instance);
    for (size_t index = 0; index < count; index++)
        visit(context, &copies[index]);
    return binding ? TIDEGATE_OK : instance_not_found(instance, error);
}
