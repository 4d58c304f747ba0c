#include "serve/observation.h"

#include "util/error.h"
#include "util/number.h"

#include <math.h>

struct tidegate_error *observations_flaw(struct observations *found, struct tidegate_error *cause)
{
    found->is_partial = true;
    return cause->code ? NULL : cause;
}

double observations_parse_value(struct observations *found, const char *labels, const char *number,
                                struct tidegate_error *cause)
{
    double value = NAN;

    if (real_parse(number, &value) == NUMBER_MALFORMED || !isfinite(value))
        error_format(observations_flaw(found, cause), TIDEGATE_BAD_REQUEST,
                     "%s%.300s is \"%.63s\", not a finite number", found->name, labels, number);
    else if (value < 0)
        error_format(observations_flaw(found, cause), TIDEGATE_BAD_REQUEST, "%s%.300s is negative",
                     found->name, labels);
    else
        return value;
    return NAN;
}
