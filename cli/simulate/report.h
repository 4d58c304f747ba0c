/* A finished simulation, for a terminal, a script or a browser. Each returns an exit code. */
#ifndef CLI_SIMULATE_REPORT_H
#define CLI_SIMULATE_REPORT_H

#include "simulate/simulation.h"

int report_text(const struct simulation *);
int report_json(const struct simulation *);
int report_html(const struct simulation *, const char *path);

#endif
