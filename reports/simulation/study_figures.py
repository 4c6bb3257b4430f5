"""The figures of a simulation. Each gives a matplotlib `Figure`."""

import textwrap

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter, StrMethodFormatter
from scipy import stats

from engramgate.reports.simulation.figures import BLUE, GREEN, INK, ORANGE, QUIET, drawing
from engramgate.reports.simulation.study_wording import THRESHOLDS, Result
from engramgate.sims import Replay, Study

__all__ = ["architectures_figure", "lift_figure", "patterns_figure", "skew_figure", "spread_figure"]

_MARKED_TENANTS = 100


def patterns_figure(study: Result) -> Figure:
    """Patterns against tenants: the median run, and the middle 50% and 90% of runs."""
    panels = (
        ("significant", "Significant patterns (a test)", "anchors past the alarm level", BLUE),
        ("corroborated_labels", "Corroborated topics (a description)", "topics", ORANGE),
    )
    with drawing(height=4.2) as figure:
        for axes, (column, title, unit, colour) in zip(figure.subplots(1, 2), panels, strict=True):
            counts = study.curves.groupby("tenants")[column]
            median = counts.median()
            for share, alpha in ((0.9, 0.13), (0.5, 0.28)):
                low, high = counts.quantile(0.5 - share / 2), counts.quantile(0.5 + share / 2)
                label = f"middle {share:.0%} of runs"
                axes.fill_between(
                    median.index, low, high, color=colour, alpha=alpha, linewidth=0, label=label
                )
            axes.plot(median.index, median, color=colour, label="median", clip_on=False)
            axes.set(title=title, ylabel=unit, ylim=(0, max(1.0, axes.get_ylim()[1])))
            axes.yaxis.set_major_locator(MaxNLocator(integer=True, nbins=6))
            _tenants_axis(axes, study, labelled=True)
            axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.18), ncols=2)
    return figure


def spread_figure(study: Study) -> Figure:
    """The share of single runs past each threshold. A run that never gets there still counts."""
    tenants = np.arange(study.scenario.tenants + 1)
    with drawing(height=3.6) as figure:
        axes = figure.subplots()
        for (name, words), colour in zip(THRESHOLDS.items(), (BLUE, ORANGE, GREEN), strict=True):
            reached = study.thresholds["tenants"][study.thresholds["threshold"] == name].dropna()
            passed = np.searchsorted(np.sort(reached.to_numpy(int)), tenants, side="right")
            share = passed / study.replications
            axes.step(tenants, share, where="post", color=colour, label=words, clip_on=False)
        axes.set(ylabel="runs that have reached it", ylim=(0, 1), yticks=np.linspace(0, 1, 5))
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        _tenants_axis(axes, study)
        figure.legend(loc="outside upper center", ncols=3)
    return figure


def lift_figure(study: Study) -> Figure:
    """A newcomer's gain by its own history, with one panel for each share that carries over."""
    cases = sorted(study.lift["carry_over"].unique(), reverse=True)
    with drawing() as figure:
        panels = figure.subplots(1, len(cases), sharey=True, squeeze=False)[0]
        for axes, carry_over in zip(panels, cases, strict=True):
            rows = study.lift[study.lift["carry_over"] == carry_over]
            for own, runs in rows.groupby("own_engrams"):
                _mean_with_interval(axes, runs, str(own))
            axes.axhline(0, color=INK, linewidth=1)
            axes.set_title(f"{carry_over:.0%} carry over")
            _tenants_axis(axes, study)
        panels[0].set_ylabel("gain in accuracy, percentage points")
        handles, labels = panels[0].get_legend_handles_labels()
        title = "engrams that the newcomer already has"
        figure.legend(handles, labels, loc="outside lower center", ncols=len(labels), title=title)
    return figure


def skew_figure(skews: pd.DataFrame, own: float) -> Figure:
    """The median thresholds by topic skew. A triangle is a median beyond the last tenant."""
    horizon = int(skews["horizon"].max())
    with drawing(height=3.6) as figure:
        axes = figure.subplots()
        for name, colour in (("significant.first", BLUE), ("corroborated.first", ORANGE)):
            rows = skews[skews["threshold"] == name].set_index("topic_skew").sort_index()
            median = rows["median"].astype(float)
            axes.plot(median, color=colour, marker="o", label=THRESHOLDS[name], clip_on=False)
            ends = rows.dropna(subset="low")[["low", "high"]].astype(float).fillna(horizon)
            axes.vlines(ends.index, ends["low"], ends["high"], color=colour, alpha=0.35)
            beyond = median.index[median.isna()]
            axes.plot(beyond, [horizon] * len(beyond), "^", color=colour, clip_on=False)
        axes.axvline(own, color=QUIET, linewidth=1, linestyle="--", label=f"skew {own:.3g}")
        axes.set(xlabel="topic skew", ylabel="tenants until", ylim=(0, horizon))
        figure.legend(loc="outside upper center", ncols=3)
    return figure


def architectures_figure(study: Study) -> Figure:
    """The architectures on the same traces, at the largest network: means over runs."""
    means = study.architectures.groupby("architecture", sort=False).mean(numeric_only=True)
    names = [textwrap.fill(str(name), 18) for name in means.index]
    measures = (
        ("accuracy", "Accuracy", "{:.0%}", BLUE),
        ("attributable", "Hits that can\nbe attributed", "{:.0%}", BLUE),
        ("private_exposed", "Private engrams\nexposed", "{:,.0f}", ORANGE),
        ("indexes_asked", "Indexes asked\nper query", "{:,.0f}", ORANGE),
    )
    with drawing(height=3.0) as figure:
        panels = figure.subplots(1, len(measures), sharey=True)
        for axes, (column, title, form, colour) in zip(panels, measures, strict=True):
            values = means[column]
            bars = axes.barh(names, values.fillna(0), color=colour, height=0.6)
            labels = ["no hits" if pd.isna(value) else form.format(value) for value in values]
            axes.bar_label(bars, labels, padding=3, fontsize=9)
            axes.set(title=title, xticks=[], xlim=(0, 1.45 * max(1, values.max())))
            axes.grid(visible=False)
            axes.spines["bottom"].set_visible(False)
            axes.tick_params(axis="y", length=0, labelcolor=INK)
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
