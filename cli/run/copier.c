#include "run/copier.h"

#include "util/error.h"
#include "util/monotonic.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    LARGE_PIPE_BYTES = 1 << 20,
    STRETCH_BYTES = 8 * LARGE_PIPE_BYTES,
    QUICK_STRETCH_US = 80000,
};

/* A splice from a file lends its pages to the pipe, where a later write to the file would change
 * them. So the last pipeful is copied, and nothing is still on loan when the command exits. */
static int64_t spliceable_part(const struct copier *copier, int64_t unread)
{
    if (copier->input_is_pipe)
        return INT64_MAX;
    if (!copier->input_is_file || !copier->output_is_pipe)
        return 0;
    int capacity = fcntl(STDOUT_FILENO, F_GETPIPE_SZ);
    return capacity > 0 ? unread - capacity : 0;
}

bool copier_open(struct copier *copier, struct tidegate_error *error)
{
    struct stat input;
    struct stat output;

    if (fstat(STDIN_FILENO, &input))
        return error_false(error, "cannot read the input: %m");
    if (fstat(STDOUT_FILENO, &output))
        return error_false(error, "cannot write the output: %m");
    copier->input_is_pipe = S_ISFIFO(input.st_mode);
    copier->input_is_file = S_ISREG(input.st_mode);
    copier->output_is_pipe = S_ISFIFO(output.st_mode);

    int64_t unread = copier->input_is_file ? input.st_size - lseek(STDIN_FILENO, 0, SEEK_CUR) : 0;
    if (unread > 0 && input.st_dev == output.st_dev && input.st_ino == output.st_ino)
        return error_false(error, "the input and the output are the same file");
    copier->spliceable = spliceable_part(copier, unread);
    copier->stretch_began = monotonic_us();
    return true;
}

/* Gives the bytes gained, which are none for a stream that is no pipe. */
static int grow_pipe(int descriptor)
{
    int before = fcntl(descriptor, F_GETPIPE_SZ);

    if (before < 0 || before >= LARGE_PIPE_BYTES)
        return 0;
    return MAX(fcntl(descriptor, F_SETPIPE_SZ, LARGE_PIPE_BYTES) - before, 0);
}

/* A large pipe saves wake-ups, but lets a neighbour work on after a cut. So the pipes grow only
 * once both neighbours have shown that a pipeful is at most 10 ms of their work. */
static void grow_pipes_if_quick(struct copier *copier, ssize_t moved)
{
    copier->stretch_bytes += moved;
    if (copier->has_grown_pipes || copier->stretch_bytes < STRETCH_BYTES)
        return;
    int64_t now = monotonic_us();
    copier->has_grown_pipes = now - copier->stretch_began <= QUICK_STRETCH_US;
    copier->stretch_began = now;
    copier->stretch_bytes = 0;
    if (copier->has_grown_pipes) {
        (void)grow_pipe(STDIN_FILENO);
        copier->spliceable -= grow_pipe(STDOUT_FILENO);
    }
}

static int await(int descriptor, short event)
{
    struct pollfd stream = {descriptor, event};

    while (poll(&stream, 1, -1) < 0 && errno == EINTR)
        continue;
    return stream.revents;
}

bool copier_await_input(const struct copier *copier)
{
    if (copier->input_is_file)
        return true;
    return await(STDIN_FILENO, POLLIN) != POLLHUP || !copier->input_is_pipe;
}

bool copier_pause(const struct copier *copier, int64_t microseconds)
{
    const struct timespec time = {microseconds / 1000000, microseconds % 1000000 * 1000};
    struct pollfd output = {.fd = copier->output_is_pipe ? STDOUT_FILENO : -1};

    return ppoll(&output, 1, &time, NULL) <= 0;
}

/* Either stream may have been made non-blocking by another process that shares it. */
static bool may_try_again(int descriptor, short event)
{
    if (errno != EAGAIN)
        return errno == EINTR;
    await(descriptor, event);
    return true;
}

static ssize_t copy(struct copier *copier, size_t most, struct tidegate_error *error)
{
    ssize_t got = 0;

    while ((got = read(STDIN_FILENO, copier->buffer, MIN(most, sizeof copier->buffer))) < 0) {
        if (!may_try_again(STDIN_FILENO, POLLIN)) {
            (void)error_false(error, "cannot read the input: %m");
            return -1;
        }
    }
    for (ssize_t written = 0; written < got;) {
        ssize_t put = write(STDOUT_FILENO, copier->buffer + written, (size_t)(got - written));

        if (put < 0 && !may_try_again(STDOUT_FILENO, POLLOUT)) {
            (void)error_false(error, "cannot write the output: %m");
            return -1;
        }
        written += MAX(put, 0);
    }
    return got;
}

/* A splice that fails has moved nothing. Copying then either works, as for a terminal or a file
 * that is appended to, or shows which stream is at fault. */
static ssize_t splice_or_copy(struct copier *copier, size_t most, struct tidegate_error *error)
{
    if (copier->spliceable > 0) {
        ssize_t moved = splice(STDIN_FILENO, NULL, STDOUT_FILENO, NULL,
                               MIN(most, (size_t)copier->spliceable), 0);

        if (moved > 0) {
            copier->spliceable -= moved;
            return moved;
        }
        if (!moved || (errno != EAGAIN && errno != EINTR))
            copier->spliceable = 0;
    }
    return copy(copier, most, error);
}

ssize_t copier_move(struct copier *copier, size_t most, struct tidegate_error *error)
{
    ssize_t moved = splice_or_copy(copier, most, error);

    if (moved > 0)
        grow_pipes_if_quick(copier, moved);
    return moved;
}
