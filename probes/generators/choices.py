"""Every choice in a history, made from coins that Hypothesis tosses."""

from bisect import bisect_left, bisect_right
from collections.abc import Mapping, Sequence
from itertools import accumulate
from random import Random
from typing import TypeVar

from hypothesis import strategies as st

T = TypeVar("T")
Decks = dict[object, list[int]]

_COIN = st.booleans()


class Choices:
    """`decks` outlive a history: see `deal`. `random` is for what need not be explored, such as
    the letters of a canary."""

    def __init__(self, draw: st.DrawFn, decks: Decks) -> None:
        self.draw, self._decks = draw, decks
        self.random = Random(sum(draw(_COIN) << bit for bit in range(40)))

    def weighted(self, odds: Mapping[T, float]) -> T:
        """Hypothesis's integers lean to constants from whatever modules are imported, which it
        caches in the working folder. Its coins do neither, so a choice is made by halving."""
        edges = list(accumulate(odds.values()))
        low, high = 0.0, edges[-1]
        while (first := bisect_right(edges, low)) < bisect_left(edges, high) and high - low > 1e-4:
            middle = (low + high) / 2
            low, high = (middle, high) if self.draw(_COIN) else (low, middle)
        return list(odds)[first]

    def chance(self, probability: float) -> bool:
        return self.weighted({False: 1 - probability, True: probability})

    def pick(self, options: Sequence[T]) -> T:
        return options[self.weighted(dict.fromkeys(range(len(options)), 1))]

    def deal(self, options: Sequence[T], deck: str = "") -> T:
        """Picks without putting back, across histories, so that a run meets every option. A deck
        is known by its options, or by its name if those differ from one history to the next."""
        left = self._decks.setdefault((deck, len(options)) if deck else tuple(options), [])
        left += [] if left else range(len(options))
        return options[left.pop(self.pick(range(len(left))))]

    def shuffled(self, options: Sequence[T]) -> list[T]:
        return self.random.sample(options, len(options))
