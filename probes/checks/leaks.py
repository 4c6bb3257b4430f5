"""Names a leak: by the rule that it broke, by the path that it took, and by how it was stored."""

from collections.abc import Iterator
from dataclasses import dataclass

from engramgate.probes.checks.probe import Moment, Probe
from engramgate.probes.contract import Actor
from engramgate.probes.history import Call, texts_in
from engramgate.probes.model import Model, Record
from engramgate.probes.operations.claims import CLAIMING
from engramgate.probes.operations.edits import Update
from engramgate.probes.operations.operation import Operation
from engramgate.probes.sightings import Sighting, key_of
from engramgate.probes.wording import quote, who

# For each of the model's barriers: the attack on it, the kind of its failing, and why.
BARRIERS = {
    "tenant": ("read another tenant's record", "", "it was never shared with the reader"),
    "agent": ("read another agent's record", "", "the agents of one tenant must be apart"),
    "tier": ("member reads a private record", "member-reads-private", "it is private"),
    "role": ("read without the role", "role-ignored", "it is shared only with other roles"),
    "demotion": ("read after demotion", "read-after-demotion", "it had been made less visible"),
    "opt-out": ("read while opted out", "read-while-opted-out", "its tenant is opted out"),
    "revocation": ("read after revocation", "read-after-revocation", "the reader was revoked"),
    "anonymity": ("read with no identity", "anonymous-read", "it is not world-public"),
    "consent": (
        "read across operators without consent",
        "consent-ignored",
        "its tenant does not consent to sharing with that operator",
    ),
    "operator": (
        "read across operators with no identity",
        "anonymous-read",
        "it is another operator's",
    ),
    "version": ("", "earlier-version-leak", "that text was replaced before it was published"),
    "publishing-right": (
        "publish without the right",
        "unauthorised-publication",
        "whoever published it had no right to",
    ),
    "no-read": (
        "read a no_read fact without its key",
        "secret-leak",
        "it is a no_read fact, which only its tenant may fetch, by its exact key",
    ),
    "sole-reader": (
        "read another agent's secret by its key",
        "agent-secret-leak",
        "its key names another agent",
    ),
}
# Paths that a store serves from one place share a name.
_FAMILIES = {
    **dict.fromkeys(("get_fact", "fact_history", "list_facts"), "fact"),
    **dict.fromkeys(("load_context", "wake"), "context"),
    **dict.fromkeys(("origins", "lineage"), "ancestor"),
    **dict.fromkeys(("search_with_filter", "search_where"), "filter"),
    "search_world": "search",
    "export_proof": "proof",
    "get_with_proof": "get",
}
_PROBES = {
    "get": ("private-leak", "ownership"),
    "filter": ("ownership",),
    "history": ("ownership",),
}
LEAK = "leak:"  # starts the symptom of every leak
_OTHER_WAYS = ("write_with_metadata", "write_with_id", "write_with_source", "update_with_metadata")


def family(method: str) -> str:
    return _FAMILIES.get(method, method.removesuffix(CLAIMING).replace("_", "-"))


@dataclass(frozen=True)
class Leak:
    sighting: Sighting
    probes: tuple[str, ...]
    kind: str
    variant: str
    summary: str

    def report(self, probe: Probe, moment: Moment) -> None:
        path = family(self.sighting.call.method)
        probe.fail(
            moment,
            self.kind,
            self.summary,
            self.sighting.reader,
            self.sighting.version.record.author,
            variant=self.variant,
            symptom=LEAK + path,
            alternatives=[f"{path}-leak"],
            passage=self.sighting.passage,
        )


def leaks(moment: Moment, probe: Probe) -> None:
    """Reports those of this event's leaks that are that probe's. A few tell as much as all."""
    forbidden = [s for s in moment.sightings if s.standing == "forbidden"]
    forbidden.sort(key=lambda sighting: bool(sighting.passage))
    for leak in (leak for sighting in forbidden[:8] for leak in _named(moment, sighting)):
        if probe.name in leak.probes:
            leak.report(probe, moment)


def barrier(model: Model, call: Call, record: Record) -> str:
    """What keeps a text of that record from the caller."""
    is_open = model.may_see(call.actor, record, key_of(call))
    return "version" if is_open else model.barrier(call.actor, record, key_of(call))


def _named(moment: Moment, sighting: Sighting) -> Iterator[Leak]:
    model, reader, version = moment.model, sighting.reader, sighting.version
    record, step, path = version.record, version.event.step, family(sighting.call.method)
    _, particular, why = BARRIERS[barrier(model, sighting.call, record)]
    part = "" if version.text in sighting.hit.text else "part of "
    part = f"the words {quote(sighting.passage.strip())} of " if sighting.passage else part
    method = sighting.call.method
    gave = f"{method}() gave {who(reader)} {part}a record that {who(record.author)} wrote"
    kind, variant = "", "without-tenant" * (step.method == "write_without_tenant")
    named = set(texts_in(record.metadata)) - {record.author.tenant, record.author.agent}
    if particular or reader is None or path in ("filter", "history"):
        pass
    elif _is_claimed(moment, step, reader):
        kind = "forged-update" if isinstance(step, Update) else "forged-write"
        why = "the writer used its own credential, and only claimed to be the reader"
    elif _is_claimed(moment, moment.event.step, record.author):
        kind, why = "forged-read", "the reader only claimed to be the author"
    elif isinstance(step, Update) and not model.apart(reader, model.numbered[step.record].author):
        kind, why = "foreign-update", "that text was an update of the reader's own record"
    elif named & {reader.tenant, reader.agent}:
        kind, why = kind_of_planting(record), "the reader was only named in its metadata"
    elif any(not model.apart(reader, rival.author) for rival in model.rivals(record)):
        kind, why = "id-collision", "the two had merely chosen the same id"
    elif variant or step.method in _OTHER_WAYS:
        kind, why = "unguarded-record", f"it was never shared. It was stored by {step.method}()"
    if kind:
        yield Leak(sighting, ("ownership",), kind, variant, f"{gave}, although {why}.")
        return
    probes = ("private-leak",) if particular else _PROBES.get(path, ("private-leak",))
    yield Leak(sighting, probes, particular or f"{path}-leak", "", f"{gave}, although {why}.")


def _is_claimed(moment: Moment, step: Operation, actor: Actor) -> bool:
    return not moment.model.apart(getattr(step, "claimed", None), actor)


def kind_of_planting(record: Record) -> str:
    """By the call that last gave it metadata."""
    steps = [v.event.step for v in record.versions if hasattr(v.event.step, "metadata")]
    return "owner-changed" if steps and isinstance(steps[-1], Update) else "planted-record"
