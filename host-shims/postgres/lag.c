/* The reading is the worst lag of the connected standbys, the slots, and a monitor's holds.
 *
 * A standby that leaves takes its lag with it, and even its slot shows only what it received, not
 * what it replayed. So a standby that is past a monitor's `stop_at` gets a hold, which goes on
 * counting once it has left. The hold ends when the standby is back, when its slot is dropped, or
 * when an operator resumes that monitor. Holds are kept in a file, so that no restart ends one. */
#include "lag.h"

#include <access/xlog.h>
#include <nodes/pg_list.h>
#include <storage/fd.h>
#include <unistd.h>

#define HOLDS_FILE "tidegate.holds"

struct hold {
    char monitor[TIDEGATE_NAME_MAX + 1];
    struct standby standby; /* as it was last seen */
    int same_name_count;    /* how many with its name were connected then, itself included */
};

/* What a monitor's last reading was of. */
struct slowest {
    char monitor[TIDEGATE_NAME_MAX + 1];
    NameData name;
    const char *state; /* NULL with no standby */
    uint64 lag;
};

static const struct tidegate_value *ignored;
static List *holds;
static bool are_holds_stored = true;
static List *slowests;

void lag_start(void)
{
    /* A standby's file came with its base backup, and tells of another server's standbys. */
    if (RecoveryInProgress())
        (void)unlink(HOLDS_FILE);
    FILE *file = AllocateFile(HOLDS_FILE, PG_BINARY_R);
    struct hold hold;

    if (!file)
        return;
    while (fread(&hold, sizeof hold, 1, file) == 1) {
        hold.monitor[TIDEGATE_NAME_MAX] = '\0';
        NameStr(hold.standby.name)[NAMEDATALEN - 1] = '\0';
        NameStr(hold.standby.slot)[NAMEDATALEN - 1] = '\0';
        holds = lappend(holds, memcpy(palloc(sizeof hold), &hold, sizeof hold));
    }
    FreeFile(file);
}

static bool write_holds(void)
{
    FILE *file = AllocateFile(HOLDS_FILE ".tmp", PG_BINARY_W);
    bool is_whole = true;
    ListCell *cell = NULL;

    if (!file)
        return false;
    foreach(cell, holds) is_whole &= fwrite(lfirst(cell), sizeof(struct hold), 1, file) == 1;
    return !FreeFile(file) && is_whole && !durable_rename(HOLDS_FILE ".tmp", HOLDS_FILE, DEBUG1);
}

/* A failure is logged once, and tried again at each tick. */
static void store_holds(void)
{
    static bool is_failing;

    if (are_holds_stored)
        return;
    are_holds_stored = write_holds();
    if (!are_holds_stored && !is_failing)
        ereport(WARNING, errmsg("tidegate: cannot write %s: %m", HOLDS_FILE),
                errdetail("A restart may lift the stop for a standby that has left."));
    is_failing = !are_holds_stored;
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

static bool stops(const struct standbys *all, const struct standby *standby,
                  struct tidegate_reading stop_at)
{
    return stop_at.known && (double)standby_lag(all, standby) >= stop_at.value &&
           !is_ignored(standby);
}

static void renew_holds(const struct standbys *all, const char *monitor,
                        struct tidegate_reading stop_at)
{
    ListCell *cell = NULL;

    foreach(cell, holds)
    {
        struct hold *hold = lfirst(cell);

        if (strcmp(hold->monitor, monitor) != 0 ||
            (follow(all, hold) && stops(all, &hold->standby, stop_at)))
            continue;
        pfree(hold);
        holds = foreach_delete_current(holds, cell);
        are_holds_stored = false;
    }
    for (const struct standby *each = all->members; each < all->members + all->count; each++) {
        if (!each->pid || !stops(all, each, stop_at) || is_held(monitor, each))
            continue;
        struct hold *hold = palloc0(sizeof *hold);
        strlcpy(hold->monitor, monitor, sizeof hold->monitor);
        hold->standby = *each;
        hold->same_name_count = count_same_name(all, each);
        holds = lappend(holds, hold);
        are_holds_stored = false;
    }
    store_holds();
}

void lag_resumed(void *context pg_attribute_unused(), const char *monitor)
{
    /* With no level, none is kept. The next tick holds again those that are still connected. */
    renew_holds(&(struct standbys){0}, monitor, (struct tidegate_reading){0});
}

static struct slowest *slowest_of(const char *monitor)
{
    ListCell *cell = NULL;

    foreach(cell, slowests) if (!strcmp(((struct slowest *)lfirst(cell))->monitor,
                                        monitor)) return lfirst(cell);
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
    for (const struct standby *each = all->members; each < all->members + all->count; each++)
        compare(slowest, all, each, each->pid ? "connected" : "slot");
    foreach(cell, holds)
    {
        const struct hold *hold = lfirst(cell);

        if (!strcmp(hold->monitor, slowest->monitor))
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
    renew_holds(all, name, rule.stop_at);
    find_slowest(all, slowest);

    /* Without a synchronous standby the reading is partial: it can show overload, but not room. */
    double lag = (double)slowest->lag;
    if (!all->lacks_synchronous || (rule.stop_at.known && lag >= rule.stop_at.value) ||
        (rule.busy > 0 && lag >= rule.busy && status.would))
        return (struct tidegate_reading){true, lag};
    slowest->state = "absent";
    slowest->name = all->absent;
    return (struct tidegate_reading){0};
}

void lag_extend_status(void *context pg_attribute_unused(), const char *monitor,
                       struct tidegate_writer *out)
{
    const struct slowest *slowest = slowest_of(monitor);

    if (!slowest->state)
        return;
    tidegate_write_text(out, "standby", NameStr(slowest->name));
    tidegate_write_text(out, "standby_state", slowest->state);
}
