/* The reading is the worst lag of the connected standbys, the slots, and a monitor's holds.
 *
 * A standby that leaves takes its lag with it, and even its slot shows only what it received, not
 * what it replayed. So a standby that is past a monitor's `busy` or `stop_at` gets a hold, which
 * goes on counting once it has left. The hold ends when the standby is back, its slot is dropped or
 * an operator resumes that monitor. Holds are kept in a file, so that no restart ends one.
 *
 * If that file cannot be read, any monitor may have had a hold. So each that has a `stop_at` gets
 * an unknown hold, which only a resume ends. It makes the reading missing from the worker's first
 * tick, and the library stops the work while a signal with a `stop_at` has never been read. */
#include "lag.h"

#include "catch_up.h"
#include "hold_file.h"

#include <access/xlog.h>
#include <unistd.h>

#define UNKNOWN_HOLD                                                                               \
    HOLD_FILE " could not be read, so a standby that left may be behind; a resume lifts the stop"

/* What a monitor's last reading was of. */
struct slowest {
    char monitor[TIDEGATE_NAME_MAX + 1];
    NameData name;
    const char *state; /* NULL with no standby */
    uint64 lag;
    bool is_unknown; /* the monitor has an unknown hold */
    int64 floor;     /* the monitor's `min_limit`; 0 if lag does not set its pace */
    bool is_catching_up;
    NameData awaited; /* the standby that is catching up */
};

static const struct tidegate_value *ignored;
static List *holds;
static bool are_holds_stored = true;
static bool are_holds_lost; /* and no unknown holds have replaced them yet */
static List *slowests;

void lag_start(void)
{
    /* A standby's file came with its base backup, and tells of another server's standbys. */
    if (RecoveryInProgress())
        (void)unlink(HOLD_FILE);
    const char *fault = hold_file_read(&holds);

    are_holds_lost = fault != NULL;
    if (fault)
        ereport(WARNING, errmsg("tidegate: cannot read %s: %s", HOLD_FILE, fault),
                errdetail("Each monitor whose %s has a stop_at is stopped.", LAG_SIGNAL),
                errhint("Check the standbys, then call tidegate.resume for each monitor."));
    for (int index = 0; index < list_length(holds); index++) {
        const struct hold *hold = list_nth(holds, index);

        if (hold->is_unknown)
            ereport(WARNING, errmsg("tidegate: %s is stopped: %s", hold->monitor, UNKNOWN_HOLD));
    }
}

/* A failure is logged once, and tried again at each tick. */
static void store_holds(void)
{
    static bool is_failing;

    if (are_holds_stored)
        return;
    are_holds_stored = hold_file_write(holds);
    if (!are_holds_stored && !is_failing)
        ereport(WARNING, errmsg("tidegate: cannot write %s: %m", HOLD_FILE),
                errdetail("A restart may lift the stop for a standby that has left."));
    is_failing = !are_holds_stored;
}

static struct hold *add_hold(const char *monitor)
{
    struct hold *hold = palloc0(sizeof *hold);

    strlcpy(hold->monitor, monitor, sizeof hold->monitor);
    holds = lappend(holds, hold);
    are_holds_stored = false;
    return hold;
}

void lag_replace_lost_holds(const struct pacer_table *table)
{
    if (!are_holds_lost || !table->count)
        return;
    for (int index = 0; index < table->count; index++)
        add_hold(table->members[index].monitor)->is_unknown = true;
    are_holds_lost = false;
}

void lag_ignore(const struct tidegate_value *names)
{
    ignored = names;
}

static bool is_ignored(const struct standby *standby)
{
    for (size_t index = 0; ignored && index < ignored->count; index++) {
        const char *name = ignored->items[index]->text;

        if (*name &&
            (!strcmp(name, NameStr(standby->name)) || !strcmp(name, NameStr(standby->slot))))
            return true;
    }
    return false;
}

static bool is_same(const NameData *one, const NameData *other)
{
    return !strcmp(NameStr(*one), NameStr(*other));
}

static int count_same_name(const struct standbys *all, const struct standby *standby)
{
    int count = 0;

    for (int index = 0; index < all->count; index++)
        count += all->members[index].pid && is_same(&all->members[index].name, &standby->name);
    return count;
}

static bool is_same_sender(const struct standby *one, const struct standby *other)
{
    return one->pid == other->pid && is_same(&one->name, &other->name);
}

/* Follows a standby that is still connected, and says whether the one that is held has neither come
 * back nor lost its slot. Names need not be unique, so one with no slot is back only when as many
 * have its name as before. */
static bool follow(const struct standbys *all, struct hold *hold)
{
    bool has_idle_slot = false;
    int same_name_count = count_same_name(all, &hold->standby);

    for (const struct standby *each = all->members; each < all->members + all->count; each++) {
        if (is_same_sender(each, &hold->standby)) {
            are_holds_stored &= hold->same_name_count == same_name_count;
            hold->standby.position = each->position;
            hold->same_name_count = same_name_count;
            return true;
        }
        has_idle_slot |= !each->pid && is_same(&each->slot, &hold->standby.slot);
    }
    return *NameStr(hold->standby.slot) ? has_idle_slot : same_name_count < hold->same_name_count;
}

static bool is_held(const char *monitor, const struct standby *standby)
{
    ListCell *cell = NULL;

    foreach(cell, holds)
    {
        const struct hold *hold = lfirst(cell);

        if (!strcmp(hold->monitor, monitor) && is_same_sender(&hold->standby, standby))
            return true;
    }
    return false;
}

static bool is_behind(const struct standbys *all, const struct standby *standby,
                      const struct tidegate_signal_status *rule)
{
    double lag = (double)standby_lag(all, standby);

    return ((rule->busy > 0 && lag >= rule->busy) ||
            (rule->stop_at.known && lag >= rule->stop_at.value)) &&
           !is_ignored(standby);
}

static void renew_holds(const struct standbys *all, const char *monitor,
                        const struct tidegate_signal_status *rule)
{
    ListCell *cell = NULL;

    foreach(cell, holds)
    {
        struct hold *hold = lfirst(cell);

        if (strcmp(hold->monitor, monitor) != 0 ||
            (hold->is_unknown ? rule->stop_at.known
                              : follow(all, hold) && is_behind(all, &hold->standby, rule)))
            continue;
        pfree(hold);
        holds = foreach_delete_current(holds, cell);
        are_holds_stored = false;
    }
    for (const struct standby *each = all->members; each < all->members + all->count; each++) {
        if (!each->pid || !is_behind(all, each, rule) || is_held(monitor, each))
            continue;
        struct hold *hold = add_hold(monitor);
        hold->standby = *each;
        hold->same_name_count = count_same_name(all, each);
    }
    store_holds();
}

void lag_resumed(void *context pg_attribute_unused(), const char *monitor)
{
    /* With no levels, none is kept. The next tick holds again those that are still connected. */
    renew_holds(&(struct standbys){0}, monitor, &(struct tidegate_signal_status){0});
}

static struct slowest *slowest_of(const char *monitor)
{
    for (int index = 0; index < list_length(slowests); index++) {
        struct slowest *known = list_nth(slowests, index);

        if (!strcmp(known->monitor, monitor))
            return known;
    }
    struct slowest *slowest = palloc0(sizeof *slowest);
    strlcpy(slowest->monitor, monitor, sizeof slowest->monitor);
    slowests = lappend(slowests, slowest);
    return slowest;
}

static void compare(struct slowest *slowest, const struct standbys *all,
                    const struct standby *standby, const char *state)
{
    if (is_ignored(standby) || (slowest->state && standby_lag(all, standby) <= slowest->lag))
        return;
    slowest->name = standby->name;
    slowest->state = state;
    slowest->lag = standby_lag(all, standby);
}

static void find_slowest(const struct standbys *all, struct slowest *slowest)
{
    ListCell *cell = NULL;

    slowest->state = NULL;
    slowest->lag = 0;
    slowest->is_unknown = false;
    for (const struct standby *each = all->members; each < all->members + all->count; each++)
        compare(slowest, all, each, each->pid ? "connected" : "slot");
    foreach(cell, holds)
    {
        const struct hold *hold = lfirst(cell);

        if (strcmp(hold->monitor, slowest->monitor) != 0)
            continue;
        if (hold->is_unknown)
            slowest->is_unknown = true;
        else
            compare(slowest, all, &hold->standby, "left");
    }
}

struct tidegate_reading lag_read(const struct standbys *all, struct tidegate_monitor *monitor,
                                 const char *name)
{
    struct tidegate_monitor_status status = {.size = sizeof status};
    struct tidegate_signal_status rule = {0};
    struct slowest *slowest = slowest_of(name);

    if ((all->count || all->lacks_synchronous || holds) &&
        tidegate_monitor_status(monitor, TIDEGATE_NOW, &status, NULL))
        return (struct tidegate_reading){0};
    for (size_t index = 0; index < status.signal_count; index++)
        if (!strcmp(status.signals[index].name, LAG_SIGNAL))
            rule = status.signals[index];
    slowest->floor = rule.busy > 0 ? status.min_limit : 0;
    renew_holds(all, name, &rule);
    find_slowest(all, slowest);
    if (slowest->is_unknown)
        return (struct tidegate_reading){0};

    /* Without a synchronous standby the reading is partial: it can show overload, but not room. */
    double lag = (double)slowest->lag;
    if (!all->lacks_synchronous || (rule.stop_at.known && lag >= rule.stop_at.value) ||
        (rule.busy > 0 && lag >= rule.busy && status.would))
        return (struct tidegate_reading){true, lag};
    slowest->state = "absent";
    slowest->name = all->absent;
    return (struct tidegate_reading){0};
}

/* The one that has been behind for longest decides, or several could take turns without a gap. */
static const struct standby *due_to_catch_up(const struct standbys *all)
{
    const struct standby *longest = NULL;
    int64 behind_for = 0;

    for (const struct standby *each = all->members; each < all->members + all->count; each++) {
        if (catch_up_behind_for(each->pid) > behind_for && !is_ignored(each)) {
            longest = each;
            behind_for = catch_up_behind_for(each->pid);
        }
    }
    return catch_up_is_due(behind_for) ? longest : NULL;
}

void lag_plan_catch_up(const struct standbys *all, const char *name,
                       const struct tidegate_pace *pace)
{
    struct slowest *slowest = slowest_of(name);
    const struct standby *standby = due_to_catch_up(all);
    /* An operator's limit, or that of a monitor that is off, stays as it is. */
    bool is_paced = pace->action == TIDEGATE_HOLD || pace->action == TIDEGATE_UP ||
                    pace->action == TIDEGATE_DOWN || pace->action == TIDEGATE_UNAVAILABLE;

    slowest->is_catching_up = standby && is_paced && slowest->floor && pace->limit > slowest->floor;
    if (slowest->is_catching_up)
        slowest->awaited = standby->name;
}

int64 lag_cap(const char *name, int64 limit)
{
    const struct slowest *slowest = slowest_of(name);

    return slowest->is_catching_up ? Min(limit, slowest->floor) : limit;
}

void lag_extend_status(void *context pg_attribute_unused(), const char *monitor,
                       struct tidegate_writer *out)
{
    const struct slowest *slowest = slowest_of(monitor);

    if (slowest->is_catching_up)
        tidegate_write_text(out, "catching_up", NameStr(slowest->awaited));
    if (slowest->is_unknown) {
        tidegate_write_text(out, "standby_state", "unknown");
        tidegate_write_text(out, "standby_error", UNKNOWN_HOLD);
    } else if (slowest->state) {
        tidegate_write_text(out, "standby", NameStr(slowest->name));
        tidegate_write_text(out, "standby_state", slowest->state);
    }
}
