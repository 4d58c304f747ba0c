/* Running the adaptive policy on one case. It is called directly, since the library would be much
 * of a fit's time. */
#ifndef FIT_EVALUATE_H
#define FIT_EVALUATE_H

#include "cases.h"

struct outcome {
    double share;
    double harm;
    double peak;     /* of a backlog, in multiples of `busy`; 0 for other signals */
    double fairness; /* the least job's work over the greatest's, in the last third */
};

struct outcome evaluate_case(const struct fit_case *);

#endif
