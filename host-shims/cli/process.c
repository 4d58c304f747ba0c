#include "process.h"

#include "error.h"
#include "monotonic.h"
#include "number.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    OUT,
    ERR,
    STREAM_COUNT,
};

enum {
    COMPLAINT_BYTES_MAX = 300,
    /* A child's exit wakes nothing when a grandchild holds its pipes, so look this often. */
    EXIT_CHECK_MS = 20,
};

struct child {
    pid_t id;
    struct pollfd streams[STREAM_COUNT];
    struct capture *captures[STREAM_COUNT];
};

static int spawn_with(pid_t *id, char *const *argv, const int write_ends[STREAM_COUNT])
{
    posix_spawn_file_actions_t files;
    posix_spawnattr_t attributes;
    sigset_t none;
    sigset_t all;

    sigemptyset(&none);
    sigfillset(&all);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK |
                                              POSIX_SPAWN_SETSIGDEF);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, write_ends[OUT], STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&files, write_ends[ERR], STDERR_FILENO);
    posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    /* Libraries on other threads may open descriptors without close-on-exec. */
    posix_spawn_file_actions_addclosefrom_np(&files, STDERR_FILENO + 1);

    int cause = posix_spawnp(id, argv[0], &files, &attributes, argv, environ);
    posix_spawn_file_actions_destroy(&files);
    posix_spawnattr_destroy(&attributes);
    return cause;
}

/* Returns an errno. */
static int spawn(struct child *child, char *const *argv)
{
    int write_ends[STREAM_COUNT] = {-1, -1};
    int cause = 0;

    for (int stream = 0; stream < STREAM_COUNT; stream++) {
        int ends[2] = {-1, -1};
        cause = pipe2(ends, O_CLOEXEC) ? errno : cause;
        child->streams[stream] = (struct pollfd){.fd = ends[0], .events = POLLIN};
        write_ends[stream] = ends[1];
    }
    if (!cause)
        cause = spawn_with(&child->id, argv, write_ends);
    for (int stream = 0; stream < STREAM_COUNT; stream++)
        if (write_ends[stream] >= 0)
            close(write_ends[stream]);
    return cause;
}

/* Returns whether anything came. */
static bool read_streams(struct child *child, int wait_ms)
{
    if (poll(child->streams, STREAM_COUNT, wait_ms) <= 0)
        return false;
    for (int index = 0; index < STREAM_COUNT; index++) {
        struct pollfd *stream = &child->streams[index];
        char bytes[16 << 10];

        if (!stream->revents)
            continue;
        ssize_t got = read(stream->fd, bytes, sizeof bytes);
        if (got > 0 && child->captures[index]) {
            capture_append(child->captures[index], bytes, (size_t)got);
        } else if (got == 0) {
            close(stream->fd);
            stream->fd = -1;
        }
    }
    return true;
}

static bool has_overflowed(const struct child *child)
{
    return child->captures[OUT] && child->captures[OUT]->overflowed;
}

/* Returns false if the child had to be killed. */
static bool await(struct child *child, int64_t deadline, const atomic_bool *cancelled, int *status)
{
    while (waitpid(child->id, status, WNOHANG) == 0) {
        if (monotonic_ms() >= deadline || atomic_load(cancelled) || has_overflowed(child)) {
            kill(-child->id, SIGKILL);
            waitpid(child->id, status, 0);
            return false;
        }
        bool closed = child->streams[OUT].fd < 0 && child->streams[ERR].fd < 0;
        read_streams(child, closed ? 1 : EXIT_CHECK_MS);
    }
    while (!has_overflowed(child) && read_streams(child, 0) && monotonic_ms() < deadline)
        continue;
    return true;
}

static bool judge(const char *program, int status, const char *complaint,
                  struct tidegate_error *error)
{
    int first_line = (int)strcspn(complaint, "\r\n");

    if (WIFSIGNALED(status))
        return error_false(error, "%s was killed by signal %d", program, WTERMSIG(status));
    if (WEXITSTATUS(status))
        return error_false(error, "%s exited with %d%s%.*s", program, WEXITSTATUS(status),
                           first_line ? ": " : "", first_line, complaint);
    return true;
}

bool process_run(char *const *argv, int64_t timeout_ms, const atomic_bool *cancelled,
                 struct capture *output, struct tidegate_error *error)
{
    struct capture complaint = {.most = COMPLAINT_BYTES_MAX};
    struct child child = {.captures = {output, &complaint}};
    bool succeeded = false;
    int status = 0;

    errno = spawn(&child, argv);
    if (errno)
        error_format(error, PROCESS_NOT_STARTED, "cannot run %s: %m", argv[0]);
    else if (!await(&child, monotonic_ms() + timeout_ms, cancelled, &status) &&
             !has_overflowed(&child))
        (void)error_false(error, "%s did not finish in %s", argv[0],
                          duration_format(timeout_ms).text);
    else if (output && output->overflowed)
        (void)error_false(error, "%s printed more than %zu bytes", argv[0], output->most);
    else
        succeeded = judge(argv[0], status, capture_text(&complaint), error);

    for (int stream = 0; stream < STREAM_COUNT; stream++)
        if (child.streams[stream].fd >= 0)
            close(child.streams[stream].fd);
    free(complaint.bytes);
    return succeeded;
}
