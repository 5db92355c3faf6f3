"""What a curve says: where it peaks, and where the Bayes factor changes sides."""

import math
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from twinbayes._sensitivity.grid import Setting, SettingGrid, describe
from twinbayes.values import Array

BAND = 2.0  # standard errors: about 95%
_ROUNDING = 1e-9  # of a difference between two exact log evidences
_LISTED_TURNS = 4
_PRINTABLE = 700.0  # nats; a double holds no larger Bayes factor


class Profile(NamedTuple):
    """At each setting, the log Bayes factor if the curve is ``relative``, or the log evidence.

    ``rivals`` names what a factor above 1 favours, and what one below 1 does.
    """

    grid: SettingGrid
    values: Array
    errors: Array
    reliable: Array
    rivals: tuple[str, str] | None

    @property
    def relative(self) -> bool:
        return self.rivals is not None

    @property
    def peak(self) -> int | None:
        """The number of the highest reliable setting."""
        usable = np.flatnonzero(self.reliable & (self.values > -np.inf))
        return int(usable[self.values[usable].argmax()]) if len(usable) else None

    @property
    def sides(self) -> Array:
        """+1 where the model is favoured, −1 where its rival is, and 0 where that is unclear."""
        clear = self.reliable & (np.abs(self.values) > BAND * self.errors + _ROUNDING)
        return np.where(clear & self.relative, np.sign(self.values), 0)

    def turns(self) -> Iterator[Setting]:
        """Where the Bayes factor is 1, by interpolation along each numeric axis."""
        grid, sides = self.grid, self.sides
        numbers = np.arange(len(sides)).reshape(grid.shape)
        for i, axis in enumerate(grid.axes):
            lines = np.moveaxis(numbers, i, -1).reshape(-1, len(axis.values))[:, axis.order]
            for line in lines if axis.numeric else ():
                for a, b in pairwise(line[sides[line] != 0]):
                    if sides[a] != sides[b]:
                        # Bounded, since a Bayes factor can be 0 at one end.
                        first, second = np.minimum(np.abs(self.values[[a, b]]), _PRINTABLE)
                        low, high = (grid.settings[k][axis.name] for k in (a, b))
                        at = axis.between(low, high, first / (first + second))
                        yield grid.settings[a] | {axis.name: at}


def conclusion(profile: Profile) -> str:
    """In a few sentences."""
    count, doubtful = len(profile.values), int(np.sum(~profile.reliable))
    if (peak := profile.peak) is None:
        return "No setting has a reliable evidence above 0; see the warnings."
    sentences = [_of_peak(profile, peak)]
    if profile.rivals:
        sentences.append(_of_sides(profile, *profile.rivals))
    if doubtful:
        sentences.append(f"This leaves out {doubtful} of the {count} settings as not reliable.")
    return " ".join(sentences)


def _of_peak(profile: Profile, peak: int) -> str:
    grid, values = profile.grid, profile.values
    usable = np.flatnonzero(profile.reliable)
    lowest = usable[values[usable].argmin()]
    top, bottom = (describe(grid.settings[k]) for k in (peak, lowest))
    at_edge = any(
        axis.numeric and len(axis.values) > 2 and rank in (0, len(axis.values) - 1)
        for axis, rank in zip(grid.axes, grid.ranks[peak], strict=True)
    )
    top += ", at the edge of the range" * at_edge
    if profile.relative:
        return (
            f"The Bayes factor is highest, {factor(values[peak])}, at {top}, and lowest, "
            f"{factor(values[lowest])}, at {bottom}."
        )
    return (
        f"The evidence is highest at {top}, and {factor(values[peak] - values[lowest])} times "
        f"lower at {bottom}."
    )


def _of_sides(profile: Profile, first: str, second: str) -> str:
    count = int(profile.reliable.sum())
    ours, theirs = (int(np.sum(profile.sides == side)) for side in (1, -1))
    if count in (ours, theirs):
        return f"It favours {first if ours else second} at every setting."
    text = f"It favours {first} at {ours} of {count} settings, and {second} at {theirs}"
    turns = [describe(turn) for turn in profile.turns()]
    if 0 < len(turns) <= _LISTED_TURNS:
        text += f"; the conclusion turns near {' and near '.join(turns)}"
    return text + "."


def factor(log: float) -> str:
    """A Bayes factor from its log, to three digits."""
    if _PRINTABLE < abs(log) < math.inf:
        return f"exp({log:.4g})"
    return f"{float(f'{math.exp(log):.3g}'):,g}"
