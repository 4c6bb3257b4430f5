#!/bin/sh
# Two operators become peers, and a tenant of one cites a tenant of the other.
# Run it in an empty folder, with `engramgate` on the PATH. Both listen on this machine only.
set -e

# Waits until the last server that was started prints its URL to the log $1.
wait_for() { until grep -qs " at http" "$1"; do kill -0 $!; sleep 0.1; done; }

engramgate store create north --embedder hashing
engramgate store create south --embedder hashing
engramgate store add-tenant north acme --new-key acme.key
engramgate store add-tenant south globex --new-key globex.key

# Each serves its peers: to share its engrams, and to hear of citations and withdrawals.
trap 'kill $north $south; wait $north && wait $south' EXIT
engramgate serve north --peers --peer-port 0 2> north.log &
north=$!; wait_for north.log
engramgate serve south --peers --peer-port 0 2> south.log &
south=$!; wait_for south.log

# Each lists the other by its URL and its first public key.
engramgate store add-peer north south "$(grep -o 'http://.*' south.log)" --vkey south/operator.vkey
engramgate store add-peer south north "$(grep -o 'http://.*' north.log)" --vkey north/operator.vkey

# Nothing of acme's goes to south until acme consents.
engramgate store federate north south --key acme.key
tip=$(engramgate store write north "Copy procurement early." --visibility world-public --key acme.key)

# globex finds the tip and cites it. south tells north, and acme sees the citation.
engramgate store search south "procurement" --peers --key globex.key
engramgate store write south "Add procurement to the offer." --parent "$tip" --key globex.key
engramgate store deliver south
engramgate store citations north --key acme.key
