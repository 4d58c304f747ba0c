/* A member's rounds.
 *
 * One thread does all of a member's regular work with etcd, so no request of a job waits for it.
 * Each round renews the lease if that is due, and then runs one transaction, which stores the
 * member's report and reads what concerns it. The member puts in force the operators' controls,
 * then the verdicts, and only then its shares, so that it never works under a pause that it has yet
 * to hear of. Last it writes what follows: a stop, a leader's shares, or its bid to lead.
 *
 * A share is good only while the lease is sure to last. The library checks that on each request, so
 * it holds even if this thread hangs. keys.h says what is in etcd, and leader.h why the shares stay
 * within the limit. */
#include "fleet/fleet.h"

#include "fleet/compaction.h"
#include "fleet/controls.h"
#include "fleet/digest.h"
#include "fleet/etcd_split.h"
#include "fleet/follower.h"
#include "fleet/keys.h"
#include "fleet/records.h"
#include "fleet/verdicts.h"
#include "serve/log.h"
#include "serve/scheduler.h"
#include "util/error.h"
#include "util/monotonic.h"

#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <sys/random.h>
#include <unistd.h>

enum {
    ROUND_MS = 250,
    /* A member with no monitor has no leader to tell it what the usual file is. */
    COMPARE_FILES_MS = 60000,
    LEAVING_PATIENCE_MS = 800,
    LEAVING_CHECK_US = 5000,
};

/* Only the rounds' thread touches these. */
struct rounds {
    struct fleet *fleet;
    struct arena arena;
    struct lease lease;
    char *stored_report; /* as etcd last showed it */
    bool expects_to_lead;
    uint64_t generation; /* that `digest` is of */
    struct digest digest;
    int64_t compare_files_at;
    bool file_differs;
    struct compaction compaction;

    size_t monitor_count;
    struct monitor_standing *monitors;
    bool lacks_memory;
};

static void add_monitor(void *context, const char *name)
{
    struct rounds *rounds = context;
    struct monitor_standing *monitors =
        reallocarray(rounds->monitors, rounds->monitor_count + 1, sizeof *monitors);

    rounds->lacks_memory |= !monitors;
    if (!monitors)
        return;
    rounds->monitors = monitors;
    monitors += rounds->monitor_count++;
    *monitors = (struct monitor_standing){0};
    snprintf(monitors->name, sizeof monitors->name, "%s", name);
}

static void read_file(struct rounds *rounds)
{
    struct tidegate *library = rounds->fleet->library;
    struct tidegate_status status = {.size = sizeof status};

    (void)tidegate_status(library, &status);
    if (status.generation == rounds->generation && !rounds->lacks_memory)
        return;
    rounds->generation = status.generation;
    rounds->digest = digest_of_settings(library);
    rounds->compare_files_at = 0;
    rounds->monitor_count = 0;
    rounds->lacks_memory = false;
    tidegate_each_instance(library, "monitors", add_monitor, rounds);
}

static const char *write_report(struct rounds *rounds)
{
    struct fleet *fleet = rounds->fleet;
    struct tidegate_writer *out = tidegate_writer_open();

    if (!out)
        return NULL;
    tidegate_write_text(out, "name", fleet->plan.member);
    tidegate_write_text(out, "process", fleet->process);
    tidegate_write_text(out, "digest", rounds->digest.text);
    tidegate_write_integer(out, "applied", controls_applied(fleet));
    tidegate_write_object(out, "monitors");
    for (size_t index = 0; index < rounds->monitor_count; index++) {
        struct monitor_standing *monitor = &rounds->monitors[index];
        struct tidegate_member_report report;

        if (!follower_report(fleet, monitor->name, &report, NULL))
            report_write(out, monitor->name, &report);
        monitor->share = report.share;
    }
    const char *text = record_text(&rounds->arena, out);
    tidegate_writer_close(out);
    return text;
}

/* The round's one transaction. */
static int exchange(struct rounds *rounds, const char *report, struct round *round,
                    struct round_terms *terms, struct overview *overview,
                    struct tidegate_error *error)
{
    enum {
        PUT_REPORT,
        GET_COMMON,
        GET_MEMBERS,
        GET_SHARES,
        OP_COUNT,
    };
    struct arena *arena = &rounds->arena;
    int64_t lease = rounds->lease.id;
    const char *own_key = record_key(arena, KEY_MEMBERS "%" PRIx64, (uint64_t)lease);
    const char *own_shares = share_key(arena, lease, "");
    bool reads_all = rounds->expects_to_lead ||
                     (!rounds->monitor_count && monotonic_ms() >= rounds->compare_files_at);
    struct etcd_op ops[] = {
        [PUT_REPORT] = {ETCD_PUT, own_key, report, lease},
        [GET_COMMON] = {ETCD_GET_PREFIX, KEY_COMMON},
        [GET_MEMBERS] = {reads_all ? ETCD_GET_PREFIX : ETCD_GET, reads_all ? KEY_MEMBERS : own_key},
        [GET_SHARES] = {ETCD_GET_PREFIX, reads_all ? KEY_SHARES : own_shares},
    };
    bool is_stored = rounds->stored_report && !strcmp(rounds->stored_report, report);
    struct etcd_txn txn = {.ops = ops + is_stored, .op_count = OP_COUNT - is_stored};

    if (!own_key || !own_shares)
        return error_no_memory(error);
    free(rounds->stored_report);
    rounds->stored_report = NULL;
    int result = etcd_run(rounds->fleet->etcd, arena, &txn, error);
    /* A node that has lost its quorum may still renew a lease. This read needed the quorum. */
    const struct etcd_pair *own = result ? NULL : etcd_find(ops[GET_MEMBERS].found, own_key);
    if (!own) {
        rounds->lease.renew_at = 0;
        return result ? result : error_set(error, TIDEGATE_NOT_FOUND, "its lease has ended");
    }
    rounds->stored_report = strdup(own->value);
    round->revision = txn.revision;
    round->common = ops[GET_COMMON].found;
    terms->shares = overview->shares = ops[GET_SHARES].found;
    if (!reads_all)
        return TIDEGATE_OK;
    result = roster_parse(arena, ops[GET_MEMBERS].found, &overview->roster, error);
    overview->usual_digest = roster_usual_digest(&overview->roster, arena);
    terms->overview = overview;
    return result;
}

static bool leads_any(const struct rounds *rounds, const struct round *round)
{
    const struct etcd_pairs leaders = etcd_under(round->common, KEY_LEADERS);

    for (size_t index = 0; index < leaders.count; index++)
        if (leaders.items[index].lease == rounds->lease.id)
            return true;
    return false;
}

static void compare_files(struct rounds *rounds, const struct overview *overview)
{
    if (overview) {
        rounds->file_differs = strcmp(overview->usual_digest, rounds->digest.text) != 0;
        rounds->compare_files_at = monotonic_ms() + COMPARE_FILES_MS;
    } else if (rounds->monitor_count) {
        rounds->file_differs = false;
        for (size_t index = 0; index < rounds->monitor_count; index++)
            rounds->file_differs |= rounds->monitors[index].file_differs;
    }
}

static int act(struct rounds *rounds, const struct round *round, struct round_terms *terms,
               struct tidegate_error *error)
{
    struct fleet *fleet = rounds->fleet;
    int64_t applied = controls_applied(fleet);
    int result = TIDEGATE_OK;

    terms->may_work = controls_follow(fleet, round);
    verdicts_follow(fleet, round);
    for (size_t index = 0; !result && index < rounds->monitor_count; index++)
        result = follower_apply(fleet, round, terms, &rounds->monitors[index], error);
    if (result)
        return result;
    compare_files(rounds, terms->overview);
    atomic_store(&fleet->connected_until, rounds->lease.sure_until);
    /* So that no monitor is always last, and left out of a round that runs long. */
    size_t first = (size_t)round->revision;
    int64_t deadline = monotonic_ms() + ROUND_MS;
    for (size_t step = 0; !result && step < rounds->monitor_count && monotonic_ms() < deadline;
         step++)
        result = follower_answer(fleet, round, terms,
                                 &rounds->monitors[(first + step) % rounds->monitor_count], error);
    rounds->expects_to_lead = terms->calls_for_another || leads_any(rounds, round);
    /* An operator is waiting to hear that this member has applied it. */
    terms->calls_for_another |= applied != controls_applied(fleet);
    return result ? result : follower_tidy(fleet, round, terms, error);
}

static int run_round(struct rounds *rounds, bool *calls_for_another, struct tidegate_error *error)
{
    struct fleet *fleet = rounds->fleet;

    /* Its readings are no longer true, and it must not go on leading. */
    if (scheduler_is_stalled(fleet->scheduler))
        return error_set(error, TIDEGATE_BUSY, SCHEDULER_STALLED);
    read_file(rounds);
    const char *report = write_report(rounds);
    const char **names = arena_array(&rounds->arena, rounds->monitor_count + 1, sizeof *names);
    if (!report || !names || rounds->lacks_memory)
        return error_no_memory(error);
    for (size_t index = 0; index < rounds->monitor_count; index++)
        names[index] = rounds->monitors[index].name;

    int64_t old_lease = rounds->lease.id;
    int result = lease_keep(&rounds->lease, fleet->etcd, fleet->plan.lease_ms, error);
    if (rounds->lease.id != old_lease) {
        free(rounds->stored_report);
        rounds->stored_report = NULL;
    }
    if (result)
        return result;

    struct round round = {&rounds->arena, .monitors = names,
                          .monitor_count = rounds->monitor_count};
    struct round_terms terms = {&rounds->lease, rounds->digest.text};
    struct overview overview = {0};
    result = exchange(rounds, report, &round, &terms, &overview, error);
    if (!result)
        split_check_advance(fleet->split_check, rounds->lease.id, rounds->generation);
    result = result ? result : split_check_result(fleet->split_check, error);
    result = result ? result : act(rounds, &round, &terms, error);
    lease_note_round(&rounds->lease, !result, fleet->plan.lease_ms);
    *calls_for_another = !result && terms.calls_for_another;
    if (!result && terms.overview)
        compaction_advance(&rounds->compaction, fleet->etcd, round.revision);
    return result;
}

static void record_round(struct rounds *rounds, const struct tidegate_error *fault)
{
    struct fleet *fleet = rounds->fleet;
    struct standing *standing = &fleet->standing;
    struct monitor_standing *copy = calloc(rounds->monitor_count + 1, sizeof *copy);

    for (size_t index = 0; copy && index < rounds->monitor_count; index++)
        copy[index] = rounds->monitors[index];
    atomic_store(&fleet->last_round_failed, fault->code != TIDEGATE_OK);
    pthread_mutex_lock(&standing->lock);
    standing->fault = *fault;
    standing->file_differs = rounds->file_differs;
    free(standing->monitors);
    standing->monitors = copy;
    standing->monitor_count = copy ? rounds->monitor_count : 0;
    pthread_mutex_unlock(&standing->lock);
}

static bool actuators_are_busy(const struct rounds *rounds)
{
    for (size_t index = 0; index < rounds->monitor_count; index++)
        if (scheduler_outline_job(rounds->fleet->scheduler, rounds->monitors[index].name)
                .is_applying)
            return true;
    return false;
}

/* A job keeps its last limit when the daemon has gone, while the others take over its share. */
static void leave(struct rounds *rounds)
{
    struct fleet *fleet = rounds->fleet;
    int64_t deadline = monotonic_ms() + LEAVING_PATIENCE_MS;

    for (size_t index = 0; index < rounds->monitor_count; index++)
        follower_leave(fleet, &rounds->monitors[index]);
    while (actuators_are_busy(rounds) && monotonic_ms() < deadline)
        usleep(LEAVING_CHECK_US);
    if (rounds->lease.id && !atomic_load(&fleet->last_round_failed))
        (void)etcd_lease_revoke(fleet->etcd, rounds->lease.id, &(struct tidegate_error){0});
}

static void *keep_rounds(void *context)
{
    struct rounds rounds = {.fleet = context};
    struct fleet *fleet = rounds.fleet;
    enum {
        UNKNOWN,
        CONNECTED,
        CUT_OFF
    } logged = UNKNOWN;

    while (!atomic_load(&fleet->is_leaving)) {
        int64_t next = monotonic_ms() + ROUND_MS;
        struct tidegate_error fault = {0};
        bool calls_for_another = false;

        fault.code = run_round(&rounds, &calls_for_another, &fault);
        record_round(&rounds, &fault);
        arena_reset(&rounds.arena);
        if (!fault.code && logged != CONNECTED) {
            serve_log(TIDEGATE_LOG_INFO, "fleet %s: joined as %s", fleet->plan.name,
                      fleet->plan.member);
            logged = CONNECTED;
        } else if (fault.code && logged != CUT_OFF && !fleet_is_connected(fleet)) {
            serve_log(TIDEGATE_LOG_WARNING, "fleet %s: cut off: %s", fleet->plan.name,
                      fault.message);
            logged = CUT_OFF;
        }
        int64_t wait = calls_for_another ? 0 : next - monotonic_ms();
        poll(&(struct pollfd){fleet->wake, POLLIN}, 1, (int)MAX(wait, 0));
        eventfd_read(fleet->wake, &(eventfd_t){0});
    }
    leave(&rounds);
    arena_free(&rounds.arena);
    free(rounds.stored_report);
    free(rounds.monitors);
    return NULL;
}

struct fleet *fleet_open(const struct fleet_plan *plan, struct scheduler *scheduler)
{
    struct fleet *fleet = calloc(1, sizeof *fleet);
    uint64_t process = 0;

    tidegate_join_fleet(scheduler->library);
    if (!fleet)
        return NULL;
    fleet->plan = *plan;
    fleet->plan.access = NULL;
    fleet->scheduler = scheduler;
    fleet->library = scheduler->library;
    pthread_mutex_init(&fleet->standing.lock, NULL);
    fleet->wake = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    fleet->etcd = etcd_open(plan);
    fleet->split_check = fleet->etcd ? split_check_open(fleet->etcd) : NULL;
    fleet->controls = fleet->split_check ? controls_open(fleet) : NULL;
    fleet->verdicts = fleet->controls ? verdicts_open(fleet) : NULL;
    if (!fleet->verdicts || fleet->wake < 0 || getentropy(&process, sizeof process)) {
        fleet_close(fleet);
        return NULL;
    }
    snprintf(fleet->process, sizeof fleet->process, "%016" PRIx64, process);
    return fleet;
}

bool fleet_start(struct fleet *fleet, struct tidegate_error *error)
{
    int cause = pthread_create(&fleet->thread, NULL, keep_rounds, fleet);

    fleet->has_started = !cause;
    return !cause || error_false(error, "cannot start a thread: %s", strerrordesc_np(cause));
}

void fleet_close(struct fleet *fleet)
{
    if (!fleet)
        return;
    atomic_store(&fleet->is_leaving, true);
    if (fleet->has_started) {
        eventfd_write(fleet->wake, 1);
        pthread_join(fleet->thread, NULL);
    }
    if (fleet->verdicts)
        verdicts_close(fleet->verdicts);
    if (fleet->controls)
        controls_close(fleet->controls);
    split_check_close(fleet->split_check);
    etcd_close(fleet->etcd);
    if (fleet->wake >= 0)
        close(fleet->wake);
    free(fleet->standing.monitors);
    free(fleet);
}
