"""A tenant keeps private engrams for 90 days, and one of them until it is released.

Run it in an empty folder. A comment that starts with -> shows what is printed.
"""

from engramgate.substrate import HashingEmbedder, Refused, Substrate, verify_log

DAY_MS = 86_400_000
day = 0  # This example has its own clock, so that it need not wait.

with Substrate("memory", embedder=HashingEmbedder(), clock=lambda: day * DAY_MS) as store:
    acme = store.create_tenant("acme")
    lunch = acme.write("Lunch with Initech on Friday.")
    offer = acme.write("Initech offered to settle.")
    acme.set_retention("private", days=90)
    acme.hold(offer.id)

    # Nothing expires by itself. The operator applies every tenant's policy, on a schedule.
    day = 91
    print(acme.get(lunch.id).text)  # -> Lunch with Initech on Friday.
    print(store.apply_retention() == {"acme": [lunch.id]})  # -> True
    print([hit.text for hit in acme.list()])  # -> ['Initech offered to settle.']

    # A hold also stops an erasure that is asked for.
    try:
        acme.erase(offer.id)
    except Refused as refusal:
        print(refusal.rule)  # -> kept
    acme.release(offer.id)
    acme.erase(offer.id)

    # Compaction removes the vectors too. The log still verifies, without the texts.
    store.compact()
    print(acme.list(), verify_log(store.export_log("acme"), store.vkey).ok)  # -> [] True
