#include "util/core_wait.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct core_wait core_wait_open(void)
{
    struct core_wait wait = {.descriptor = open("/proc/self/schedstat", O_RDONLY | O_CLOEXEC)};

    (void)core_wait_take(&wait, 0, 0);
    return wait;
}

void core_wait_close(struct core_wait *wait)
{
    if (wait->descriptor >= 0)
        close(wait->descriptor);
    wait->descriptor = -1;
}

int64_t core_wait_take(struct core_wait *wait, int64_t now, int64_t spacing)
{
    int64_t before = wait->so_far;
    char line[80] = "";

    if (wait->descriptor < 0 || now - wait->taken_at < spacing ||
        pread(wait->descriptor, line, sizeof line - 1, 0) <= 0)
        return 0;
    /* Nanoseconds on a core, then waiting for one. */
    const char *waiting = strchr(line, ' ');

    if (waiting)
        wait->so_far = strtoll(waiting, NULL, 10) / 1000;
    wait->taken_at = now;
    return wait->so_far - before;
}
