/* Linked into a program, it stops that program just before the HALT_AT'th of the calls that
 * HALT_IN names. A test can then look at it, kill it or let it go on. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static void count(const char *call)
{
    static long calls;
    const char *names = getenv("HALT_IN");
    const char *at = getenv("HALT_AT");

    if (names && at && strstr(names, call) && ++calls == strtol(at, NULL, 10))
        raise(SIGSTOP);
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's are reserved. */
int fdatasync(int file)
{
    count(__func__);
    return (int)syscall(SYS_fdatasync, file);
}

int linkat(int folder, const char *name, int new_folder, const char *new_name, int flags)
{
    count(__func__);
    return (int)syscall(SYS_linkat, folder, name, new_folder, new_name, flags);
}

int renameat(int folder, const char *name, int new_folder, const char *new_name)
{
    count(__func__);
    return (int)syscall(SYS_renameat2, folder, name, new_folder, new_name, 0);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
