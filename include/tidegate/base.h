/* What policies and hosts both start from: the ABI's version, linkage, result codes and errors.
 *
 * Within a major version:
 * - A struct that starts with `size` only grows at its end, and zero in a new member means the
 *   old behaviour. Whoever makes one starts from zeros and sets `size` to its sizeof. A member
 *   named `padding` keeps later members out of the old size, and never gets a meaning.
 * - Any other struct never changes, and nor does a constant.
 * - An enum may gain values at its end, unless it is marked as closed.
 *
 * Each call and callback has one of these tags, which says what threads it runs on:
 *   [thread-safe]     Any thread, and many at once.
 *   [one-thread]      Any thread, but not while another call uses the object that it changes or
 *                     ends. Keep that object to one thread, or under a lock of your own.
 *   [exclusive]       No other call on that library may be in flight.
 *   [reload-thread]   The thread that is reloading, while other threads keep calling. A library
 *                     runs one reload at a time.
 *   [instance-lock]   Any host thread, under the instance's lock, so it must not block. It may be
 *                     running for other instances at the same time.
 *   [calling-thread]  The thread that called the library, with no lock held. So is every `visit`
 *                     argument. */
#ifndef TIDEGATE_BASE_H
#define TIDEGATE_BASE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A library loads a policy whose major equals its own and whose minor is no greater. */
#define TIDEGATE_ABI_MAJOR 1
#define TIDEGATE_ABI_MINOR 1

#ifdef __cplusplus
#define TIDEGATE_API extern "C" __attribute__((visibility("default")))
#else
#define TIDEGATE_API extern __attribute__((visibility("default")))
#endif

#define TIDEGATE_PRINTF(text, first) __attribute__((format(printf, text, first)))

/* The longest name of an instance, a policy, a version, a setting or a metric, in bytes. */
#define TIDEGATE_NAME_MAX 127
/* The longest id of a cut-over, a replica, a run, a queued request or a pin, in bytes of UTF-8. */
#define TIDEGATE_ID_MAX 256
/* The longest reason that an operator gives, likewise. */
#define TIDEGATE_REASON_MAX 1024

/* Stands for an amount, a time or an index where there is none. */
#define TIDEGATE_NONE (-1)

/* Every call that can fail returns one of these as an int. Any but the first is a failure. */
enum tidegate_result {
    TIDEGATE_OK,
    TIDEGATE_BAD_REQUEST,
    TIDEGATE_NOT_FOUND,
    TIDEGATE_CONFLICT,
    TIDEGATE_TOO_LARGE,
    TIDEGATE_BUSY,
    TIDEGATE_BAD_CONFIG,
    TIDEGATE_NO_MEMORY,
    TIDEGATE_POLICY_FAILED,
    TIDEGATE_STORE_FAILED,
    TIDEGATE_HOST_FAILED, /* one of the host's own callbacks did */
};

/* Owned by the caller, and written only on failure. Any call accepts NULL for it. */
struct tidegate_error {
    int code;
    /* One line of UTF-8 with no control characters, so it is safe to log as it is. */
    char message[1020];
};

#endif
