#!/bin/sh
# Prints the primary's and the standby's positions, for `tidegate wait`.
# An argument is the stopped primary's last record, which the standby must pass.
set -eu
bytes() { psql -XAt -d "$1" -c "SELECT coalesce(($2 - '0/0')::text, 'null')"; }
replayed=$(bytes "$STANDBY" "pg_last_wal_replay_lsn()")
if [ $# = 0 ]; then
    written=$(bytes "$PRIMARY" "pg_current_wal_lsn()")
    printf '[{"id":"primary","role":"outgoing","collections":{"wal":{"frontier":%s}}},' "$written"
    printf '{"id":"standby","role":"target","collections":{"wal":{"frontier":%s}}}]' "$replayed"
else
    last=$(bytes "$STANDBY" "'$1'::pg_lsn")
    printf '[{"id":"standby","role":"target","collections":{"wal":{"as_of":%s,"frontier":%s}}}]' \
        "$last" "$replayed"
fi
