#!/bin/sh
# A witness cosigns a store's logs, so that the operator cannot fork one unseen.
# Run it in an empty folder, with `engramgate` on the PATH. It listens on this machine only.
set -e

engramgate store create memory --embedder hashing
engramgate store add-tenant memory acme --new-key acme.key

# A tenant or an auditor runs the witness. It prints its URL once it listens.
engramgate witness init notary audit.example/witness
engramgate witness serve notary --operator-key memory/operator.vkey --port 0 2> notary.log &
trap 'kill $!; wait $!' EXIT
until grep -qs " at http" notary.log; do kill -0 $!; sleep 0.1; done

# The operator lists it and asks it to cosign. A running `serve` would ask every minute.
engramgate store add-witness memory "$(grep -o 'http://.*' notary.log)" --vkey notary/witness.vkey
engramgate store cosign memory

# An auditor requires the cosignature, and the witness shows what it has seen.
engramgate export memory acme --out bundle
engramgate verify bundle --key memory/operator.vkey --witness notary/witness.vkey
engramgate witness status notary

# After a rotation, the witness must be restarted with the current key. Auditors keep the first.
engramgate store rotate-operator-key memory
engramgate store operator-key memory --current > current.vkey
