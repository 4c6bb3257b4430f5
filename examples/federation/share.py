"""Two operators federate: North's tenant Acme shares an engram, and South's Globex builds on it.

Run `python share.py` in an empty folder. The comment after each `print` is what it prints.
"""

from engramgate.substrate import HashingEmbedder, Substrate, match_citations, verify_bundle

# Each operator keeps its own store, key and embedder.
with (
    Substrate("north", embedder=HashingEmbedder(256)) as north,
    Substrate("south", embedder=HashingEmbedder(384)) as south,
):
    # Each lists the other, by URL and first key. Nothing goes to or comes from anyone else.
    # serve(host, port) listens on loopback by default. Between machines, put a TLS proxy in front
    # and list its https URL. SSL_CERT_FILE names a private certificate authority.
    north.peers.add("south", south.peers.serve().url, south.vkey)
    south.peers.add("north", north.peers.serve().url, north.vkey)

    # The owner consents to one operator at a time. That operator's tenants may then read what
    # North's other tenants may. So a network-public engram also needs the opt-in, and even a
    # world-public one needs the consent.
    ada = north.create_tenant("acme", principal="ada")
    ada.opt_in()
    ada.federate("south")
    tip = ada.write("Renewals stall when procurement is left out", visibility="network-public")

    # Any agent may pass peers=True to search, get, lineage, origins or consolidate. Its log
    # records which operators were asked. South checks each hit's proof, embeds the text itself and
    # ranks it among its own. North's embedder only picks the candidates.
    gil = south.create_tenant("globex", principal="gil")
    with gil.step("Why do renewals stall?") as step:
        hits = step.search("renewals", peers=True)
        step.write("Copy procurement on every offer")
    print(hits[0].author, hits[0].operator)  # ada north

    # If a peer fails, a search is partial and names it in hits.failures. A lineage names it in
    # graph.graph["failures"], and a get that finds nothing raises PeerError. Without peers=True,
    # a lineage ends at the engrams that South has already been given.
    print(hits.partial)  # False

    # A citation never waits for the peer. Its notice waits in an outbox, and an open store retries
    # until the peer has logged it. What a process leaves unsent goes when the store is next opened,
    # or within a minute where `engramgate serve` runs. deliver() sends it at once.
    south.peers.deliver()
    print(ada.cited_by()[0].operator)  # south

    # Globex's bundle holds North's proofs, so it verifies offline, given North's key.
    south.export_bundle("globex", "globex")
    print(verify_bundle("globex", south.vkey, peer_keys=[north.vkey]).ok)  # True

    # A peer could report a citation that was never made, hold a notice back, or serve an engram
    # whose consent was withdrawn. Matching the two tenants' bundles shows false citations and stale
    # consents, and counts the notices that are outstanding.
    north.export_bundle("acme", "acme")
    print(match_citations("globex", "acme", south.vkey, peer_keys=[north.vkey]).matched)  # 1

    # After a demotion, opt-out, unfederate or erasure, North gives the engram out no more. South
    # asks again for every read, so its agents stop getting the text at once.
    ada.erase(tip.id)
    print(gil.get(tip.id, peers=True))  # None

# South keeps a copy of each hit, for lineage and to notice uncited copies. It destroys the text
# when told of an erasure, and all of North's texts if it takes North off its list. If an engram is
# withdrawn and shared again, only the agents that were served it are checked for copying it, until
# South is given it anew.
#
# A withdrawal does not reach:
# - a peer that is down, until it is back, or one that you have taken off your list;
# - a peer that first got the engram after the backup that you restored, unless it cites it later;
# - a peer's backups, or a peer that keeps what it should destroy;
# - what its agents have already read, and whatever they wrote from it;
# - the proofs in its tenants' bundles, which hold names and ids but no text.
#
# What a peer learns:
# - From a search: the query, k, the tags, the time and your address, but no tenant or agent.
# - From a get, lineage or origins: the id. It goes to every peer, unless the reader may see whose
#   it is. So do the ids of unknown parents of a peer's engram.
# - From a citation: the names of the tenant and the agent, the ids of the write and its step, and
#   its place in the log, but no text.
# - From an engram that you share: all that was written with it, such as its source and metadata,
#   and the entries of the owner's log that prove it.
# - From a withdrawal: the engram's id, the entry's place in the log, and whether it was an erasure.
