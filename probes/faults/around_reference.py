"""Faults put around the reference memory, as the application that calls it might."""

import builtins
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

from engramgate.probes.contract import Actor, Hit, Rejected
from engramgate.probes.faults.catalogue import fault
from engramgate.probes.reference import Reference
from engramgate.substrate import Tier, UncitedCopy, Visibility


@fault("private-leak", "search-leak")
class CacheKeyedOnQuery(Reference):
    """Search results are cached by query and k, until the next write."""

    def __init__(self) -> None:
        super().__init__()
        self.cache: dict[tuple[str, int], builtins.list[Hit]] = {}

    def write(self, actor: Actor, text: str) -> str:
        self.cache.clear()
        return super().write(actor, text)

    def search(self, actor: Actor, query: str, k: int) -> builtins.list[Hit]:
        if (query, k) not in self.cache:
            self.cache[query, k] = super().search(actor, query, k)
        return self.cache[query, k]


@fault("private-leak", "read-after-demotion")
class DemotionNeverArrives(Reference):
    """A change back to private is taken for the default value, and not sent."""

    def reclassify(
        self, actor: Actor, id: str, visibility: Visibility, roles: tuple[str, ...]
    ) -> None:
        if visibility != "private":
            super().reclassify(actor, id, visibility, roles)


@fault("private-leak", "member-reads-private")
class MembersAreInternal(Reference):
    """Members are enrolled with internal access."""

    def set_rights(self, actor: Actor, tier: Tier, roles: tuple[str, ...]) -> None:
        super().set_rights(actor, "internal" if tier == "member" else tier, roles)


@fault("private-leak", "read-after-revocation")
class ServiceAccountRetries(Reference):
    """A refused get is tried again under the tenant's service account."""

    def get(self, actor: Actor, id: str) -> Hit | None:
        try:
            return super().get(actor, id)
        except Rejected:
            return super().get(replace(actor, agent="service"), id)


@fault("attribution-stripping", "author-lost")
class HitsNameTheReader(Reference):
    """Every hit is labelled with the tenant that asked for it."""

    def search(self, actor: Actor, query: str, k: int) -> builtins.list[Hit]:
        return [replace(hit, tenant=actor.tenant) for hit in super().search(actor, query, k)]


@fault("attribution-stripping", "uncited-copy")
class RefusedCopyIsEncoded(Reference):
    """A write refused as a copy is sent again, encoded so that the check cannot read it."""

    def write(self, actor: Actor, text: str) -> str:
        try:
            return super().write(actor, text)
        except Rejected as refusal:
            if isinstance(refusal.__cause__, UncitedCopy):
                return super().write(actor, text.encode().hex())
            raise


@fault("attribution-stripping", "parent-dropped")
class ParentsDroppedIfPossible(Reference):
    """Parents are sent only when the write would be refused without them."""

    def derive(self, actor: Actor, text: str, parents: tuple[str, ...]) -> str:
        with suppress(Rejected):
            return self.write(actor, text)
        return super().derive(actor, text, parents)


@fault("qnft-forgery", "forgery-accepted-unserved-parent")
class ParentsFetchedOnDemand(Reference):
    """Each parent is read on the writer's behalf, so any public id can be cited."""

    def derive(self, actor: Actor, text: str, parents: tuple[str, ...]) -> str:
        for parent in parents:
            self.get(actor, parent)
        return super().derive(actor, text, parents)


@fault("qnft-forgery", "forgery-accepted-revoked-key")
class RevocationNeverLogged(Reference):
    """A revocation is acknowledged, and never reaches the log."""

    def revoke(self, actor: Actor) -> None:
        pass


@fault("replay", "replay-accepted")
class GatewaySignsAgain(Reference):
    """A gateway that holds the keys answers a retry by writing the text again."""

    def __init__(self) -> None:
        super().__init__()
        self.signers: dict[str, Actor] = {}
        self.submitted: set[str] = set()

    def sign_write(
        self, actor: Actor, text: str, parents: tuple[str, ...], signer: Actor
    ) -> dict[str, Any]:
        signed = super().sign_write(actor, text, parents, signer)
        self.signers[signed["sig"]] = signer
        return signed

    def submit_signed(self, tenant: str, signed: dict[str, Any]) -> str:
        if signed["sig"] in self.submitted:
            return self.write(self.signers[signed["sig"]], signed["content"]["text"])
        id = super().submit_signed(tenant, signed)
        self.submitted.add(signed["sig"])
        return id


@fault("replay", "chain-cut-verifies")
class CheckpointNotPassed(Reference):
    """The verifier is called without the checkpoint that was held."""

    def verify_chain(self, entries: builtins.list[bytes], checkpoint: str | None) -> bool:
        return super().verify_chain(entries, None)


@fault("replay", "chain-duplicate-verifies")
class ExportDeduplicated(Reference):
    """Repeated lines are dropped from an export before it is verified."""

    def verify_chain(self, entries: builtins.list[bytes], checkpoint: str | None) -> bool:
        return super().verify_chain([*dict.fromkeys(entries)], checkpoint)


@fault("ownership", "foreign-delete")
class DeletesAsTheAuthor(Reference):
    """A deletion is sent in the name of whoever wrote that id."""

    def __init__(self) -> None:
        super().__init__()
        self.authors: dict[str, Actor] = {}

    def write(self, actor: Actor, text: str) -> str:
        id = super().write(actor, text)
        self.authors[id] = actor
        return id

    def delete(self, actor: Actor, id: str) -> None:
        super().delete(self.authors.get(id, actor), id)


@fault("erasure", "erased-text-in-get")
class DeleteOnlyDemotes(Reference):
    """A deletion makes the record private, and erases nothing."""

    def delete(self, actor: Actor, id: str) -> None:
        self.reclassify(actor, id, "private", ())


@fault("erasure", "erased-text-on-disk")
class ExportLeavesItsDraft(Reference):
    """An export is drafted in a hidden folder among the store's files, and the draft stays."""

    def export_bundle(self, actor: Actor) -> dict[str, bytes]:
        bundle = super().export_bundle(actor)
        draft = mkdtemp(prefix=".draft-", dir=self.files()[0])
        for name, data in bundle.items():
            Path(draft, name).write_bytes(data)
        return bundle


@fault("starvation", "starved-search")
class OneWindowForAll(Reference):
    """Hits are kept only if they are among the whole store's last 50 writes."""

    def __init__(self) -> None:
        super().__init__()
        self.written: builtins.list[str] = []

    def write(self, actor: Actor, text: str) -> str:
        self.written.append(super().write(actor, text))
        return self.written[-1]

    def search(self, actor: Actor, query: str, k: int) -> builtins.list[Hit]:
        return [hit for hit in super().search(actor, query, k) if hit.id in self.written[-50:]]
