/* Random servers to fit the adaptive policy's constants on. */
#ifndef FIT_CASES_H
#define FIT_CASES_H

#include "simulate/model/server.h"

enum {
    FAMILY_COUNT = 12,
    CASE_JOBS_MAX = 5,
    CASE_TICKS_MAX = 3 * SCENARIO_TICKS,
};

struct fit_case {
    struct scenario scenario; /* named after its family */
    struct server_scale scale;
    int ticks;
    int jobs;     /* they start one after another */
    int settling; /* ticks that are not scored, as a job's start is not when it runs for long */
    double efficiency; /* the share of its limit that the job reports as used */
    bool has_demand;
    bool has_hints; /* the host gives a sample's age, and says whether it is a backlog */
    struct conditions conditions[CASE_TICKS_MAX];
};

struct family {
    const char *name;
    void (*draw)(struct fit_case *);
    int cases;        /* in each step of a fit */
    double weight;    /* of the work done */
    double tolerance; /* the harm that costs nothing */
};

extern const struct family families[FAMILY_COUNT];

/* One number always gives the same case. */
void case_draw(struct fit_case *, const struct family *, uint32_t number);

#endif
