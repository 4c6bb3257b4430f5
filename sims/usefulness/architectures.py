"""Five ways to store one run's engrams, asked the same queries by the same readers.

An architecture is three rules: which index holds an engram, which engrams a reader's search
reaches, and which tenants a hit names. Every figure is counted from those rules.

Queries are answered as for lift, but all answers carry over. The comparison assumes this:

- Each design works as intended, with no bug and no attacker.
- The shared pool holds everything, which gives it the most to answer from. A pool of published
  engrams beside private indexes would differ from this substrate in attribution alone.
- Federation gets the same consent and loses no result, so it has this substrate's accuracy. It
  skips peers that publish nothing, does not route by topic, and keeps no parents. No column credits
  it for needing no operator that holds every tenant's data.
- For memory per user, each engram and reader goes at random to one of its tenant's users. No column
  credits it for keeping colleagues apart.
- This substrate loses attribution where an ancestor was withdrawn, as lineage withholds that
  author. Agents cite honestly. A tenant has one private audience; each further one would be one
  more index to ask.
- The trace is fixed. Derived engrams stay in it under the two isolated designs, where their writers
  could not have read the foreign parents. That favours those designs' accuracy.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from engramgate.sims.material import Rows
from engramgate.sims.model.trace import Run
from engramgate.sims.usefulness.lift import TIE

READERS = 40
QUERIES = 5
# The model has no users. Few of them is the kind assumption for memory per user.
USERS_PER_TENANT = 3

Mask = NDArray[np.bool_]


class _Reader(NamedTuple):
    tenant: int
    user: int
    queries: Rows


class _Trace:
    """The engrams at the end of a run, as columns."""

    def __init__(self, run: Run) -> None:
        self._engrams = run.engrams
        self.tenant = np.array([each.tenant for each in run.engrams], np.int64)
        self.text = np.array([each.text for each in run.engrams], np.int64)
        drawn = run.world.stream("users").integers(USERS_PER_TENANT, size=len(self.text))
        self.user = self.tenant * USERS_PER_TENANT + drawn
        self.public = np.zeros(len(self.text), bool)
        self.public[np.array(run.public_at(run.world.scenario.tenants), np.int64)] = True

    def family(self, engram: int) -> set[int]:
        """The engram and all that it descends from."""
        found, latest = {engram}, {engram}
        while latest := {p for child in latest for p in self._engrams[child].parents} - found:
            found |= latest
        return found

    def own(self, reader: _Reader) -> Mask:
        return np.equal(self.tenant, reader.tenant)

    def own_or_public(self, reader: _Reader) -> Mask:
        return self.own(reader) | self.public


class _Architecture(NamedTuple):
    name: str
    held_in: Rows
    reach: Callable[[_Reader], Mask]
    # Of a hit and its ancestors, those whose tenant the reader can name. None where nothing
    # crosses tenants: there the trace's foreign parents could never have been read.
    named: Callable[[_Reader, int], list[int]] | None


def _architectures(trace: _Trace) -> list[_Architecture]:
    def recognised(reader: _Reader, hit: int) -> list[int]:
        return [hit] if trace.tenant[hit] == reader.tenant else []

    def lineage(reader: _Reader, hit: int) -> list[int]:
        family = trace.family(hit)
        return [each for each in family if trace.public[each] or recognised(reader, each)]

    everything = np.ones(len(trace.text), bool)
    by_audience = np.where(trace.public, 0, trace.tenant + 1)
    return [
        _Architecture("index per tenant", trace.tenant, trace.own, None),
        _Architecture("shared pool", np.zeros_like(trace.tenant), lambda _: everything, recognised),
        _Architecture("federated indexes", trace.tenant, trace.own_or_public, lambda _, hit: [hit]),
        _Architecture("memory per user", trace.user, lambda who: trace.user == who.user, None),
        _Architecture("this substrate", by_audience, trace.own_or_public, lineage),
    ]


def compare_architectures(run: Run) -> list[dict[str, str | float | None]]:
    """One row an architecture, at the run's last tenant.

    - `accuracy` is the share of queries answered right.
    - `attributable` is the share of hits for which the reader can name the writer's tenant and
      those of all its ancestors. It is None without a hit.
    - `private_exposed` counts engrams that are not public and that a reader of another tenant can
      reach, whether or not a query returned them.
    - `indexes_asked` is the mean number of indexes that hold something within a reader's reach.
    """
    trace, vectors = _Trace(run), run.world.material.vectors
    readers = list(_readers(run))
    texts, columns = np.unique(trace.text, return_inverse=True)
    queries = np.stack([reader.queries for reader in readers])
    cosines = vectors[queries.ravel()] @ vectors[texts].T
    cosines[queries.reshape(-1, 1) == texts] = -np.inf  # a query is never its own answer
    tallies = [_Tally(each, trace, run.world.material.labels) for each in _architectures(trace)]
    for reader, block in zip(readers, np.split(cosines, len(readers)), strict=True):
        scores = block.take(columns, axis=1) + np.float32(TIE) * trace.own(reader)
        for tally in tallies:
            tally.ask(reader, scores)
    return [tally.row(run.world.scenario.tenants) for tally in tallies]


def _readers(run: Run) -> Iterator[_Reader]:
    """Tenants drawn without replacement, and repeated if there are too few. Some may have left."""
    world = run.world
    rng = world.stream("architectures")
    for tenant in np.resize(rng.permutation(world.scenario.tenants), READERS).tolist():
        user = tenant * USERS_PER_TENANT + int(rng.integers(USERS_PER_TENANT))
        yield _Reader(tenant, user, _queries(run, tenant, rng))


def _queries(run: Run, tenant: int, rng: np.random.Generator) -> Rows:
    world, groups = run.world, run.world.material.groups
    if not (world.groups and groups):
        return world.draw_texts(rng, world.mix_of(tenant), QUERIES, half="reference")
    # A group's mix is counted from what it wrote, so it would ask only what it already knows.
    name = {groups[row] for row in world.writes(tenant, False).texts}
    if unwritten := [row for row in np.concatenate(world.reference) if groups[row] in name]:
        return rng.choice(np.array(unwritten, np.int64), QUERIES)
    return world.draw_texts(rng, world.popularity, QUERIES, half="reference")


class _Tally:
    def __init__(self, architecture: _Architecture, trace: _Trace, labels: Rows) -> None:
        self._architecture, self._trace, self._labels = architecture, trace, labels
        self._exposed = np.zeros(len(trace.text), bool)
        self._indexes: list[int] = []
        self._attributed: list[bool] = []
        self._right = 0

    def ask(self, reader: _Reader, scores: NDArray[np.float32]) -> None:
        trace, reach = self._trace, self._architecture.reach(reader)
        self._exposed |= reach & ~trace.own_or_public(reader)
        rows = np.flatnonzero(reach)
        self._indexes.append(int(np.count_nonzero(np.bincount(self._architecture.held_in[rows]))))
        if not len(rows):
            return
        hits = rows[scores.take(rows, axis=1).argmax(axis=1)].tolist()
        for query, hit, score in zip(reader.queries, hits, scores, strict=True):
            if score[hit] > -np.inf:
                self._right += bool(self._labels[trace.text[hit]] == self._labels[query])
                self._attributed.append(self._credits_everyone(reader, hit))

    def _credits_everyone(self, reader: _Reader, hit: int) -> bool:
        tenant, named = self._trace.tenant, self._architecture.named
        if named is None:
            return bool(tenant[hit] == reader.tenant)
        owed = {tenant[each] for each in self._trace.family(hit)}
        return owed == {tenant[each] for each in named(reader, hit)}

    def row(self, tenants: int) -> dict[str, str | float | None]:
        return {
            "architecture": self._architecture.name,
            "tenants": tenants,
            "accuracy": self._right / (len(self._indexes) * QUERIES),
            "attributable": float(np.mean(self._attributed)) if self._attributed else None,
            "private_exposed": int(self._exposed.sum()),
            "indexes_asked": float(np.mean(self._indexes)),
        }
