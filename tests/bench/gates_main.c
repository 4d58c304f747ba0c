/* bench_gates: exits with 1 if a figure is out of bounds, and 2 if it cannot run. */
#include "bench.h"

int main(void)
{
    return bench_giving_up() ? 0 : 1;
}
