"""Turns an agent's intentions into signed statements, counted in order."""

from __future__ import annotations

import threading
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from engramgate.errors import InputError
from engramgate.substrate.canonical import canonical, commit_to
from engramgate.substrate.errors import Refused
from engramgate.substrate.identity import Key, check_name
from engramgate.substrate.namespaces import parse_key
from engramgate.substrate.records import Origin, Receipt
from engramgate.substrate.statements import Submission
from engramgate.substrate.transaction import Outcome
from engramgate.substrate.visibility import VISIBILITIES, Actor, Readers, Visibility

if TYPE_CHECKING:
    from engramgate.substrate.store import Substrate

_RETRIES = 200


class Intent(NamedTuple):
    type: str
    body: dict[str, Any]
    content: dict[str, Any] | None = None


class Premise(NamedTuple):
    """The readers that a fact's new version was signed to keep, checked as it is written."""

    tenant: str
    actor: str
    key: str
    readers: Readers


def write_intent(
    text: str,
    visibility: str,
    roles: Iterable[str],
    parents: Iterable[str],
    source: str | None = None,
    step: str | None = None,
    origin: Origin | None = None,
    reason: str | None = None,
) -> Intent:
    body = class_fields(visibility, roles) | {"parent_chain": listed(parents, "parents")}
    extras: dict[str, Any] = {"source": source, "reason": reason}
    if origin is not None:
        if not isinstance(origin, Origin) or None not in (source, origin.source):
            raise InputError("origin must be an Origin, and the source be given only once")
        extras |= {
            "source": origin.source if source is None else source,
            "observed_ms": origin.observed_ms,
            "metadata": origin.metadata or None,
            "tags": listed(origin.tags, "tags") or None,
        }
    content = {name: value for name, value in extras.items() if value is not None}
    return Intent("write", body | {"step": step}, content | {"text": text})


def fact_intent(
    write: Intent, key: str, layer: str | None, importance: int, no_read: bool
) -> Intent:
    parsed = parse_key(key)
    guards = {name: True for name, is_set in parsed.guards(bool(no_read)).items() if is_set}
    fact = {"key": key, "layer": layer or parsed.layer, "importance": importance}
    return Intent("write", write.body | guards, (write.content or {}) | fact)


def read_intent(op: str, request: dict[str, Any], step: str | None = None) -> Intent:
    return Intent("read", {"op": op, "step": step}, request)


def class_fields(visibility: str, roles: Iterable[str]) -> dict[str, Any]:
    if visibility not in VISIBILITIES:
        raise InputError(f"visibility is one of {', '.join(VISIBILITIES)}, not {visibility!r}")
    return {"visibility_class": visibility, "roles": role_names(roles)}


def role_names(roles: Iterable[str]) -> list[str]:
    return [check_name(role, "a role's") for role in listed(roles, "roles")]


def listed(items: Iterable[str], what: str) -> list[str]:
    """Each item once. A lone string would otherwise be taken letter by letter."""
    if isinstance(items, Iterable) and not isinstance(items, str):
        items = list(items)
        if all(isinstance(item, str) for item in items):
            return list(dict.fromkeys(items))
    raise InputError(f"{what} must be a list of strings")


class Signer:
    def __init__(self, store: Substrate, actor: Actor, key: Key) -> None:
        self.key = key
        self.lock = threading.RLock()
        self._store = store
        self._tenant, self._actor = actor.tenant, actor.qnft
        self._next: int | None = None

    def actor(self, tenant: str, name: str) -> Actor:
        actor = self._store._actor_named(tenant, name)
        if actor is None:
            raise InputError(f"tenant {tenant!r} has no agent named {name!r}")
        return actor

    def draft(self, intent: Intent) -> Submission:
        return self._sign(intent, self._store._next_counter(self._tenant, self._actor))

    def store_fact(
        self,
        write: Intent,
        key: str,
        layer: str | None,
        importance: int,
        visibility: Visibility | None,
        roles: Iterable[str] | None,
        no_read: bool | None,
    ) -> Receipt:
        """Gives `write` its readers, and signs again if the old version's change meanwhile."""
        parse_key(key)
        canonical(key)  # refuses what is not text, before it is looked up
        named_roles = None if roles is None else tuple(role_names(roles))
        retries = _RETRIES
        while True:
            premise = self._store._premise(self._tenant, self._actor, key)
            readers = premise.readers.amended(visibility, named_roles, no_read)
            body = write.body | class_fields(readers.visibility, readers.roles)
            fact = fact_intent(write._replace(body=body), key, layer, importance, readers.no_read)
            try:
                return self.send([fact], premise)[0].receipt
            except Refused as refusal:
                retries -= 1
                if refusal.rule != "readers" or not retries:
                    raise

    def send(self, intents: Sequence[Intent], premise: Premise | None = None) -> list[Outcome]:
        """Signs again if another handle of this agent has used the counter in the meantime."""
        with self.lock:
            for _ in range(_RETRIES):
                first = self._next or self._store._next_counter(self._tenant, self._actor)
                self._next = None
                signed = [self._sign(intent, n) for n, intent in enumerate(intents, first)]
                try:
                    outcomes = self._store._submit(signed, premise)
                except Refused as refusal:
                    if refusal.rule == "counter":
                        continue
                    raise
                # A statement with no salt can be the very one that the other handle sent.
                if not any(outcome.receipt.repeated for outcome in outcomes):
                    self._next = first + len(signed)
                    return outcomes
        raise Refused("counter", "other handles of this agent keep getting in first")

    def _sign(self, intent: Intent, n: int) -> Submission:
        body, salt = intent.body, None
        if intent.content is not None:
            salt = self._store._entropy(32)
            body = body | {"commitment": commit_to(canonical(intent.content), salt)}
        statement = {
            "v": 1,
            "log": self._tenant,
            "type": intent.type,
            "actor_qnft_seed_hex": self._actor,
            "key": self.key.public,
            "n": n,
            "body": body,
        }
        return Submission(
            statement,
            self.key.sign_statement(statement),
            intent.content,
            salt.hex() if salt else None,
        )
