/* An ordinary library, which leaves a file in the working directory if it is ever loaded. */
#include <sys/stat.h>

__attribute__((constructor)) static void leave_a_trace(void)
{
    mkdir("constructor-ran", S_IRWXU);
}
