/* The requests that `tidegate pipe` and the daemon take, for any host to offer. Since 1.1.
 *
 * A dispatcher carries out one request at a time, and holds the answer until the next. Give the
 * request as JSON or as values, and then take the answer as JSON or as values:
 *
 *     tidegate_write_text(tidegate_writer_reset(request), "name", "backfill");
 *     if (tidegate_dispatch_values(dispatcher, "status", request, &error) == TIDEGATE_OK)
 *         tidegate_answer_visit(dispatcher, "monitors", &visitor, context);
 *
 * A library may have any number of dispatchers. */
#ifndef TIDEGATE_HOST_REQUESTS_H
#define TIDEGATE_HOST_REQUESTS_H

#include <tidegate/host/library.h>
#include <tidegate/host/writer.h>

/* The longest request, in bytes of JSON. */
#define TIDEGATE_REQUEST_BYTES_MAX (16 << 20)

struct tidegate_dispatcher;

/* A `set_limit`, `resume` or `backend` request that has passed every check. */
struct tidegate_control {
    uint32_t size;
    uint32_t state;      /* a backend's; enum tidegate_backend_state */
    const char *name;    /* a monitor's, or with `backend`, a router's */
    const char *backend; /* NULL for a monitor */
    const char *reason;  /* may be NULL */
    int64_t limit;
    int64_t duration;
    bool resumes;
    char padding[7];
};

/* All but `size` is optional, and is copied. The hooks get `context`. They may call the library,
 * but not this dispatcher, and must not reset or close `out`. [calling-thread] */
struct tidegate_dispatcher_options {
    uint32_t size;
    bool keeps_time;   /* a request that gives `now` is refused */
    bool keeps_queues; /* queued ids are the host's own, so `backend` leaves them to its sweep */
    /* If set, `set_limit` and `resume` fail with TIDEGATE_CONFLICT and this message. */
    const char *controls_refusal;
    void *context;
    /* These add members to the answer to `status`, and to each monitor in it. [calling-thread] */
    void (*extend_status)(void *context, struct tidegate_writer *out);
    /* [calling-thread] */
    void (*extend_monitor_status)(void *context, const char *monitor, struct tidegate_writer *out);
    /* A request may have moved this monitor's limit. [calling-thread] */
    void (*limit_moved)(void *context, const char *monitor);
    /* An operator has resumed this monitor, whether or not it was paused. [calling-thread] */
    void (*resumed)(void *context, const char *monitor);
    /* Carries out a control in the dispatcher's place, and returns an enum tidegate_result. It may
     * add members to the answer, and sets `error` on failure. Since 1.1. [calling-thread] */
    int (*control)(void *context, const struct tidegate_control *control,
                   struct tidegate_writer *out, struct tidegate_error *error);
    /* Whether the host itself brings this monitor's manual limit back after a restart, which makes
     * it `durable`. Since 1.1. [calling-thread] */
    bool (*keeps_limit)(void *context, const char *monitor);
};

/* Receives an answer's values in order. Any callback may be NULL. `key` is NULL for the outermost
 * value and in an array. Strings last as long as the answer.
 *
 * The answer is complete before the visit starts. So `count`, the number of members or items, is
 * known in advance, no lock is held, and a callback may leave by longjmp. [calling-thread] */
struct tidegate_visitor {
    uint32_t size;
    /* [calling-thread] */
    void (*object)(void *context, const char *key, size_t count);
    /* [calling-thread] */
    void (*array)(void *context, const char *key, size_t count);
    /* [calling-thread] */
    void (*end)(void *context, bool is_object);
    /* [calling-thread] */
    void (*null)(void *context, const char *key);
    /* [calling-thread] */
    void (*boolean)(void *context, const char *key, bool value);
    /* [calling-thread] */
    void (*integer)(void *context, const char *key, int64_t value);
    /* Always finite. A reading comes here even when it is whole. [calling-thread] */
    void (*real)(void *context, const char *key, double value);
    /* [calling-thread] */
    void (*text)(void *context, const char *key, const char *text);
};

/* An answer as JSON. It lasts until the dispatcher's next call, other than a visit. */
struct tidegate_response {
    int code;         /* an enum tidegate_result */
    const char *text; /* one object on one line, ended by a NUL; never NULL */
    size_t length;
};

/* `options` may be NULL. Returns NULL for bad options or no memory. [thread-safe] */
TIDEGATE_API struct tidegate_dispatcher *
tidegate_dispatcher_open(struct tidegate *library,
                         const struct tidegate_dispatcher_options *options,
                         struct tidegate_error *error);

/* Call it before or after tidegate_close, which does not free a dispatcher. Accepts NULL.
 * [one-thread] */
TIDEGATE_API void tidegate_dispatcher_close(struct tidegate_dispatcher *dispatcher);

/* These carry out a request. `op` is NULL if the request names its own. After a failure the answer
 * is {"error":{"code":...,"message":...}}. A NULL `request` has no fields. [one-thread] */
TIDEGATE_API int tidegate_dispatch_json(struct tidegate_dispatcher *dispatcher, const char *op,
                                        const char *json, size_t length,
                                        struct tidegate_error *error);
/* [one-thread] */
TIDEGATE_API int tidegate_dispatch_values(struct tidegate_dispatcher *dispatcher, const char *op,
                                          struct tidegate_writer *request,
                                          struct tidegate_error *error);

/* Sets the answer to an error of the host's own, such as "unauthorized", in the same form. Its
 * result is TIDEGATE_HOST_FAILED. [one-thread] */
TIDEGATE_API void tidegate_answer_refuse(struct tidegate_dispatcher *dispatcher, const char *code,
                                         const char *message);

/* The code is the request's result, or TIDEGATE_NO_MEMORY if there is no room for the text.
 * [one-thread] */
TIDEGATE_API struct tidegate_response tidegate_answer_json(struct tidegate_dispatcher *dispatcher);

/* Visits the answer, or only its member of that name if `member` is not NULL. It fails, before any
 * callback, only with TIDEGATE_NOT_FOUND for no such member or on a wrong `size`. [one-thread] */
TIDEGATE_API int tidegate_answer_visit(const struct tidegate_dispatcher *dispatcher,
                                       const char *member, const struct tidegate_visitor *visitor,
                                       void *context);

/* The HTTP status for an enum tidegate_result. [thread-safe] */
TIDEGATE_API unsigned tidegate_http_status(int result);

#endif
