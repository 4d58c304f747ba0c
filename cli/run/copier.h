/* Moves bytes from stdin to stdout, a batch at a time. It keeps none between calls, so a byte that
 * has been read is never waiting for a turn. */
#ifndef CLI_RUN_COPIER_H
#define CLI_RUN_COPIER_H

#include <sys/types.h>
#include <tidegate/base.h>

enum {
    COPIER_BUFFER_BYTES = 256 << 10
};

struct copier {
    bool input_is_pipe;
    bool input_is_file;
    bool output_is_pipe;
    int64_t spliceable; /* how many more bytes may go by splice */
    bool has_grown_pipes;
    /* A stretch of bytes that is being timed, in monotonic microseconds. */
    int64_t stretch_began;
    int64_t stretch_bytes;
    char buffer[COPIER_BUFFER_BYTES];
};

/* Refuses a stream that is closed, and an input that would grow by its own output. */
bool copier_open(struct copier *, struct tidegate_error *);

/* Blocks until a move would not wait for input. False if the input is known to have ended. */
bool copier_await_input(const struct copier *);

/* Sleeps. False if the output's reader has gone, so that the next move fails. */
bool copier_pause(const struct copier *, int64_t microseconds);

/* Gives the bytes moved, 0 at the end of the input, or -1 with the cause. */
ssize_t copier_move(struct copier *, size_t most, struct tidegate_error *);

#endif
