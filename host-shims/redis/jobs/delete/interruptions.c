#include "interruptions.h"

#include "queue.h"

/* At once, since a server can take another's data and be a primary again between two ticks. */
static void on_role(struct context *context, struct event event, uint64_t phase, void *details)
{
    (void)event, (void)phase, (void)details;
    if (!(redis.GetContextFlags(context) & CONTEXT_PRIMARY))
        queue_interrupt(ALL_DATABASES, "this server became a replica; run it again on the primary");
}

static void on_flush(struct context *context, struct event event, uint64_t phase, void *details)
{
    const struct flushed_database *flush = details;

    (void)context, (void)event, (void)phase;
    queue_interrupt(flush->database, "its database was flushed");
}

/* A load need not flush first, as with DEBUG RELOAD NOFLUSH. */
static void on_load(struct context *context, struct event event, uint64_t phase, void *details)
{
    (void)context, (void)event, (void)phase, (void)details;
    queue_interrupt(ALL_DATABASES, "the server loaded other data");
}

static void on_swap(struct context *context, struct event event, uint64_t phase, void *details)
{
    static const char note[] = "SWAPDB put other data in its database";
    const struct swapped_databases *swap = details;

    (void)context, (void)event, (void)phase;
    if (swap->first == swap->second)
        return;
    queue_interrupt(swap->first, note);
    queue_interrupt(swap->second, note);
}

bool interruptions_subscribe(struct context *context)
{
    return redis.SubscribeToServerEvent(context, EVENT_ROLE, on_role) == API_OK &&
           redis.SubscribeToServerEvent(context, EVENT_FLUSH, on_flush) == API_OK &&
           redis.SubscribeToServerEvent(context, EVENT_LOADING, on_load) == API_OK &&
           redis.SubscribeToServerEvent(context, EVENT_SWAPDB, on_swap) == API_OK;
}
