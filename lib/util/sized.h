/* Size-first structs that a host or a policy made, against headers older or newer than ours.
 *
 * Such a struct is accepted if it has every member of its first release, so those are read and
 * written in place. A later member is read with SIZED_GET, and written only if SIZED_HAS it. Never
 * assign one whole, nor step through an array of them by sizeof: use sized_widen, sized_give and
 * EACH_ROW. */
#ifndef LIB_UTIL_SIZED_H
#define LIB_UTIL_SIZED_H

#include <string.h>
#include <tidegate/host.h>
#include <tidegate/policy.h>

enum {
    SIZED_GROWTH_MAX = 4096 /* any more is taken for a `size` that was never set */
};

#define SIZED_END(type, member) (offsetof(type, member) + sizeof(__typeof__(((type *)0)->member)))

#define SIZED_HAS(given, member) ((given)->size >= SIZED_END(__typeof__(*(given)), member))

/* Zero if the maker's headers had no such member. */
#define SIZED_GET(given, member)                                                                   \
    (SIZED_HAS(given, member) ? (given)->member : (__typeof__((given)->member)){0})

/* The last member that each struct had when it was first released. A row never changes, and a new
 * struct needs one. */
// clang-format off
#define SIZED_FIRST(tag, last_member) struct tag: SIZED_END(struct tag, last_member)
#define SIZED_LEAST(given) _Generic(*(given), \
        SIZED_FIRST(tidegate_arbiter, replace), \
        SIZED_FIRST(tidegate_client, max_batch), \
        SIZED_FIRST(tidegate_client_counts, silent), \
        SIZED_FIRST(tidegate_cutover, collection_names), \
        SIZED_FIRST(tidegate_cutover_calls, decide), \
        SIZED_FIRST(tidegate_cutover_news, records), \
        SIZED_FIRST(tidegate_cutover_record, padding), \
        SIZED_FIRST(tidegate_dispatcher_options, resumed), \
        SIZED_FIRST(tidegate_grant, limit), \
        SIZED_FIRST(tidegate_hook, scratch_size), \
        SIZED_FIRST(tidegate_host_group, commit), \
        SIZED_FIRST(tidegate_maintainer, read_history), \
        SIZED_FIRST(tidegate_maintenance_calls, step), \
        SIZED_FIRST(tidegate_manual_limit, reason), \
        SIZED_FIRST(tidegate_member_report, floor), \
        SIZED_FIRST(tidegate_membership, others), \
        SIZED_FIRST(tidegate_metric, help), \
        SIZED_FIRST(tidegate_monitor_calls, padding), \
        SIZED_FIRST(tidegate_monitor_status, padding), \
        SIZED_FIRST(tidegate_options, shared_memory), \
        SIZED_FIRST(tidegate_pace, shadow), \
        SIZED_FIRST(tidegate_partition, hand_off), \
        SIZED_FIRST(tidegate_permit, busy), \
        SIZED_FIRST(tidegate_policy, hooks), \
        SIZED_FIRST(tidegate_readings, signals), \
        SIZED_FIRST(tidegate_reassign_calls, decide), \
        SIZED_FIRST(tidegate_reassignment, unclean), \
        SIZED_FIRST(tidegate_route, reason), \
        SIZED_FIRST(tidegate_router_calls, route), \
        SIZED_FIRST(tidegate_run_event, commits), \
        SIZED_FIRST(tidegate_setting, members), \
        SIZED_FIRST(tidegate_shared_memory, release), \
        SIZED_FIRST(tidegate_status, last_reload), \
        SIZED_FIRST(tidegate_submission, units), \
        SIZED_FIRST(tidegate_ticket, pin), \
        SIZED_FIRST(tidegate_verdict, ready_in), \
        SIZED_FIRST(tidegate_visitor, text))
// clang-format on

/* Enough for an answer, or for a policy's descriptor: what we do not know of it is left alone. */
#define sized_is_whole(given) ((given)->size >= SIZED_LEAST(given))

static inline bool sized_adds_only_zeros(const void *given, size_t size, size_t known)
{
    if (size > known + SIZED_GROWTH_MAX || size % sizeof(void *))
        return false;
    for (size_t offset = known; offset < size; offset++)
        if (((const unsigned char *)given)[offset])
            return false;
    return true;
}

/* For a question or a declaration. Passing over a member that we lack would drop what its maker
 * asked for, and say nothing. */
#define sized_is_understood(given)                                                                 \
    (sized_is_whole(given) && sized_adds_only_zeros((given), (given)->size, sizeof *(given)))

static inline const void *sized_widen_bytes(const void *given, size_t size, void *room,
                                            uint32_t known)
{
    if (size >= known)
        return given;
    memcpy(memset(room, 0, known), given, size);
    return memcpy(room, &known, sizeof known);
}

/* A question with every member that we know, as a policy expects it: `given` itself, or an older
 * one's copy in `room`, with zeros for what it lacks. */
#define sized_widen(given, room)                                                                   \
    ((const __typeof__(*(room)) *)sized_widen_bytes((given), (given)->size, (room), sizeof *(room)))

static inline void sized_give_bytes(void *theirs, size_t size, const void *ours, size_t known)
{
    const size_t start = sizeof(uint32_t);

    /* Apart, so that the usual copy has a constant length. */
    if (size >= known)
        memcpy((char *)theirs + start, (const char *)ours + start, known - start);
    else
        memcpy((char *)theirs + start, (const char *)ours + start, size - start);
}

/* Copies as much of our answer as the caller's struct has room for, and keeps its `size`. */
#define sized_give(theirs, ours) sized_give_bytes((theirs), (theirs)->size, (ours), sizeof *(ours))

#endif
