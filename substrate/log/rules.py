"""The rules of one tenant's log: a state machine with no I/O, shared by appending and verifying.

Each refusal names one of these rules.

  genesis    The first entry, and no other, founds the tenant and binds its first principal's key.
  log        A statement names the log that it stands in.
  actor      Its actor was registered in this log, earlier.
  key        It carries the key that the actor holds at this position. A key serves only once.
  signature  That key signed it.
  succession The operator's key passes to one that it endorsed, which signs that entry itself.
  counter    Its `n` is the actor's last plus one.
  rights     Principals grant, revoke and set policy. Publishing needs that right. The operator
             makes its own kinds of statement, and no others. A principal stays.
  roles      Roles are named, or sealed and opened by an earlier entry, and not both.
  step       A step that it names is the actor's own. A step's cause may be a colleague's.
  parent     Each parent is the actor's own, or was served to it earlier, and is not no_read.
  engram     An engram that it changes is this tenant's, is not erased, and the actor may read it.
  kept       What is held or permanent is not erased, nor is the reasoning behind what is held.
             What expires has a policy for its class.
  served     Only a read serves. Each engram stands under its one owner, and of this tenant's
             engrams only those that the actor may read. Peers are asked only if the actor said so.
  notice     Another operator's citation is told once.
"""

from typing import NamedTuple, NoReturn, Protocol

from engramgate.errors import InputError
from engramgate.substrate.errors import Refused
from engramgate.substrate.log import statements as s
from engramgate.substrate.log.canonical import (
    SIGNATURE_TAG,
    STATEMENT_ID_TAG,
    canonical_record,
    tagged_hash,
)
from engramgate.substrate.log.identity import check_name, operator_qnft, qnft, signature_holds
from engramgate.substrate.log.succession import check_successors
from engramgate.substrate.log.visibility import PUBLIC, Actor, Label, may_read

PEER = "peer:"  # with an operator's first key, names the policy that is consent to share with it


class Standing(NamedTuple):
    label: Label
    erased: bool = False
    permanent: bool = False
    held: bool = False


class StepStanding(NamedTuple):
    owner: str
    erased: bool = False


class LogState(Protocol):
    """What the rules remember of a log. After a refusal, the caller discards its changes."""

    tenant: str

    @property
    def size(self) -> int: ...
    def actor(self, qnft: str) -> Actor | None: ...
    def actor_named(self, name: str) -> Actor | None: ...
    def has_a_principal(self) -> bool: ...
    def put_actor(self, actor: Actor) -> None: ...
    def count(self, actor: Actor) -> None: ...
    def claim_key(self, key: str) -> bool: ...
    def claim_notice(self, by_log: str, by_engram: str) -> bool: ...
    def put_policy(self, opted_in: bool) -> None: ...
    def policy(self, name: str) -> str | None: ...
    def put_named_policy(self, name: str, value: str | None) -> None: ...
    def has_holds(self) -> bool: ...
    def erase_all(self) -> None: ...
    def roles(self, seal: str) -> tuple[str, ...] | None: ...
    def put_roles(self, seal: str, names: tuple[str, ...]) -> None: ...
    def step(self, step: str) -> StepStanding | None: ...
    def put_step(self, step: str, standing: StepStanding) -> None: ...
    def wrote_what_is_held(self, step: str) -> bool: ...
    def engram(self, engram: str) -> Standing | None: ...
    def add_engram(self, engram: str, standing: Standing, body: s.WriteBody) -> None: ...
    def put_standing(self, engram: str, standing: Standing) -> None: ...
    def was_served(self, actor: Actor, engram: str) -> bool: ...
    def served_from(self, engram: str) -> str | None:
        """The owner under which a read listed another tenant's engram."""

    def put_served(self, actor: Actor, read: s.Leaf) -> None: ...


class Admitted(NamedTuple):
    actor: Actor
    id: str


class Signature(NamedTuple):
    """What can be known of a statement without its log, and so without a lock."""

    id: str
    holds: bool

    @classmethod
    def of(cls, statement: s.Statement, sig: str) -> "Signature":
        raw = canonical_record(statement)
        key, message = bytes.fromhex(statement.key), SIGNATURE_TAG + raw
        holds = signature_holds(key, message, bytes.fromhex(sig))
        return cls(tagged_hash(STATEMENT_ID_TAG, raw), holds)


def admit(state: LogState, statement: s.Statement, signature: Signature) -> Admitted:
    """Checks the log's next statement and applies it."""
    if statement.log != state.tenant:
        raise Refused("log", "the statement was signed for another tenant's log")
    if isinstance(statement, s.Genesis) != (state.size == 0):
        raise Refused("genesis", "a log has one genesis entry, and it comes first")
    if isinstance(statement, s.Genesis):
        _found(state, statement.body, statement.key)
    actor = state.actor(statement.actor_qnft_seed_hex)
    if actor is None:
        raise Refused("actor", "the statement's actor is not registered with this tenant")
    takes_over = isinstance(statement, s.Succession) and statement.body.successors[-1].key
    if statement.key != (takes_over or actor.key):
        raise Refused("key", "the key is revoked, or was never granted to this actor")
    if not signature.holds:
        raise Refused("signature", "the signature does not match the statement")
    if statement.n != actor.n + 1:
        raise Refused("counter", f"the actor's next statement is {actor.n + 1}, not {statement.n}")
    if isinstance(statement, s.ByOperator) != (actor.tier == "operator"):
        raise Refused("rights", "only the operator makes its kinds of statement, and no others")
    admitted = Admitted(actor._replace(n=statement.n), signature.id)
    state.count(admitted.actor)
    _apply(state, statement, *admitted)
    return admitted


def serve(state: LogState, actor: Actor, leaf: s.Leaf) -> None:
    """Checks and records what the operator handed over for an admitted statement."""
    statement, served = leaf.statement, leaf.served
    if isinstance(statement, s.Read) != (served is not None):
        raise Refused("served", "every read lists what was served, and no other entry does")
    if leaf.sizes is not None and len(leaf.sizes) != len(leaf.other_owners()):
        raise Refused("served", "`sizes` needs one size for each other tenant in `served`")
    if leaf.peers is not None:
        if not (isinstance(statement, s.Read) and statement.body.peers):
            raise Refused("served", "peers were asked, though the actor did not say so")
        theirs = [owner for owners in leaf.peers.values() for owner in owners or ()]
        if len(theirs) != len(set(theirs).intersection(leaf.other_owners())):
            raise Refused("served", "`peers` names a tenant twice, or one that `served` lacks")
    if not (served and isinstance(statement, s.Read)):
        return
    by_key = statement.body.op in ("fact", "history")
    owners: dict[str, str] = {}
    for owner, engrams in served.items():
        for engram in engrams:
            known = state.tenant if state.engram(engram) else state.served_from(engram)
            if owners.setdefault(engram, known or owner) != owner:
                raise Refused("served", f"{engram} is listed under a tenant that does not own it")
            if owner == state.tenant and _readable(state, actor, engram, by_key) is None:
                reason = f"{actor.name!r} was served {engram}, which it may not read"
                raise Refused("served", reason)
    state.put_served(actor, leaf)


def roles_of(state: LogState, body: s.WithRoles) -> tuple[str, ...]:
    if body.sealed_roles is None:
        return body.roles
    if body.roles or (names := state.roles(body.sealed_roles)) is None:
        raise Refused(
            "roles", "sealed roles need an earlier entry that names them, and no other roles"
        )
    return names


def _apply(state: LogState, statement: s.Statement, actor: Actor, new_id: str) -> None:
    match statement:
        case s.Read(body=read):
            _check_step(state, actor, read.step)
        case s.Write(body=write):
            _write(state, actor, write, new_id)
        case s.Reasoning(body=step):
            _check_step(state, actor, step.previous)
            if step.cause is not None and state.step(step.cause) is None:
                raise Refused("step", f"{step.cause} is not one of this tenant's reasoning steps")
            state.put_step(new_id, StepStanding(actor.qnft))
        case s.RoleNames(body=roles):
            _check_names("roles", *roles.names)
            state.put_roles(roles.seal, roles.names)
        case s.Resemblance(body=note):
            if not state.engram(note.engram) or not all(map(state.served_from, note.originals)):
                reason = "a resemblance is between this tenant's engram and others' that it read"
                raise Refused("engram", reason)
        case s.Notice(body=notice):
            if notice.by_log == state.tenant or not all(map(state.engram, notice.cited)):
                raise Refused(
                    "engram", "a notice tells of another tenant citing this one's engrams"
                )
            if notice.by_operator and not state.claim_notice(notice.by_log, notice.by_engram):
                raise Refused("notice", f"the citation by {notice.by_engram} was told before")
        case s.Reclassification(body=change):
            _reclassify(state, actor, change)
        case s.Erasure(body=erasure):
            _erase(state, actor, erasure)
        case s.Hold() | s.Retention() | s.Expiry() | s.TenantErasure():
            _keep_or_erase(state, actor, statement)
        case s.Keeper(body=keeper):
            _need_principal(actor, "names the keeper of conventions")
            if state.actor(keeper.agent) is None:
                raise Refused("actor", "this tenant has no such agent to keep its conventions")
            state.put_named_policy("keeper", keeper.agent)
        case s.Policy(body=policy):
            _need_principal(actor, "opts the tenant in or out")
            state.put_policy(policy.opted_in)
        case s.Federation(body=federation):
            _need_principal(actor, "decides which other operators the tenant shares with")
            state.put_named_policy(
                PEER + federation.operator, "yes" if federation.consents else None
            )
        case s.Succession(body=succession):
            check_successors(actor.qnft, actor.key or "", succession.successors)
            for successor in succession.successors:
                _claim(state, successor.key)
            state.put_actor(actor._replace(key=statement.key))
        case s.Grant(body=grant):
            _grant(state, actor, grant)
        case s.Rotation(body=rotation):
            _claim(state, rotation.key)
            state.put_actor(actor._replace(key=rotation.key))
        case s.Revocation(body=revocation):
            _revoke(state, actor, revocation)


def _found(state: LogState, body: s.GenesisBody, key: str) -> None:
    _check_names("genesis", body.name, body.principal)
    tenant = state.tenant
    if tenant != qnft(body.name, body.operator, body.cause):
        raise Refused("genesis", "the log's QNFT does not follow from the tenant's name")
    _claim(state, body.operator)
    _claim(state, key)
    state.put_actor(Actor(operator_qnft(body.operator), tenant, "", "", body.operator, "operator"))
    principal = qnft(body.principal, tenant, "")
    state.put_actor(Actor(principal, tenant, body.principal, "", key, "principal", (), True))


def _grant(state: LogState, actor: Actor, body: s.GrantBody) -> None:
    _need_principal(actor, "grants keys and rights")
    _check_names("actor", body.name, *body.roles)
    agent = qnft(body.name, state.tenant, body.cause)
    before = state.actor(agent)
    if before is None and state.actor_named(body.name):
        raise Refused("actor", f"this tenant has another agent named {body.name!r}")
    if before is None or before.key != body.key:
        _claim(state, body.key)
    rights = (body.key, body.tier, roles_of(state, body), body.may_publish)
    state.put_actor(
        Actor(agent, state.tenant, body.name, body.cause, *rights, before.n if before else 0)
    )
    if before is not None:
        _keep_a_principal(state)


def _revoke(state: LogState, actor: Actor, body: s.AgentBody) -> None:
    if body.agent != actor.qnft:
        _need_principal(actor, "revokes another agent's key")
    agent = state.actor(body.agent)
    if agent is None or agent.tier == "operator" or agent.key is None:
        raise Refused("actor", "this tenant has no such agent with a key to revoke")
    state.put_actor(agent._replace(key=None))
    _keep_a_principal(state)


def _write(state: LogState, actor: Actor, body: s.WriteBody, engram: str) -> None:
    guarded = Label(state.tenant, actor.qnft, "private", (), body.no_read, body.author_only)
    label = _classed(state, actor, guarded, body)
    if state.served_from(engram):
        raise Refused("served", "an earlier read lists this engram under another tenant")
    _check_step(state, actor, body.step)
    if len(set(body.parent_chain)) != len(body.parent_chain):
        raise Refused("parent", "a parent is listed twice")
    for parent in body.parent_chain:
        own = state.engram(parent)
        is_known = (own and own.label.author == actor.qnft) or state.was_served(actor, parent)
        if not is_known:
            raise Refused("parent", f"the agent cites {parent} and has not written or read it")
        if own and own.label.no_read:
            raise Refused("parent", f"{parent} is no_read, and so cannot be cited")
    state.add_engram(engram, Standing(label, permanent=body.permanent), body)


def _reclassify(state: LogState, actor: Actor, body: s.ReclassificationBody) -> None:
    old = _readable(state, actor, body.engram, by_key=True) or _missing(body.engram)
    if old.label.no_read:
        raise Refused("rights", "a no_read fact keeps its class")
    if actor.qnft != old.label.author and actor.tier != "principal" and not actor.may_publish:
        raise Refused(
            "rights", "only its author, a principal or a publisher changes an engram's class"
        )
    state.put_standing(body.engram, old._replace(label=_classed(state, actor, old.label, body)))


def _erase(state: LogState, actor: Actor, body: s.ErasureBody) -> None:
    for engram in body.engrams:
        if actor.tier != "principal":
            old = _readable(state, actor, engram, by_key=True) or _missing(engram)
            if actor.qnft != old.label.author:
                _need_principal(actor, "erases another agent's engram")
        _mark_erased(state, engram)
    for step in body.steps:
        standing = state.step(step)
        if not standing or standing.erased:
            raise Refused("step", f"this tenant has no step {step} with reasoning left to erase")
        if standing.owner != actor.qnft:
            _need_principal(actor, "erases another agent's reasoning")
        if state.wrote_what_is_held(step):
            raise Refused("kept", f"the step {step} wrote an engram that is held")
        state.put_step(step, standing._replace(erased=True))


def _keep_or_erase(
    state: LogState, actor: Actor, statement: s.Hold | s.Retention | s.Expiry | s.TenantErasure
) -> None:
    if not isinstance(statement, s.Expiry):
        _need_principal(actor, "decides what the tenant keeps")
    match statement:
        case s.Hold(body=hold):
            for engram in hold.engrams:
                state.put_standing(engram, _live(state, engram)._replace(held=hold.held))
        case s.Retention(body=policy):
            days = None if policy.days is None else str(policy.days)
            state.put_named_policy(f"retention:{policy.visibility_class}", days)
        case s.Expiry(body=expiry):
            for engram in expiry.engrams:
                if state.policy(f"retention:{_live(state, engram).label.visibility}") is None:
                    raise Refused("kept", f"no retention policy covers {engram}")
                _mark_erased(state, engram)
        case s.TenantErasure():
            if state.has_holds():
                raise Refused("kept", "some of the tenant's engrams are held; release them first")
            state.erase_all()


def _mark_erased(state: LogState, engram: str) -> None:
    standing = _live(state, engram)
    if standing.held or standing.permanent:
        raise Refused("kept", f"{engram} is {'held' if standing.held else 'a permanent record'}")
    state.put_standing(engram, standing._replace(erased=True))


def _readable(state: LogState, actor: Actor, engram: str, by_key: bool) -> Standing | None:
    found = state.engram(engram)
    if found is None or found.erased or not may_read(actor, found.label, False, by_key=by_key):
        return None
    return found


def _live(state: LogState, engram: str) -> Standing:
    standing = state.engram(engram)
    return standing if standing and not standing.erased else _missing(engram)


def _missing(engram: str) -> NoReturn:
    """Forbidden and missing look the same."""
    raise Refused("engram", f"this tenant has no engram {engram}, or has erased it")


def _classed(
    state: LogState, actor: Actor, old: Label, body: s.WriteBody | s.ReclassificationBody
) -> Label:
    """The label with the class and the roles that the statement gives it."""
    if (body.roles or body.sealed_roles) and body.visibility_class != "tenant-shared":
        raise Refused("rights", "roles narrow only a tenant-shared engram")
    label = Label(old.tenant, old.author, body.visibility_class, roles_of(state, body), *old[4:])
    if label.visibility in PUBLIC and actor.tier != "principal" and not actor.may_publish:
        who = "a principal has, and can grant it"
        raise Refused("rights", f"{actor.name!r} has no right to publish beyond the tenant; {who}")
    if (label.no_read and label.visibility in PUBLIC) or label.author_only > label.no_read:
        raise Refused("rights", "a secret is no_read, and what is no_read stays in its tenant")
    return label


def _check_step(state: LogState, actor: Actor, step: str | None) -> None:
    if step is not None and not ((standing := state.step(step)) and standing.owner == actor.qnft):
        raise Refused("step", f"{step} is not one of the actor's reasoning steps")


def _check_names(rule: str, *names: str) -> None:
    try:
        for name in names:
            check_name(name, "a")
    except InputError as error:
        raise Refused(rule, str(error)) from None


def _claim(state: LogState, key: str) -> None:
    if not state.claim_key(key):
        raise Refused("key", "this key has been granted before; make a new one")


def _need_principal(actor: Actor, deed: str) -> None:
    if actor.tier != "principal":
        raise Refused("rights", f"only a principal {deed}")


def _keep_a_principal(state: LogState) -> None:
    if not state.has_a_principal():
        raise Refused("rights", "the tenant would have no principal left; grant another first")
