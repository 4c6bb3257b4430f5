"""What the server remembers of one caller: its agent, and the steps that it recorded here."""

from collections import OrderedDict

from engramgate.errors import InputError
from engramgate.substrate import Agent, Step

MAX_STEPS = 1000


class Seat:
    """Each token has its own, so a step's id means nothing to any other."""

    def __init__(self, agent: Agent) -> None:
        self.agent = agent
        self._steps: OrderedDict[str, Step] = OrderedDict()

    def record_step(self, reasoning: str, cause: str | None, event: str | None) -> str:
        step = self.agent.step(reasoning, cause=cause, event=event)
        self._steps[step.id] = step
        if len(self._steps) > MAX_STEPS:
            self._steps.popitem(last=False)
        return step.id

    def within(self, step: str | None) -> Agent | Step:
        if not step:
            return self.agent
        if step not in self._steps:
            raise InputError(
                "this caller has no such step open; call record_step and search again. "
                f"Only the {MAX_STEPS:,} last used steps stay open, and a server restart closes all"
            )
        self._steps.move_to_end(step)
        return self._steps[step]
