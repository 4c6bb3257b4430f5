"""Turns an agent's intentions into signed statements, counted in order."""

import threading
from collections.abc import Iterable, Sequence
from contextlib import nullcontext

from engramgate.errors import InputError
from engramgate.substrate.desk import Desk, Outcome, Premise
from engramgate.substrate.errors import Refused
from engramgate.substrate.intents import Intent, class_fields, fact_intent, role_names
from engramgate.substrate.log.canonical import canonical, commit_to
from engramgate.substrate.log.identity import Entropy, Key, check_name
from engramgate.substrate.log.namespaces import parse_key
from engramgate.substrate.log.statements import RolesBody, Submission
from engramgate.substrate.log.visibility import Actor, Visibility
from engramgate.substrate.pacing import paced
from engramgate.substrate.records import Receipt

_RETRIES = 200


class Signer:
    def __init__(self, desk: Desk, actor: Actor, key: Key, entropy: Entropy) -> None:
        self.desk, self.key, self.entropy = desk, key, entropy
        self.lock = threading.RLock()
        self._tenant, self._actor = actor.tenant, actor.qnft
        self._next: int | None = None
        # One salt for each list of roles, so that the log names that list once for this handle.
        self._salts: dict[tuple[str, ...], str] = {}

    def actor(self, tenant: str, name: str) -> Actor:
        actor = self.desk.actor_named(self._tenant, check_name(name, "the agent's"))
        if actor is None:
            raise InputError(f"tenant {tenant!r} has no agent named {name!r}")
        return actor

    def draft(self, intent: Intent) -> Submission:
        with self.desk.turn(self._actor, take=False):
            return self._sign(intent, self._counter())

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
            premise = self.desk.premise(self._tenant, self._actor, key)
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
        """Signs again if another handle of this agent has used the counter in the meantime.

        A batch takes the agent's turn, or it would lose to single statements for ever.
        """
        with self.lock, self.desk.turn(self._actor, take=len(intents) > 1):
            if (outcomes := self._attempt(intents, premise)) is not None:
                return outcomes
            with self.desk.turn(self._actor, take=True) if len(intents) == 1 else nullcontext():
                for _ in range(_RETRIES):
                    if (outcomes := self._attempt(intents, premise)) is not None:
                        return outcomes
        raise Refused("counter", "other threads or processes kept signing as this agent; try again")

    def _attempt(self, intents: Sequence[Intent], premise: Premise | None) -> list[Outcome] | None:
        first, self._next = self._next or self._counter(), None
        signed = [self._sign(intent, n) for n, intent in enumerate(paced(intents), first)]
        if len(signed) > 1 and first != self._counter():
            return None  # known before the batch is embedded
        try:
            outcomes = self.desk.submit(signed, premise)
        except Refused as refusal:
            if refusal.rule == "counter":
                return None
            raise
        # A statement with no salt can be the very one that the other handle sent.
        if any(outcome.receipt.repeated for outcome in outcomes):
            return None
        self._next = first + len(signed)
        return outcomes

    def _counter(self) -> int:
        return self.desk.next_counter(self._tenant, self._actor)

    def _sign(self, intent: Intent, n: int) -> Submission:
        body, content, salt = intent.body, intent.content, None
        if names := tuple(body.get("roles", ())):
            if names not in self._salts:
                self._salts[names] = self.entropy(32).hex()
            content = (content or {}) | {"roles": {"names": [*names], "salt": self._salts[names]}}
            body = body | {"roles": [], "sealed_roles": RolesBody(names, self._salts[names]).seal}
        if intent.content is not None:
            salt = self.entropy(32)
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
        sig = self.key.sign_statement(statement)
        return Submission(statement, sig, content, salt.hex() if salt else None)
