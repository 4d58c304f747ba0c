#include "fleet/follower.h"

#include "fleet/keys.h"
#include "fleet/records.h"
#include "fleet/stops.h"
#include "serve/log.h"
#include "serve/scheduler.h"
#include "util/error.h"
#include "util/monotonic.h"

#include <stdio.h>
#include <string.h>
#include <sys/param.h>

int follower_report(struct fleet *fleet, const char *name, struct tidegate_member_report *report,
                    struct tidegate_error *error)
{
    struct tidegate_monitor *monitor = tidegate_monitor_open(fleet->library, name);

    *report = (struct tidegate_member_report){.size = sizeof *report};
    int result = monitor ? tidegate_member_report(monitor, TIDEGATE_NOW, report, error)
                         : error_no_memory(error);
    tidegate_monitor_close(monitor);
    return result;
}

static int update(struct fleet *fleet, const char *name, struct tidegate_membership *membership,
                  struct tidegate_error *error)
{
    const struct job_outline job = scheduler_outline_job(fleet->scheduler, name);
    struct tidegate_monitor *monitor = tidegate_monitor_open(fleet->library, name);

    if (!monitor)
        return error_no_memory(error);
    membership->size = sizeof *membership;
    membership->reads_signals = job.reads_signals;
    membership->has_actuators = job.has_actuators;
    int result = scheduler_hold_ticks(fleet->scheduler)
                     ? TIDEGATE_OK
                     : error_set(error, TIDEGATE_BUSY, SCHEDULER_STALLED);
    if (!result) {
        result = tidegate_member_update(monitor, TIDEGATE_NOW, membership, error);
        scheduler_release_ticks(fleet->scheduler);
        scheduler_limit_moved(fleet->scheduler, name);
    }
    tidegate_monitor_close(monitor);
    /* A reload has dropped it since the round began. */
    return result == TIDEGATE_NOT_FOUND ? TIDEGATE_OK : result;
}

static const struct etcd_pair *find_common(const struct round *round, const char *prefix,
                                           const char *monitor)
{
    char key[2 * TIDEGATE_NAME_MAX];

    snprintf(key, sizeof key, "%s%s", prefix, monitor);
    return etcd_find(round->common, key);
}

static const struct etcd_pair *own_share(const struct round *round, const struct round_terms *terms,
                                         const char *monitor)
{
    const char *key = share_key(round->arena, terms->lease->id, monitor);

    return key && terms->may_work ? etcd_find(terms->shares, key) : NULL;
}

/* If the process is frozen between the two readings, this errs early. */
static int64_t on_librarys_clock(const struct fleet *fleet, int64_t monotonic)
{
    int64_t now = tidegate_now(fleet->library);

    return now + (monotonic - monotonic_ms());
}

/* A limit that nobody has been following is no evidence of room. */
static int64_t limit_to_take_over(struct fleet *fleet, const struct round *round,
                                  const struct overview *overview, const char *monitor,
                                  int64_t published)
{
    struct tidegate_member_report report;

    if (leader_finds_followers(round->arena, overview, monitor))
        return published;
    return follower_report(fleet, monitor, &report, NULL) ? 0 : MIN(published, report.paced);
}

int follower_apply(struct fleet *fleet, const struct round *round, const struct round_terms *terms,
                   struct monitor_standing *standing, struct tidegate_error *error)
{
    const char *monitor = standing->name;
    const struct etcd_pair *term = find_common(round, KEY_LEADERS, monitor);
    const struct etcd_pair *stored = own_share(round, terms, monitor);
    const struct share_record share = share_record_parse(round->arena, stored);
    const struct etcd_pairs stops = stops_of(round->common, monitor);
    struct limit_record limit =
        limit_record_parse(round->arena, find_common(round, KEY_LIMITS, monitor));
    struct tidegate_membership membership = {
        .leads = term && term->lease == terms->lease->id && terms->overview && terms->may_work,
        .is_stopped = stops_has_anothers(fleet, stops),
        .ends_at = on_librarys_clock(fleet, terms->lease->sure_until),
        .share = stored ? share.share : TIDEGATE_NONE,
        .floor = share.floor,
        .limit = limit.limit,
        .paced = stored ? limit.paced : TIDEGATE_NONE,
        .others = stored ? &limit.readings : NULL,
    };

    standing->member_count = limit.readings.member_count;
    standing->stop_count = stops.count;
    if (membership.leads && !standing->leads)
        serve_log(TIDEGATE_LOG_INFO, "monitor %s: this member now leads the fleet", monitor);
    standing->leads = membership.leads;
    standing->file_differs = stored && limit.digest && strcmp(limit.digest, terms->digest) != 0;
    if (membership.leads) {
        limit.readings = leader_others_readings(terms->overview, monitor, terms->lease->id);
        membership.others = &limit.readings;
        membership.paced =
            !limit.term || limit.term == term->mod_revision
                ? TIDEGATE_NONE
                : limit_to_take_over(fleet, round, terms->overview, monitor, limit.paced);
    }
    return update(fleet, monitor, &membership, error);
}

/* The others may have whatever every actuator has given up, even on its way to the share. One that
 * cannot halt its job gets no lower than the member's part of the floor. */
static int confirm_lower_share(struct fleet *fleet, const struct round *round,
                               const struct round_terms *terms, const char *monitor,
                               struct tidegate_error *error)
{
    const struct etcd_pair *stored = own_share(round, terms, monitor);
    struct share_record share = share_record_parse(round->arena, stored);

    if (!stored || share.held == share.share)
        return TIDEGATE_OK;
    int64_t in_force = scheduler_outline_job(fleet->scheduler, monitor).highest_in_force;
    if (in_force <= MAX(share.share, MAX(share.floor, 1)))
        in_force = share.share;
    if (in_force >= share.held)
        return TIDEGATE_OK;
    share.held = in_force;
    const struct etcd_compare unchanged = {stored->key, stored->mod_revision};
    struct etcd_op put = {ETCD_PUT, stored->key, share_record_text(round->arena, &share),
                          stored->lease};
    if (!put.value)
        return error_no_memory(error);
    return etcd_run(fleet->etcd, round->arena, &(struct etcd_txn){&unchanged, 1, &put, 1}, error);
}

static int campaign(struct fleet *fleet, const struct round *round, struct round_terms *terms,
                    const char *monitor, struct tidegate_error *error)
{
    const struct etcd_compare vacant = {record_key(round->arena, KEY_LEADERS "%s", monitor)};
    struct etcd_op put = {ETCD_PUT, vacant.key, "{}", terms->lease->id};
    struct etcd_txn txn = {&vacant, 1, &put, 1};

    int result =
        put.key ? etcd_run(fleet->etcd, round->arena, &txn, error) : error_no_memory(error);
    terms->calls_for_another |= !result && txn.succeeded;
    return result;
}

int follower_answer(struct fleet *fleet, const struct round *round, struct round_terms *terms,
                    struct monitor_standing *standing, struct tidegate_error *error)
{
    const char *monitor = standing->name;
    const struct etcd_pair *term = find_common(round, KEY_LEADERS, monitor);
    struct tidegate_member_report report;
    int result = follower_report(fleet, monitor, &report, error);

    if (result)
        return result == TIDEGATE_NOT_FOUND ? TIDEGATE_OK : result;
    standing->share = report.share;
    result = stops_publish(fleet, round, monitor, report.has_stopped, error);
    if (!result && standing->leads)
        result = leader_publish(fleet, round, terms->overview, monitor, term, error);
    if (!result && standing->leads)
        result = leader_hand_over(fleet, round, terms->overview, monitor, term, error);
    if (!result)
        result = confirm_lower_share(fleet, round, terms, monitor, error);
    if (!result && !term && terms->may_work)
        result = campaign(fleet, round, terms, monitor, error);
    return result;
}

static bool defines(const struct round *round, const char *monitor)
{
    for (size_t index = 0; index < round->monitor_count; index++)
        if (!strcmp(round->monitors[index], monitor))
            return true;
    return false;
}

static bool anyone_defines(const struct roster *roster, const char *monitor)
{
    for (size_t index = 0; index < roster->count; index++)
        if (json_member(roster->members[index].monitors, monitor))
            return true;
    return false;
}

static int drop(struct fleet *fleet, const struct round *round, const struct etcd_pair *pair,
                struct tidegate_error *error)
{
    const struct etcd_compare unchanged = {pair->key, pair->mod_revision};
    struct etcd_op op = {ETCD_DELETE, pair->key};

    return etcd_run(fleet->etcd, round->arena, &(struct etcd_txn){&unchanged, 1, &op, 1}, error);
}

static const char *monitor_in(const struct etcd_pair *pair)
{
    return strrchr(pair->key, '/') + 1;
}

int follower_tidy(struct fleet *fleet, const struct round *round, const struct round_terms *terms,
                  struct tidegate_error *error)
{
    const struct etcd_pairs leaders = etcd_under(round->common, KEY_LEADERS);
    const struct etcd_pairs limits = etcd_under(round->common, KEY_LIMITS);
    int result = TIDEGATE_OK;

    for (size_t index = 0; !result && index < terms->shares.count; index++) {
        const struct etcd_pair *share = &terms->shares.items[index];

        if (share->lease == terms->lease->id && !defines(round, monitor_in(share)))
            result = drop(fleet, round, share, error);
    }
    for (size_t index = 0; !result && terms->overview && index < limits.count; index++)
        if (!anyone_defines(&terms->overview->roster, monitor_in(&limits.items[index])))
            result = drop(fleet, round, &limits.items[index], error);
    for (size_t index = 0; !result && index < leaders.count; index++) {
        const struct etcd_pair *term = &leaders.items[index];

        if (term->lease == terms->lease->id &&
            !(terms->may_work && defines(round, monitor_in(term))))
            result = drop(fleet, round, term, error);
    }
    return result;
}

void follower_leave(struct fleet *fleet, const struct monitor_standing *standing)
{
    struct tidegate_membership membership = {
        .is_stopped = standing->stop_count > 0, .share = TIDEGATE_NONE, .paced = TIDEGATE_NONE};

    (void)update(fleet, standing->name, &membership, NULL);
}
