/* Limits on what the library takes in. docs/limits.md states each of them. */
#ifndef LIB_UTIL_CAPS_H
#define LIB_UTIL_CAPS_H

enum {
    CONFIG_BYTES_MAX = 8 << 20,
    CONFIG_DEPTH_MAX = 16,
    CONFIG_VALUES_MAX = 500000,
    CONFIG_GROUP_KEYS_MAX = 50000,
    CONFIG_TEXT_MAX = 4096,
    INSTANCES_MAX = 20000,
    POLICIES_MAX = 32,
    POLICY_BYTES_MAX = 64 << 20,
    LOGGED_WARNINGS_MAX = 20,

    /* For a request's parsed form, and whatever its op makes of that. */
    REQUEST_MEMORY_MAX = 128 << 20,

    /* Clients of one monitor; of all together; and of one, once all together are at their cap. */
    MONITOR_CLIENTS_MAX = 8192,
    CLIENTS_MAX = 65536,
    MONITOR_CLIENTS_ASSURED = 64,
    /* Of one monitor's clients, those in its status, and those with metrics of their own. */
    CLIENTS_SHOWN_MAX = 32,

    /* Per cut-over gate. */
    OPEN_CUTOVERS_MAX = 10000,
    VERDICTS_MAX = 10000,
    TRACKED_TARGETS_MAX = 32768,
    AUDIT_SHOWN_MAX = 1000,
    AUDIT_STORED_CHANGES = 100000,

    /* Per maintenance gate. */
    RUN_RECORD_BYTES_MAX = 1 << 20,
    RUN_RETRIES_MAX = 1000,
    ENDED_RECORDS_BYTES_MAX = 4 << 20,
};

#endif
