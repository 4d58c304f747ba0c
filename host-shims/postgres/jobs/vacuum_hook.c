/* The server has no hook in vacuum_delay_point(), and setting the delay from a timer would not do.
 * Any signal cuts that sleep short, so a pause would leak; it never looks for waiters; and GIN and
 * hash indexes reach it with a buffer locked.
 *
 * But the delay point begins with CHECK_FOR_INTERRUPTS(), and skips its sleep if an interrupt is
 * still pending afterwards. One kind of interrupt is harmless to raise: "a parallel worker may have
 * sent a message". Its handler resets a memory context of its own, before and after it looks, and
 * anyone may register a callback for a reset. So the hook is that callback, and raises the
 * interrupt again for as long as it wants to be called.
 *
 * A callback runs once, and one that registered itself again would run for ever. So two take turns.
 * A reset first deletes the context's child, whose callback registers the context's own. That one
 * runs next, and makes a new child. */
#include "vacuum_hook.h"

#include <access/parallel.h>
#include <miscadmin.h>
#include <utils/memutils.h>

#if PG_VERSION_NUM < 180000
#define ProcessParallelMessages HandleParallelMessages
#define HANDLER_CONTEXT "HandleParallelMessages"
#else
#define HANDLER_CONTEXT "ProcessParallelMessages"
#endif

static MemoryContext handler_context;
static vacuum_hook hook;

static void add_child(void);

static void on_reset(void *argument pg_attribute_unused())
{
    /* First, since the hook may raise an error. */
    add_child();
    /* The handler clears this between its two resets, and the hook belongs in the second. */
    if (!ParallelMessagePending && hook())
        vacuum_hook_request();
}

static void on_child_deleted(void *argument pg_attribute_unused())
{
    static MemoryContextCallback callback = {.func = on_reset};

    MemoryContextRegisterResetCallback(handler_context, &callback);
}

static void add_child(void)
{
    static MemoryContextCallback callback = {.func = on_child_deleted};

    MemoryContextRegisterResetCallback(
        /* NOLINTNEXTLINE(bugprone-implicit-widening-of-multiplication-result) */
        AllocSetContextCreate(handler_context, "tidegate vacuum hook", ALLOCSET_SMALL_SIZES),
        &callback);
}

static MemoryContext find_handler_context(void)
{
    /* Its first call makes the context. */
    ProcessParallelMessages();
    for (MemoryContext child = TopMemoryContext->firstchild; child; child = child->nextchild)
        if (!strcmp(child->name, HANDLER_CONTEXT))
            return child;
    return NULL;
}

bool vacuum_hook_install(vacuum_hook function)
{
    hook = function;
    if (!handler_context)
        handler_context = find_handler_context();
    if (handler_context && !handler_context->firstchild)
        add_child();
    return handler_context != NULL;
}

void vacuum_hook_request(void)
{
    ParallelMessagePending = true;
    InterruptPending = true;
}

bool vacuum_hook_must_return(void)
{
    /* The server turns to the second only after the hook, and has already cleared the first. */
    return InterruptPending || LogMemoryContextPending;
}
