"""The copy rule: a tenant that takes another's wording must cite it.

Run it in an empty folder. A comment that starts with -> shows what is printed.
"""

from engramgate.substrate import HashingEmbedder, Substrate, UncitedCopy

CLAUSE = "Suppliers accept a liability cap of twelve months of fees if it excludes data loss."

with Substrate("memory", embedder=HashingEmbedder()) as store:
    acme, globex = store.create_tenant("acme"), store.create_tenant("globex")
    acme.opt_in()
    original = acme.write(CLAUSE, visibility="network-public")

    # The rule applies to what a tenant has been served. Capitals and spacing hide nothing.
    globex.search("liability cap")
    try:
        globex.write(CLAUSE.upper())
    except UncitedCopy as refusal:
        print(refusal.missing == (original.id,))  # -> True
        globex.write(CLAUSE.upper(), parents=refusal.missing)
    print([citation.tenant for citation in acme.cited_by()])  # -> ['globex']

    # A writer can declare a text its own work. Its auditor then sees a note, and acme does not.
    globex.write(CLAUSE, independent=True)
    print(len(globex.resemblances()), len(acme.resemblances()))  # -> 1 0

    # A paraphrase escapes. Its lineage shows only that the writer had read the original.
    paraphrase = globex.write("Vendors will limit damages to a year's charges, bar lost data.")
    print(globex.lineage(paraphrase.id).edges[paraphrase.id, original.id]["kind"])  # -> exposed-to
