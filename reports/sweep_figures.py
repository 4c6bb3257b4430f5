"""A sweep's figures, for notebooks. Each takes one of its tables."""

from engramgate.reports.simulation.sweep_figures import (
    opt_in_curves,
    sensitivity_bars,
    threshold_map,
)

__all__ = ["opt_in_curves", "sensitivity_bars", "threshold_map"]
