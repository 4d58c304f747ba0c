#include "run/launch.h"

#include "command.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <paths.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

/* As in a shell. */
enum {
    EXIT_CANNOT_EXECUTE = 126,
    EXIT_NO_COMMAND = 127,
};

/* One of ours must not take the place of a standard stream. The job finds it closed still. */
static void fill_closed_streams(void)
{
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++)
        if (fcntl(stream, F_GETFD) < 0)
            open(_PATH_DEVNULL, O_RDWR | O_CLOEXEC);
}

static bool has_terminal(void)
{
    int terminal = open(_PATH_TTY, O_RDONLY | O_NONBLOCK | O_CLOEXEC);

    if (terminal >= 0)
        close(terminal);
    return terminal >= 0;
}

bool launch_is_ignored(int number)
{
    struct sigaction action;

    return !sigaction(number, NULL, &action) && action.sa_handler == SIG_IGN;
}

/* This is how a script starts `command &`, which then has no use for the terminal. */
static bool is_scripts_background(void)
{
    return launch_is_ignored(SIGINT) && launch_is_ignored(SIGQUIT) && !isatty(STDIN_FILENO);
}

void launch_prepare(struct launch *launch, char **argv)
{
    fill_closed_streams();
    launch->argv = argv;
    launch->shares_group = has_terminal() && !is_scripts_background();
    sigprocmask(SIG_SETMASK, NULL, &launch->mask);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &launch->on_child);
}

static bool is_program(const char *path, struct stat *file)
{
    return !stat(path, file) && S_ISREG(file->st_mode) && !eaccess(path, X_OK);
}

/* Finds the file that execvp() will run. */
static bool find_program(const char *name, struct stat *file)
{
    const char *folders = getenv("PATH");
    char path[PATH_MAX];

    if (strchr(name, '/'))
        return is_program(name, file);
    for (const char *folder = folders ? folders : _PATH_DEFPATH;; folder++) {
        int length = (int)strcspn(folder, ":");

        snprintf(path, sizeof path, "%.*s%s%s", length, folder, length ? "/" : "", name);
        if (is_program(path, file))
            return true;
        folder += length;
        if (!*folder)
            return false;
    }
}

bool launch_changes_user(const struct launch *launch)
{
    struct stat file;

    return find_program(launch->argv[0], &file) && (file.st_mode & S_ISUID) &&
           file.st_uid != geteuid();
}

static _Noreturn void become_job(const struct launch *launch, int gate)
{
    char byte = 0;

    if (read(gate, &byte, 1) != 1)
        _exit(EXIT_REFUSED);
    sigaction(SIGCHLD, &launch->on_child, NULL);
    sigprocmask(SIG_SETMASK, &launch->mask, NULL);
    execvp(launch->argv[0], launch->argv);

    int code = errno == ENOENT ? EXIT_NO_COMMAND : EXIT_CANNOT_EXECUTE;
    bool was_searched = errno == ENOENT && !strchr(launch->argv[0], '/');
    _exit(command_fail(code, "cannot run %s: %s", launch->argv[0],
                       was_searched ? "command not found" : strerror(errno)));
}

pid_t launch_fork(const struct launch *launch, int *gate)
{
    int ends[2];

    if (pipe2(ends, O_CLOEXEC))
        return -1;
    pid_t id = fork();
    if (!id) {
        close(ends[1]);
        become_job(launch, ends[0]);
    }
    if (id > 0 && !launch->shares_group)
        setpgid(id, id);
    close(ends[0]);
    *gate = ends[1];
    return id;
}

void launch_rename_self(const struct launch *launch, const char *name)
{
    char **last = launch->argv;

    while (last[1])
        last++;
    size_t size = (size_t)(strchrnul(*last, '\0') - program_invocation_name);
    memset(program_invocation_name, 0, size);
    snprintf(program_invocation_name, size, "%s", name);
    prctl(PR_SET_NAME, name);
}

void launch_drop_descriptors(bool keeps_stderr)
{
    int null = open(_PATH_DEVNULL, O_RDWR | O_CLOEXEC);

    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO - keeps_stderr; stream++)
        dup2(null, stream);
    close(null);

    DIR *folder = opendir("/proc/self/fd");
    if (!folder)
        return;
    for (const struct dirent *entry = readdir(folder); entry; entry = readdir(folder)) {
        int descriptor = (int)strtol(entry->d_name, NULL, 10);

        if (descriptor > STDERR_FILENO && !fcntl(descriptor, F_GETFD))
            close(descriptor);
    }
    closedir(folder);
}
