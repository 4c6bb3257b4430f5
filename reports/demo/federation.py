"""The demo's second part: another operator and a witness, each on a loopback server."""

from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from engramgate.reports.demo.story import BUILDER, QUERY, Story
from engramgate.reports.federation_folder import BUNDLE, FORKED_BUNDLE, KEYS, PEER_BUNDLE
from engramgate.substrate import (
    Agent,
    Citation,
    Failure,
    HashingEmbedder,
    Hit,
    Substrate,
    Verification,
    Witness,
    verify_bundle,
)

HOME, PEER, WITNESS = "Harbour", "Upland", "auditor.example/witness"
GROWER = "Tarnwick Orchards"
ADVICE = (
    "Ask the haulier for the trailer's temperature record with every chilled delivery. "
    "Without it, a claim for spoilage rarely succeeds."
)
QUESTION = "proof of spoilage in a chilled delivery"
ADOPTED = "The driver hands over a printout from the cooling unit before we sign for any load."
REPLY = "Our berry contracts now treat a delay of six hours as the loss of the load."
PEER_DIMENSIONS = 192


@dataclass(frozen=True)
class Federation:
    """What the two stores and the witness answered. `keys` are by their files' names."""

    keys: dict[str, str]
    before: list[Hit]
    after: list[Hit]
    grower_saw: list[Hit]
    told_grower: list[Citation]
    told_builder: list[Citation]
    refusals: list[Failure]
    verdict: Verification
    forked: Verification

    def checks(self) -> dict[str, bool]:
        told = [(each.tenant, each.operator) for each in self.told_grower + self.told_builder]
        return {
            "Only what was opened to the other operator crossed to it.": (
                not self.before
                and [hit.tenant for hit in self.after + self.grower_saw] == [GROWER, BUILDER]
            ),
            "Across two operators, each author was told once who cited it.": (
                told == [(BUILDER, HOME), (GROWER, PEER)]
            ),
            "After a change of the operator's key, the witnessed bundle verifies.": self.verdict.ok,
            "The witness refused a second version of that log, whose bundle fails.": (
                bool(self.refusals) and self.forked.rule == "witness"
            ),
        }


def play(story: Story, scratch: Path, out: Path) -> Federation:
    """Goes on from `story` on a copy of its store, at `scratch / HOME`. Leaves bundles in `out`."""
    with ExitStack() as stack:
        home = stack.enter_context(Substrate(scratch / HOME))
        embedder = HashingEmbedder(PEER_DIMENSIONS)
        peer = stack.enter_context(Substrate(scratch / PEER, embedder=embedder))
        witness = Witness(scratch / "witness", WITNESS)
        home.rotate_operator_key()
        home.witnesses.add(
            stack.enter_context(witness.serve([home.current_vkey])).url, witness.vkey
        )
        home.witnesses.cosign()
        home.backup(scratch / "fork")

        home.peers.add(PEER, peer.peers.serve().url, peer.vkey)
        peer.peers.add(HOME, home.peers.serve().url, home.vkey)
        buyer = _seated(home, story.agents[BUILDER])
        builder = _seated(home, next(p for p in story.principals if p.tenant == BUILDER))
        grower = peer.create_tenant(GROWER, principal="manager")

        grower.opt_in()
        grower.write(ADVICE, visibility="network-public")
        before = _foreign(buyer.search(QUESTION, peers=True))
        grower.federate(HOME)
        after = _foreign(buyer.search(QUESTION, peers=True))
        buyer.write(ADOPTED, parents=[hit.id for hit in after])
        home.peers.deliver()

        builder.opt_in()
        builder.federate(PEER)
        if story.derived:
            builder.reclassify(story.derived.id, "network-public")
        grower_saw = _foreign(grower.search(QUERY, peers=True))
        grower.write(REPLY, parents=[hit.id for hit in grower_saw])
        peer.peers.deliver()

        told = grower.cited_by(), builder.cited_by()
        home.export_bundle(BUILDER, out / BUNDLE, open_all=True)
        peer.export_bundle(GROWER, out / PEER_BUNDLE, open_all=True)

        with Substrate(scratch / "fork") as fork:
            _seated(fork, buyer).write(ADOPTED)
            refusals = fork.export_bundle(BUILDER, out / FORKED_BUNDLE)

        verdict, forked = (
            verify_bundle(out / name, home.vkey, peer_keys=[peer.vkey], witnesses=[witness.vkey])
            for name in (BUNDLE, FORKED_BUNDLE)
        )
        keys = dict(zip(KEYS.values(), (home.vkey, peer.vkey, witness.vkey), strict=True))
        return Federation(keys, before, after, grower_saw, *told, refusals, verdict, forked)


def _seated(store: Substrate, agent: Agent) -> Agent:
    return store.agent(agent.tenant, agent.name, agent.key)


def _foreign(hits: list[Hit]) -> list[Hit]:
    return [hit for hit in hits if hit.operator]
