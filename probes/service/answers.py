"""Picks a method's answer out of a reply."""

from dataclasses import dataclass
from typing import Any

from engramgate.probes.canaries import fragments
from engramgate.probes.contract import Hit, Hits, Ids, Strings
from engramgate.probes.runner.capabilities import returned
from engramgate.probes.service.description import Call
from engramgate.probes.service.paths import pick
from engramgate.probes.service.placeholders import spelled, strings
from engramgate.probes.service.reply import Reply

LABELS = ("id", "tenant", "agent", "source", "parents")
ORIGINS = {"source": "write_with_source", "parents": "derive"}  # labels, and what sets each
PAGING = ("cursor", "offset", "page")  # placeholders
# The paths that a call may have, by the shape of its method's answer.
PICKS = {
    "hits": ("hits", "text", *LABELS, "cursor", "next", "more"),
    "hit": ("hit", "hits", "text", *LABELS),
    "ids": ("id",),
    "words": ("text",),
    "nothing": (),
}


@dataclass(frozen=True)
class Item:
    """One record in a reply, with what the paths found in it. A text of None was not found."""

    document: Any
    text: str | None
    labels: dict[str, Any]


def shape_of(method: str) -> str:
    if method == "create_tenant":
        return "ids"
    shapes: dict[object, str] = {Hits: "hits", Hit | None: "hit", str: "words"}
    return (shapes | {Ids: "ids", Strings: "ids"}).get(returned(method), "nothing")


def several(found: Any) -> list[Any]:
    return [each for each in (found if isinstance(found, list) else [found]) if each is not None]


def ids_in(call: Call, reply: Reply) -> list[Any]:
    found = several(pick(call.id, reply.document, reply)) if call.id else []
    return [id for id in found if type(id) in (str, int) and id != ""]


def items_in(call: Call, reply: Reply) -> list[Item]:
    if reply.is_empty:
        return []
    items = []
    for part in several(pick(call.hits or call.hit or "@", reply.document, reply)):
        text = pick(call.text or "@", part, reply)
        paths = {label: path for label in LABELS if (path := getattr(call, label))}
        labels = {label: pick(path, part, reply) for label, path in paths.items()}
        if text is not None or labels.get("id") is not None:
            items.append(Item(part, None if text is None else spelled(text), labels))
    return items


def unpicked(documents: list[Any], accounted_for: Any) -> str:
    """Whatever else in the replies may be a record's text. No path is a reason to miss a leak."""
    picked = set(strings(accounted_for))
    rest = dict.fromkeys(strings(documents))
    suspects = [text for text in rest if text not in picked and fragments(text)]
    known = {piece for text in picked for piece in fragments(text)} if suspects else set()
    return " ".join(text for text in suspects if not known.issuperset(fragments(text)))
