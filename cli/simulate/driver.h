/* The steps that `replay` and `simulate` both take. */
#ifndef CLI_SIMULATE_DRIVER_H
#define CLI_SIMULATE_DRIVER_H

#include "simulate/simulation.h"

/* Loads the candidates, lets `run` tick them, and reports. Both return an exit code. */
int simulation_main(const struct arguments *, int (*run)(struct simulation *));

#endif
