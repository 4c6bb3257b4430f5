"""A sweep's figures. Each takes one of its tables and returns a matplotlib figure."""

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from engramgate.errors import InputError
from engramgate.reports.simulation.figures import (
    BLUE,
    GREEN,
    INK,
    ORANGE,
    QUIET,
    RULE,
    SKY,
    drawing,
)
from engramgate.reports.simulation.sweep_wording import FACTOR_NAMES, THRESHOLD_NAMES, percent

__all__ = ["opt_in_curves", "sensitivity_bars", "threshold_map"]

_COLOURS = colormaps["YlGnBu"].reversed().with_extremes(bad=RULE)


def threshold_map(table: pd.DataFrame, *, threshold: str = "significant.first") -> Figure:
    """Opt-in against sharing, with a panel for each topic skew and arrival rate in the table."""
    cells = _rows(table, threshold)
    skews, rates = (sorted(set(cells[name])) for name in ("topic_skew", "arrival_rate"))
    # With one arrival rate, the skews go side by side.
    shape = (len(skews), len(rates)) if len(rates) > 1 else (1, len(skews))
    width = max(8.4, 0.6 * cells["opt_in"].nunique() * shape[1] + 1)
    height = (0.5 * cells["share_rate"].nunique() + 0.4) * shape[0] + 1.1
    horizon = int(cells["horizon"].max())
    scale = LogNorm(min([horizon / 2, *cells["median"].dropna()]), horizon)
    with drawing(width, height) as figure:
        panels = figure.subplots(*shape, squeeze=False, sharex=True, sharey=True)
        groups = cells.groupby(["topic_skew", "arrival_rate"])
        for axes, ((skew, rate), panel) in zip(panels.flat, groups, strict=False):
            _draw_panel(axes, panel, scale)
            parts = [f"skew {skew:g}"] * (len(skews) > 1)
            parts += [f"{rate:g} arriving a day"] * (len(rates) > 1)
            axes.set_title(", ".join(parts), fontsize=9, fontweight="normal")
        title = f"Tenants until {THRESHOLD_NAMES[threshold]}: median"
        title += " and 95% interval" if cells["low"].notna().any() else ""
        figure.suptitle(title, x=0.01, ha="left", fontsize=10.5, fontweight="bold")
        figure.supxlabel("Tenants that opt in", fontsize=10)
        figure.supylabel("Writes shared", fontsize=10)
    return figure


def _draw_panel(axes: Axes, panel: pd.DataFrame, scale: LogNorm) -> None:
    opt_ins, shares = sorted(set(panel["opt_in"])), sorted(set(panel["share_rate"]))
    medians = np.full((len(shares), len(opt_ins)), np.nan)
    for cell in panel.to_dict("records"):
        x, y = opt_ins.index(cell["opt_in"]), shares.index(cell["share_rate"])
        median, low, high = (
            f">{cell['horizon']}" if pd.isna(cell[key]) else f"{cell[key]:.0f}"
            for key in ("median", "low", "high")
        )
        reached = not pd.isna(cell["median"])
        medians[y, x] = cell["median"] if reached else np.nan
        colour = QUIET if not reached else "white" if scale(medians[y, x]) < 0.45 else INK
        axes.text(x, y + 0.12, median, ha="center", va="center", color=colour, weight="bold")
        if not pd.isna(cell["low"]):
            span = f"≥{low}" if pd.isna(cell["high"]) else f"{low}\N{EN DASH}{high}"
            axes.text(x, y - 0.24, span, ha="center", va="center", color=colour, size=7.5)
    edges = np.arange(len(opt_ins) + 1) - 0.5, np.arange(len(shares) + 1) - 0.5
    axes.pcolormesh(*edges, medians, cmap=_COLOURS, norm=scale, edgecolors="white", linewidth=1)
    axes.set_xticks(range(len(opt_ins)), map(percent, opt_ins))
    axes.set_yticks(range(len(shares)), map(percent, shares))
    axes.tick_params(length=0, labelsize=9)
    axes.grid(False)
    axes.spines[:].set_visible(False)


def sensitivity_bars(table: pd.DataFrame, *, threshold: str = "significant.first") -> Figure:
    """Each factor's total Sobol index, with its 95% interval."""
    rows = _rows(table, threshold).dropna(subset="total")[::-1]
    with drawing(height=1.1 + 0.38 * max(len(rows), 2)) as figure:
        axes = figure.subplots()
        axes.barh(
            [FACTOR_NAMES[factor] for factor in rows["factor"]],
            rows["total"],
            xerr=rows["total_margin"],
            color=[RULE if factor == "chance" else SKY for factor in rows["factor"]],
            error_kw={"ecolor": INK, "elinewidth": 1.2, "capsize": 3},
            height=0.65,
        )
        if rows.empty:
            axes.text(0.5, 0.5, "No ranking", ha="center", transform=axes.transAxes)
            axes.set_yticks([])
        axes.set_xlim(left=0)
        axes.grid(False, axis="y")
        axes.set_title(f"What decides the wait for {THRESHOLD_NAMES[threshold]}")
        axes.set_xlabel("Total Sobol index: share of the variance that the factor has a part in")
    return figure


def opt_in_curves(table: pd.DataFrame, *, by: int) -> Figure:
    """The chance of each threshold by `by` tenants against opt-in, from `Sweep.reach`."""
    with drawing() as figure:
        axes = figure.subplots()
        lines = zip(THRESHOLD_NAMES.items(), (BLUE, ORANGE, GREEN), "os^", strict=True)
        for (threshold, name), colour, marker in lines:
            rows = _rows(table, threshold)
            axes.plot(rows["opt_in"], rows["share"], color=colour, marker=marker, ms=4, label=name)
            axes.fill_between(
                rows["opt_in"], rows["low"], rows["high"], color=colour, alpha=0.13, lw=0
            )
        axes.axhline(0.5, color=QUIET, linewidth=1, linestyle="--")
        axes.set(xlim=(0, 1.01), ylim=(-0.02, 1.02))
        axes.set(xlabel="Tenants that opt in", ylabel="Networks that got there")
        axes.xaxis.set_major_formatter(PercentFormatter(1))
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.set_title(f"The chance of patterns by {by:,} tenants")
        figure.legend(loc="outside lower center", ncols=3)
    return figure


def _rows(table: pd.DataFrame, threshold: str) -> pd.DataFrame:
    rows = table[table["threshold"] == threshold]
    if rows.empty:
        known = ", ".join(table["threshold"].unique()) or "none"
        raise InputError(f"the table has no threshold {threshold!r}; it has {known}")
    return rows
