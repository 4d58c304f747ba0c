/* What a fleet keeps in etcd, under tidegate/NAME/. Values are JSON objects.
 *
 * Every member reads all of COMMON in each round, so nothing there may grow with the number of
 * members or with time. LEASE is a member's lease, in hexadecimal. */
#ifndef CLI_FLEET_KEYS_H
#define CLI_FLEET_KEYS_H

/* LEASE: a member's name and readings. It ends with that lease. */
#define KEY_MEMBERS "members/"
/* LEASE/MONITOR: a member's share, which the monitor's leader writes. It ends with that lease. */
#define KEY_SHARES "shares/"

#define KEY_COMMON "common/"
/* MONITOR: its leader. It ends with the leader's lease. */
#define KEY_LEADERS KEY_COMMON "leaders/"
/* MONITOR: its limit, and the worst readings. It outlasts the leader that wrote it. */
#define KEY_LIMITS KEY_COMMON "limits/"
/* MONITOR/PROCESS: a stop. It outlasts the member whose signal caused it. */
#define KEY_STOPS KEY_COMMON "stops/"
/* Operators' controls. */
#define KEY_CONTROLS KEY_COMMON "controls/"

#endif
