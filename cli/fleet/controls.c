/* How a member follows the fleet's controls.
 *
 * etcd holds the latest control of each subject, which is a monitor or a backend. Each round puts
 * those in force in the library, and then writes what this member has to add. Only the rounds'
 * thread writes, so a request can stop waiting whenever it must.
 *
 * A control that lets no more work run is put in force at once as the member's `own`, and is passed
 * on however long that takes. It then replaces a resume, even a later one, since whoever resumed
 * did not know of it. Any other control is a `proposal`: it takes effect only through etcd, and is
 * dropped when its sender stops waiting.
 *
 * Every write compares and puts one key, so a write that arrives late fails if any other control
 * has been written since. The store marks what it has from the fleet as a copy, so that after a
 * restart the member passes on only its own.
 *
 * No wall clock is used. Each member times a duration from when it heard of it, which is never
 * early, and the first to finish ends it for all by revoking its lease. The lease ends it by itself
 * if no member runs that long. It is not enough alone, because an election in etcd restarts it. */
#include "fleet/controls.h"

#include "fleet/controls_local.h"
#include "fleet/controls_write.h"
#include "serve/log.h"
#include "serve/scheduler.h"
#include "util/error.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    /* After a longer gap between rounds, a duration may be well under way. */
    FOLLOWING_GAP_MS = 1000
};

struct walk {
    struct fleet *fleet;
    void (*visit_backend)(void *walk, const struct tidegate_backend_status *);
    struct tidegate_router *router;
    const char *router_name;
    bool lacks_memory;
};

static void walk_router(void *context, const char *name)
{
    struct walk *walk = context;

    walk->router_name = name;
    walk->router = tidegate_router_open(walk->fleet->library, name);
    if (!walk->router || tidegate_router_each_backend(walk->router, walk->visit_backend, walk,
                                                      NULL) == TIDEGATE_NO_MEMORY)
        walk->lacks_memory = true;
    tidegate_router_close(walk->router);
}

/* The fleet may have closed it. The library does the same for one that a reload adds. */
static void hold_backend(void *context, const struct tidegate_backend_status *backend)
{
    struct walk *walk = context;

    if (backend->state == TIDEGATE_BACKEND_READY)
        (void)tidegate_router_set_backend(walk->router, TIDEGATE_NOW, backend->name,
                                          TIDEGATE_BACKEND_UNINITIALIZED, NULL, NULL, NULL);
}

struct controls *controls_open(struct fleet *fleet)
{
    struct walk walk = {fleet, hold_backend};

    tidegate_each_instance(fleet->library, "routers", walk_router, &walk);
    struct controls *controls = walk.lacks_memory ? NULL : calloc(1, sizeof *controls);
    if (!controls)
        return NULL;
    pthread_mutex_init(&controls->lock, NULL);
    pthread_cond_init(&controls->written, NULL);
    TAILQ_INIT(&controls->proposals);
    return controls;
}

void controls_close(struct controls *controls)
{
    while (!SLIST_EMPTY(&controls->heirs)) {
        struct heir *heir = SLIST_FIRST(&controls->heirs);

        SLIST_REMOVE_HEAD(&controls->heirs, link);
        free(heir);
    }
    id_table_free(&controls->subjects);
    free(controls);
}

int64_t controls_applied(const struct fleet *fleet)
{
    return atomic_load(&fleet->controls->applied);
}

static void add_monitor(void *context, const char *name)
{
    struct walk *walk = context;

    walk->lacks_memory |= !subject_add(walk->fleet->controls, name, NULL);
}

static void add_backend(void *context, const struct tidegate_backend_status *backend)
{
    struct walk *walk = context;

    walk->lacks_memory |= !subject_add(walk->fleet->controls, walk->router_name, backend->name);
}

/* A reload may have added anything, with a control from the store or without the fleet's. */
static bool follow_file(struct fleet *fleet)
{
    struct controls *controls = fleet->controls;
    struct tidegate_status status = {.size = sizeof status};
    struct walk walk = {fleet, add_backend};

    (void)tidegate_status(fleet->library, &status);
    if (status.generation == controls->generation)
        return true;
    EACH_ID (struct subject, each, &controls->subjects)
        each->needs_check = true;
    tidegate_each_instance(fleet->library, "monitors", add_monitor, &walk);
    tidegate_each_instance(fleet->library, "routers", walk_router, &walk);
    controls->generation = walk.lacks_memory ? 0 : status.generation;
    return !walk.lacks_memory;
}

static bool add_subject_of(struct controls *controls, const struct etcd_pair *pair)
{
    const char *path = pair->key + strlen(KEY_LATEST);
    const char *slash = strchr(path, '/');
    char name[TIDEGATE_NAME_MAX + 1];
    size_t length = strcspn(path, "/");

    /* No file can define it. */
    if (length > TIDEGATE_NAME_MAX || (slash && strlen(slash + 1) > TIDEGATE_NAME_MAX))
        return true;
    snprintf(name, sizeof name, "%.*s", (int)length, path);
    return subject_add(controls, name, slash ? slash + 1 : NULL) != NULL;
}

static void hear_control(struct fleet *fleet, const struct round *round, struct subject *subject,
                         const struct etcd_pair *pair)
{
    bool is_following = fleet->controls->followed_at != 0;
    int64_t revision = pair ? pair->mod_revision : 0;
    bool matters = subject_backend(subject) ? control_halts(&subject->latest)
                                            : control_is_in_force(&subject->latest);

    /* etcd has been emptied, or restored from a backup. */
    if (revision < subject->revision && matters && !subject->own.kind)
        subject_take_own(subject, &subject->latest);
    subject->latest = pair ? control_parse(round->arena, pair, subject_backend(subject) != NULL)
                           : (struct control){0};
    subject->revision = revision;
    subject->timer = 0;
    subject->needs_check = true;
    subject->is_news = is_following;
    subject->halt_count += is_following && control_halts(&subject->latest);
    if (subject->latest.kind == CONTROL_RESUME)
        scheduler_resumed(fleet->scheduler, subject->name);
}

static const struct etcd_pair *find_timer(const struct round *round, const struct subject *subject)
{
    char key[sizeof KEY_TIMERS + TIDEGATE_NAME_MAX];

    snprintf(key, sizeof key, KEY_TIMERS "%s", subject->name);
    return etcd_find(round->common, key);
}

/* Lets go of the lock while it asks etcd. Without an answer the control ends later, never sooner.
 */
static void catch_up_with_timer(struct fleet *fleet, struct subject *subject)
{
    int64_t left_ms = 0;

    pthread_mutex_unlock(&fleet->controls->lock);
    int result =
        etcd_lease_time_left(fleet->etcd, subject->timer, &left_ms, &(struct tidegate_error){0});
    int64_t ends_at = monotonic_ms() + left_ms;
    pthread_mutex_lock(&fleet->controls->lock);
    /* A node that has just been elected may not know the lease yet. If it has ended, so has its
     * key, as the next round shows. */
    if (!result && left_ms)
        subject->latest.ends_at = MIN(subject->latest.ends_at, ends_at);
}

static void hear_timer(struct fleet *fleet, const struct round *round, struct subject *subject,
                       bool may_be_under_way)
{
    const struct etcd_pair *timer = find_timer(round, subject);
    int64_t before = subject->timer;

    subject->timer = timer ? timer->lease : 0;
    if (!timer) {
        subject->needs_check |= before != 0;
        subject->latest.ends_at = 0;
    } else if (!before && may_be_under_way) {
        catch_up_with_timer(fleet, subject);
    }
}

static bool hear(struct fleet *fleet, const struct round *round)
{
    struct controls *controls = fleet->controls;
    const struct etcd_pairs pairs = etcd_under(round->common, KEY_LATEST);
    int64_t began = monotonic_ms();
    bool has_gap = !controls->followed_at || began - controls->followed_at > FOLLOWING_GAP_MS;
    bool has_memory = true;

    for (size_t index = 0; index < pairs.count; index++)
        has_memory &= add_subject_of(controls, &pairs.items[index]);
    EACH_ID (struct subject, each, &controls->subjects) {
        const struct etcd_pair *pair = etcd_find(pairs, id_of(each));

        if ((pair ? pair->mod_revision : 0) != each->revision)
            hear_control(fleet, round, each, pair);
        if (each->latest.duration)
            hear_timer(fleet, round, each, has_gap && monotonic_ms() - began < FOLLOWING_GAP_MS);
        if (each->own.kind && !control_is_in_force(&each->own) && !each->waiter_count) {
            each->own = (struct control){0};
            each->needs_check = true;
        }
    }
    controls->followed_at = began;
    return has_memory;
}

static int inherit(struct fleet *fleet, const char *heir, const struct control *inherited,
                   struct tidegate_error *error)
{
    struct subject *subject = subject_add(fleet->controls, heir, NULL);
    struct control local;
    int result = subject ? subject_read(fleet, subject, &local, error) : error_no_memory(error);

    if (result)
        return result;
    subject_take_own(subject, control_covers(inherited, &local) ? inherited : &local);
    subject->halt_count += control_halts(inherited);
    subject->needs_check = true;
    (void)subject_enforce(fleet, subject);
    return TIDEGATE_OK;
}

int controls_inherit(struct fleet *fleet, const char *heir,
                     const struct tidegate_manual_limit *manual, struct tidegate_error *error)
{
    const struct control inherited =
        control_of_limit(manual->limit, manual->duration, manual->reason);

    pthread_mutex_lock(&fleet->controls->lock);
    int result = inherit(fleet, heir, &inherited, error);
    pthread_mutex_unlock(&fleet->controls->lock);
    return result;
}

static void add_heir(struct controls *controls, const char *name, const char *origin)
{
    struct heir *heir = SLIST_FIRST(&controls->heirs);

    while (heir && (strcmp(heir->name, name) != 0 || strcmp(heir->origin, origin) != 0))
        heir = SLIST_NEXT(heir, link);
    if (!heir) {
        heir = calloc(1, sizeof *heir);
        if (!heir) {
            serve_log(TIDEGATE_LOG_ERROR, "monitor %s may miss a pause of %s: out of memory", name,
                      origin);
            return;
        }
        memcpy(heir->name, name, strnlen(name, TIDEGATE_NAME_MAX));
        memcpy(heir->origin, origin, strnlen(origin, TIDEGATE_NAME_MAX));
        SLIST_INSERT_HEAD(&controls->heirs, heir, link);
    }
    heir->has_had_round = false;
}

void controls_note_heir(struct fleet *fleet, const char *heir, const char *origin)
{
    struct controls *controls = fleet->controls;

    pthread_mutex_lock(&controls->lock);
    for (const struct heir *earlier = SLIST_FIRST(&controls->heirs); earlier;
         earlier = SLIST_NEXT(earlier, link))
        if (!strcmp(earlier->name, origin) && strcmp(earlier->origin, heir) != 0)
            add_heir(controls, heir, earlier->origin);
    add_heir(controls, heir, origin);
    pthread_mutex_unlock(&controls->lock);
}

/* An heir is kept for two rounds, because the first may have read etcd before the reload. */
static bool settle_heirs(struct fleet *fleet)
{
    struct heir **link = &SLIST_FIRST(&fleet->controls->heirs);

    while (*link) {
        struct heir *heir = *link;
        const struct subject *origin = subject_find(fleet->controls, heir->origin, NULL);

        if (origin && origin->revision != heir->revision && control_is_in_force(&origin->latest)) {
            if (inherit(fleet, heir->name, &origin->latest, NULL) == TIDEGATE_NO_MEMORY)
                return false;
            heir->revision = origin->revision;
        }
        if (heir->has_had_round) {
            *link = SLIST_NEXT(heir, link);
            free(heir);
        } else {
            heir->has_had_round = true;
            link = &SLIST_NEXT(heir, link);
        }
    }
    return true;
}

static bool is_needed(const struct subject *subject)
{
    return subject->revision || subject->own.kind || subject->waiter_count || subject->needs_check;
}

bool controls_follow(struct fleet *fleet, const struct round *round)
{
    struct controls *controls = fleet->controls;
    const struct etcd_pair *sequence = etcd_find(round->common, KEY_SEQUENCE);
    int64_t revision = sequence ? sequence->mod_revision : 0;
    int64_t ended_timer = 0;

    pthread_mutex_lock(&controls->lock);
    bool has_heard = hear(fleet, round) && follow_file(fleet) && settle_heirs(fleet);
    bool may_work = has_heard;
    bool has_applied = has_heard;
    EACH_ID (struct subject, each, &controls->subjects) {
        if (has_heard && !subject_enforce(fleet, each)) {
            has_applied = false;
            may_work &= subject_backend(each) != NULL;
        }
        if (each->timer && !control_is_in_force(&each->latest))
            ended_timer = each->timer;
        if (!is_needed(each)) {
            id_remove(&controls->subjects, each);
            free(each);
        }
    }
    pthread_mutex_unlock(&controls->lock);

    if (has_applied)
        atomic_store(&controls->applied, revision);
    if (has_heard)
        controls_write(fleet, round->arena, revision);
    if (ended_timer)
        (void)etcd_lease_revoke(fleet->etcd, ended_timer, &(struct tidegate_error){0});
    return may_work;
}
