#include "fleet/report.h"

#include "fleet/follower.h"
#include "fleet/keys.h"
#include "fleet/records.h"
#include "fleet/stops.h"
#include "util/error.h"

#include <string.h>

enum {
    CONNECTED,
    FILE_DIFFERS,
    REQUESTS,
    FAILURES,
    SHARE,
    MEMBERS,
    LEADER,
    STOPS,
};

const struct tidegate_metric fleet_metrics[] = {
    [CONNECTED] = TIDEGATE_METRIC("tidegate_fleet_connected", TIDEGATE_GAUGE,
                                  "0 while this member is cut off from etcd."),
    [FILE_DIFFERS] = TIDEGATE_METRIC("tidegate_fleet_file_differs", TIDEGATE_GAUGE,
                                     "1 while its settings differ from most members'."),
    [REQUESTS] = TIDEGATE_METRIC("tidegate_fleet_etcd_requests_total", TIDEGATE_COUNTER,
                                 "Requests to etcd."),
    [FAILURES] = TIDEGATE_METRIC("tidegate_fleet_etcd_failures_total", TIDEGATE_COUNTER,
                                 "Those that failed."),
    [SHARE] = TIDEGATE_METRIC("tidegate_fleet_share", TIDEGATE_GAUGE,
                              "Its share of the limit, by `monitor`."),
    [MEMBERS] = TIDEGATE_METRIC("tidegate_fleet_members", TIDEGATE_GAUGE,
                                "The members that share the limit, by `monitor`."),
    [LEADER] = TIDEGATE_METRIC("tidegate_fleet_leader", TIDEGATE_GAUGE,
                               "1 while this member leads, by `monitor`."),
    [STOPS] = TIDEGATE_METRIC("tidegate_fleet_stops", TIDEGATE_GAUGE,
                              "Members, live or gone, that have stopped the work, by `monitor`."),
    {0},
};

/* The whole fleet, at one revision. */
struct picture {
    struct arena arena;
    struct etcd_pairs common;
    struct overview overview;
};

static int read_picture(struct fleet *fleet, struct picture *picture, struct tidegate_error *error)
{
    struct etcd_op gets[] = {{ETCD_GET_PREFIX, KEY_COMMON},
                             {ETCD_GET_PREFIX, KEY_SHARES},
                             {ETCD_GET_PREFIX, KEY_MEMBERS}};
    struct overview *overview = &picture->overview;
    int result = etcd_run(fleet->etcd, &picture->arena,
                          &(struct etcd_txn){.ops = gets, .op_count = 3}, error);

    if (result)
        return result;
    picture->common = gets[0].found;
    overview->shares = gets[1].found;
    result = roster_parse(&picture->arena, gets[2].found, &overview->roster, error);
    overview->usual_digest = roster_usual_digest(&overview->roster, &picture->arena);
    return result;
}

static void reply_member(struct tidegate_writer *out, struct picture *picture,
                         const struct member *member)
{
    tidegate_write_object(out, NULL);
    tidegate_write_text(out, "name", member->name);
    tidegate_write_boolean(out, "file_differs",
                           strcmp(member->digest, picture->overview.usual_digest) != 0);
    tidegate_write_object(out, "shares");
    EACH_JSON (report, member->monitors) {
        const char *key = share_key(&picture->arena, member->lease, report->key);
        const struct etcd_pair *stored = key ? etcd_find(picture->overview.shares, key) : NULL;

        tidegate_write_integer(out, report->key, share_record_parse(&picture->arena, stored).share);
    }
    tidegate_write_end(out);
    tidegate_write_array(out, "lacks_readings");
    EACH_JSON (report, member->monitors)
        if (report_readings(report).is_partial)
            tidegate_write_text(out, NULL, report->key);
    tidegate_write_end(out);
    tidegate_write_end(out);
}

struct listing {
    struct tidegate_writer *out;
    struct picture *picture;
};

static void reply_stops(const struct listing *listing, const char *monitor, bool only_abandoned)
{
    struct picture *picture = listing->picture;
    const struct etcd_pairs stops = stops_of(picture->common, monitor);

    tidegate_write_array(listing->out, only_abandoned ? "stopped_by_gone" : "stopped_by");
    for (size_t index = 0; index < stops.count; index++)
        if (!only_abandoned ||
            stop_is_abandoned(&stops.items[index], &picture->overview.roster, monitor))
            tidegate_write_text(
                listing->out, NULL,
                answer_text(record_parse(&picture->arena, &stops.items[index]), "name"));
    tidegate_write_end(listing->out);
}

static void reply_monitor(void *context, const char *monitor)
{
    const struct listing *listing = context;
    struct picture *picture = listing->picture;
    const char *key = record_key(&picture->arena, KEY_LEADERS "%s", monitor);
    const struct etcd_pair *term = key ? etcd_find(picture->common, key) : NULL;
    const struct member *leader = term ? roster_find(&picture->overview.roster, term->lease) : NULL;

    tidegate_write_object(listing->out, monitor);
    tidegate_write_text(listing->out, "leader", leader ? leader->name : NULL);
    reply_stops(listing, monitor, false);
    reply_stops(listing, monitor, true);
    tidegate_write_end(listing->out);
}

/* This member's, and then those that only others have. */
static void reply_monitors(struct fleet *fleet, struct listing *listing)
{
    const struct etcd_pairs leaders = etcd_under(listing->picture->common, KEY_LEADERS);
    struct tidegate_member_report report;

    tidegate_write_object(listing->out, "monitors");
    tidegate_each_instance(fleet->library, "monitors", reply_monitor, listing);
    for (size_t index = 0; index < leaders.count; index++) {
        const char *monitor = leaders.items[index].key + strlen(KEY_LEADERS);

        if (follower_report(fleet, monitor, &report, NULL) == TIDEGATE_NOT_FOUND)
            reply_monitor(listing, monitor);
    }
    tidegate_write_end(listing->out);
}

void fleet_reply_status(struct fleet *fleet, struct tidegate_writer *out)
{
    struct picture picture = {0};
    bool is_connected = fleet_is_connected(fleet);

    pthread_mutex_lock(&fleet->standing.lock);
    struct tidegate_error fault = fleet->standing.fault;
    pthread_mutex_unlock(&fleet->standing.lock);
    if (!fault.code && !is_connected)
        error_format(&fault, TIDEGATE_BUSY, "etcd has not answered yet");
    if (!fault.code)
        fault.code = read_picture(fleet, &picture, &fault);

    tidegate_write_object(out, "fleet");
    tidegate_write_text(out, "name", fleet->plan.name);
    tidegate_write_text(out, "member", fleet->plan.member);
    tidegate_write_boolean(out, "connected", is_connected);
    tidegate_write_text(out, "error", fault.code ? fault.message : NULL);
    if (!fault.code) {
        tidegate_write_array(out, "members");
        for (size_t index = 0; index < picture.overview.roster.count; index++)
            reply_member(out, &picture, &picture.overview.roster.members[index]);
        tidegate_write_end(out);
        reply_monitors(fleet, &(struct listing){out, &picture});
    }
    tidegate_write_end(out);
    arena_free(&picture.arena);
}

void fleet_reply_monitor_status(struct fleet *fleet, const char *monitor,
                                struct tidegate_writer *out)
{
    struct tidegate_member_report report;

    if (!follower_report(fleet, monitor, &report, NULL))
        tidegate_write_integer(out, "share", report.share);
}

struct publisher {
    void (*add)(void *sink, const struct tidegate_sample *);
    void *sink;
    struct tidegate_label monitor;
};

static void publish(const struct publisher *publisher, int metric, double value)
{
    const struct tidegate_sample sample = {sizeof sample, &fleet_metrics[metric],
                                           &publisher->monitor, publisher->monitor.value != NULL,
                                           value};

    publisher->add(publisher->sink, &sample);
}

void fleet_publish(struct fleet *fleet, void (*add)(void *sink, const struct tidegate_sample *),
                   void *sink)
{
    struct publisher publisher = {add, sink, {"monitor"}};
    struct standing *standing = &fleet->standing;
    bool is_connected = fleet_is_connected(fleet);

    publish(&publisher, CONNECTED, is_connected);
    publish(&publisher, REQUESTS, (double)etcd_request_count(fleet->etcd));
    publish(&publisher, FAILURES, (double)etcd_failure_count(fleet->etcd));
    pthread_mutex_lock(&standing->lock);
    bool file_differs = standing->file_differs;
    for (size_t index = 0; index < standing->monitor_count; index++) {
        const struct monitor_standing *each = &standing->monitors[index];

        publisher.monitor.value = each->name;
        publish(&publisher, SHARE, (double)each->share);
        publish(&publisher, MEMBERS, (double)each->member_count);
        publish(&publisher, LEADER, each->leads && is_connected);
        publish(&publisher, STOPS, (double)each->stop_count);
    }
    pthread_mutex_unlock(&standing->lock);
    publisher.monitor.value = NULL;
    publish(&publisher, FILE_DIFFERS, file_differs);
}
