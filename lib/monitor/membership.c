#include "monitor/membership.h"

#include "core/clock.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

enum {
    /* A refused client asks again well within this. */
    WAITING_MS = 1000,
    RATE_WINDOW_MS = 1000,
    /* Readings are overdue after three of their usual intervals, and never sooner than this. */
    SOONEST_OVERDUE_MS = 2000,
};

static void keep_higher(struct tidegate_reading *kept, struct tidegate_reading other)
{
    other = reading_usable(other);
    if (other.known && (!kept->known || other.value > kept->value))
        *kept = other;
}

static struct tidegate_reading sum_of(struct tidegate_reading first, struct tidegate_reading second)
{
    first = reading_usable(first);
    second = reading_usable(second);
    return (struct tidegate_reading){first.known || second.known,
                                     fmin(first.value + second.value, DBL_MAX)};
}

static void merge_signal(struct tidegate_member_readings *all,
                         const struct tidegate_member_signal *signal)
{
    size_t index = 0;

    while (index < all->signal_count &&
           strncmp(all->signals[index].name, signal->name, TIDEGATE_NAME_MAX) != 0)
        index++;
    /* Only members with different files can have more names than that. */
    if (index > TIDEGATE_SIGNALS_MAX) {
        all->is_partial = true;
        return;
    }
    if (index == all->signal_count) {
        all->signals[all->signal_count++] = (struct tidegate_member_signal){0};
        memcpy(all->signals[index].name, signal->name, strnlen(signal->name, TIDEGATE_NAME_MAX));
    }
    keep_higher(&all->signals[index].reading, signal->reading);
}

void tidegate_merge_readings(struct tidegate_member_readings *all,
                             const struct tidegate_member_readings *more)
{
    if (!more->member_count)
        return;
    bool knows_used = reading_usable(more->used).known && (all->used.known || !all->member_count);

    all->member_count += more->member_count;
    all->is_partial |= more->is_partial;
    all->is_stale |= more->is_stale;
    for (size_t index = 0; index < MIN(more->signal_count, TIDEGATE_SIGNALS_MAX + 1); index++)
        merge_signal(all, &more->signals[index]);
    keep_higher(&all->override, more->override);
    keep_higher(&all->demand, more->demand);
    keep_higher(&all->quota_use, more->quota_use);
    all->used = knows_used ? sum_of(all->used, more->used) : (struct tidegate_reading){0};
    all->remaining = sum_of(all->remaining, more->remaining);
}

void membership_hear(struct membership *member, const struct tidegate_membership *given,
                     int64_t until)
{
    const struct tidegate_membership before = member->heard;

    /* A reload has taken its sources away, so their readings are not lost. */
    if (before.reads_signals && !given->reads_signals) {
        member->signals = (struct signal_states){0};
        member->has_had_signal = member->has_had_override = false;
    }
    member->heard = *given;
    member->heard.others = NULL;
    member->heard_until = until;
    member->others = (struct tidegate_member_readings){0};
    if (given->others)
        tidegate_merge_readings(&member->others, given->others);
    member->share_until = given->share == TIDEGATE_NONE ? 0 : until;
    member->has_had_share |= given->share != TIDEGATE_NONE;
    if (given->share == TIDEGATE_NONE) {
        member->heard.floor = before.floor;
        member->heard.limit = before.limit;
    }
    if (!membership_is_blind(member) || given->share < member->sighted_share)
        member->sighted_share = given->share;
}

/* `part` of `whole`, once that has become `smaller`. */
static int64_t shrunk(int64_t part, int64_t whole, int64_t smaller)
{
    return smaller < whole ? (int64_t)((double)part * ((double)smaller / (double)whole)) : part;
}

int64_t membership_share(const struct membership *member, int64_t limit, int64_t min_limit,
                         int64_t elapsed)
{
    const struct tidegate_membership *heard = &member->heard;

    if (elapsed >= member->share_until)
        return MIN(shrunk(heard->floor, min_limit, MIN(limit, heard->limit)), limit);
    /* Rounding down to 0 would pause a job until the next share comes. */
    int64_t share = MAX(shrunk(heard->share, heard->limit, limit), MIN(heard->share, 1));
    return MIN(share, limit);
}

void membership_record(struct membership *member, const struct signal_rules *rules,
                       const struct tidegate_readings *given, bool needs_override, int64_t elapsed)
{
    struct tidegate_member_readings *own = &member->own;
    struct signal_summary summary;

    signals_record(rules, given, elapsed, &member->signals, &summary);
    own->signal_count = rules->count;
    for (size_t index = 0; index < rules->count; index++) {
        snprintf(own->signals[index].name, sizeof own->signals[index].name, "%s",
                 signal_name(&rules->members[index]));
        own->signals[index].reading = member->signals.members[index].raw;
        member->has_had_signal |= own->signals[index].reading.known;
    }
    own->override = reading_usable(given->override);
    member->has_had_override = needs_override && (member->has_had_override || own->override.known);
    member->lacks_signal = summary.missing != TIDEGATE_NONE;
    member->lacks_first_reading = summary.unread != TIDEGATE_NONE;
    own->is_partial = member->lacks_signal || summary.is_overdue ||
                      (member->has_had_override && !own->override.known);
    member->read_interval = member->read_at ? elapsed - member->read_at : 0;
    member->read_at = MAX(elapsed, 1);
    if (!member->lacks_signal)
        member->sighted_share = member->heard.share;
}

int64_t membership_readings_due(const struct membership *member)
{
    int64_t patience = MAX(3 * MIN(member->read_interval, CLOCK_STEP_MAX), SOONEST_OVERDUE_MS);

    return saturating_add(member->read_at, patience);
}

struct tidegate_member_readings membership_readings(const struct membership *member,
                                                    const struct signal_rules *rules,
                                                    int64_t elapsed)
{
    struct tidegate_member_readings own = member->own;

    own.member_count = 1;
    if (!membership_reads(member)) {
        own.signal_count = 0;
        own.is_partial = false;
        return own;
    }
    own.is_partial |= !member->read_at || elapsed >= membership_readings_due(member);
    for (size_t index = 0; own.is_partial && index < rules->count; index++)
        own.is_stale |= elapsed - member->signals.members[index].measured_at >= rules->stale_after;
    /* A stop outlasts its reading, but no other use is made of one that is this old. */
    if (own.is_stale && elapsed - member->read_at >= rules->stale_after)
        own.signal_count = 0;
    return own;
}

void membership_note_answer(struct membership *member, const struct tidegate_grant *grant,
                            bool takes_batches, int64_t active_for, int64_t elapsed)
{
    /* A batch is at most the share, so a slow client that gets all of it could use more. */
    bool takes_all = !takes_batches || (grant->batch && grant->batch >= grant->limit);

    member->granted += (double)grant->batch;
    if (!takes_batches)
        member->checking_until = saturating_add(elapsed, active_for);
    if (takes_all || !grant->batch)
        member->waiting_until = MAX(member->waiting_until,
                                    saturating_add(elapsed, takes_all ? active_for : WAITING_MS));
}

struct tidegate_claim membership_claim(struct membership *member, int64_t elapsed)
{
    int64_t window = elapsed - member->granted_since;
    bool is_used_unseen = member->heard.has_actuators && !member->hosts_used.known;

    if (window >= RATE_WINDOW_MS) {
        member->granted_rate = 1000 * member->granted / (double)window;
        member->granted = 0;
        member->granted_since = elapsed;
    }
    return (struct tidegate_claim){
        .is_waiting = elapsed < member->waiting_until,
        .needs_some = member->heard.has_actuators,
        .granted = member->granted_rate,
        .used = {!is_used_unseen, member->hosts_used.value},
    };
}
