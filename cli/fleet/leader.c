#include "fleet/leader.h"

#include "fleet/keys.h"
#include "fleet/records.h"
#include "serve/log.h"
#include "serve/scheduler.h"
#include "util/error.h"
#include "util/monotonic.h"

#include <string.h>
#include <sys/param.h>

enum {
    /* A member that has not put a lower share in force by then may be cut off. Until it has, or its
     * lease ends, the others make room for what it holds. */
    LOWERING_PATIENCE_MS = 750
};

/* One member's part in a monitor's limit. */
struct stake {
    int64_t lease;
    const char *key;
    const struct etcd_pair *stored; /* NULL for a member that is new */
    struct share_record record;
};

struct division {
    struct arena *arena;
    const char *monitor;
    struct limit_record limit;
    int64_t min_limit;
    size_t count;
    struct stake *stakes;
    struct tidegate_claim *claims;
    int64_t *targets;
    struct etcd_op *writes;
    size_t write_count;
};

struct tidegate_member_readings leader_others_readings(const struct overview *overview,
                                                       const char *monitor, int64_t lease)
{
    const struct roster *roster = &overview->roster;
    struct tidegate_member_readings all = {0};

    for (const struct member *each = roster->members; each < roster->members + roster->count;
         each++) {
        const struct json *report = json_member(each->monitors, monitor);

        if (report && each->lease != lease) {
            const struct tidegate_member_readings readings = report_readings(report);

            tidegate_merge_readings(&all, &readings);
        }
    }
    return all;
}

bool leader_finds_followers(struct arena *arena, const struct overview *overview,
                            const char *monitor)
{
    for (size_t index = 0; index < overview->roster.count; index++) {
        const char *key = share_key(arena, overview->roster.members[index].lease, monitor);

        if (key && etcd_find(overview->shares, key))
            return true;
    }
    return false;
}

/* A member whose file no longer has the monitor must not find its old share if it gets it back. */
static int gather_stakes(struct division *division, const struct overview *overview,
                         struct tidegate_error *error)
{
    struct arena *arena = division->arena;
    size_t most = overview->roster.count + 1;

    division->stakes = arena_array(arena, most, sizeof *division->stakes);
    division->claims = arena_array(arena, most, sizeof *division->claims);
    division->targets = arena_array(arena, most, sizeof *division->targets);
    division->writes = arena_array(arena, most, sizeof *division->writes);
    if (!division->stakes || !division->claims || !division->targets || !division->writes)
        return error_no_memory(error);
    for (size_t index = 0; index < overview->roster.count; index++) {
        const struct member *member = &overview->roster.members[index];
        const struct json *report = json_member(member->monitors, division->monitor);
        const char *key = share_key(arena, member->lease, division->monitor);

        if (!key)
            return error_no_memory(error);
        const struct etcd_pair *stored = etcd_find(overview->shares, key);
        if (report) {
            division->claims[division->count] = report_claim(report);
            division->stakes[division->count++] =
                (struct stake){member->lease, key, stored, share_record_parse(arena, stored)};
        } else if (stored) {
            division->writes[division->write_count++] = (struct etcd_op){ETCD_DELETE, key};
        }
    }
    return TIDEGATE_OK;
}

static bool is_overdue(const struct share_record *record, int64_t target, int64_t now)
{
    /* An earlier leader's time may be anything, and taking it as overdue is the safe side. */
    return record->held > MAX(record->share, target) &&
           (record->lowered_at > now || now - record->lowered_at >= LOWERING_PATIENCE_MS);
}

/* An overdue member keeps its target. Lowering that too would leave a slow actuator further behind
 * in each round, until its share was 0. */
static void make_room_for_overdue(struct division *division, int64_t now)
{
    int64_t room = division->limit.limit;
    int64_t wanted = 0;

    for (size_t index = 0; index < division->count; index++) {
        const struct share_record *record = &division->stakes[index].record;

        if (is_overdue(record, division->targets[index], now))
            room -= MIN(record->held, room);
        else
            wanted += division->targets[index];
    }
    for (size_t index = 0; room < wanted && index < division->count; index++) {
        int64_t *target = &division->targets[index];

        if (!is_overdue(&division->stakes[index].record, *target, now))
            *target = (int64_t)((long double)*target * room / wanted);
    }
}

static int ask_policy(struct fleet *fleet, struct division *division, struct tidegate_error *error)
{
    struct tidegate_monitor *monitor = tidegate_monitor_open(fleet->library, division->monitor);
    struct tidegate_member_report report = {.size = sizeof report};

    if (!monitor)
        return error_no_memory(error);
    int result = scheduler_hold_ticks(fleet->scheduler)
                     ? TIDEGATE_OK
                     : error_set(error, TIDEGATE_BUSY, SCHEDULER_STALLED);
    if (result) {
        tidegate_monitor_close(monitor);
        return result;
    }
    result = tidegate_member_report(monitor, TIDEGATE_NOW, &report, error);
    division->limit.limit = report.limit;
    division->limit.paced = report.paced;
    division->min_limit = report.min_limit;
    int64_t limit = report.limit;
    bool has_divided =
        !result && !tidegate_monitor_divide(monitor, TIDEGATE_NOW, limit, division->claims,
                                            division->count, division->targets, NULL);
    scheduler_release_ticks(fleet->scheduler);
    tidegate_monitor_close(monitor);
    /* A policy that fails raises no share, and must not keep the limit from falling. */
    for (size_t index = 0; !has_divided && index < division->count; index++)
        division->targets[index] =
            MIN(division->stakes[index].record.share, limit / (int64_t)division->count);
    return result;
}

static int64_t room_to_rise(const struct division *division)
{
    int64_t room = division->limit.limit;

    for (size_t index = 0; index < division->count; index++)
        room -= MIN(division->stakes[index].record.held, room);
    return room;
}

/* A share that has yet to fall does not rise, or `held` might never come down. */
static void move_share(struct share_record *record, int64_t target, int64_t *room, int64_t now)
{
    bool is_settled = record->held == record->share;

    if (target < record->share) {
        record->lowered_at = is_settled ? now : record->lowered_at;
        record->share = target;
    } else if (is_settled) {
        int64_t rise = MIN(target - record->share, *room);

        *room -= rise;
        record->held = record->share += rise;
    }
}

static int plan_writes(struct division *division, int64_t now, struct tidegate_error *error)
{
    int64_t room = room_to_rise(division);
    int64_t count = (int64_t)division->count;

    for (int64_t index = 0; index < count; index++) {
        const struct stake *stake = &division->stakes[index];
        struct share_record record = stake->record;

        move_share(&record, division->targets[index], &room, now);
        record.floor = division->min_limit / count + (index < division->min_limit % count);
        if (stake->stored && record.share == stake->record.share &&
            record.floor == stake->record.floor)
            continue;
        const char *value = share_record_text(division->arena, &record);
        if (!value)
            return error_no_memory(error);
        division->writes[division->write_count++] =
            (struct etcd_op){ETCD_PUT, stake->key, value, stake->lease};
    }
    return TIDEGATE_OK;
}

/* Each transaction also writes the limit's key, and needs that key to be as the last one left it.
 * So one that timed out cannot apply after another that was planned without it. */
static int write_all(struct fleet *fleet, const struct round *round,
                     const struct division *division, const struct etcd_pair *term,
                     struct tidegate_error *error)
{
    struct tidegate_writer *out = tidegate_writer_open();
    struct etcd_op ops[ETCD_OPS_MAX] = {
        {ETCD_PUT, record_key(round->arena, KEY_LIMITS "%s", division->monitor)}};

    if (out) {
        limit_record_write(out, &division->limit);
        ops[0].value = record_text(round->arena, out);
    }
    tidegate_writer_close(out);
    if (!ops[0].key || !ops[0].value)
        return error_no_memory(error);
    const struct etcd_pair *stored = etcd_find(round->common, ops[0].key);
    if (stored && !strcmp(stored->value, ops[0].value) && !division->write_count)
        return TIDEGATE_OK;

    struct etcd_compare compares[] = {{term->key, term->mod_revision},
                                      {ops[0].key, stored ? stored->mod_revision : 0}};
    size_t written = 0;
    do {
        size_t count = MIN(division->write_count - written, ETCD_OPS_MAX - 1);
        struct etcd_txn txn = {compares, 2, ops, 1 + count};

        memcpy(ops + 1, division->writes + written, count * sizeof *ops);
        int result = etcd_run(fleet->etcd, round->arena, &txn, error);
        /* A member's lease that has just ended is gone from the next round's roster. */
        if (result || !txn.succeeded)
            return result == TIDEGATE_NOT_FOUND ? TIDEGATE_OK : result;
        compares[1].revision = txn.revision;
        written += count;
    } while (written < division->write_count);
    return TIDEGATE_OK;
}

int leader_publish(struct fleet *fleet, const struct round *round, const struct overview *overview,
                   const char *monitor, const struct etcd_pair *term, struct tidegate_error *error)
{
    int64_t now = monotonic_ms();
    struct division division = {
        .arena = round->arena,
        .monitor = monitor,
        .limit = {.term = term->mod_revision,
                  .digest = overview->usual_digest,
                  .readings = leader_others_readings(overview, monitor, 0)},
    };
    int result = gather_stakes(&division, overview, error);

    if (result || !division.count)
        return result;
    result = ask_policy(fleet, &division, error);
    if (result)
        return result == TIDEGATE_NOT_FOUND ? TIDEGATE_OK : result;
    make_room_for_overdue(&division, now);
    result = plan_writes(&division, now, error);
    return result ? result : write_all(fleet, round, &division, term, error);
}

/* A member with no readings of its own would tick on the same ones again and again. One whose file
 * differs may have other bounds or signals, or not pace at all. */
static int fitness_to_lead(const struct overview *overview, const struct member *member,
                           const char *monitor)
{
    const struct json *report = member ? json_member(member->monitors, monitor) : NULL;

    if (!report)
        return -1;
    const struct tidegate_member_readings readings = report_readings(report);
    return 2 * (readings.signal_count || readings.is_partial) +
           !strcmp(member->digest, overview->usual_digest);
}

int leader_hand_over(struct fleet *fleet, const struct round *round,
                     const struct overview *overview, const char *monitor,
                     const struct etcd_pair *term, struct tidegate_error *error)
{
    const struct roster *roster = &overview->roster;
    const struct member *best = roster_find(roster, term->lease);
    int best_fitness = fitness_to_lead(overview, best, monitor);

    for (const struct member *each = roster->members; each < roster->members + roster->count;
         each++) {
        int fitness = fitness_to_lead(overview, each, monitor);

        if (fitness > best_fitness) {
            best = each;
            best_fitness = fitness;
        }
    }
    if (!best || best->lease == term->lease)
        return TIDEGATE_OK;
    const struct etcd_compare unchanged = {term->key, term->mod_revision};
    struct etcd_op put = {ETCD_PUT, term->key, term->value, best->lease};
    struct etcd_txn txn = {&unchanged, 1, &put, 1};
    int result = etcd_run(fleet->etcd, round->arena, &txn, error);

    if (!result && txn.succeeded)
        serve_log(TIDEGATE_LOG_INFO, "monitor %s: handed the lead to %s", monitor, best->name);
    return result == TIDEGATE_NOT_FOUND ? TIDEGATE_OK : result;
}
