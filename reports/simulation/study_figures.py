"""The figures of a simulation. Each gives a matplotlib `Figure`, for a phone if `narrow`."""

import textwrap
from collections.abc import Callable

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter, StrMethodFormatter
from scipy import stats

from engramgate.reports.simulation.figures import BLUE, GREEN, INK, ORANGE, QUIET, drawing
from engramgate.reports.simulation.study_wording import THRESHOLDS, Result
from engramgate.reports.wording import percent, rounded, set_percent, three_digits
from engramgate.sims import Replay, Study

__all__ = ["architectures_figure", "lift_figure", "patterns_figure", "skew_figure", "spread_figure"]

_MARKED_TENANTS = 100
_MOST_POINTS = 500  # on a curve: more would add to the page only bytes


def patterns_figure(study: Result, *, narrow: bool = False) -> Figure:
    """Patterns against tenants: the median run, and the middle 50% and 90% of runs."""
    panels = (
        ("significant", "Significant patterns", "patterns", BLUE),
        ("corroborated_labels", "Corroborated topics", "topics", ORANGE),
    )
    sizes = study.curves["tenants"]
    curves = study.curves[(sizes.max() - sizes) % (1 + sizes.nunique() // _MOST_POINTS) == 0]
    with drawing(6.8 if narrow else 4.2, narrow=narrow) as figure:
        grid = figure.subplots(2, 1) if narrow else figure.subplots(1, 2)
        for axes, (column, title, unit, colour) in zip(grid, panels, strict=True):
            counts = curves.groupby("tenants")[column]
            median = counts.median()
            for share, alpha in ((0.9, 0.13), (0.5, 0.28)):
                low, high = counts.quantile(0.5 - share / 2), counts.quantile(0.5 + share / 2)
                label = f"middle {percent(share)} of runs"
                axes.fill_between(
                    median.index, low, high, color=colour, alpha=alpha, linewidth=0, label=label
                )
            axes.plot(median.index, median, color=colour, label="median", clip_on=False)
            axes.set(title=title, ylabel=unit, ylim=(0, max(1.0, axes.get_ylim()[1])))
            axes.yaxis.set_major_locator(MaxNLocator(integer=True, nbins=6))
            _tenants_axis(axes, study, labelled=True)
            axes.legend(loc="upper center", bbox_to_anchor=(0.45, -0.22), ncols=2, columnspacing=1)
    return figure


def spread_figure(study: Study, *, narrow: bool = False) -> Figure:
    """The share of single runs past each threshold. A run that never gets there still counts."""
    tenants = np.arange(study.scenario.tenants + 1)
    with drawing(3.6, narrow=narrow) as figure:
        axes = figure.subplots()
        for (name, words), colour in zip(THRESHOLDS.items(), (BLUE, ORANGE, GREEN), strict=True):
            reached = study.thresholds["tenants"][study.thresholds["threshold"] == name].dropna()
            passed = np.searchsorted(np.sort(reached.to_numpy(int)), tenants, side="right")
            share = passed / study.replications
            axes.step(tenants, share, where="post", color=colour, label=words, clip_on=False)
        axes.set(ylabel="runs that have reached it", ylim=(0, 1), yticks=np.linspace(0, 1, 5))
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        _tenants_axis(axes, study)
        figure.legend(loc="outside upper center", ncols=1 if narrow else 3)
    return figure


def lift_figure(study: Study, *, narrow: bool = False) -> Figure:
    """A newcomer's gain by its own history, with one panel for each share that carries over."""
    cases = sorted(study.lift["carry_over"].unique(), reverse=True)
    with drawing(0.8 + 2.1 * len(cases) if narrow else 3.8, narrow=narrow) as figure:
        shape = (len(cases), 1) if narrow else (1, len(cases))
        panels = figure.subplots(*shape, sharey=True, squeeze=False).flatten()
        for axes, carry_over in zip(panels, cases, strict=True):
            rows = study.lift[study.lift["carry_over"] == carry_over]
            for own, runs in rows.groupby("own_engrams"):
                _mean_with_interval(axes, runs, str(own))
            axes.axhline(0, color=INK, linewidth=1)
            axes.set_title(f"If {set_percent(carry_over)} carry over")
            _tenants_axis(axes, study)
        figure.supylabel("gain in accuracy, percentage points", fontsize=10)
        handles, labels = panels[0].get_legend_handles_labels()
        title = "engrams that the newcomer already has"
        figure.legend(
            handles,
            labels,
            loc="outside lower center",
            ncols=3 if narrow else len(labels),
            title=title,
        )
    return figure


def skew_figure(skews: pd.DataFrame, own: float, *, narrow: bool = False) -> Figure:
    """The median thresholds by topic skew. A triangle is a median beyond the last tenant."""
    horizon = int(skews["horizon"].max())
    with drawing(3.6, narrow=narrow) as figure:
        axes = figure.subplots()
        for name, colour in (("significant.first", BLUE), ("corroborated.first", ORANGE)):
            rows = skews[skews["threshold"] == name].set_index("topic_skew").sort_index()
            median = rows["median"].astype(float)
            axes.plot(median, color=colour, marker="o", label=THRESHOLDS[name], clip_on=False)
            ends = rows.dropna(subset="low")[["low", "high"]].astype(float).fillna(horizon)
            axes.vlines(ends.index, ends["low"], ends["high"], color=colour, alpha=0.35)
            beyond = median.index[median.isna()]
            axes.plot(beyond, [horizon] * len(beyond), "^", color=colour, clip_on=False)
        axes.axvline(
            own,
            color=QUIET,
            linewidth=1,
            linestyle="--",
            label=f"This scenario: {three_digits(own)}",
        )
        axes.set(xlabel="topic skew", ylabel="tenants needed", ylim=(0, horizon))
        figure.legend(loc="outside upper center", ncols=1 if narrow else 3)
    return figure


def architectures_figure(study: Study, *, narrow: bool = False) -> Figure:
    """The architectures on the same traces, at the largest network: means over runs."""
    means = study.architectures.groupby("architecture", sort=False).mean(numeric_only=True)
    means = means.rename({"this substrate": "engramgate"})
    names = [textwrap.fill(str(name), 15 if narrow else 18) for name in means.index]
    measures: tuple[tuple[str, str, Callable[[float], str], str], ...] = (
        ("accuracy", "Accuracy", percent, BLUE),
        ("attributable", "Hits that can\nbe attributed", percent, BLUE),
        ("private_exposed", "Private engrams\nexposed", rounded, ORANGE),
        ("indexes_asked", "Indexes asked\nper query", rounded, ORANGE),
    )
    with drawing(5.4 if narrow else 3.0, narrow=narrow) as figure:
        panels = figure.subplots(*((2, 2) if narrow else (1, 4)), sharey=True).flatten()
        for axes, (column, title, form, colour) in zip(panels, measures, strict=True):
            values = means[column]
            bars = axes.barh(names, values.fillna(0), color=colour, height=0.6)
            labels = ["no hits" if pd.isna(value) else form(value) for value in values]
            axes.bar_label(bars, labels, padding=3, fontsize=9)
            axes.set_title(title, fontsize=9 if narrow else 10.5)
            axes.set(xticks=[], xlim=(0, (1.9 if narrow else 1.45) * max(1, values.max())))
            axes.grid(visible=False)
            axes.spines["bottom"].set_visible(False)
            axes.tick_params(axis="y", length=0, labelcolor=INK, labelsize=9)
        panels[0].invert_yaxis()
    return figure


def _mean_with_interval(axes: Axes, runs: pd.DataFrame, label: str) -> None:
    points = runs.groupby("tenants")["points"]
    mean = points.mean()
    margin = points.sem() * stats.t.ppf(0.975, points.count() - 1)
    (line,) = axes.plot(mean.index, mean, marker="o", markersize=3.5, label=label, clip_on=False)
    axes.fill_between(
        mean.index, mean - margin, mean + margin, color=line.get_color(), alpha=0.18, linewidth=0
    )


def _tenants_axis(axes: Axes, study: Result, *, labelled: bool = False) -> None:
    largest, marked, label = study.scenario.tenants, _MARKED_TENANTS, f"{_MARKED_TENANTS} tenants"
    if isinstance(study, Replay):
        marked, label = len(study.history.names), "today"
    axes.set(xlabel="tenants", xlim=(0, largest))
    axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    if largest >= marked:
        axes.axvline(marked, color=QUIET, linewidth=1, linestyle="--", label=label * labelled)
