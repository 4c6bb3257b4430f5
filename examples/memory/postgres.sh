#!/bin/sh
# Makes a store in an empty PostgreSQL database, moves it to a folder, and moves it back.
# Install engramgate with its postgres extra, and run this in an empty folder:
#
#   sh postgres.sh postgresql://engramgate@db.example.com/memory
#
# The database must use UTF8. The store needs no extension and no superuser.
#
# Password  Put it in ~/.pgpass or PGPASSWORD, as a URL shows in the list of processes.
#           In a URL, write @ / ? and % as %40 %2F %3F and %25.
# Network   Add ?sslmode=verify-full to the URL.
# Schema    The tables go in the schema engramgate, or in the role's usual one if it may not
#           create that. To choose, add ?options=-csearch_path%3DNAME.
# Standbys  Name them all, as in postgresql://user@one:5432,two:5432/memory. The store uses
#           whichever is the primary, also to read. Promoting one is your job.
# Pooler    It must be in session mode. Each process opens up to 20 connections.
# Time      Entries are dated by the database server's clock.
set -e
STORE=$1

# The operator's key is never in the database. `create` makes this file if it is missing.
# Give each store a key of its own, and back it up: nothing can replace it.
# After `store rotate-operator-key`, copy the new file to every other host. Until then such a host
# serves on, but cannot sign checkpoints, notices, new tenants, lists of roles or answers to peers.
export ENGRAMGATE_OPERATOR_KEY="$PWD/operator.key"

engramgate store create "$STORE" --embedder hashing
engramgate store add-tenant "$STORE" acme --new-key acme.key

# Any number of hosts can run `engramgate serve "$STORE" --http`, and all take this token.
# Each needs the key files at the same paths.
engramgate token add "$STORE" --key acme.key > acme.token

# A move closes its source, copies and compares every row, and only then opens its target.
# If it stops, run it again, or open the source again with `store move SOURCE --abandon`.
# The target must be empty, or be what this store left behind in an earlier move.
engramgate store move "$STORE" folder
engramgate store move folder "$STORE"

# The closed source keeps every text, where no erasure reaches. Delete it once you are content,
# but keep any agents' key files in it: tokens name them by their old paths.
engramgate store tenants "$STORE"  # -> acme
