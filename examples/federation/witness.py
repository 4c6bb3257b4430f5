"""A witness cosigns a tenant's log, and an auditor requires that cosignature.

Run `python witness.py` in an empty folder. The comment after each `print` is what it prints.
"""

from engramgate.substrate import HashingEmbedder, Substrate, Witness, verify_bundle

# A tenant or an auditor runs this, on a machine of its own. The name makes a new witness, and
# Witness("witness") opens it again. It learns each log's origin (which holds the tenant's QNFT),
# size and root, and sees no entry.
witness = Witness("witness", "auditor.example/witness")

# This witness takes any log of the operators whose keys it is given. Most others need each log's
# origin registered, with the operator's current_vkey; the failure's message gives both.
with Substrate("store", embedder=HashingEmbedder()) as store, witness.serve([store.vkey]) as at:
    # Remove the witnesses from a copy of a store before you try things on it. Once they have
    # cosigned the copy's log, they refuse the real one for good.
    store.witnesses.add(at.url, witness.vkey)
    acme = store.create_tenant("acme")

    # No write waits for a witness. cosign() asks each about every log that has grown, and returns
    # the failures. `engramgate serve` calls it every minute. The last cosignature of each hour is
    # kept and goes into bundles, to show by when each part of the log existed.
    print(store.witnesses.cosign())  # []

    # An export asks the witnesses too. If one fails, it is returned and the bundle still written.
    acme.write("A note")
    print(store.export_bundle("acme", "bundle"))  # []

# The whole log must be cosigned, as a fork can show the cosignatures of the part that it shares.
# An old bundle stays valid, so check that verdict.witnessed_ms is as recent as you expect.
verdict = verify_bundle("bundle", store.vkey, witnesses=[witness.vkey])
print(verdict.ok, verdict.witnessed)  # True 2

# A witness cosigns the first version of a log that it is shown. An operator that never asks it is
# not caught forking, but its bundles fail.
unasked = Witness("unasked", "regulator.example/witness")
both = [witness.vkey, unasked.vkey]
print(verify_bundle("bundle", store.vkey, witnesses=both).rule)  # witness

# Cosignatures do not cover a bundle's excerpts of other tenants' logs. To check those, match it
# with the owner's bundle, and verify that one with witnesses too.
