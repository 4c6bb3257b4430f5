#!/bin/sh
# Two tenants in one store: sharing, citing, facts, retention and keys.
# Run it in an empty folder, with `engramgate` on the PATH. It needs no network.
set -e

# Each tenant starts with one agent, its principal. globex adds a second.
engramgate store create memory --embedder hashing
engramgate store add-tenant memory acme --new-key acme.key
engramgate store add-tenant memory globex --new-key globex.key
engramgate store add-agent memory buyer --key globex.key --new-key buyer.key

# acme imports private notes, and publishes one clause.
printf 'Topic,Body\nclaims,We would settle for two million.\n' > notes.csv
engramgate store import memory notes.csv --text-column Body --key acme.key
clause=$(engramgate store write memory "Cap liability at a year of fees." --key acme.key)
engramgate store opt-in memory --key acme.key
engramgate store promote memory "$clause" --to network-public --key acme.key

# globex finds the clause and builds on it, and acme sees that.
engramgate store search memory "liability" --key buyer.key
draft=$(engramgate store write memory "Ask for 18 months." --parent "$clause" --key buyer.key)
engramgate store lineage memory "$draft" --key buyer.key
engramgate store citations memory --key acme.key

# A fact is an engram with a name. A secret comes from stdin, to stay out of the process list.
engramgate store store-fact memory embryo:purpose "Cite your sources." --operator
engramgate store store-fact memory sprint:goal "Sign by May." --key globex.key
echo not-a-real-token | engramgate store store-fact memory secrets:agent:buyer:crm --key buyer.key
engramgate store wake memory --key buyer.key

# globex keeps private engrams for 90 days, and the draft until it is released.
engramgate store retention memory private --days 90 --key globex.key
engramgate store hold memory "$draft" --key globex.key
engramgate store expire memory --dry-run

# The buyer changes its key. acme keeps a checkpoint, for a later `verify --since`.
engramgate store rotate memory --key buyer.key
engramgate store checkpoint memory acme > acme.checkpoint
engramgate store log memory acme
