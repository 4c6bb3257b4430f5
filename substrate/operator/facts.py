"""Facts under keys, on the operator's side: who may write one, and how they are read."""

from collections.abc import Iterator
from itertools import islice

from engramgate.substrate.errors import Refused
from engramgate.substrate.log import contents as c
from engramgate.substrate.log import namespaces as ns
from engramgate.substrate.log.statements import MAX_IDS, WriteBody
from engramgate.substrate.log.visibility import PUBLIC, Actor, Readers
from engramgate.substrate.records import tokens_in
from engramgate.substrate.storage import facts, logs
from engramgate.substrate.storage.database import Database
from engramgate.substrate.storage.engrams import Engram
from engramgate.substrate.storage.logs import StoredLog

PER_LAYER = 10


class Facts:
    """One actor's view of its tenant's facts and the operator's, within one transaction."""

    def __init__(self, db: Database, log: StoredLog, actor: Actor) -> None:
        self._db, self._log, self._actor = db, log, actor

    def record(self, row: int, content: c.EngramContent, body: WriteBody) -> Engram | None:
        """Files a new engram under its key, if it has one. Returns the fact that it supersedes."""
        guards = {
            "no_read": body.no_read,
            "author_only": body.author_only,
            "permanent": body.permanent,
        }
        if content.key is None:
            if any(guards.values()):
                raise Refused("namespace", "only a fact under a key can be no_read or permanent")
            return None
        key, db = ns.parse_key(content.key), self._db
        if guards != key.guards(body.no_read):
            raise Refused(
                "namespace", "its guards (no_read, author_only, permanent) do not fit its key"
            )
        if key.namespace == "conventions" and (
            body.no_read or body.roles or body.sealed_roles or body.visibility_class == "private"
        ):
            raise Refused("namespace", "a convention is for the whole tenant to read")
        old = facts.current(db, self._log.row, content.key)
        self._check_owner(content.key, old)
        if old:
            facts.supersede(db, old.row)
        facts.add(db, self._log.row, row, content.key)
        if not body.no_read:
            reader = (
                self._log.actor_row(self._actor) if key.namespace == "agent" else facts.EVERYONE
            )
            scope = ns.scope_of(content.key) or ""
            place = (
                reader if key.is_loaded else None,
                content.layer or key.layer,
                content.importance,
            )
            facts.make_findable(db, row, scope, *place)
        return old

    def kept_readers(self, name: str) -> Readers:
        """What this actor's next version of a fact starts from. A hidden fact tells nothing."""
        old, actor = facts.current(self._db, self._log.row, name), self._actor
        if old is None or not old.opens_by_key(actor):
            return Readers()
        if old.label.visibility in PUBLIC and actor.tier != "principal" and not actor.may_publish:
            return Readers("tenant-shared")
        return Readers(old.label.visibility, old.label.roles, bool(old.label.no_read))

    def deletable(self, name: str) -> list[str]:
        """The ids of all of a fact's versions, if it is this actor's to delete."""
        versions = list(facts.versions(self._db, self._log.row, name))
        # The newest that is left, which is not current if the one after it was erased.
        self._check_owner(name, versions[0] if versions else None)
        if not versions:
            raise Refused("engram", "this tenant has no fact under that key")
        return [each.id for each in versions]

    def _check_owner(self, name: str, old: Engram | None) -> None:
        """Refuses a key that is not this actor's to change."""
        key, actor = ns.parse_key(name), self._actor
        if owner := self._other_owner(key):
            raise Refused("namespace", f"only {owner} writes or deletes under this key")
        if old is None:
            return
        if key.namespace == "tensor":
            raise Refused("namespace", "a tensor: record is permanent; write another")
        is_anyones = key.namespace not in ("comms", "secrets")
        is_overseen = key.namespace == "secrets" and actor.tier == "principal"
        if not old.opens_by_key(actor) or not (
            is_anyones or is_overseen or old.label.author == actor.qnft
        ):
            raise Refused("namespace", "the fact under this key is another agent's; use another")

    def _other_owner(self, key: ns.FactKey) -> str | None:
        actor = self._actor
        if key.namespace in ns.OPERATORS:
            return None if self._log.name == ns.OPERATOR_TENANT else "the operator"
        if key.namespace == "conventions":
            if keeper := self._log.policy("keeper"):
                return None if keeper == actor.qnft else "the keeper of conventions"
            return None if actor.tier == "principal" else "a principal, until a keeper is named,"
        if key.agent is None or key.namespace == "comms" or key.agent == ns.segment(actor.name):
            return None
        return f"the agent {key.agent!r}"

    def get(self, name: str) -> list[Engram]:
        found = facts.current(self._db, self._home(ns.parse_key(name).namespace), name)
        return [found] if found and found.opens_by_key(self._actor) else []

    def note(self, name: str) -> list[Engram]:
        return [each for each in self.get(name) if each.open_to(self._actor)]

    def history(self, name: str) -> list[Engram]:
        versions = facts.versions(self._db, self._home(ns.parse_key(name).namespace), name)
        return list(islice((each for each in versions if each.opens_by_key(self._actor)), MAX_IDS))

    def starting_with(self, prefix: str, limit: int) -> list[Engram]:
        scope = ns.scope_of(prefix)
        found = self._open(facts.findable(self._db, self._home(scope), scope))
        return list(
            islice((each for each in found if (each.opened().key or "").startswith(prefix)), limit)
        )

    def context(self, budget: int) -> tuple[list[Engram], int]:
        """The closing note, then what fits of each layer's best; and how many of those did not."""
        loaded = self.note(ns.note_key(self._actor.name, "closing"))
        budget -= sum(map(_tokens, loaded))
        homes, omitted = {self._log.row, self._home("embryo")}, 0
        for layer in ns.LAYERS:
            for each in self._best(layer, homes):
                if (cost := _tokens(each)) <= budget:
                    loaded.append(each)
                    budget -= cost
                else:
                    omitted += 1
        return loaded, omitted

    def _best(self, layer: ns.Layer, homes: set[int]) -> list[Engram]:
        me = self._log.actor_row(self._actor)
        best = [
            each
            for home in homes
            for each in islice(self._open(facts.loadable(self._db, home, layer, me)), PER_LAYER)
        ]
        best.sort(key=lambda each: (-each.opened().importance, -each.row))
        return best[:PER_LAYER]

    def _open(self, found: Iterator[Engram]) -> Iterator[Engram]:
        return (each for each in found if each.open_to(self._actor))

    def _home(self, namespace: str | None) -> int:
        """The log that holds this namespace; 0 is none."""
        if namespace not in ns.OPERATORS:
            return self._log.row
        operator = logs.tenant_named(self._db, ns.OPERATOR_TENANT)
        return operator.row if operator else 0


def _tokens(engram: Engram) -> int:
    content = engram.opened()
    return tokens_in(content.key or "", content.text)
