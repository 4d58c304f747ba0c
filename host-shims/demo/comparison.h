/* The rehearsal's closing table. */
#ifndef DEMO_COMPARISON_H
#define DEMO_COMPARISON_H

#include "server.h"

struct comparison {
    struct outcome paced;
    struct outcome low;   /* fixed, to fit beside the peak */
    struct outcome equal; /* fixed, to copy as much as pacing did */
};

void comparison_print(const struct comparison *);

#endif
