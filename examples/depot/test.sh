#!/bin/sh
# Builds the loader, starts a throwaway PostgreSQL, and runs Maven with this script's arguments.
set -eu
make --silent

postgres=$(pg_config --bindir)
cluster=$(mktemp -d)
# PostgreSQL refuses to run as root.
if [ "$(id -u)" = 0 ]; then
    chown postgres "$cluster"
    as_owner() { (cd / && setpriv --reuid postgres --regid postgres --clear-groups "$@"); }
else
    as_owner() { "$@"; }
fi
trap 'as_owner "$postgres/pg_ctl" stop -s -m immediate -D "$cluster/data"; rm -rf "$cluster"' EXIT
as_owner "$postgres/initdb" --no-sync -A trust -U depot -D "$cluster/data" >/dev/null
as_owner "$postgres/pg_ctl" start -s -D "$cluster/data" -l "$cluster/log" -o "-k $cluster -h ''"

DATABASE="postgresql:///postgres?user=depot&host=$cluster" mvn "$@" test
