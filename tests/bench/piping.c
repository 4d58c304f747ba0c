/* Running `tidegate pipe` on a file of requests. */
#include "bench.h"

#include <fcntl.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* Returns the reading end of its output. */
static FILE *start_pipe(const char *config_path, FILE *requests, pid_t *child)
{
    char path[sizeof(struct bench_file)];
    char *arguments[] = {TIDEGATE_PROGRAM, "pipe", "-c", path, NULL};
    posix_spawn_file_actions_t actions;
    int ends[2];

    snprintf(path, sizeof path, "%s", config_path);
    bench_require(lseek(fileno(requests), 0, SEEK_SET) == 0, "rewinding the requests");
    bench_require(!pipe2(ends, O_CLOEXEC), "making a pipe");
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, fileno(requests), STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    bench_require(!posix_spawn(child, arguments[0], &actions, NULL, arguments, environ),
                  "starting " TIDEGATE_PROGRAM);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    return fdopen(ends[0], "r");
}

long bench_pipe_answers(const char *config_path, FILE *requests, const char *wanted)
{
    pid_t child = 0;
    FILE *answers = start_pipe(config_path, requests, &child);
    char line[1024];
    long count = 0;
    int status = 0;

    bench_require(answers, "reading the answers");
    while (fgets(line, sizeof line, answers))
        count += strstr(line, wanted) != NULL;
    (void)fclose(answers);
    bench_require(waitpid(child, &status, 0) == child && !status, "the pipe ends well");
    return count;
}
