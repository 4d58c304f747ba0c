/* Where this member stood at its last round, for `status` and the metrics. */
#ifndef CLI_FLEET_STANDING_H
#define CLI_FLEET_STANDING_H

#include <pthread.h>
#include <tidegate/base.h>

struct monitor_standing {
    char name[TIDEGATE_NAME_MAX + 1];
    int64_t share;
    size_t member_count;
    size_t stop_count;
    bool leads;
    bool file_differs;
};

struct standing {
    pthread_mutex_t lock;        /* no other is taken under it */
    struct tidegate_error fault; /* has a code if the round failed */
    bool file_differs;
    size_t monitor_count;
    struct monitor_standing *monitors;
};

#endif
