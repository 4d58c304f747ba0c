/* Stands in for tidegate_maintain, in a host built with -Dtidegate_maintain=timed_maintain. It
 * prints the milliseconds from the start of the last unit to the end of the publication. */
#undef tidegate_maintain

#include <stdio.h>
#include <tidegate/host.h>
#include <time.h>

static const struct tidegate_maintainer *host;
static struct timespec unit_began;

static uint32_t work(void *context, const struct tidegate_work_unit *unit)
{
    clock_gettime(CLOCK_MONOTONIC, &unit_began);
    return host->work(context, unit);
}

static void release(void *context)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    host->release(context);
    printf("tail %.1f\n", (double)(now.tv_sec - unit_began.tv_sec) * 1e3 +
                              (double)(now.tv_nsec - unit_began.tv_nsec) / 1e6);
}

int timed_maintain(struct tidegate_gate *gate, const struct tidegate_maintainer *given,
                   const struct tidegate_submission *submission, const struct tidegate_run **run,
                   struct tidegate_error *error)
{
    struct tidegate_maintainer timed = *given;

    host = given;
    timed.work = work;
    timed.release = release;
    return tidegate_maintain(gate, &timed, submission, run, error);
}
