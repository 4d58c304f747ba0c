/* Opening, reloading and closing. */
#ifndef TIDEGATE_HOST_LIBRARY_H
#define TIDEGATE_HOST_LIBRARY_H

#include <tidegate/settings.h>

/* A `now` is Unix time in milliseconds, or this: the last `now` that the instance was given,
 * or the library's clock if it has had none. Timers then follow the monotonic clock, and the times
 * that are shown and stored follow the system's. */
#define TIDEGATE_NOW INT64_C(-1)

struct tidegate;
struct tidegate_sample;
struct tidegate_shared_memory;

/* Closed. */
enum tidegate_log_level {
    TIDEGATE_LOG_ERROR,
    TIDEGATE_LOG_WARNING,
    TIDEGATE_LOG_INFO,
};

/* A host's own top-level group, accepted or refused with the rest of the file. Both calls get the
 * options' `context`, and must not reload. */
struct tidegate_host_group {
    uint32_t size;
    const char *name;
    const struct tidegate_setting *settings;
    /* Optional. May refuse the file, and must change nothing: the reload may still fail.
     * [reload-thread] */
    int (*prepare)(void *context, struct tidegate_prepare *prepare);
    /* Optional. The file is in force. The arguments live until the next commit has returned.
     * [reload-thread] */
    void (*commit)(void *context, const struct tidegate_value *settings, const void *config);
};

/* Strings are copied. `host_group` and `shared_memory` must outlive the library. */
struct tidegate_options {
    uint32_t size;
    /* Resolved against the working directory once, at open. Messages quote it as given. */
    const char *config_path;
    /* Where bare policy names are found. NULL: the folder `tidegate` beside libtidegate. */
    const char *policy_dir;
    /* The host's own default for a monitor's `limit`. 0: 10000. */
    int64_t default_limit;
    const struct tidegate_host_group *host_group;
    /* Gets one printable line. It must not call the library. [thread-safe] */
    void (*log)(void *context, enum tidegate_log_level level, const char *message);
    void *context; /* for `log`, `publish` and the calls of `host_group` */
    /* For a tool that only looks at the file: `state_dir` is neither locked nor read, and nothing
     * is durable. Otherwise this process owns it, so open after any fork. */
    bool ignore_state_dir;
    /* For a tool that only looks at the store, beside its owner or not: it is read as it stands at
     * open, if there is one, and never locked or written. A call that must write it fails.
     * With `ignore_state_dir` too, the open fails. */
    bool peek_state_dir;
    /* For a host that only ever passes TIDEGATE_NOW: a manual limit that was restored from the
     * store then expires on time, even on a monitor that gets no tick. */
    bool uses_library_clock;
    /* Optional. Adds the host's own samples to each snapshot of metrics, by calling `add` with
     * `sink`. Label names must be constant. [calling-thread] */
    void (*publish)(void *context, void (*add)(void *sink, const struct tidegate_sample *sample),
                    void *sink);
    /* An enum tidegate_unit: a cut-over gate in another unit refuses the file. 0 takes any. */
    uint32_t frontier_unit;
    /* For a host of many processes: see <tidegate/host/sharing.h>. May be NULL. */
    const struct tidegate_shared_memory *shared_memory;

    /* With `peek_state_dir` and `shared_memory`, for a host that calls only routers. The store is
     * read for the commits of `after` rules alone, and its owner is never waited for. One that
     * cannot be read refuses only a file whose rules name a new cut-over. Since 1.1. */
    bool routes_only;
    char padding[7];
};

struct tidegate_status {
    uint32_t size;
    uint64_t generation; /* 0 until a file has been accepted */
    uint64_t failed_reloads;
    char plugin[TIDEGATE_NAME_MAX + 1]; /* the top-level policy's own name */
    char version[TIDEGATE_NAME_MAX + 1];
    struct tidegate_error last_reload; /* TIDEGATE_OK unless the latest one was refused */

    /* Has a code while tidegate_refresh cannot read the store for an `after` rule. Since 1.1. */
    struct tidegate_error last_peek;
};

/* Loads the file and its policies, and sets `error->code` either way. A host must be able to
 * start on a broken file, so that still gives a library: it has no instances until a reload
 * succeeds. NULL means bad options or no memory. [thread-safe] */
TIDEGATE_API struct tidegate *tidegate_open(const struct tidegate_options *options,
                                            struct tidegate_error *error);

/* Reads the file and its policies again, and puts all of it in force at one instant or none of
 * it. Other threads may keep calling. After a fork, each process reloads for itself.
 * [thread-safe] */
TIDEGATE_API int tidegate_reload(struct tidegate *library, struct tidegate_error *error);

/* The same from bytes that stand in for the file, for hosts whose processes must all agree.
 * [thread-safe] */
TIDEGATE_API int tidegate_reload_bytes(struct tidegate *library, const void *bytes, size_t length,
                                       struct tidegate_error *error);

/* Call it a few times a second, from a thread that may wait for the disk. It tries a refused file
 * again, and returns true if that put it in force. It also stores a pause that the disk refused,
 * ends idle pins, and moves stored times when the system's clock steps. Once a host has called it,
 * no tick writes to the store. Since 1.1. [thread-safe] */
TIDEGATE_API bool tidegate_upkeep(struct tidegate *library);

/* For a host with no reload of its own, to call from a timer. It reloads once the file has changed
 * and then stood still for 200 ms, and includes tidegate_upkeep. It also follows other processes
 * and, under `peek_state_dir`, picks up commits for `after` rules. [thread-safe] */
TIDEGATE_API int tidegate_refresh(struct tidegate *library, struct tidegate_error *error);

/* Also ends every handle. Accepts NULL. [exclusive] */
TIDEGATE_API void tidegate_close(struct tidegate *library);

/* For a forked child that will not use the library, in place of tidegate_close, which would close
 * the parent's SQLite connection from the wrong process. It gives up the child's share of the lock
 * on `state_dir`, which would otherwise last as long as the child. It takes no lock and frees
 * nothing, so a pthread_atfork handler may call it. The child then makes no other call on this
 * library. Accepts NULL. Since 1.1. [one-thread] */
TIDEGATE_API void tidegate_leave_to_parent(struct tidegate *library);

/* Fails only on a wrong `size`. [thread-safe] */
TIDEGATE_API int tidegate_status(struct tidegate *library, struct tidegate_status *status);

/* Visits the names in "monitors", "gates" or "routers" in the file's order, with no lock held.
 * [thread-safe] */
TIDEGATE_API void tidegate_each_instance(struct tidegate *library, const char *section,
                                         void (*visit)(void *context, const char *name),
                                         void *context);

/* The settings in effect, as a configuration file with remarks. The caller calls free(). NULL when
 * no file has been accepted or memory ran out. [thread-safe] */
TIDEGATE_API char *tidegate_describe(struct tidegate *library);

/* Wall time at open, advanced monotonically since. It misses any later correction of the system's
 * clock, so pass TIDEGATE_NOW as a `now`, and not this. [thread-safe] */
TIDEGATE_API int64_t tidegate_now(const struct tidegate *library);

/* These return constant strings. A result that has no name is "unknown". [thread-safe] */
TIDEGATE_API const char *tidegate_version(void);
/* [thread-safe] */
TIDEGATE_API const char *tidegate_result_name(int result);

#endif
