#include "io/lifeline.h"

#include <fcntl.h>
#include <unistd.h>

bool lifeline_tie(const int lifeline[2], pid_t target, int signal_number)
{
    for (int end = 0; end < 2; end++)
        if (fcntl(lifeline[end], F_SETOWN, target) ||
            fcntl(lifeline[end], F_SETSIG, signal_number) || fcntl(lifeline[end], F_SETFL, O_ASYNC))
            return false;
    return true;
}

void lifeline_cut(const int lifeline[2])
{
    if (lifeline[0] < 0)
        return;
    fcntl(lifeline[0], F_SETFL, 0);
    fcntl(lifeline[1], F_SETFL, 0);
    close(lifeline[0]);
    close(lifeline[1]);
}
