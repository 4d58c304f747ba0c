#include "support/test.h"

#include <math.h>

static bool find(const char *series, double *value)
{
    char *all = tidegate_metrics_text(host.library);
    char wanted[1024];

    if (!all)
        fail_test("there are no metrics");
    snprintf(wanted, sizeof wanted, "\ntidegate_%s ", series);
    for (char *quote = strchr(wanted, '\''); quote; quote = strchr(quote, '\''))
        *quote = '"';
    const char *line = strstr(all, wanted);
    bool found = line != NULL;
    if (found)
        *value = strtod(line + strlen(wanted), NULL);
    free(all);
    return found;
}

bool has_metric(const char *series)
{
    double value = 0;

    return find(series, &value);
}

double metric(const char *series)
{
    double value = 0;

    if (!find(series, &value))
        fail_test("there is no metric %s", series);
    return value;
}

void expect_metric(const char *series, double value)
{
    double actual = metric(series);

    if (actual != value && !(isnan(actual) && isnan(value)))
        fail_test("%s is %.17g, not %.17g", series, actual, value);
}
