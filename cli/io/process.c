#include "io/process.h"

#include "io/lifeline.h"
#include "util/error.h"
#include "util/monotonic.h"
#include "util/number.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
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
    int lifeline[2];
};

/* Runs in the child, which shares our memory, so it makes only system calls. */
static _Noreturn void become_command(const struct child *child, char *const *argv,
                                     const int write_ends[STREAM_COUNT], volatile int *cause)
{
    const struct sigaction by_default = {.sa_handler = SIG_DFL};
    sigset_t none;

    for (int number = 1; number < NSIG; number++)
        sigaction(number, &by_default, NULL);
    sigemptyset(&none);
    /* A command that outlived us could apply an old limit over a later pause. */
    if (!setpgid(0, 0) && lifeline_tie(child->lifeline, -getpid(), SIGKILL) &&
        dup2(write_ends[OUT], STDOUT_FILENO) >= 0 && dup2(write_ends[ERR], STDERR_FILENO) >= 0 &&
        dup2(open("/dev/null", O_RDONLY), STDIN_FILENO) >= 0) {
        /* Libraries on other threads may open descriptors without close-on-exec. */
        closefrom(STDERR_FILENO + 1);
        sigprocmask(SIG_SETMASK, &none, NULL);
        execvp(argv[0], argv);
    }
    *cause = errno;
    _exit(EXIT_FAILURE);
}

/* With posix_spawn, the command would run for a moment before its lifeline was tied. */
static int spawn_with(struct child *child, char *const *argv, const int write_ends[STREAM_COUNT])
{
    volatile int cause = 0;
    sigset_t all;
    sigset_t before;

    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    /* NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork) */
    pid_t id = vfork();
    if (!id)
        become_command(child, argv, write_ends, &cause);
    /* NOLINTEND(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork) */
    if (id < 0)
        cause = errno;
    else if (cause)
        waitpid(id, NULL, 0);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    child->id = id;
    return cause;
}

/* Returns an errno. */
static int spawn(struct child *child, char *const *argv)
{
    int write_ends[STREAM_COUNT] = {-1, -1};
    int cause = pipe2(child->lifeline, O_CLOEXEC) ? errno : 0;

    for (int stream = 0; stream < STREAM_COUNT; stream++) {
        int ends[2] = {-1, -1};
        cause = pipe2(ends, O_CLOEXEC) ? errno : cause;
        child->streams[stream] = (struct pollfd){.fd = ends[0], .events = POLLIN};
        write_ends[stream] = ends[1];
    }
    if (!cause)
        cause = spawn_with(child, argv, write_ends);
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
    struct child child = {.captures = {output, &complaint}, .lifeline = {-1, -1}};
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

    /* What a finished command has left in the background goes on. */
    lifeline_cut(child.lifeline);
    for (int stream = 0; stream < STREAM_COUNT; stream++)
        if (child.streams[stream].fd >= 0)
            close(child.streams[stream].fd);
    free(complaint.bytes);
    return succeeded;
}
