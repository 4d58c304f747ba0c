/* The INFO section, and the module's own metrics. */
#ifndef REDIS_INFO_H
#define REDIS_INFO_H

#include "api.h"

#include <tidegate/host.h>

void info_write(struct info_section *, int for_crash_report);
void info_publish(void *unused, void (*add)(void *sink, const struct tidegate_sample *),
                  void *sink);

#endif
