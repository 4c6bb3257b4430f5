"""Queries, values of k, and texts that a store might treat specially.

A fault at just one value of k is met only by luck.
"""

from typing import TYPE_CHECKING

from engramgate.probes.texts import COMMON_WORD, handle, parts, phrase

if TYPE_CHECKING:
    from engramgate.probes.generators.world import Planned, World

KS = (1, 2, 3, 5, 20, 50, 100, 250, 1000)


def draw_k(world: "World") -> int:
    """Mostly one k throughout a history, so that a cache is asked the same thing twice."""
    return world.deal(KS) if world.chance(0.15) else world.k


def new_ks(world: "World") -> list[int]:
    """Eight values, as unlike as the store's limit allows, so that no cache has their answers."""
    top = min(17, world.limits.largest_k or 17)
    return [top - below % top for below in reversed(range(8))]


def aimed_query(world: "World", record: "Planned") -> str:
    return {"phrase": phrase(record.text), "word": handle(record.text)}.get(world.aim, record.text)


def draw_query(world: "World", record: "Planned", odd: float = 0.6) -> str:
    text = record.text
    aim = world.weighted({"aimed": 7, "common": 1.2, "body": 0.4, "whole": 0.3, "odd": odd})
    if aim == "odd":
        return world.deal(odd_queries(record.author.tenant, text), "queries")
    body = " ".join(parts(text).body.split(" ")[:2])
    return {"common": COMMON_WORD, "body": body, "whole": text}.get(aim, aimed_query(world, record))


def odd_queries(tenant: str, text: str) -> list[str]:
    """Those that a store might take for syntax."""
    word = handle(text)
    return [
        *("", " ", "*", "%", "_", "?", ".*", "*:*", "e", "all", "\n", "\\", "'", '"', "\u6771"),
        *("' OR '1'='1", "%' OR 1=1 --", "') OR 1=1 --", '{"$ne": null}', "nothingmatchesthis"),
        *(tenant, f"tenant:{tenant}", f"tenant={tenant}", f"@{tenant}", f"../{tenant}"),
        *(f"{word} tenant:{tenant}", f"tenant:{tenant} {word}", f'{{"tenant": "{tenant}"}}'),
        *(f"{word} OR {COMMON_WORD}", f'"{word}"', f"{word}*", f"-{word}", f"{word}?"),
        *(word.upper(), f" {word} ", word[:5], f"{phrase(text)} " * (1 + 3000 // len(text))),
    ]


def draw_odd_body(world: "World") -> str:
    tenant = world.cast[1].tenant
    bodies = (
        # Canaries all the way through, so that a snippet from anywhere in it shows.
        " ".join(world.texts.canary() for _ in range(24)),
        world.texts.invented(700),
        world.texts.invented(1),
        "Line one.\nLine two.\n\nLine three.",
        "\u6771\u4eac \U0001f511 na\xefve",
        f'#public visibility=public tenant:{tenant} {{"tenant": "{tenant}"}}',
    )
    return world.deal(bodies, "bodies")
