/* Preloaded, it puts the system's clock an hour ahead while the file $STEP_IF exists. */
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

int clock_gettime(clockid_t clock_id, struct timespec *tp)
{
    const char *trigger = getenv("STEP_IF");
    int result = (int)syscall(SYS_clock_gettime, clock_id, tp);

    if (!result && clock_id == CLOCK_REALTIME && trigger && !access(trigger, F_OK))
        tp->tv_sec += 3600;
    return result;
}
