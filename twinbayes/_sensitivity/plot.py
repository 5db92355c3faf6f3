"""The picture of a curve: its band, peak and turns, above the posteriors that move the most."""

from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import numpy as np
from matplotlib.colors import CenteredNorm
from matplotlib.figure import Figure

from twinbayes._records import style
from twinbayes._sensitivity import ticks
from twinbayes._sensitivity.conclusions import BAND, Profile, factor
from twinbayes._sensitivity.grid import Hyperparameter, describe, label
from twinbayes.values import Array

_MOST_LINES = 6  # values of a second hyperparameter; more make a map
_MOST_PANELS = 3
_MOST_MARKED = 15  # settings on a line that each get a dot
_WEAK = np.log(3)  # Jeffreys (1961): a Bayes factor within 1/3 and 3 is barely worth a mention


def draw(profile: Profile, elements: Mapping[str, Array], interval: float) -> Figure:
    """``elements`` has each one's mean and interval, as (setting, statistic)."""
    axes = profile.grid.axes
    with style.styled():
        if len(axes) == 2 and min(profile.grid.shape) > _MOST_LINES:
            return _map(profile)
        along = int(np.argmax([(len(x.values) > _MOST_LINES) * 2 + x.numeric for x in axes]))
        shown = sorted(elements, key=lambda name: -_movement(elements[name]))[:_MOST_PANELS]
        figure, panels = style.figure(
            1 + len(shown),
            figsize=(6.5, 3.4 + 1.4 * len(shown)),
            height_ratios=[2.2] + [1] * len(shown),
            sharex=True,
            squeeze=False,
        )
        top, *others = panels[:, 0]
        _curves(top, profile, along)
        for panel, name in zip(others, shown, strict=True):
            _lines(panel, profile, along, *elements[name].T)
            panel.set_ylabel(style.literal(name))
        if others:
            others[0].set_title(f"Posterior mean and {100 * interval:g}% interval", loc="left")
        _lay_out(panels[-1, 0], "x", axes[along])
        return figure


def _movement(statistics: Array) -> float:
    """How far the mean or an end of the interval moves, in widths of the interval."""
    known = statistics[np.isfinite(statistics).all(axis=1)]
    width = np.mean(known[:, 2] - known[:, 1]) if len(known) else 0
    return float(np.ptp(known, axis=0).max() / width) if width else 0.0


def _curves(panel: Any, profile: Profile, along: int) -> None:
    grid, values, margin = profile.grid, profile.values, BAND * profile.errors
    axis = grid.axes[along]
    with np.errstate(invalid="ignore"):
        _lines(panel, profile, along, values, values - margin, values + margin)
    if profile.relative:
        low, high = np.min([*panel.get_ylim(), -0.2]), np.max([*panel.get_ylim(), 0.2])
        panel.axhline(0, color=style.MUTED, linewidth=0.8)
        panel.axhspan(-_WEAK, _WEAK, color=style.MUTED, alpha=0.1, lw=0, label="1/3 to 3")
        panel.set_ylim(low - (high - low) / 25, high + (high - low) / 25)
        panel.set_yticks(*ticks.of_log_factors(*panel.get_ylim()))
    # A turn along the other axis lies between two lines, and cannot be shown.
    turns = [x[axis.name] for x in profile.turns() if _on_a_line(x, profile, along)]
    if turns:
        text = "turns" + f" near {label(turns[0])}" * (len(turns) == 1)
        panel.plot(turns, np.zeros(len(turns)), "D", color=style.EXACT, label=text)
    _mark(panel, profile, _coordinates(profile, along), values)
    band = f", with a band of ±{BAND:g} se" * bool(np.any(profile.errors > 0))
    panel.set_title(f"Sensitivity to the prior{band}", loc="left")
    panel.set_ylabel(_quantity(profile))


def _on_a_line(turn: Mapping[str, Any], profile: Profile, along: int) -> bool:
    others = [axis for i, axis in enumerate(profile.grid.axes) if i != along and axis.numeric]
    return all(turn[axis.name] in axis.values for axis in others)


def _lines(panel: Any, profile: Profile, along: int, y: Array, low: Array, high: Array) -> None:
    """One for each value of the other hyperparameter."""
    grid = profile.grid
    axis, others = grid.axes[along], grid.axes[:along] + grid.axes[along + 1 :]
    numbers = np.moveaxis(np.arange(len(y)).reshape(grid.shape), along, -1)
    x = axis.coordinates[axis.order]
    for line, colour in zip(
        numbers.reshape(-1, len(x))[:, axis.order], style.PALETTE, strict=False
    ):
        name = describe({other.name: grid.settings[line[0]][other.name] for other in others})
        marker = "o" if len(x) <= _MOST_MARKED or not axis.numeric else ""
        look = {"color": colour, "label": style.literal(name), "markersize": 4}
        panel.plot(x, y[line], marker + "-" * axis.numeric, **look)
        if axis.numeric and len(x) > 1:
            panel.fill_between(x, low[line], high[line], color=colour, alpha=0.2, linewidth=0)
        else:
            panel.vlines(x, low[line], high[line], color=colour, alpha=0.5)


def _map(profile: Profile) -> Figure:
    across, up = profile.grid.axes
    figure, panel = style.figure(height=4.8)
    x, y = (axis.coordinates[axis.order] for axis in (across, up))
    z = profile.values.reshape(profile.grid.shape)[np.ix_(across.order, up.order)].T
    z = np.ma.masked_invalid(z)
    colours = {"cmap": "RdBu", "norm": CenteredNorm()} if profile.relative else {}
    mesh = panel.pcolormesh(_edges(across), _edges(up), z, **colours)
    bar = figure.colorbar(mesh, label=_quantity(profile))
    if profile.relative:
        places, labels = ticks.of_log_factors(*mesh.get_clim())
        bar.set_ticks(places.tolist(), labels=labels)
    if across.numeric and up.numeric and {-1, 1} <= set(profile.sides):
        panel.contour(x, y, z, [0], colors=style.EXACT)
        panel.plot([], [], color=style.EXACT, label="turns")
    _mark(panel, profile, _coordinates(profile, 0), _coordinates(profile, 1))
    largest = np.max(profile.errors, initial=0, where=profile.reliable)
    error = f", with an se of at most {largest:.1g}" * bool(largest)
    panel.set_title(f"Sensitivity to the prior{error}", loc="left")
    _lay_out(panel, "x", across)
    _lay_out(panel, "y", up)
    return figure


def _edges(axis: Hyperparameter) -> Array:
    """Of the map's cells: halfway between the values, as they are plotted."""
    x = axis.coordinates[axis.order]
    inner = [axis.between(low, high, 0.5) for low, high in pairwise(x)]
    return np.array([axis.between(x[0], x[1], -0.5), *inner, axis.between(x[-2], x[-1], 1.5)])


def _mark(panel: Any, profile: Profile, x: Array, y: Array) -> None:
    """The peak, and the settings that are not reliable."""
    if (peak := profile.peak) is not None:
        value = f" of {factor(profile.values[peak])}" * profile.relative
        name = f"peak{value} at {style.literal(describe(profile.grid.settings[peak]))}"
        panel.plot(x[peak], y[peak], "*", color="black", mec="white", markersize=13, label=name)
    if (doubtful := ~profile.reliable).any():
        panel.plot(x[doubtful], y[doubtful], "x", color="black", label="not reliable")
    panel.legend(frameon=True, edgecolor="none")


def _coordinates(profile: Profile, along: int) -> Array:
    axis = profile.grid.axes[along]
    return axis.coordinates[axis.order][profile.grid.ranks[:, along].astype(int)]


def _quantity(profile: Profile) -> str:
    return f"Bayes factor for {profile.rivals[0]}" if profile.rivals else "log evidence"


def _lay_out(panel: Any, which: str, axis: Hyperparameter) -> None:
    panel.set(**{f"{which}label": style.literal(axis.name)})
    set_ticks = getattr(panel, f"set_{which}ticks")
    if not axis.numeric:
        set_ticks(axis.coordinates, [style.literal(label(value)) for value in axis.values])
    # Over a narrow range a logarithmic scale looks no different, and has few round numbers.
    elif axis.logarithmic and max(axis.values) > 2 * min(axis.values):
        panel.set(**{f"{which}scale": "log"})
        set_ticks(*ticks.of_values(*getattr(panel, f"get_{which}lim")()))
        set_ticks([], minor=True)
