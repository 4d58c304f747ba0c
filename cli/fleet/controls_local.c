#include "fleet/controls_local.h"

#include "serve/log.h"
#include "serve/scheduler.h"
#include "util/error.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    /* A timed limit with no more than this to go is left to end by itself. */
    NEARLY_OVER_MS = 500
};

static void write_key(char *key, const char *name, const char *backend)
{
    snprintf(key, SUBJECT_KEY_SIZE, KEY_LATEST "%s%s%s", name, backend ? "/" : "",
             backend ? backend : "");
}

struct subject *subject_find(struct controls *controls, const char *name, const char *backend)
{
    char key[SUBJECT_KEY_SIZE];

    write_key(key, name, backend);
    return id_find(&controls->subjects, key);
}

struct subject *subject_add(struct controls *controls, const char *name, const char *backend)
{
    struct subject *subject = subject_find(controls, name, backend);
    char key[SUBJECT_KEY_SIZE];

    if (subject)
        return subject;
    write_key(key, name, backend);
    subject = id_create(&controls->subjects, sizeof *subject, key);
    if (!subject)
        return NULL;
    snprintf(subject->name, sizeof subject->name, "%s", name);
    snprintf(subject->backend, sizeof subject->backend, "%s", backend ? backend : "");
    subject->needs_check = true;
    return subject;
}

static int read_monitor(struct fleet *fleet, const struct subject *subject, struct control *control,
                        struct tidegate_error *error)
{
    struct tidegate_monitor *monitor = tidegate_monitor_open(fleet->library, subject->name);
    struct tidegate_monitor_status status = {.size = sizeof status};
    int result = monitor ? tidegate_monitor_status(monitor, TIDEGATE_NOW, &status, error)
                         : error_no_memory(error);

    tidegate_monitor_close(monitor);
    if (!result && status.action == TIDEGATE_MANUAL)
        *control = control_of_limit(status.limit, status.remaining, status.reason);
    return result;
}

struct backend_search {
    const char *name;
    struct tidegate_backend_status found; /* its `size` is 0 until then */
};

static void note_backend(void *context, const struct tidegate_backend_status *backend)
{
    struct backend_search *search = context;

    if (!backend->removed && !strcmp(backend->name, search->name))
        search->found = *backend;
}

static int read_backend(struct fleet *fleet, const struct subject *subject,
                        struct tidegate_backend_status *status, struct tidegate_error *error)
{
    struct tidegate_router *router = tidegate_router_open(fleet->library, subject->name);
    struct backend_search search = {subject->backend};
    int result = router ? tidegate_router_each_backend(router, note_backend, &search, error)
                        : error_no_memory(error);

    tidegate_router_close(router);
    *status = search.found;
    if (!result && !status->size)
        return error_set(error, TIDEGATE_NOT_FOUND, "a reload has removed the backend");
    return result;
}

int subject_read(struct fleet *fleet, const struct subject *subject, struct control *control,
                 struct tidegate_error *error)
{
    struct tidegate_backend_status backend;

    *control = (struct control){0};
    if (!subject_backend(subject))
        return read_monitor(fleet, subject, control, error);
    int result = read_backend(fleet, subject, &backend, error);
    *control = (struct control){CONTROL_STATE, backend.state};
    return result;
}

static int apply_to_monitor(struct fleet *fleet, const char *name, const struct control *control,
                            struct tidegate_error *error)
{
    struct tidegate_monitor *monitor = tidegate_monitor_open(fleet->library, name);
    const struct tidegate_manual_limit manual = {sizeof manual, control->limit,
                                                 control_time_left(control), control->reason};

    if (!monitor)
        return error_no_memory(error);
    int result = control->kind == CONTROL_LIMIT
                     ? tidegate_monitor_set_limit(monitor, TIDEGATE_NOW, &manual, error)
                     : tidegate_monitor_resume(monitor, TIDEGATE_NOW, control->reason, error);
    tidegate_monitor_close(monitor);
    scheduler_limit_moved(fleet->scheduler, name);
    return result;
}

int subject_apply(struct fleet *fleet, const struct subject *subject, const struct control *control,
                  struct tidegate_error *error)
{
    if (!subject_backend(subject))
        return apply_to_monitor(fleet, subject->name, control, error);
    struct tidegate_router *router = tidegate_router_open(fleet->library, subject->name);
    if (!router)
        return error_no_memory(error);
    /* With no visitor, queued ids stay for the next sweep by whoever queued them. */
    int result = control_halts(control)
                     ? tidegate_router_close_backend(router, TIDEGATE_NOW, subject->backend, error)
                     : tidegate_router_set_backend(router, TIDEGATE_NOW, subject->backend,
                                                   control->state, NULL, NULL, error);
    tidegate_router_close(router);
    return result;
}

void subject_take_own(struct subject *subject, const struct control *control)
{
    subject->own = *control;
    subject->own_count++;
    subject->has_checked_store = true;
}

static bool is_same(const struct control *local, const struct control *wanted)
{
    if (local->kind != wanted->kind)
        return false;
    if (local->kind == CONTROL_STATE)
        return local->state == wanted->state;
    return local->limit == wanted->limit && !strcmp(local->reason, wanted->reason) &&
           !local->duration == !wanted->duration &&
           (!local->duration || llabs(local->ends_at - wanted->ends_at) <= NEARLY_OVER_MS);
}

/* Whether the library has, from before this process, a control that the fleet must hear of. A copy
 * is passed on only if etcd has lost the original. */
static bool is_unheard_of(struct fleet *fleet, const struct subject *subject,
                          const struct control *local)
{
    if (subject->has_checked_store || !(local->kind == CONTROL_LIMIT || control_halts(local)))
        return false;
    uint32_t stored =
        tidegate_stored_control(fleet->library, subject->name, subject_backend(subject));

    return subject->revision ? stored == TIDEGATE_STORED_OWN && control_halts(local)
                             : stored != TIDEGATE_STORED_NONE;
}

/* A backend that starts as ready has been waiting to hear that the fleet has no state for it. */
static int release_backend(struct fleet *fleet, const struct subject *subject,
                           struct tidegate_error *error)
{
    struct tidegate_backend_status backend;
    int result = read_backend(fleet, subject, &backend, error);

    if (result || backend.state != TIDEGATE_BACKEND_UNINITIALIZED ||
        backend.initial != TIDEGATE_BACKEND_READY)
        return result;
    return subject_apply(fleet, subject, &(struct control){CONTROL_STATE, backend.initial}, error);
}

static int end_limit(struct fleet *fleet, const struct subject *subject,
                     const struct control *local, struct tidegate_error *error)
{
    bool is_resumed = subject->latest.kind == CONTROL_RESUME;
    const struct control resume =
        is_resumed ? subject->latest : control_of_resume("its time is up");

    if (local->kind != CONTROL_LIMIT ||
        (!is_resumed && local->duration && local->duration <= NEARLY_OVER_MS))
        return TIDEGATE_OK;
    return subject_apply(fleet, subject, &resume, error);
}

static int follow_latest(struct fleet *fleet, const struct subject *subject,
                         const struct control *local, struct tidegate_error *error)
{
    const struct control *latest = &subject->latest;
    const char *backend = subject_backend(subject);
    struct tidegate_error unsaved;

    if (!control_is_in_force(latest))
        return backend ? release_backend(fleet, subject, error)
                       : end_limit(fleet, subject, local, error);
    int result = subject->is_news || !is_same(local, latest)
                     ? subject_apply(fleet, subject, latest, error)
                     : TIDEGATE_OK;
    if (backend && !control_halts(latest))
        return result;
    /* The close is in force, and etcd keeps it. */
    if (backend && result == TIDEGATE_STORE_FAILED)
        return TIDEGATE_OK;
    if (!result &&
        tidegate_stored_control(fleet->library, subject->name, backend) == TIDEGATE_STORED_OWN &&
        tidegate_mark_copy(fleet->library, subject->name, backend, &unsaved))
        serve_log(TIDEGATE_LOG_WARNING, "%s: a restart may set this control on the fleet again: %s",
                  id_of(subject) + strlen(KEY_LATEST), unsaved.message);
    return result;
}

static int enforce(struct fleet *fleet, struct subject *subject, struct tidegate_error *error)
{
    struct control local;
    int result = subject_read(fleet, subject, &local, error);

    subject->is_defined = result != TIDEGATE_NOT_FOUND;
    if (result)
        return result;
    if (is_unheard_of(fleet, subject, &local))
        subject_take_own(subject, &local);
    subject->has_checked_store = true;
    if (!control_is_in_force(&subject->own))
        return follow_latest(fleet, subject, &local, error);

    /* Until it is passed on, the stricter of the two holds. */
    const struct control *wanted =
        control_covers(&subject->own, &subject->latest) ? &subject->own : &subject->latest;
    return is_same(&local, wanted) ? TIDEGATE_OK : subject_apply(fleet, subject, wanted, error);
}

bool subject_enforce(struct fleet *fleet, struct subject *subject)
{
    struct tidegate_error fault;
    int result = subject->needs_check ? enforce(fleet, subject, &fault) : TIDEGATE_OK;
    bool has_failed = result && result != TIDEGATE_NOT_FOUND;

    if (has_failed && !subject->has_logged_fault)
        serve_log(TIDEGATE_LOG_ERROR, "%s: cannot apply the fleet's control, and will retry: %s",
                  id_of(subject) + strlen(KEY_LATEST), fault.message);
    subject->has_logged_fault = subject->needs_check = has_failed;
    subject->is_news &= has_failed;
    return !has_failed;
}
