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

/* GATE/SHARD/ID: a cut-over. verdicts_table.h explains these two, and the heads. */
#define KEY_CUTOVERS "cutovers/"
/* GATE/SHARD: written with each of that shard's cut-overs. */
#define KEY_CUTOVER_MARKS "cutover-marks/"

#define KEY_COMMON "common/"
/* MONITOR: its leader. It ends with the leader's lease. */
#define KEY_LEADERS KEY_COMMON "leaders/"
/* MONITOR: its limit, and the worst readings. It lasts while any member has the monitor, or
 * none leads. */
#define KEY_LIMITS KEY_COMMON "limits/"
/* MONITOR/PROCESS: a stop. It outlasts the member whose signal caused it. */
#define KEY_STOPS KEY_COMMON "stops/"
/* GATE: written with each of its cut-overs. */
#define KEY_CUTOVER_HEADS KEY_COMMON "cutovers/"
/* Operators' controls. */
#define KEY_CONTROLS KEY_COMMON "controls/"

#endif
