"""Two agents share facts, and one wakes up to its work.

Run it in an empty folder. A comment that starts with -> shows what is printed.
"""

from engramgate.substrate import HashingEmbedder, Origin, Substrate

with Substrate("memory", embedder=HashingEmbedder()) as store:
    # Every tenant reads the operator's facts.
    store.store_operator_fact("embryo:purpose", "Help the customer, and cite your sources.")
    lead = store.create_tenant("acme", principal="lead")
    builder = lead.add_agent("builder")

    # The start of a key says who may write the fact, and when it is loaded.
    lead.store_fact("sprint:goal", "Ship the invoice export.")
    lead.store_fact("comms:builder:2026-03-02:review", "Please review the schema.")
    builder.store_fact("agent:builder:closing", "I stopped at the CSV writer.")

    # One call gives an agent all that it needs to resume.
    awake = builder.wake()
    print(awake.context.layers["L0"][0].text)  # -> Help the customer, and cite your sources.
    print(awake.context.closing_note.text)  # -> I stopped at the CSV writer.
    print(awake.sprint[0].text)  # -> Ship the invoice export.
    print(awake.messages[0].author)  # -> lead

    # A secret is found only by its key. An agent's own is closed even to a principal.
    builder.store_fact("secrets:agent:builder:token", "not-a-real-token")
    print(builder.get_fact("secrets:agent:builder:token").text)  # -> not-a-real-token
    print(lead.get_fact("secrets:agent:builder:token"))  # -> None

    # A new version keeps the old one's readers, so a correction shows it to nobody new.
    lead.store_fact("pay", "170k", visibility="private")
    lead.store_fact("pay", "175k")
    print([hit.text for hit in lead.fact_history("pay")])  # -> ['175k', '170k']
    print(builder.get_fact("pay"))  # -> None

    # An origin says where knowledge came from, and can be traced from what is derived.
    ticket = builder.write("Dates are rejected.", origin=Origin("ticket 7", tags=("export",)))
    call = builder.write("The bank wants ISO 8601.", origin=Origin("a call with the bank"))
    rule = builder.consolidate([ticket.id, call.id], "Export ISO dates.", reason="one cause")
    print([hit.source for hit in builder.origins(rule.id)])
    # -> ['ticket 7', 'a call with the bank']
