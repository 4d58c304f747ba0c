#include "fleet/stops.h"

#include "fleet/keys.h"
#include "fleet/records.h"
#include "fleet/roster.h"
#include "util/error.h"

#include <stdio.h>
#include <string.h>

struct etcd_pairs stops_of(struct etcd_pairs common, const char *monitor)
{
    char prefix[sizeof KEY_STOPS "/" + TIDEGATE_NAME_MAX];

    snprintf(prefix, sizeof prefix, KEY_STOPS "%s/", monitor);
    return etcd_under(common, prefix);
}

static bool is_by(const struct etcd_pair *stop, const char *process)
{
    return !strcmp(strrchr(stop->key, '/') + 1, process);
}

static bool has_one_by(struct etcd_pairs stops, const char *process)
{
    for (size_t index = 0; index < stops.count; index++)
        if (is_by(&stops.items[index], process))
            return true;
    return false;
}

bool stops_has_anothers(const struct fleet *fleet, struct etcd_pairs stops)
{
    return stops.count > has_one_by(stops, fleet->process);
}

int stops_publish(struct fleet *fleet, const struct round *round, const char *monitor,
                  bool has_stopped, struct tidegate_error *error)
{
    if (has_stopped == has_one_by(stops_of(round->common, monitor), fleet->process))
        return TIDEGATE_OK;
    struct tidegate_writer *out = tidegate_writer_open();
    struct etcd_op op = {has_stopped ? ETCD_PUT : ETCD_DELETE,
                         record_key(round->arena, KEY_STOPS "%s/%s", monitor, fleet->process)};

    if (out) {
        tidegate_write_text(out, "name", fleet->plan.member);
        op.value = record_text(round->arena, out);
    }
    tidegate_writer_close(out);
    if (!op.key || !op.value)
        return error_no_memory(error);
    return etcd_run(fleet->etcd, round->arena, &(struct etcd_txn){.ops = &op, .op_count = 1},
                    error);
}

bool stop_is_abandoned(const struct etcd_pair *stop, const struct roster *roster,
                       const char *monitor)
{
    for (const struct member *each = roster->members; each < roster->members + roster->count;
         each++)
        if (is_by(stop, each->process) && json_member(each->monitors, monitor))
            return false;
    return true;
}

static int lift_abandoned(struct fleet *fleet, struct arena *arena, const char *monitor,
                          struct tidegate_error *error)
{
    struct etcd_op gets[] = {{ETCD_GET_PREFIX, KEY_STOPS}, {ETCD_GET_PREFIX, KEY_MEMBERS}};
    struct roster roster;
    int result =
        etcd_run(fleet->etcd, arena, &(struct etcd_txn){.ops = gets, .op_count = 2}, error);

    if (result || roster_parse(arena, gets[1].found, &roster, error))
        return result ? result : TIDEGATE_BAD_REQUEST;
    const struct etcd_pairs stops = stops_of(gets[0].found, monitor);
    for (size_t index = 0; !result && index < stops.count; index++) {
        struct etcd_op lift = {ETCD_DELETE, stops.items[index].key};

        if (stop_is_abandoned(&stops.items[index], &roster, monitor))
            result = etcd_run(fleet->etcd, arena, &(struct etcd_txn){.ops = &lift, .op_count = 1},
                              error);
    }
    return result;
}

int stops_lift_abandoned(struct fleet *fleet, const char *monitor, struct tidegate_error *error)
{
    struct arena arena = {0};
    int result = lift_abandoned(fleet, &arena, monitor, error);

    arena_free(&arena);
    return result;
}
