/* Which processes `run` continues when it lets a job go. */
#include "run/hold.h"
#include "support/test.h"

#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

/* Holds a child, makes it look `age` ticks younger than the process that was held, and lets go. */
static bool is_continued(unsigned long long age)
{
    struct hold hold = {.tree.root = getpid()};
    pid_t child = fork();
    int status = 0;

    assert_true(child >= 0);
    if (!child)
        _exit(pause());
    hold.group = getpgrp();
    hold_stop(&hold);
    struct process *held = process_tree_find(&hold.tree, child);
    bool has_stopped = held && waitpid(child, &status, WUNTRACED) == child;
    if (held)
        held->started -= age;
    hold_release(&hold);
    bool has_continued = waitpid(child, &status, WCONTINUED | WNOHANG) == child;

    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
    process_tree_free(&hold.tree);
    assert_true(has_stopped);
    return has_continued;
}

TEST(a_held_process_is_continued)
{
    assert_true(is_continued(0));
}

TEST(a_later_process_with_the_same_id_is_left_alone)
{
    assert_false(is_continued(1));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RUN_TEST(a_held_process_is_continued),
        RUN_TEST(a_later_process_with_the_same_id_is_left_alone),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
