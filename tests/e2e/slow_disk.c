/* Preloaded, it makes each sync wait for as long as the file `stall` is in the working directory,
 * and makes the folder `stalled` to say that one does. */
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's is reserved. */
int fdatasync(int file)
{
    while (!access("stall", F_OK)) {
        mkdir("stalled", S_IRWXU);
        usleep(5000);
    }
    return (int)syscall(SYS_fdatasync, file);
}
