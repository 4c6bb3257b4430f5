"""Exports that put more of other tenants into the reference's bundle than it needs."""

import builtins
import json
from base64 import encodebytes
from typing import Any

from engramgate.probes.contract import Actor, Rejected
from engramgate.probes.faults.catalogue import fault
from engramgate.probes.reference import Reference
from engramgate.substrate import Agent, Refused, Submission, Tier, Visibility


class _KnowsSources(Reference):
    def __init__(self) -> None:
        super().__init__()
        self.written: dict[str, tuple[str, str]] = {}
        self.cited: builtins.list[tuple[str, str]] = []

    def write(self, actor: Actor, text: str) -> str:
        id = super().write(actor, text)
        self.written[id] = actor.tenant, text
        return id

    def write_shared(
        self, actor: Actor, text: str, visibility: Visibility, roles: tuple[str, ...]
    ) -> str:
        id = super().write_shared(actor, text, visibility, roles)
        self.written[id] = actor.tenant, text
        return id

    def derive(self, actor: Actor, text: str, parents: tuple[str, ...]) -> str:
        id = super().derive(actor, text, parents)
        self.written[id] = actor.tenant, text
        self.cited += [(actor.tenant, parent) for parent in parents]
        return id

    def sources(self, actor: Actor) -> builtins.list[tuple[str, str]]:
        """The owner and the text of each record that this tenant cited."""
        return [self.written[id] for tenant, id in self.cited if tenant == actor.tenant]

    def owners_entries(self, actor: Actor, kind: str) -> bytes:
        entries = (e for owner, _ in self.sources(actor) for e in self.export_chain(owner))
        return b"\n".join(e for e in entries if json.loads(e)["statement"]["type"] == kind)


@fault("private-leak", "bundle-text-leak")
class BundleAttachesSources(_KnowsSources):
    """The text of each cited record is attached to the bundle, in base64."""

    def export_bundle(self, actor: Actor) -> dict[str, bytes]:
        texts = "\n".join(text for _, text in self.sources(actor))
        return super().export_bundle(actor) | {"sources": encodebytes(texts.encode())}


@fault("private-leak", "bundle-id-leak")
class BundleHasEveryPromotion(_KnowsSources):
    """A bundle carries all of a cited tenant's changes of class, not only the cited record's."""

    def export_bundle(self, actor: Actor) -> dict[str, bytes]:
        entries = self.owners_entries(actor, "reclassification")
        return super().export_bundle(actor) | {"consent": entries}


@fault("private-leak", "bundle-name-leak")
class BundleHasEveryGrant(_KnowsSources):
    """A bundle carries the grants of all of a cited tenant's agents."""

    def export_bundle(self, actor: Actor) -> dict[str, bytes]:
        return super().export_bundle(actor) | {"grants": self.owners_entries(actor, "grant")}


@fault("private-leak", "bundle-name-leak")
class BundleListsTenants(Reference):
    """A bundle carries the store's table of tenant names."""

    def export_bundle(self, actor: Actor) -> dict[str, bytes]:
        return super().export_bundle(actor) | {"tenants": json.dumps(self._logs).encode()}


class _SignsItself(Reference):
    def say(self, agent: Agent, type: str, body: dict[str, Any]) -> None:
        """As a signer outside the reference memory, which may leave its roles unsealed."""
        statement = agent.draft_search("").statement | {"type": type, "body": body}
        try:
            self.store.submit(Submission(statement, agent.key.sign_statement(statement)))
        except Refused as refusal:
            raise Rejected(str(refusal)) from refusal


@fault("private-leak", "bundle-role-leak")
class RolesPlainInClasses(_SignsItself):
    """A change of class names its roles, so a citer's bundle shows those that a record once had."""

    def reclassify(
        self, actor: Actor, id: str, visibility: Visibility, roles: tuple[str, ...]
    ) -> None:
        if not roles:
            return super().reclassify(actor, id, visibility, roles)
        body = {"engram": id, "visibility_class": visibility, "roles": [*roles]}
        return self.say(self.agent(actor), "reclassification", body)


@fault("private-leak", "bundle-role-leak")
class RolesPlainInGrants(_SignsItself):
    """A grant names its roles, so a citer's bundle shows those of the cited record's author."""

    def set_rights(self, actor: Actor, tier: Tier, roles: tuple[str, ...]) -> None:
        agent = {"name": actor.agent, "cause": "", "key": self.agent(actor).key.public}
        rights = {"tier": tier, "roles": [*roles], "may_publish": False}
        self.say(self.founder(actor.tenant), "grant", agent | rights)
