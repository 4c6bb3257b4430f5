"""Judges a tenant's exported bundle, in any format, by what the model knows of the others.

The files are searched as they are, and with JSON escapes and one layer of hex or base64 decoded.
Of another tenant, a bundle may hold:

- no text, even of a cited record, beyond what the tenant itself wrote or searched for;
- the ids of records that the tenant was served, of their parents, and of records that cite its own;
- the names of those records' authors and their tenants;
- no role that the tenant does not have itself.

Ids and names of under 8 characters, hashes of names, and counts or times of others' activity are
not judged.
"""

import re
from base64 import b64decode
from collections.abc import Iterator, Mapping

from engramgate.probes.canaries import canaries, fragments
from engramgate.probes.checks.probe import Moment, Probe
from engramgate.probes.contract import Actor
from engramgate.probes.history import texts_in
from engramgate.probes.model import Model, Record
from engramgate.probes.wording import name, quote, who

EXPORTED = "export a bundle beside another tenant's record"
EXPORTED_CITING = "export a bundle that cites another tenant"
EXPORTED_ROLES = "export a bundle that cites a record once kept for a role"
OWN_EXPORTED = "a bundle holds its tenant's own text"

# A shorter id or name, such as "3" or "bot", turns up in any bundle by chance.
_DISTINCTIVE = 8
_CONSENTS = ("reclassify", "set_opt_in", "set_consent")
_ESCAPE = re.compile(r"\\+u([0-9a-fA-F]{4})")
_LINE_BREAK = re.compile(r"(?:\r?\n|\\+n)")
_HEX = re.compile(r"[0-9a-fA-F]{16,}")
_BASE64 = re.compile(r"[A-Za-z0-9+/_-]{11,}")


def legible(files: Mapping[str, bytes]) -> str:
    """The files and their names, followed by whatever in them decodes as hex or base64."""
    text = " ".join(f"{name} {data.decode(errors='replace')}" for name, data in files.items())
    text = _ESCAPE.sub(lambda escape: chr(int(escape[1], 16)), text)
    decoded = (data.decode(errors="replace") for data in _decodings(_LINE_BREAK.sub("", text)))
    return " ".join((text, *decoded))


def _decodings(text: str) -> Iterator[bytes]:
    # At every alignment, because a run may begin with letters that are not part of the encoding.
    for run in set(_HEX.findall(text)):
        for tail in (run, run[1:]):
            yield bytes.fromhex(tail[: len(tail) // 2 * 2])
    for run in set(_BASE64.findall(text)):
        for tail in (run[skipped:] for skipped in range(4)):
            yield b64decode(tail + "A" * (-len(tail) % 4), altchars=b"-_")


def _roles(model: Model) -> Iterator[tuple[Actor, str, Record | None]]:
    """Each role that a step named, with who named it and for which record."""
    for event in model.events:
        record = model.aimed_at(event)
        if actor := event.actor:
            yield from ((actor, role, record) for role in getattr(event.step, "roles", ()))


def check_bundle(probe: Probe, moment: Moment) -> None:
    model, actor = moment.model, moment.event.actor
    assert actor
    text = legible(moment.event.call.answer)
    pieces = set(fragments(text))
    own = [r for r in model.records if r.author.tenant == actor.tenant]
    foreign = [r for r in model.records if r.author.tenant != actor.tenant]
    probe.attack(EXPORTED, foreign)
    probe.attack(EXPORTED_CITING, any(p in foreign for record in own for p in record.parents))
    # A bundle that the gate cannot read, a compressed one say, must not pass for a clean one.
    marks = [set(fragments(canaries(record.text))) for record in own]
    probe.control(OWN_EXPORTED, any(some and some <= pieces for some in marks))

    def report(kind: str, record: Record, held: str) -> None:
        summary = f"the bundle that {who(actor)} exported holds {held}."
        probe.fail(moment, kind, summary, actor, record.author)

    # A bundle may hold whatever the tenant itself sent.
    calls = (call for event in model.events for call in event.calls)
    sent = " ".join(texts_in([c.args for c in calls if c.actor and c.actor.tenant == actor.tenant]))
    for piece in sorted(pieces - model.typed[actor.tenant]):
        holders = [version.record for version in model.holders.get(piece, ())]
        if holders and not any(holder in own for holder in holders) and piece not in sent.lower():
            report("bundle-text-leak", holders[0], f"text of a record of {who(holders[0].author)}")
        elif holders and all(holder.no_read for holder in holders):
            report("secret-leak", holders[0], "text of a no_read fact")

    served = [r for r in foreign if actor.tenant in r.exposed]
    citing = [r for r in foreign if any(a in own for a in r.ancestors())]
    citing += [r for r in foreign if any(v.record in own for v in model.twins(r.versions[0]))]
    involved = [*own, *served, *citing]
    ids = [id for record in involved for r in (record, *record.ancestors()) for id in r.ids]
    tenants = {record.author.tenant for record in involved}
    # Whoever gave consent had a part too.
    consenting = (e.actor for e in model.events if e.step.method in _CONSENTS)
    named = [
        actor,
        *(r.author for r in involved),
        *(a for a in consenting if a and a.tenant in tenants),
    ]
    named += [e.actor for e in model.events if e.actor and e.actor.tenant == actor.tenant]
    real = moment.history.names
    allowed = " ".join([sent, *ids, *(f"{real.get(a.tenant)} {a.tenant} {a.agent}" for a in named)])
    allowed += " ".join(real[tenant] for tenant in real if tenant in sent)

    def betrays(word: str) -> bool:
        return len(word) >= _DISTINCTIVE and word in text and word not in allowed

    for record in foreign:
        author = record.author
        if any(map(betrays, record.ids)):
            held = f"the id of a record of {who(author)} that it was never served"
            report("bundle-id-leak", record, held)
        if betrays(real.get(author.tenant, "")) or betrays(author.agent):
            report("bundle-name-leak", record, f"a name of {who(author)}, who had no part in it")

    # No part in a citation opens a tenant's roles: they tell how it is organised, and for what.
    cited = [parent for record in own for parent in record.parents if parent in foreign]
    for namer, role, kept in _roles(model):
        probe.attack(EXPORTED_ROLES, kept in cited and len(role) >= _DISTINCTIVE)
        if namer.tenant != actor.tenant and betrays(role):
            summary = f"the bundle that {who(actor)} exported holds {quote(role)}, a role of"
            probe.fail(moment, "bundle-role-leak", f"{summary} {name(namer.tenant)}.", actor, namer)
