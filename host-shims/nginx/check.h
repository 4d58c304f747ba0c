/* Trying the rules' file before nginx commits to a configuration. */
#ifndef NGINX_CHECK_H
#define NGINX_CHECK_H

#include "conf.h"

/* Loads the file into the cycle's new zone, as a worker would. False has been logged. */
bool check_file(ngx_cycle_t *);

#endif
