#include "interrupt.h"

#include <signal.h>
#include <stdatomic.h>
#include <stddef.h>

static atomic_int caught;

static void remember(int number)
{
    caught = number;
}

void interrupt_catch(void)
{
    static const int fatal[] = {SIGINT, SIGTERM, SIGHUP, SIGPIPE};
    const struct sigaction action = {.sa_handler = remember};

    for (size_t i = 0; i < sizeof fatal / sizeof *fatal; i++)
        sigaction(fatal[i], &action, NULL);
}

bool interrupt_is_pending(void)
{
    return caught != 0;
}

void interrupt_deliver(void)
{
    const struct sigaction action = {.sa_handler = SIG_DFL};

    if (caught && !sigaction(caught, &action, NULL))
        (void)raise(caught);
}
