"""A sweep's figures. Each makes a table into a matplotlib `Figure`, for a phone if `narrow`."""

import math
import textwrap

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
from engramgate.reports.simulation.sweep_wording import FACTOR_NAMES, THRESHOLD_NAMES
from engramgate.reports.wording import rounded, set_percent
from engramgate.sims.sweep.sensitivity import FEWEST_SAMPLES

__all__ = ["opt_in_curves", "sensitivity_bars", "threshold_map"]

_COLOURS = colormaps["YlGnBu"].reversed().with_extremes(bad=RULE)


def threshold_map(
    table: pd.DataFrame, *, threshold: str = "significant.first", narrow: bool = False
) -> Figure:
    """Opt-in against sharing, with a panel for each topic skew and arrival rate in the table."""
    cells = _rows(table, threshold)
    skews, rates, opt_ins = (
        sorted(set(cells[n])) for n in ("topic_skew", "arrival_rate", "opt_in")
    )
    horizon = int(cells["horizon"].max())
    # Cells keep their size: panels that do not fit go on the next row, and a long one is split.
    fitting = (4 if narrow else 11) if horizon < 1000 else (3 if narrow else 8)
    parts = np.array_split(opt_ins, math.ceil(len(opt_ins) / fitting))
    panels = [
        (skew, rate, panel[panel["opt_in"].isin(part)])
        for (skew, rate), panel in cells.groupby(["topic_skew", "arrival_rate"])
        for part in parts
    ]
    columns = min(fitting // len(parts[0]), len(rates) if len(rates) > 1 else len(skews), 4)
    columns = 1 if narrow else columns
    rows = math.ceil(len(panels) / columns)
    scale = LogNorm(min([horizon / 2, *cells["median"].dropna()]), horizon)
    with drawing((0.5 * cells["share_rate"].nunique() + 0.6) * rows + 1, narrow=narrow) as figure:
        for number, (skew, rate, panel) in enumerate(panels, 1):
            axes = figure.add_subplot(rows, columns, number)
            _draw_panel(axes, panel, scale)
            names = [f"skew {skew:g}"] * (len(skews) > 1)
            names += [f"{rate:g} arriving a day"] * (len(rates) > 1)
            axes.set_title(", ".join(names), fontsize=9, fontweight="normal")
        title = f"Tenants until {THRESHOLD_NAMES[threshold]}: median"
        _title(figure, title + " and 95% interval" * bool(cells["low"].notna().any()), narrow)
        figure.supxlabel("Tenants that opt in", fontsize=10)
        figure.supylabel("Writes shared", fontsize=10)
    return figure


def _draw_panel(axes: Axes, panel: pd.DataFrame, scale: LogNorm) -> None:
    opt_ins, shares = sorted(set(panel["opt_in"])), sorted(set(panel["share_rate"]))
    medians = np.full((len(shares), len(opt_ins)), np.nan)
    for cell in panel.to_dict("records"):
        x, y = opt_ins.index(cell["opt_in"]), shares.index(cell["share_rate"])
        median, low, high = (
            f">{cell['horizon']:,}" if pd.isna(cell[key]) else rounded(cell[key])
            for key in ("median", "low", "high")
        )
        reached = not pd.isna(cell["median"])
        medians[y, x] = cell["median"] if reached else np.nan
        colour = QUIET if not reached else "white" if scale(medians[y, x]) < 0.45 else INK
        axes.text(x, y + 0.12, median, ha="center", va="center", color=colour, weight="bold")
        if not pd.isna(cell["low"]):
            span = f"≥{low}" if pd.isna(cell["high"]) else f"{low}\N{EN DASH}{high}"
            axes.text(x, y - 0.24, span, ha="center", va="center", color=colour, size=8)
    edges = np.arange(len(opt_ins) + 1) - 0.5, np.arange(len(shares) + 1) - 0.5
    axes.pcolormesh(*edges, medians, cmap=_COLOURS, norm=scale, edgecolors="white", linewidth=1)
    axes.set_xticks(range(len(opt_ins)), map(set_percent, opt_ins))
    axes.set_yticks(range(len(shares)), map(set_percent, shares))
    axes.tick_params(length=0, labelsize=9)
    axes.grid(False)
    axes.spines[:].set_visible(False)


def sensitivity_bars(
    table: pd.DataFrame, *, threshold: str = "significant.first", narrow: bool = False
) -> Figure:
    """Each factor's total Sobol index, with its 95% interval as far as that lies in 0 to 1."""
    rows = _rows(table, threshold).dropna(subset="total")[::-1]
    total, margin = rows["total"].clip(0, 1), rows["total_margin"]  # a saved table may stray
    is_small = "samples" in rows and (rows["samples"] < FEWEST_SAMPLES).any()
    with drawing(1.1 + 0.4 * narrow + 0.38 * max(len(rows), 2), narrow=narrow) as figure:
        axes = figure.subplots()
        axes.barh(
            [FACTOR_NAMES[factor] for factor in rows["factor"]],
            total,
            xerr=[np.minimum(margin, total), np.minimum(margin, 1 - total)],
            color=[RULE if factor == "chance" else SKY for factor in rows["factor"]],
            error_kw={"ecolor": INK, "elinewidth": 1.2, "capsize": 3},
            height=0.65,
        )
        if rows.empty:
            axes.text(0.5, 0.5, "No ranking", ha="center", transform=axes.transAxes)
            axes.set_yticks([])
        axes.set(xlim=(0, 1), xlabel="Share of the variation")
        axes.xaxis.set_major_formatter(PercentFormatter(1))
        axes.grid(False, axis="y")
        title = f"What decides the wait for {THRESHOLD_NAMES[threshold]}"
        _title(figure, title + " (too few samples to rank)" * bool(is_small), narrow)
    return figure


def opt_in_curves(table: pd.DataFrame, *, by: int, narrow: bool = False) -> Figure:
    """The chance of each threshold by `by` tenants against opt-in, from `Sweep.reach`."""
    with drawing(4.2 if narrow else 3.8, narrow=narrow) as figure:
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
        _title(figure, f"The chance of patterns by {by:,} tenants", narrow)
        figure.legend(loc="outside lower center", ncols=1 if narrow else 3)
    return figure


def _title(figure: Figure, title: str, narrow: bool) -> None:
    lines = textwrap.fill(title, 38 if narrow else 90)
    figure.suptitle(lines, x=0.01, ha="left", fontsize=10.5, fontweight="bold")


def _rows(table: pd.DataFrame, threshold: str) -> pd.DataFrame:
    rows = table[table["threshold"] == threshold]
    if rows.empty:
        known = ", ".join(table["threshold"].unique()) or "none"
        raise InputError(f"the table has no threshold {threshold!r}; it has {known}")
    return rows
