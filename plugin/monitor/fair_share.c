/* Clients share the limit evenly, and what one leaves goes to the others.
 *
 * This is start-time fair queueing, for clients that ask again instead of standing in a queue. Each
 * client has a tag, which grows by the work that it is charged. The monitor has a level. A client
 * whose tag is within the level is behind the others, and may work as soon as the library's
 * overdraft allows. Any other must wait until the total is out of debt, which shows that nobody
 * who is behind wants the room. It then raises the level to its own tag, and so lets every other
 * client do as much as it has done.
 *
 * Tags count seconds of the whole limit, so they keep their meaning when the limit moves.
 *
 * A new name starts one batch above the level, so changing names gains nothing. */
#include "fair_share.h"

#include <math.h>
#include <sys/param.h>

/* In seconds of a client's share. */
static const double shortest_batch = 0.1;
static const double longest_batch = 1;
/* How far behind a client may fall and still catch up. */
static const double longest_saving = 2;
/* In seconds of work. A yes-or-no newcomer earns this first under overload. Otherwise one that asks
 * only once would always get a yes. */
static const double entry_fee = 0.1;
/* In seconds at the client's own speed: a batch is not stretched beyond this. */
static const double longest_work = 2;
/* Smaller batches would be mostly overhead. */
static const double small_batch = 10;

enum {
    /* Once throttled, gh-ost acts on its polls only every 250 ms. It could sleep through every
     * shorter turn. */
    SHORTEST_TURN_MS = 280,
    WIDEST_SPACING_MS = 10,
    /* Workers that started together are all counted as active by then. */
    STARTING_MS = 1000,
    /* One batch in this many is of the shortest kind, to time the client's round trip. */
    PROBE_INTERVAL = 32,
    LEAD_BATCHES_MAX = 4,
};

struct member {
    double tag;
    double batch;       /* the last that it was offered */
    double speed;       /* units a second, in its last batch */
    int64_t limit;      /* when it last asked */
    uint64_t batches;   /* that it has finished */
    int64_t batch_time; /* how long the last took; milliseconds, as are the rest */
    int64_t round_trip; /* the shortest such time since the last probe */
    int64_t not_before;
    int64_t joined_at;
    bool has_joined;
    bool has_overrun; /* since its last batch, it has reported more than that */
    bool is_renamed;  /* its first request reported work */
};

struct group {
    double level;
    double largest_rise; /* of the level, lately */
    /* When the latest client that is ahead, and the latest that is behind, is to ask again. */
    double last_return[2];
    uint64_t scatter;
};

_Static_assert(sizeof(struct member) <= TIDEGATE_CLIENT_MEMORY, "a member fits its memory");
_Static_assert(sizeof(struct group) <= TIDEGATE_CLIENT_MEMORY, "the group fits its memory");

static double even_share(const struct tidegate_check *check)
{
    return (double)check->monitor->limit / (double)check->active_count;
}

/* A client whose round trips are slow needs longer batches to use its share. One whose work is slow
 * does not, and would only hear of a pause later. */
static double size_batch(const struct tidegate_check *check, const struct member *member)
{
    double limit = (double)check->monitor->limit;
    bool is_starting =
        !member->is_renamed && (!member->batches || check->now - member->joined_at < STARTING_MS);
    double share = is_starting ? limit / (double)check->client_count : even_share(check);
    double seconds = member->batches % PROBE_INTERVAL
                         ? fmin(1.5 * (double)member->round_trip / 1000, longest_batch)
                         : 0;
    double batch = fmin(share * seconds, member->speed * longest_work);

    batch = fmax(batch, fmax(share * shortest_batch, fmin(small_batch, limit * shortest_batch)));
    return floor(fmax(fmin(batch, check->max_batch ? (double)check->max_batch : 0x1p62), 1));
}

static double in_seconds(double units, int64_t limit)
{
    return units / (double)MAX(limit, 1);
}

static void time_batch(const struct tidegate_check *check, struct member *member)
{
    bool was_probe = member->batches++ % PROBE_INTERVAL == 0;

    member->batch_time = check->silence;
    member->round_trip = was_probe ? check->silence : MIN(member->round_trip, check->silence);
    double done = check->done.known ? check->done.value : member->batch;
    double speed = done * 1000 / (double)MAX(check->silence, 1);

    /* A probe is mostly round trip, so it understates the speed. */
    member->speed = was_probe ? fmax(speed, member->speed) : speed;
}

static void keep_account(const struct tidegate_check *check, struct member *member,
                         const struct group *group)
{
    int64_t limit = check->monitor->limit;
    double saving = longest_saving / (double)check->active_count + group->largest_rise;

    if (!member->has_joined) {
        member->has_joined = true;
        member->joined_at = check->now;
        member->is_renamed = check->done.known && check->done.value > 0;
        member->tag = group->level + (limit ? in_seconds(size_batch(check, member), limit) : 0);
    }
    if (check->done.known && check->done.value > (check->was_working ? member->batch : 0))
        member->has_overrun = true;
    if (check->was_working)
        time_batch(check, member);
    /* The charge was made under one of these two limits. */
    if (limit || member->limit)
        member->tag += in_seconds(check->charged, MAX(limit, member->limit));
    member->limit = limit;
    /* A crowd that saved up before its first batches would then race for them. */
    if (check->takes_batches && !member->batches)
        saving = 0;
    member->tag = fmax(member->tag, group->level - saving);
}

static void raise_level(struct group *group, double rise)
{
    group->level += rise;
    group->largest_rise = fmax(rise, group->largest_rise - rise / 4);
}

static bool is_overloaded(const struct tidegate_monitor_facts *monitor)
{
    const struct tidegate_signal_facts *signal = &monitor->signals[monitor->governing];

    return monitor->action == TIDEGATE_FORCE_MIN ||
           (monitor->action != TIDEGATE_MANUAL && signal->busy > 0 &&
            signal->smoothed.value >= signal->busy);
}

static int64_t milliseconds_from(int64_t now, double seconds)
{
    return now + MIN((int64_t)fmin(1000 * seconds, 60000), INT64_MAX - now);
}

static bool may_take_turn(const struct tidegate_check *check, struct member *member,
                          struct group *group)
{
    const struct tidegate_monitor_facts *monitor = check->monitor;

    if (monitor->action == TIDEGATE_OFF || monitor->action == TIDEGATE_OBSERVE ||
        monitor->limit >= monitor->max_limit) {
        member->not_before = 0;
        return true;
    }
    if (check->is_new && is_overloaded(monitor))
        member->not_before = milliseconds_from(check->now, entry_fee * (double)monitor->max_limit /
                                                               (double)monitor->limit);
    if (check->now < member->not_before)
        return false;
    if (member->tag <= group->level || (check->was_working && check->streak < SHORTEST_TURN_MS))
        return true;
    if (check->total_wait)
        return false;
    raise_level(group, member->tag - group->level);
    member->tag = group->level;
    return true;
}

/* If all who wait came back when the total has room, all but one would be refused again. */
static int64_t spread_wait(const struct tidegate_check *check, struct group *group, bool is_behind,
                           double batch)
{
    double now = (double)check->now;
    double spacing = fmin(500 * batch / (double)check->monitor->limit, WIDEST_SPACING_MS);
    double needed = (double)(check->total_wait - (is_behind ? check->overdraft : 0));
    double wait = fmax(needed, group->last_return[is_behind] + spacing - now);

    if (wait <= TIDEGATE_WAIT_MAX) {
        group->last_return[is_behind] = now + wait;
        return (int64_t)ceil(wait);
    }
    group->scatter += 37;
    return TIDEGATE_WAIT_MAX - (int64_t)(group->scatter % (TIDEGATE_WAIT_MAX / 4 - 1));
}

static void offer_batch(const struct tidegate_check *check, struct member *member,
                        struct group *group, struct tidegate_check_decision *decision)
{
    /* A batch of which nothing was done is refunded, and asking again at once would be a spin. */
    if (check->was_working && check->done.known && check->done.value == 0)
        member->not_before =
            milliseconds_from(check->now, fmin(member->batch / even_share(check), longest_batch));
    if (check->now < member->not_before) {
        decision->wait = member->not_before - check->now;
        return;
    }
    double batch = size_batch(check, member);
    double length = in_seconds(batch, check->monitor->limit);

    /* A batch that was sized before a crowd came must not keep its client out for minutes. */
    if (!member->has_overrun)
        member->tag = fmin(member->tag, group->level + LEAD_BATCHES_MAX * length);
    double lead = member->tag - group->level;

    if (lead > 0 && !check->total_wait) {
        /* One that is far ahead raises the level in steps, so that nearer ones go first. */
        /* The 1.01 covers rounding in a lead of just one batch. */
        double step = fmax(1.01 * length, lead / 8);
        double rise = check->client_count > 1 ? fmin(lead, step) : lead;

        /* Only an overrun makes a rise that the others need longer to catch up with. */
        if (member->has_overrun)
            raise_level(group, rise);
        else
            group->level += rise;
        lead -= rise;
        member->tag = group->level + lead;
    }
    decision->may_work = lead <= 0 && check->total_wait <= check->overdraft;
    if (decision->may_work) {
        member->batch = batch;
        member->has_overrun = check->owed > 0;
        decision->batch = (int64_t)fmin(batch, 0x1p62);
    } else {
        decision->wait = check->total_wait ? spread_wait(check, group, lead <= 0, batch) : 1;
    }
}

int fair_share_check(const struct tidegate_check *check, struct tidegate_check_decision *decision)
{
    struct member *member = check->memory;
    struct group *group = check->shared_memory;

    keep_account(check, member, group);
    /* Quick polls after a refusal say nothing of how long its next batch will take. */
    decision->active_for = 2 * MAX(member->batch_time, check->silence);
    if (check->is_held)
        return TIDEGATE_OK;
    if (check->takes_batches)
        offer_batch(check, member, group, decision);
    else
        decision->may_work = may_take_turn(check, member, group);
    return TIDEGATE_OK;
}
