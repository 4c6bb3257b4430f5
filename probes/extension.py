"""What a project imports to add an operation or a probe of its own.

See docs/guides/write-a-probe.md.
"""

from engramgate.probes.checks.probe import Moment, Probe
from engramgate.probes.generators.world import World
from engramgate.probes.history import Event
from engramgate.probes.model import Model
from engramgate.probes.operations.operation import Operation
from engramgate.probes.registry import register
from engramgate.probes.runner.turn import Turn

__all__ = ["Event", "Model", "Moment", "Operation", "Probe", "Turn", "World", "register"]
