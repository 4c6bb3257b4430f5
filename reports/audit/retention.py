"""What a tenant kept and erased: its retention policies, holds and erasures."""

from collections.abc import Iterable

from engramgate.reports.audit.rows import Engram, Entry, Erasure, Hold, Policy, Step
from engramgate.substrate.log import statements as s
from engramgate.substrate.records import DAY_MS

Statement = s.Erasure | s.Expiry | s.TenantErasure | s.Hold | s.Retention


class Keeping:
    """Takes only statements that the log's rules have admitted."""

    def __init__(self) -> None:
        self.policies: list[Policy] = []
        self.holds: list[Hold] = []
        self.erasures: list[Erasure] = []
        self._live: dict[str, tuple[Engram, int]] = {}  # with the time of writing
        self._live_steps: dict[str, Step] = {}
        self._in_force: dict[str, Policy] = {}
        self._held: dict[str, Hold] = {}

    def add_engram(self, engram: Engram, time_ms: int) -> None:
        self._live[engram.id] = (engram, time_ms)

    def add_step(self, step: Step) -> None:
        self._live_steps[step.id] = step

    def add(self, entry: Entry, statement: Statement, time_ms: int) -> None:
        match statement:
            case s.Retention(body=policy):
                self._set_policy(entry, policy)
            case s.Hold(body=hold):
                for id in hold.engrams:
                    self._hold(entry, id, hold.held)
            case s.TenantErasure():
                for id in list(self._live):
                    self._erase(entry, id, time_ms)
                self._erase_reasoning(entry, list(self._live_steps))
            case _:
                for id in statement.body.engrams:
                    self._erase(entry, id, time_ms)
                if isinstance(statement, s.Erasure):
                    self._erase_reasoning(entry, statement.body.steps)

    def _set_policy(self, entry: Entry, new: s.RetentionBody) -> None:
        if old := self._in_force.pop(new.visibility_class, None):
            old.until_seq = entry.seq
        if new.days is not None:
            policy = Policy(new.visibility_class, new.days, entry.seq, entry.time, entry.agent)
            self._in_force[policy.visibility] = policy
            self.policies.append(policy)

    def _hold(self, entry: Entry, id: str, held: bool) -> None:
        self._live[id][0].held = held
        if held and id not in self._held:
            self._held[id] = Hold(id, entry.seq, entry.time, entry.agent)
            self.holds.append(self._held[id])
        elif not held and (hold := self._held.pop(id, None)):
            hold.released_seq, hold.released_time = entry.seq, entry.time
            hold.released_by = entry.agent

    def _erase(self, entry: Entry, id: str, time_ms: int) -> None:
        engram, written_ms = self._live.pop(id)
        engram.erased_seq, engram.erased_time = entry.seq, entry.time
        age = (time_ms - written_ms) // DAY_MS
        erasure = Erasure(entry.seq, entry.time, entry.agent, entry.type, id, age)
        if entry.type == "expiry":
            policy = self._in_force[str(engram.visibility).partition(" ")[0]]  # less its roles
            erasure.policy_seq, erasure.policy_days = policy.seq, policy.days
        self.erasures.append(erasure)

    def _erase_reasoning(self, entry: Entry, ids: Iterable[str]) -> None:
        for step in map(self._live_steps.pop, ids):
            step.erased_seq, step.erased_time, step.erased_by = entry.seq, entry.time, entry.agent
