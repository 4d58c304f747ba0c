/* What the serving thread tells the main one. It goes by a pipe, so that a slow terminal delays no
 * request. */
#ifndef MIGRATION_FEED_H
#define MIGRATION_FEED_H

#include "screen.h"

/* One slice of a run. */
struct sample {
    int number;        /* from 1 */
    double requests;   /* answered, a second */
    double p99;        /* milliseconds */
    int64_t limit;     /* in force at its end */
    int64_t copied;    /* of the snapshot */
    int64_t lag;       /* changes that the new store lacks */
    const char *route; /* where a request goes now; a constant string */
};

struct message {
    struct sample sample; /* if its number is 0, the message is a line of text */
    enum style style;
    char text[400];
};

struct feed {
    int ends[2];
};

bool feed_open(struct feed *, struct tidegate_error *);

/* For the serving thread, which ends the feed when it stops. */
void feed_sample(struct feed *, const struct sample *);
void feed_say(struct feed *, enum style, const char *format, ...) TIDEGATE_PRINTF(3, 4);
void feed_end(struct feed *);

/* For the main thread. It waits, and is false once the feed has ended. */
bool feed_read(struct feed *, struct message *);
void feed_close(struct feed *);

#endif
