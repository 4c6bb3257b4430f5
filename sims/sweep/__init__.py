"""Many networks around one scenario, to see what moves the threshold."""

from engramgate.sims.sweep.plan import Sweep, sweep, sweep_grid

__all__ = ["Sweep", "sweep", "sweep_grid"]
