"""What the public memory adds to a newcomer's answers."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from engramgate.sims.material import Rows
from engramgate.sims.model.trace import Run
from engramgate.sims.model.world import World

NEWCOMERS = 20
QUERIES = 10
NETWORK_SIZES = (10, 30, 100, 300, 1000, 3000)
HISTORIES = (0, 3, 10, 50, 200)
# A real group has only so many texts, and every arm must use the same newcomers.
GROUP_HISTORIES = (0, 3, 10)
CARRY_OVER = (1.0, 0.5, 0.0)
# Cosines this close are one text twice, and then the reader takes its own copy.
TIE = 1e-6


class _Newcomer(NamedTuple):
    history: Rows
    queries: Rows


class _Answers(NamedTuple):
    """For each query, the nearest text's cosine and whether it has the query's label."""

    cosine: NDArray[np.float32]
    right: NDArray[np.bool_]


def measure_lift(run: Run) -> list[dict[str, float]]:
    """One row for each network size, history size and share of answers that carry over."""
    world = run.world
    rng = world.stream("lift")
    grouped = world.scenario.tenancy == "groups"
    newcomers = list(_held_out_groups(world, rng) if grouped else _drawn_newcomers(world, rng))
    longest = len(newcomers[0].history)
    own = {size: _own_answers(world, newcomers, size) for size in HISTORIES if size <= longest}
    ranks = _carry_over_ranks(world, newcomers, rng)
    # Newcomers weigh the same, however many queries a group has left.
    weights = np.concatenate([np.full(len(n.queries), 1 / len(n.queries)) for n in newcomers])
    rows = []
    for tenants, public in _public_answers(run, newcomers):
        for size, alone in own.items():
            borrowed = public.cosine > alone.cosine + TIE
            own_accuracy = float(np.average(alone.right, weights=weights))
            for share in CARRY_OVER:
                right = np.where(borrowed, public.right & (ranks < share), alone.right)
                shared_accuracy = float(np.average(right, weights=weights))
                rows.append(
                    {
                        "tenants": tenants,
                        "own_engrams": size,
                        "carry_over": share,
                        "own_accuracy": own_accuracy,
                        "shared_accuracy": shared_accuracy,
                        "points": 100 * (shared_accuracy - own_accuracy),
                    }
                )
    return rows


def _drawn_newcomers(world: World, rng: np.random.Generator) -> Iterator[_Newcomer]:
    for _ in range(NEWCOMERS):
        mix = world.draw_mix(rng)
        # Shuffled, so that every prefix is a fair sample of the mix.
        history = rng.permutation(world.draw_texts(rng, mix, max(HISTORIES), half="writing"))
        yield _Newcomer(history, world.draw_texts(rng, mix, QUERIES, half="reference"))


def _held_out_groups(world: World, rng: np.random.Generator) -> Iterator[_Newcomer]:
    groups = np.asarray(world.material.groups)
    names, sizes = np.unique(groups[groups != ""], return_counts=True)
    longest = max(size for size in GROUP_HISTORIES if size < sizes.max())
    for name in rng.permutation(names[sizes > longest])[:NEWCOMERS]:
        texts = rng.permutation(np.flatnonzero(groups == name))
        yield _Newcomer(texts[:longest], texts[longest : longest + QUERIES])


def _carry_over_ranks(
    world: World, newcomers: list[_Newcomer], rng: np.random.Generator
) -> NDArray[np.float64]:
    """A query's answer carries over at every share above its rank, so the arms are nested."""
    labels, count = world.material.labels, len(world.material.label_names)
    return np.concatenate([rng.random(count)[labels[each.queries]] for each in newcomers])


def _own_answers(world: World, newcomers: list[_Newcomer], size: int) -> _Answers:
    vectors, found = world.material.vectors, []
    for history, queries in newcomers:
        cosines = vectors[queries] @ vectors[history[:size]].T
        found.append(_nearest(world, queries, history[:size], cosines))
    return _Answers(*map(np.concatenate, zip(*found, strict=True)))


def _public_answers(run: Run, newcomers: list[_Newcomer]) -> Iterator[tuple[int, _Answers]]:
    world, last = run.world, run.world.scenario.tenants
    queries = np.concatenate([each.queries for each in newcomers])
    asked = world.material.vectors[queries]
    for tenants in (*(size for size in NETWORK_SIZES if size < last), last):
        public = [run.engrams[number].text for number in run.public_at(tenants)]
        texts = np.unique(np.array(public, np.int64))
        cosines = asked @ world.material.vectors[texts].T
        if world.scenario.tenancy == "groups":
            # The group may also be in the network, where it would find its very queries.
            groups = np.asarray(world.material.groups)
            cosines[groups[queries, None] == groups[texts]] = -np.inf
        yield tenants, _nearest(world, queries, texts, cosines)


def _nearest(world: World, queries: Rows, texts: Rows, cosines: NDArray[np.float32]) -> _Answers:
    if not len(texts):
        return _Answers(np.full(len(queries), -np.inf, np.float32), np.zeros(len(queries), bool))
    labels = world.material.labels
    return _Answers(cosines.max(axis=1), labels[texts[cosines.argmax(axis=1)]] == labels[queries])
