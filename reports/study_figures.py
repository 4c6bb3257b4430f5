"""A simulation's figures, for notebooks. Each takes the result of `engramgate.sims.simulate`."""

from engramgate.reports.simulation.study_figures import (
    architectures_figure,
    lift_figure,
    patterns_figure,
    spread_figure,
)

__all__ = ["architectures_figure", "lift_figure", "patterns_figure", "spread_figure"]
