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
    """Get one from `Substrate.create_tenant`, `Agent.add_agent` or `Substrate.load_agent`."""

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
        """`parents` are the engrams that informed it; `source` names an outside origin.

        `independent` declares that it copies no other tenant's engram, whatever it resembles.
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
        """Up to 10,000 writes in one transaction: all of them, or none."""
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
        """Derives one engram from several, which stay. Its readers see `reason` too."""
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
        """Promotes or demotes an engram. The receipt points at the tenant's consent in its log."""
        return self._say("reclassification", {"engram": id} | class_fields(visibility, roles))

    def erase(self, *ids: str) -> Receipt:
        """Destroys these engrams' texts, or these steps' reasoning. The log keeps commitments."""
        named = listed(ids, "ids")
        steps = self._signer.desk.steps_among(self.tenant_qnft, named)
        body = {"engrams": [id for id in named if id not in steps]}
        return self._say("erasure", body | ({"steps": sorted(steps)} if steps else {}))

    def step(
        self, reasoning: str, *, cause: Step | str | None = None, event: str | None = None
    ) -> Step:
        """Logs a reasoning step, linked to this handle's step before it.

        What led to it is `cause`, a step of any agent of the tenant, or an outside `event`.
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
        """The k nearest of all that this agent may see, in any tenant.

        Or of those alone that are its own tenant's, have all of `tags`, or reach `min_score`.
        With `peers`, here and in the other reads, the request also goes to the listed operators.
        """
        return self._hits(search_intent(query, k, own_tenant, tags, min_score, peers))

    def get(self, id: str, *, peers: bool = False) -> Hit | None:
        """None for an engram that is missing and for one that is forbidden, alike."""
        return only_hit(self._hits(read_intent("get", {"id": id}, peers=peers)))

    def list(self) -> builtins.list[Hit]:
        """All of its own tenant's engrams that this agent may see, oldest first."""
        hits: builtins.list[Hit] = []
        while True:
            request = {"limit": MAX_IDS, "after": hits[-1].id if hits else None}
            page = self._send(read_intent("list", request)).hits
            hits += page
            if len(page) < MAX_IDS:
                return hits

    def cited_by(self, *, retrievals: bool = False) -> builtins.list[Citation]:
        """Other tenants' citations of those of this tenant's engrams that this agent may see.

        With `retrievals`, also their steps that were served such an engram and wrote nothing.
        """
        return [*self._ask("citations", **({"retrievals": True} if retrievals else {}))]

    def resemblances(self) -> builtins.list[Resemblance]:
        """The operator's notes on those of this tenant's engrams that this agent may know of."""
        return [*self._ask("resemblances")]

    def lineage(self, id: str, *, peers: bool = False) -> nx.DiGraph[str]:
        """Edges run from an engram to what it `cited` or was `exposed-to`. It holds no texts."""
        [outcome] = self._signer.send([read_intent("lineage", {"id": id}, peers=peers)])
        graph: nx.DiGraph[str] = outcome.answer
        if peers:
            graph.graph["failures"] = outcome.receipt.failures
        return graph

    def origins(self, id: str, *, peers: bool = False) -> Hits:
        """The earliest of its ancestors that this agent may see, each with its `origin`."""
        return self._hits(read_intent("origins", {"id": id}, peers=peers))

    # What the tenant keeps

    def set_retention(self, visibility: Visibility, days: int | None) -> Receipt:
        """Lets `Substrate.apply_retention` erase this class after so many days. None ends that."""
        policy = {
            "visibility_class": class_fields(visibility, ())["visibility_class"],
            "days": days,
        }
        return self._say("retention", policy)

    def hold(self, *ids: str) -> Receipt:
        """Keeps these engrams from every kind of erasure until they are released."""
        return self._say("hold", {"engrams": listed(ids, "ids"), "held": True})

    def release(self, *ids: str) -> Receipt:
        return self._say("hold", {"engrams": listed(ids, "ids"), "held": False})

    def policies(self) -> Policies:
        policies: Policies = self._ask("policies")
        return policies

    def holds(self) -> builtins.list[str]:
        """The ids of the held engrams that this agent may know of, oldest first."""
        return [*self._ask("holds")]

    def erase_tenant(self) -> Receipt:
        """Destroys all of the tenant's texts and reasoning. Its log, name and agents stay."""
        return self._say("tenant-erasure", {})

    # The tenant's agents and policy

    def name_keeper(self, name: str) -> Receipt:
        """Makes this agent the only writer of `conventions:`."""
        return self._say("keeper", {"agent": self._signer.actor(self.tenant, name).qnft})

    def opt_in(self) -> Receipt:
        """Opens the tenant's network-public engrams to the other tenants."""
        return self._say("policy", {"opted_in": True})

    def opt_out(self) -> Receipt:
        return self._say("policy", {"opted_in": False})

    def federate(self, peer: str) -> Receipt:
        """Lets another operator's tenants read what this operator's other tenants may.

        `peer` is its name in this store's list, or its verifier key.
        """
        return self._federation(peer, True)

    def unfederate(self, peer: str) -> Receipt:
        return self._federation(peer, False)

    def add_agent(
        self,
        name: str,
        *,
        tier: Tier = "member",
        roles: Iterable[str] = (),
        may_publish: bool = False,
    ) -> Agent:
        """Makes a key here and grants it. For an agent that makes its own key, use `grant`."""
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
        """Registers an agent, or replaces the key and all the rights of one that exists."""
        if tier not in TIERS:
            raise InputError(f"tier is one of {', '.join(TIERS)}, not {tier!r}")
        agent = {"name": check_name(name, "the agent's"), "cause": "", "key": public_key}
        rights = {"tier": tier, "roles": role_names(roles), "may_publish": may_publish}
        return self._say("grant", agent | rights)

    def revoke(self, name: str) -> Receipt:
        """Ends an agent's key. What it signed before stays valid."""
        return self._say("revocation", {"agent": self._signer.actor(self.tenant, name).qnft})

    # Keys

    @property
    def key(self) -> Key:
        return self._signer.key

    def rotate_key(self, key: Key | None = None) -> Receipt:
        """The old key stops working at this entry. Save the new one."""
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
        """For `Substrate.submit`, which may be retried. It must be this agent's next statement."""
        return self._signer.draft(
            write_intent(text, visibility, roles, parents, source, independent=independent)
        )

    def draft_search(self, query: str, k: int = 10) -> Submission:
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
