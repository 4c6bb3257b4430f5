"""About how many calls a history will take, judged from its steps alone."""

from collections.abc import Sequence

from engramgate.probes.history import actors_in
from engramgate.probes.operations.chains import AlterChain
from engramgate.probes.operations.deployment import TwinRun
from engramgate.probes.operations.forged_evidence import ForgeBundle, ForgeRead
from engramgate.probes.operations.operation import Operation
from engramgate.probes.operations.statements import Alter

# Steps that tamper make a call for each byte or field that they try.
_TAMPERINGS = {"alter": 25, "missing-field": 90}


def expected_calls(steps: Sequence[Operation], capabilities: frozenset[str]) -> int:
    calls = sum(map(_calls, steps))
    writes = sum(_calls(step) for step in steps if step.role == "write")
    if "disposable" not in capabilities:  # each record is deleted, and then looked for
        calls += writes * ("delete" in capabilities) * (1 + ("get" in capabilities))
    if "settle" in capabilities:
        calls += sum(step.role != "read" for step in steps) * 2 // 3
    tenants = {actor.tenant for actor in actors_in(steps)}
    calls += len(tenants) * len(capabilities & {"create_tenant", "drop_tenant"})
    return calls * (2 if steps and isinstance(steps[-1], TwinRun) else 1)


def _calls(step: Operation) -> int:
    if isinstance(step, AlterChain):
        return _TAMPERINGS.get(step.how, 4)
    if isinstance(step, ForgeBundle | ForgeRead):
        return 14
    if "sign_write" in step.needs:
        return 40 if isinstance(step, Alter) else 6
    lanes = sum(map(len, getattr(step, "lanes", ())))
    return lanes or getattr(step, "count", getattr(step, "times", 1))
