/* Has the kernel signal other processes when we die, even by SIGKILL.
 *
 * A lifeline is both ends of a pipe that nothing is written to. When the last process that holds it
 * dies, the kernel closes one end and tells the other's owner. PR_SET_PDEATHSIG would reach only a
 * child, and not its children. */
#ifndef CLI_IO_LIFELINE_H
#define CLI_IO_LIFELINE_H

#include <stdbool.h>
#include <sys/types.h>

/* `target` is a process, or minus a process group. It makes only system calls. */
bool lifeline_tie(const int lifeline[2], pid_t target, int signal_number);

/* Closes it, and sends no signal now or when another holder dies. Takes one that starts with -1. */
void lifeline_cut(const int lifeline[2]);

#endif
