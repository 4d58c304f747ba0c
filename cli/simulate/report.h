/* A finished trial, for a terminal, a script or a browser. Each returns an exit code. */
#ifndef CLI_SIMULATE_REPORT_H
#define CLI_SIMULATE_REPORT_H

#include "simulate/simulation.h"

int report_text(const struct trial *);
int report_json(const struct trial *);
int report_html(const struct trial *, const char *path);

#endif
