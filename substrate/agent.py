"""An agent's handle on the store. It holds the agent's key and signs every call."""

from __future__ import annotations

import builtins
import os
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from engramgate.errors import InputError
from engramgate.substrate.errors import Refused
from engramgate.substrate.intents import (
    Intent,
    class_fields,
    listed,
    read_intent,
    role_names,
    search_intent,
    write_intent,
)
from engramgate.substrate.keyfile import KeyFile
from engramgate.substrate.log.identity import Key, check_name
from engramgate.substrate.log.statements import MAX_IDS, Submission
from engramgate.substrate.log.visibility import TIERS, Actor, Tier, Visibility
from engramgate.substrate.pacing import paced
from engramgate.substrate.records import Citation, Hit, Hits, Origin, Policies, Receipt, Resemblance
from engramgate.substrate.signer import Signer
from engramgate.substrate.step import Step, only_hit
from engramgate.substrate.workspace import Workspace

if TYPE_CHECKING:
    import networkx as nx


class Agent(Workspace):
    """One agent of one tenant. It holds the agent's key, and every read and write is logged.

    Get one from `Substrate.create_tenant`, `Agent.add_agent` or `Substrate.load_agent`. `name` and
    `tenant` are its names, and `qnft` and `tenant_qnft` its public identifiers. The store does not
    keep the key: call `save_key`, or you cannot act as this agent after a restart.

    A call that changes something returns a `Receipt`. One that the agent has no right to make
    raises `Refused`. A publisher is a principal, or an agent that was granted `may_publish`.

    With `peers=True`, a read also goes to the other operators that the store lists.
    """

    def __init__(self, signer: Signer, tenant: str, actor: Actor) -> None:
        self.tenant, self.tenant_qnft = tenant, actor.tenant
        self.name, self.qnft = actor.name, actor.qnft
        self._signer = signer
        self._last_step: str | None = None

    def __repr__(self) -> str:
        return f"Agent(tenant={self.tenant!r}, name={self.name!r})"

    # Writing

    def write(
        self,
        text: str,
        *,
        visibility: Visibility = "private",
        roles: Iterable[str] = (),
        parents: Iterable[str] = (),
        source: str | None = None,
        origin: Origin | None = None,
        independent: bool = False,
    ) -> Receipt:
        """Stores an engram, whose id is the receipt's. Only a publisher may name a public class.

        `roles` narrows a tenant-shared engram to the members that have one of them. `parents` are
        the engrams that it cites: each must be this agent's own, or have been served to it.
        `origin` says where the knowledge came from, and `source` is short for an origin with only a
        source.

        An uncited copy of another tenant's engram raises `UncitedCopy`. `independent` declares that
        the text is the writer's own work. It is then accepted, and the resemblance is noted.
        """
        return self._send(
            write_intent(
                text, visibility, roles, parents, source, origin=origin, independent=independent
            )
        )

    def write_many(
        self,
        texts: Iterable[str],
        *,
        visibility: Visibility = "private",
        roles: Iterable[str] = (),
        source: str | None = None,
        origin: Origin | None = None,
        independent: bool = False,
    ) -> builtins.list[Receipt]:
        """Like `write`, for up to 10,000 texts in one transaction: all of them, or none."""
        if isinstance(texts, str):
            raise InputError("texts must be a list of strings")
        roles = role_names(roles)
        intents = [
            write_intent(
                text, visibility, roles, (), source, origin=origin, independent=independent
            )
            for text in paced(texts, 64)
        ]
        return [outcome.receipt for outcome in self._signer.send(intents)]

    def consolidate(
        self,
        ids: Iterable[str],
        text: str,
        *,
        reason: str,
        visibility: Visibility = "private",
        roles: Iterable[str] = (),
        independent: bool = False,
        peers: bool = False,
    ) -> Receipt:
        """Writes one engram that cites all of `ids`, which stay. Its readers see `reason` too."""
        parents = listed(ids, "ids")
        if not parents or not reason:
            raise InputError("a consolidation needs the engrams that it is made from, and a reason")
        for parent in parents:
            if self.get(parent, peers=peers) is None:
                raise Refused("parent", f"there is no engram {parent} to consolidate")
        return self._send(
            write_intent(text, visibility, roles, parents, reason=reason, independent=independent)
        )

    def reclassify(self, id: str, visibility: Visibility, *, roles: Iterable[str] = ()) -> Receipt:
        """Promotes or demotes an engram. Its author may, or a publisher who can read it.

        Only a publisher may name a public class, and the receipt then points at the tenant's
        consent in its log. A demotion stops later reads. What was served may still be cited.
        """
        return self._say("reclassification", {"engram": id} | class_fields(visibility, roles))

    def erase(self, *ids: str) -> Receipt:
        """Destroys these engrams or steps: all of them, or none. The author may, or a principal.

        An engram loses its text, key, origin and salt, and a step its reasoning and event. The log
        keeps their commitments, so it still verifies. A vector can stay until `Substrate.compact`.
        """
        named = listed(ids, "ids")
        steps = self._signer.desk.steps_among(self.tenant_qnft, named)
        body = {"engrams": [id for id in named if id not in steps]}
        return self._say("erasure", body | ({"steps": sorted(steps)} if steps else {}))

    def step(
        self, reasoning: str, *, cause: Step | str | None = None, event: str | None = None
    ) -> Step:
        """Logs a reasoning step. What the `Step` then writes cites all that it has retrieved.

        It is linked to this handle's step before it. What led to it is `cause`, a step of any agent
        of the tenant or its id, or an outside `event` such as "ticket 7 was opened".
        """
        content = {"text": reasoning} | ({} if event is None else {"event": event})
        link = {} if cause is None else {"cause": cause.id if isinstance(cause, Step) else cause}
        with self._signer.lock:
            intent = Intent("step", {"previous": self._last_step, **link}, content)
            self._last_step = self._send(intent).id
            return Step(self._signer, self._last_step)

    # Reading

    def search(
        self,
        query: str,
        k: int = 10,
        *,
        own_tenant: bool = False,
        tags: Iterable[str] = (),
        min_score: float | None = None,
        peers: bool = False,
    ) -> Hits:
        """The `k` nearest engrams that this agent may read, in any tenant, best first.

        `own_tenant`, `tags` (a hit has all of them) and `min_score` narrow the search, which then
        gives the `k` nearest of what is left. If a peer fails, the result is `partial`.
        """
        return self._hits(search_intent(query, k, own_tenant, tags, min_score, peers))

    def get(self, id: str, *, peers: bool = False) -> Hit | None:
        """The engram with this id. None for one that is missing and one that is forbidden, alike.

        Raises `PeerError` if it was not found and a peer that may have it failed.
        """
        return only_hit(self._hits(read_intent("get", {"id": id}, peers=peers)))

    def list(self) -> builtins.list[Hit]:
        """All of its own tenant's current engrams that this agent may read, oldest first."""
        hits: builtins.list[Hit] = []
        while True:
            request = {"limit": MAX_IDS, "after": hits[-1].id if hits else None}
            page = self._send(read_intent("list", request)).hits
            hits += page
            if len(page) < MAX_IDS:
                return hits

    def cited_by(self, *, retrievals: bool = False) -> builtins.list[Citation]:
        """Other tenants' citations of this tenant's engrams that this agent may read, oldest first.

        They come from the operator's notices in this tenant's log. Once an engram is withdrawn,
        only each tenant's first later citation is told. Once it is erased, none is. A citation by a
        peer's tenant is always told.

        `retrievals` adds other tenants' steps that were served an engram and did not cite it. These
        are not in the log, so they rest on the operator's word. Reads outside a step are never
        shown, and nor are those made while the store had format 1.
        """
        return [*self._ask("citations", **({"retrievals": True} if retrievals else {}))]

    def resemblances(self) -> builtins.list[Resemblance]:
        """This tenant's engrams that were accepted, though worded like another's and not citing it.

        Only those that this agent may know of are listed. The original's owner is told nothing, as
        that would reveal the new text.
        """
        return [*self._ask("resemblances")]

    def lineage(self, id: str, *, peers: bool = False) -> nx.DiGraph[str]:
        """An engram's ancestry, as a networkx graph without texts. Empty if it may not be read.

        An edge of `kind` "cited" runs from an engram to a parent. One of `kind` "exposed-to" runs
        to something that its author had been served and did not cite, and is shown only for this
        tenant's engrams. Past 20,000 exposures the rest are left out, and
        `graph.graph["truncated"]` is true. With `peers`, `graph.graph["failures"]` names the peers
        that failed.

        A node is an engram's id. It has `tenant`, `author`, `tenant_qnft`, `author_qnft`,
        `visibility` and `time_ms`, and a peer's also has `operator` and `operator_key`. A node that
        this agent may not read has only `withheld` and `erased`, and its edges skip to the nearest
        ancestors that the agent may read.
        """
        [outcome] = self._signer.send([read_intent("lineage", {"id": id}, peers=peers)])
        graph: nx.DiGraph[str] = outcome.answer
        if peers:
            graph.graph["failures"] = outcome.receipt.failures
        return graph

    def origins(self, id: str, *, peers: bool = False) -> Hits:
        """An engram's earliest ancestors that this agent may read, each with its `origin`."""
        return self._hits(read_intent("origins", {"id": id}, peers=peers))

    # What the tenant keeps

    def set_retention(self, visibility: Visibility, days: int | None) -> Receipt:
        """Lets `Substrate.apply_retention` erase a class after so many days. For a principal.

        With None for `days`, the class is kept again.
        """
        policy = {
            "visibility_class": class_fields(visibility, ())["visibility_class"],
            "days": days,
        }
        return self._say("retention", policy)

    def hold(self, *ids: str) -> Receipt:
        """Keeps these engrams from every kind of erasure until `release`. For a principal.

        A hold also keeps the reasoning that wrote the engram, and blocks `erase_tenant`.
        """
        return self._say("hold", {"engrams": listed(ids, "ids"), "held": True})

    def release(self, *ids: str) -> Receipt:
        """Ends the holds on these engrams. For a principal."""
        return self._say("hold", {"engrams": listed(ids, "ids"), "held": False})

    def policies(self) -> Policies:
        """What the tenant has decided: its opt-in, retention, keeper and peers."""
        policies: Policies = self._ask("policies")
        return policies

    def holds(self) -> builtins.list[str]:
        """The ids of the held engrams that this agent may read, or for a principal of them all."""
        return [*self._ask("holds")]

    def erase_tenant(self) -> Receipt:
        """Destroys all of the tenant's engrams and reasoning. For a principal.

        The tenant's log, its name and its agents stay.
        """
        return self._say("tenant-erasure", {})

    # The tenant's agents and policy

    def name_keeper(self, name: str) -> Receipt:
        """Makes the named agent the only writer of `conventions:` facts. For a principal."""
        return self._say("keeper", {"agent": self._signer.actor(self.tenant, name).qnft})

    def opt_in(self) -> Receipt:
        """Opens the tenant's network-public engrams to the other tenants. For a principal."""
        return self._say("policy", {"opted_in": True})

    def opt_out(self) -> Receipt:
        """Closes the tenant's network-public engrams to the other tenants. For a principal."""
        return self._say("policy", {"opted_in": False})

    def federate(self, peer: str) -> Receipt:
        """Lets a peer's tenants read what this store's other tenants may. For a principal.

        `peer` is the other operator's name in this store's list, or its verifier key.
        """
        return self._federation(peer, True)

    def unfederate(self, peer: str) -> Receipt:
        """Withdraws the consent that `federate` gave. For a principal."""
        return self._federation(peer, False)

    def add_agent(
        self,
        name: str,
        *,
        tier: Tier = "member",
        roles: Iterable[str] = (),
        may_publish: bool = False,
    ) -> Agent:
        """Adds an agent to the tenant with a new key, and returns it. For a principal.

        `tier` is "principal", "internal" (which reads the tenant's private engrams) or "member".
        Call `save_key` on the result. For an agent that makes its own key, use `grant`.
        """
        desk, entropy = self._signer.desk, self._signer.entropy
        if self._has_colleague(name):
            raise Refused("actor", f"tenant {self.tenant!r} already has an agent named {name!r}")
        key = Key.generate(entropy)
        self.grant(name, key.public, tier=tier, roles=roles, may_publish=may_publish)
        actor = self._signer.actor(self.tenant, name)
        return Agent(Signer(desk, actor, key, entropy), self.tenant, actor)

    def grant(
        self,
        name: str,
        public_key: str,
        *,
        tier: Tier = "member",
        roles: Iterable[str] = (),
        may_publish: bool = False,
    ) -> Receipt:
        """Adds an agent by its public key, in hex. For a principal.

        If the agent exists, this replaces its key and all of its rights.
        """
        if tier not in TIERS:
            raise InputError(f"tier is one of {', '.join(TIERS)}, not {tier!r}")
        agent = {"name": check_name(name, "the agent's"), "cause": "", "key": public_key}
        rights = {"tier": tier, "roles": role_names(roles), "may_publish": may_publish}
        return self._say("grant", agent | rights)

    def revoke(self, name: str) -> Receipt:
        """Ends an agent's key. A principal may, or the agent itself. The last principal stays.

        What the key signed before stays valid.
        """
        return self._say("revocation", {"agent": self._signer.actor(self.tenant, name).qnft})

    # Keys

    @property
    def key(self) -> Key:
        """The agent's signing key. `key.public` is what `grant` takes."""
        return self._signer.key

    def rotate_key(self, key: Key | None = None) -> Receipt:
        """Moves to `key`, or to a new one. The old key stops working, so call `save_key` next."""
        key = key or Key.generate(self._signer.entropy)
        with self._signer.lock:
            receipt = self._say("rotation", {"key": key.public})
            self._signer.key = key
        return receipt

    def save_key(self, path: str | os.PathLike[str]) -> None:
        """Writes a file for `Substrate.load_agent`, readable by its owner only."""
        KeyFile(self.key, self.tenant, self.name).save(Path(path))

    # Signing now, to submit later

    def draft_write(
        self,
        text: str,
        *,
        visibility: Visibility = "private",
        roles: Iterable[str] = (),
        parents: Iterable[str] = (),
        source: str | None = None,
        independent: bool = False,
    ) -> Submission:
        """Signs a write for `Substrate.submit`, which may be retried. Nothing is logged yet.

        It must be this agent's next statement.
        """
        return self._signer.draft(
            write_intent(text, visibility, roles, parents, source, independent=independent)
        )

    def draft_search(self, query: str, k: int = 10) -> Submission:
        """Like `draft_write`, for a search, whose hits come in the receipt.

        The log commits to a query and does not keep it. Keep the submission to prove what was
        asked.
        """
        return self._signer.draft(read_intent("search", {"query": query, "k": k}))

    def _has_colleague(self, name: str) -> bool:
        found = self._signer.desk.actor_named(self.tenant_qnft, check_name(name, "the agent's"))
        return found is not None

    def _federation(self, peer: str, consents: bool) -> Receipt:
        operator = self._signer.desk.peer_key(peer)
        return self._say("federation", {"operator": operator, "consents": consents})

    def _hits(self, intent: Intent) -> Hits:
        receipt = self._send(intent)
        return Hits(receipt.hits, receipt.failures)

    def _say(self, type: str, body: dict[str, Any]) -> Receipt:
        return self._send(Intent(type, body))
