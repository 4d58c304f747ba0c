/* Building an object from plain values: a request, a host's part of `status`, or an answer of the
 * host's own. Since 1.1.
 *
 * A writer starts inside its outermost object. Each call adds one value to the innermost open
 * object or array. `key` is required in an object, and ignored in an array. Keys and texts are
 * UTF-8, and are copied. No call reports a failure: the first one is kept, and comes out when the
 * writer is used. Every call that takes a writer is [one-thread]. */
#ifndef TIDEGATE_HOST_WRITER_H
#define TIDEGATE_HOST_WRITER_H

#include <tidegate/monitor.h>

struct tidegate_writer;

/* NULL means no memory. [thread-safe] */
TIDEGATE_API struct tidegate_writer *tidegate_writer_open(void);

/* Accepts NULL. [one-thread] */
TIDEGATE_API void tidegate_writer_close(struct tidegate_writer *writer);

/* Empties the writer and forgets any failure. Returns `writer`. [one-thread] */
TIDEGATE_API struct tidegate_writer *tidegate_writer_reset(struct tidegate_writer *writer);

/* Ends what is open, and gives the whole as one line of JSON that lasts until the writer's next
 * call. NULL means that memory ran out, a key was missing or a number was malformed.
 * [one-thread] */
TIDEGATE_API const char *tidegate_writer_json(struct tidegate_writer *writer);

/* What follows goes into the new object or array, until tidegate_write_end. [one-thread] */
TIDEGATE_API void tidegate_write_object(struct tidegate_writer *writer, const char *key);
/* [one-thread] */
TIDEGATE_API void tidegate_write_array(struct tidegate_writer *writer, const char *key);
/* [one-thread] */
TIDEGATE_API void tidegate_write_end(struct tidegate_writer *writer);

/* [one-thread] */
TIDEGATE_API void tidegate_write_null(struct tidegate_writer *writer, const char *key);
/* [one-thread] */
TIDEGATE_API void tidegate_write_boolean(struct tidegate_writer *writer, const char *key,
                                         bool value);
/* [one-thread] */
TIDEGATE_API void tidegate_write_integer(struct tidegate_writer *writer, const char *key,
                                         int64_t value);

/* These write null for NULL, a value that is not finite, a missing reading and TIDEGATE_NONE.
 * [one-thread] */
TIDEGATE_API void tidegate_write_text(struct tidegate_writer *writer, const char *key,
                                      const char *text);
/* [one-thread] */
TIDEGATE_API void tidegate_write_real(struct tidegate_writer *writer, const char *key,
                                      double value);
/* [one-thread] */
TIDEGATE_API void tidegate_write_reading(struct tidegate_writer *writer, const char *key,
                                         struct tidegate_reading reading);
/* [one-thread] */
TIDEGATE_API void tidegate_write_optional(struct tidegate_writer *writer, const char *key,
                                          int64_t value);

/* A number that the host has as text, in JSON's notation. It is passed on without rounding.
 * [one-thread] */
TIDEGATE_API void tidegate_write_number(struct tidegate_writer *writer, const char *key,
                                        const char *number);

#endif
