"""What the model asks of a store, and a light store that answers as the substrate would.

Engrams are numbered in the order of writing, and texts are rows of the material.
"""

from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import Protocol

import numpy as np

from engramgate.sims.material import Material
from engramgate.substrate.embedders import normalised
from engramgate.substrate.operator.wording import ServedTexts, Wording

Parents = tuple[int, ...]


class Memory(Protocol):
    def join(self, tenant: int, opted_in: bool) -> None: ...
    def write(self, tenant: int, texts: Sequence[int], *, derived: bool) -> list[Parents]:
        """Private writes. Each cites what it copies and, if `derived`, the last search's hits."""

    def promote(self, engram: int) -> None: ...
    def opt_out(self, tenant: int) -> None: ...
    def search(self, tenant: int, query: int, k: int) -> list[int]: ...
    def observe(self, engram: int) -> tuple[int, int] | None:
        """Its tenant and text as an outsider gets them, or None if it gets nothing."""


class _Resemblances:
    """The substrate's measure of resemblance between a corpus's texts, each worked out once."""

    def __init__(self, texts: tuple[str, ...]) -> None:
        self._texts = texts
        self._all = ServedTexts()
        for row, text in enumerate(texts):
            self._all.add(row, text)
        self._known: dict[tuple[int, int], bool] = {}
        self._near: dict[int, set[int]] = {}

    def among(self, text: int, served: dict[int, list[int]]) -> list[int]:
        new, found = Wording(self._texts[text]), []
        if text not in self._near:
            self._near[text] = self._all.candidates(new)
        for original in self._near[text] & served.keys():
            if (text, original) not in self._known:
                self._known[text, original] = new.resembles(Wording(self._texts[original]))
            found += served[original] * self._known[text, original]
        return found


_resemblances_in = lru_cache(maxsize=1)(_Resemblances)


class Writers:
    """What the tenants wrote and were served. Each cites whatever its new text resembles."""

    def __init__(self, material: Material) -> None:
        self.tenant: list[int] = []
        self.text: list[int] = []
        self._material = material
        self._parents: list[Parents] = []
        self._served: dict[int, dict[int, list[int]]] = {}  # tenant, then text, then engrams

    def serve(self, tenant: int, hits: Sequence[int]) -> None:
        for hit in hits:
            if self.tenant[hit] != tenant:
                self._served.setdefault(tenant, {}).setdefault(self.text[hit], []).append(hit)

    def write(self, tenant: int, texts: Sequence[int], cited: Parents) -> list[Parents]:
        parents = [cited + self._missing(tenant, text, cited) for text in texts]
        self.tenant += [tenant] * len(texts)
        self.text += texts
        self._parents += parents
        return parents

    def _missing(self, tenant: int, text: int, cited: Parents) -> Parents:
        served = self._served.get(tenant)
        if not served or not (copied := set(self._resemblances.among(text, served))):
            return ()
        family, waiting = set(), list(cited)
        while waiting:
            if (engram := waiting.pop()) not in family:
                family.add(engram)
                waiting += self._parents[engram]
        return tuple(sorted(copied - family))

    @cached_property
    def _resemblances(self) -> _Resemblances:
        return _resemblances_in(self._material.texts)


class LightMemory:
    """No signatures, log or disk. Its search is exact."""

    def __init__(self, material: Material) -> None:
        self._material = material
        self._writers = Writers(material)
        self._tenant, self._text = self._writers.tenant, self._writers.text
        self._own: dict[int, list[int]] = {}
        self._public: dict[int, None] = {}
        self._opted_in: set[int] = set()
        self._last_hits: Parents = ()

    def join(self, tenant: int, opted_in: bool) -> None:
        self._own[tenant] = []
        if opted_in:
            self._opted_in.add(tenant)

    def write(self, tenant: int, texts: Sequence[int], *, derived: bool) -> list[Parents]:
        self._own[tenant] += range(len(self._text), len(self._text) + len(texts))
        return self._writers.write(tenant, texts, self._last_hits if derived else ())

    def promote(self, engram: int) -> None:
        if self._tenant[engram] in self._opted_in:
            self._public[engram] = None

    def opt_out(self, tenant: int) -> None:
        self._opted_in.discard(tenant)
        for engram in self._own[tenant]:
            self._public.pop(engram, None)

    def search(self, tenant: int, query: int, k: int) -> list[int]:
        visible = sorted(self._public.keys() | self._own[tenant])
        texts = [query, *(self._text[engram] for engram in visible)]
        # The substrate normalises once more, and the last bit decides near ties.
        vectors = normalised(self._material.vectors[texts])
        scores = np.vecdot(vectors[1:], vectors[0])
        hits = [visible[at] for at in np.argsort(-scores, kind="stable")[:k]]
        self._writers.serve(tenant, hits)
        self._last_hits = tuple(hits)
        return hits

    def observe(self, engram: int) -> tuple[int, int] | None:
        return (self._tenant[engram], self._text[engram]) if engram in self._public else None
