"""A sparse Hessian from a few differences of the gradient (Curtis, Powell and Reid 1974).

Columns that share no row can be differenced together, and are said to have one colour. A hub,
such as a mean that every group depends on, would share a row with all of them. So each hub has a
colour of its own and gives its row by symmetry, and hubs come last, where they cause no fill.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import reverse_cuthill_mckee

from twinbayes.values import Array


class Sparsity(NamedTuple):
    """How to difference and store a symmetric matrix, once its coordinates are put in ``order``.

    Attributes
    ----------
    colours
        Whether each coordinate (a column) moves in each difference (a row).
    ends
        Of each row's entries in the envelope, as ``numerics.envelope`` takes them.
    moved, sources
        For each entry, the coordinate whose step gives it, and where it lies among the flattened
        differences.
    present
        False for an entry that is known to be 0.
    """

    order: Array
    colours: Array
    ends: Array
    moved: Array
    sources: Array
    present: Array

    @classmethod
    def of(cls, pattern: Array) -> "Sparsity":
        """From a square array that is true where the matrix can be nonzero."""
        size = len(pattern)
        pattern = pattern | pattern.T | np.eye(size, dtype=bool)
        hubs, others = _hubs(pattern)
        if len(others):
            band = reverse_cuthill_mckee(csr_array(pattern[np.ix_(others, others)]), True)
            others = others[band]
        order = np.concatenate([others, hubs])
        pattern = pattern[np.ix_(order, order)]
        colour = _coloured(pattern[: len(others), : len(others)])
        colour = np.append(colour, colour.max(initial=-1) + 1 + np.arange(len(hubs)))

        rows, columns = np.nonzero(np.tril(pattern.cumsum(axis=1) > 0))
        moved, read = np.where(rows >= len(others), (rows, columns), (columns, rows))
        return cls(
            order,
            colour == np.unique(colour)[:, None],
            np.cumulative_sum(np.bincount(rows, minlength=size), include_initial=True),
            moved,
            colour[moved] * size + read,
            pattern[rows, columns],
        )

    def entries(self, differences: Array, steps: Array) -> Array:
        """The envelopes, from ``differences[matrix, colour, row]`` over each coordinate's step."""
        flat = differences.reshape(len(differences), -1)
        return flat.take(self.sources, axis=1) * self.present / steps.take(self.moved, axis=-1)


def _hubs(pattern: Array) -> tuple[Array, Array]:
    """The hubs and the rest. The rest need at least as many colours as their fullest row has."""
    ranked = np.argsort(-pattern.sum(axis=1), kind="stable")
    later = pattern[np.ix_(ranked, ranked)][:, ::-1].cumsum(axis=1)[:, ::-1]
    colours = np.arange(len(pattern)) + np.tril(later).max(axis=0, initial=0)
    count = int(colours.argmin()) if len(pattern) else 0
    return ranked[:count], ranked[count:]


def _coloured(pattern: Array) -> Array:
    """Greedily: each column takes the first colour that has none of its rows yet."""
    taken, colour = np.zeros_like(pattern), np.zeros(len(pattern), int)
    for j, rows in enumerate(pattern):
        colour[j] = np.argmin(taken[: colour.max() + 2, rows].any(axis=1))
        taken[colour[j]] |= rows
    return colour
