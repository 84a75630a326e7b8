"""Plots of an evaluation. Importing this module loads matplotlib."""

from collections.abc import Mapping, Sequence
from itertools import cycle, product
from math import ceil

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

from ..harness.scoring import Evaluation

_COLOURS = [colormaps["tab10"](place) for place in range(10)]
_PANELS_ACROSS = 3
_DPI = 130


def plot_predictions(evaluation: Evaluation) -> Figure:
    """Predicted against measured time: a panel for each family, and a colour and marker for each device."""
    families = list(dict.fromkeys(table.family for table in evaluation.tables))
    devices = dict.fromkeys(table.device for table in evaluation.tables)
    styles = dict(zip(devices, cycle(product("o^s", _COLOURS))))
    across = min(len(families), _PANELS_ACROSS)
    down = ceil(len(families) / across)
    figure = Figure((4 * across + 2, 4 * down), _DPI, layout="constrained")
    handles = {}
    for place, family in enumerate(families, 1):
        axes = figure.add_subplot(down, across, place, xscale="log", yscale="log", box_aspect=1)
        for table in evaluation.tables:
            if table.family == family:
                marker, colour = styles[table.device]
                handles[_plain(table.device)] = axes.scatter(
                    table.measured_ms, table.predicted_ms, 9, [colour], marker=marker, alpha=0.6, linewidths=0
                )
        ends = (*axes.get_xlim(), *axes.get_ylim())
        limits = min(ends), max(ends)
        axes.plot(limits, limits, color="black", linewidth=0.8)
        axes.set(
            title=_plain(family), xlabel="measured (ms)", ylabel="predicted (ms)", xlim=limits, ylim=limits
        )
    figure.legend(handles.values(), handles.keys(), loc="outside right upper", markerscale=2, frameon=False)
    return figure


def plot_curves(curves: Mapping[str, Sequence[float]], title: str) -> Figure:
    """The fraction of the optimum against runs. The first curve stands out."""
    figure = Figure((9, 5), _DPI, layout="constrained")
    axes = figure.add_subplot(xscale="log", title=title, xlabel="runs", ylabel="fraction of the optimum")
    styles = cycle(product(("-", "--", ":"), _COLOURS))
    for place, (curve, (dashes, colour)) in enumerate(zip(curves.values(), styles, strict=False)):
        axes.plot(np.arange(len(curve)) + 1, curve, dashes, color=colour, linewidth=1.3 if place else 3)
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.set_ylim(top=1.005)
    axes.grid(alpha=0.3)
    figure.legend(axes.lines, map(_plain, curves), loc="outside right upper", frameon=False)
    return figure


def _plain(name: str) -> str:
    """matplotlib reads text between dollar signs as a formula."""
    return name.replace("$", r"\$")
