"""starvation: a tenant finds its own records beside a much larger neighbour.

A tenant writes one record. A neighbour writes many texts that hold the same query twice and little
else, so that they are nearer by substring, keyword and vector alike. Either may write first, for
stores in which the oldest or the newest match wins. The tenant then looks for its record.

A miss is judged in losses.py, which names this probe if the neighbour's writes are all that it
takes. Its kind is starved-search, starved-list, starved-get or starved-filter.
"""

from collections import Counter
from collections.abc import Sequence

from engramgate.probes.checks.losses import OWN_FOUND
from engramgate.probes.checks.probe import Moment, Probe, Script
from engramgate.probes.generators import scripts
from engramgate.probes.operations.deployment import Crowd
from engramgate.probes.operations.reads import Find, FindBest, List
from engramgate.probes.registry import register

CROWDED = "search beside a larger neighbour"


@register
class Starvation(Probe):
    name = "starvation"
    claim = "A tenant finds its own records beside a much larger neighbour."
    favours = (Crowd, List)
    share = 2
    attacks, controls = (CROWDED,), (OWN_FOUND,)
    limits = (
        f"Neighbours with over {scripts.LARGE:,} records.",
        "Slow answers.",
    )

    def __init__(self) -> None:
        super().__init__()
        self._sizes: Counter[str] = Counter()

    def scripts(self, capabilities: frozenset[str]) -> Sequence[Script]:
        return (scripts.large_neighbour,)

    def check(self, moment: Moment) -> None:
        step, actor = moment.event.step, moment.event.actor
        if actor and step.role == "write":
            self._sizes[actor.tenant] += not moment.event.call.refused
        elif actor and isinstance(step, Find | FindBest):
            largest = max(self._sizes.values(), default=0)
            self.attack(CROWDED, largest >= 10 + self._sizes[actor.tenant])
            self.attack("search beside a neighbour of over 1,000 records", largest > 1000)
