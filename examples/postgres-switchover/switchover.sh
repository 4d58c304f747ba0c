#!/bin/sh
# Promotes a PostgreSQL standby in place of its primary, and loses no write.
#
# Run it as the database's user, with PostgreSQL's programs on PATH, in a folder that has
# positions.sh and cutover.conf. PRIMARY and STANDBY are connection strings for a superuser, and
# PRIMARY_DATA is the primary's data folder.
set -eu
ask() { psql -XAtq -d "$1" -c "$2"; }
control() { LC_ALL=C pg_controldata "$PRIMARY_DATA" | sed -n "s/^$1: *//p"; }
give_up() { echo "not switched: $1" >&2; exit 1; }
go_back() { pg_ctl start -D "$PRIMARY_DATA" -l "$PRIMARY_DATA/restart.log"; give_up "$1"; }

# 1. Positions can be compared only on one timeline of one cluster.
system=$(control 'Database system identifier')
timeline=$(ask "$PRIMARY" "SELECT ('x' || pg_walfile_name(pg_current_wal_lsn()))::bit(32)::int")
[ "$(ask "$STANDBY" "SELECT system_identifier, received_tli
        FROM pg_control_system(), pg_stat_wal_receiver")" = "$system|$timeline" ] ||
    give_up "the standby is not streaming the primary's timeline"

# 2. Writes go on until the standby is close. Its checkpoint now shortens the one in step 5.
ask "$STANDBY" CHECKPOINT
tidegate wait catch-up -c cutover.conf -- ./positions.sh

# 3. Stop writes. pg_ctl fails on a time-out while the shutdown goes on, and succeeds after a
# crash. Only a clean shutdown ends the log with a checkpoint.
tries=0
until pg_ctl stop -D "$PRIMARY_DATA" -m fast || ! pg_ctl status -D "$PRIMARY_DATA"; do
    [ $((tries += 1)) -lt 10 ] || give_up "the primary has not stopped; if it does, start it again"
done
[ "$(control 'Database cluster state')" = "shut down" ] ||
    go_back "the primary did not shut down cleanly"
last=$(control 'Latest checkpoint location')

# 4. Drain.
tidegate wait drained -c cutover.conf --interval 200ms -- ./positions.sh "$last" ||
    go_back "the standby did not replay everything"

# 5. Promote only a standby whose last checkpoint is that very one.
ask "$STANDBY" CHECKPOINT || go_back "the standby did not answer"
[ "$(ask "$STANDBY" "SELECT system_identifier, timeline_id, checkpoint_lsn = '$last'
        FROM pg_control_system(), pg_control_checkpoint()")" = "$system|$timeline|t" ] ||
    go_back "the standby has another history"
[ "$(ask "$STANDBY" "SELECT pg_promote()")" = t ] ||
    give_up "the standby may yet be promoted, so leave the old primary stopped"
