/* For commands that open a member's file, and perhaps its store, without joining its fleet. */
#ifndef CLI_FLEET_OUTSIDER_H
#define CLI_FLEET_OUTSIDER_H

#include <tidegate/host.h>

/* The host's group to open the file with, or NULL if it joins no fleet. With it, the file needs no
 * more than it does in a member, and cut-over gates decide nothing. */
const struct tidegate_host_group *outsider_group(const char *config_path);

#endif
