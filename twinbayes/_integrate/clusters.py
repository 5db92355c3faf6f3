"""Groups of draws that valleys of low density keep apart.

The draws are split, and the parts again, wherever their projection on some direction has a deep
valley (Pavlidis, Hofmeyr and Tasoulis 2016). No shape is assumed of a group, so a shell or a curved
ridge stays whole, which a mixture of normals or a climb to the summits would break up.
"""

import numpy as np

from twinbayes._integrate.modes import parted
from twinbayes._integrate.proposals.fit import standardise
from twinbayes._integrate.target import Points, Target
from twinbayes.values import Array

MOST_CLUSTERS = 64
_DEPTH = 10.0  # how many times as sparse the draws are in a valley as on both sides
_WINDOW = 32  # draws over which a density is measured; no smaller group is seen
_PRINCIPAL_AXES = 3
_PAIRS = 4  # of draws across a valley, between which the density itself must dip


def clusters(target: Target, draws: Points) -> list[Array]:
    """Each group's columns. The ``target`` is the one that the draws are of.

    If there are too many groups to treat one by one, all the draws are one.
    """
    pending, found = [np.arange(draws.x.shape[1])], []
    if not len(draws.x) or _cells(draws) > MOST_CLUSTERS:
        return pending
    while pending:
        columns = pending.pop()
        upper = _split(target, draws.take(columns))
        if upper is None:
            found.append(columns)
        else:
            pending += [columns[upper], columns[~upper]]
        if len(pending) + len(found) > MOST_CLUSTERS:
            return [np.arange(draws.x.shape[1])]
    return found


def _cells(draws: Points) -> int:
    """How many cells the draws fill, of the grid that the coordinates' deepest valleys make."""
    x = standardise(draws.x[:, _moved(draws)])
    sides = [row > found[1] for row in x if (found := _deepest(row[None]))]
    return np.unique(sides, axis=1).shape[1] if sides else 1


def _deepest(projections: Array) -> tuple[int, float] | None:
    """The row with the deepest valley, and the middle of its widest gap, if it is deep enough."""
    if projections.shape[1] < 3 * _WINDOW:
        return None
    ordered = np.sort(projections)
    widths = ordered[:, _WINDOW:] - ordered[:, :-_WINDOW]
    left = np.minimum.accumulate(widths, axis=1)
    right = np.minimum.accumulate(widths[:, ::-1], axis=1)[:, ::-1]
    depths = widths / (np.maximum(left, right) + 1e-9)
    row, start = np.unravel_index(depths.argmax(), depths.shape)
    if not depths[row, start] > _DEPTH:
        return None
    window = ordered[row, start : start + _WINDOW + 1]
    gap = np.diff(window).argmax()
    return int(row), float(window[gap : gap + 2].mean())


def _moved(draws: Points) -> Array:
    """A chain that stays put repeats a draw, which would pass for a peak."""
    return np.append(True, np.diff(draws.x).any(axis=0))


def _split(target: Target, draws: Points) -> Array | None:
    """Which draws lie beyond the deepest valley, if it is deep enough."""
    projections = _projections(draws)
    if not (found := _deepest(projections[:, _moved(draws)])):
        return None
    row, cut = found
    upper = projections[row] > cut
    # In the log density's own projection one group may lie within the other, with no dip between.
    if row == len(projections) - 1:
        return upper
    rows = target.join(draws.x, draws.states)
    one, other = (rows[side][:: side.sum() // _PAIRS or 1][:_PAIRS] for side in (upper, ~upper))
    if len(one) != len(other):
        return None
    return upper if parted(target.on_paths, one, other).mean() > 0.5 else None


def _projections(draws: Points) -> Array:
    """On the coordinates and on the leading principal axes; and last, the log density.

    The log density tells a narrow mode from a wide one about the same centre. In one dimension a
    step in the density would part it too, so there it is left out.
    """
    x = standardise(draws.x)
    if len(x) == 1:
        return np.vstack([x, np.zeros_like(x)])
    axes = np.linalg.eigh(x @ x.T).eigenvectors[:, -_PRINCIPAL_AXES:]
    return np.vstack([x, axes.T @ x, draws.log_density])
