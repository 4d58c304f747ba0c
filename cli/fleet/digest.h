/* A digest of the settings that a fleet's members should agree on: the monitors, gates and routers,
 * each policy's name and version, and `serve.monitors`. It ignores comments, layout, the order of
 * keys, whether a default is written out, and the keys that belong to one machine. */
#ifndef CLI_FLEET_DIGEST_H
#define CLI_FLEET_DIGEST_H

#include <tidegate/host.h>

struct digest {
    char text[17]; /* empty if memory ran out */
};

struct digest digest_of_settings(struct tidegate *);

#endif
