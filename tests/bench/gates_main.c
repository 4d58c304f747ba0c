/* bench_gates [speed|giving-up]: exits with 1 if a figure is out of bounds, 2 if it cannot run. */
#include "bench.h"

#include <string.h>

int main(int argc, char **argv)
{
    bool speed = argc == 1 || !strcmp(argv[1], "speed");
    bool giving_up = argc == 1 || !strcmp(argv[1], "giving-up");

    bench_require(argc <= 2 && (speed || giving_up), "choose speed, giving-up or neither");
    bool passed = !speed || bench_gate_calls();
    passed &= !giving_up || bench_giving_up();
    return passed ? 0 : 1;
}
