"""Every subset of a regression's columns at once, in a binary tree: leave a column out, or take it.

Here the noise has sd 1, and each coefficient that is taken is N(0, 1). Subsets share the work on
their common first columns, so the 2^p of them cost a few vector operations each. Residuals are
updated in square-root form (Potter's), and XᵀX is never formed.

A subset's number has a bit for each column, the first column's being the highest.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from twinbayes.values import Array

_MOST_NUMBERS = 2**19  # in the nodes that are expanded together


class Nodes(NamedTuple):
    """Choices among the columns so far; the first axis runs over them.

    ``residuals`` holds the remaining columns and the response, less what the taken ones explain.
    Each linear function f · v has the posterior mean ``fits[..., -1]`` and variance ``variances``;
    the other columns of ``fits`` say how much the remaining coefficients would lower that mean.
    """

    numbers: Array
    residuals: Array
    log_determinants: Array
    fits: Array
    variances: Array

    def at(self, index: Array | slice) -> "Nodes":
        return Nodes(*(field[index] for field in self))


def log_likelihoods(design: Array, response: Array) -> Array:
    """log ∫ exp(−‖design v − response‖²/2) N(v; 0, I) dv for each subset, by its number.

    >>> log_likelihoods(np.ones((1, 1)), np.array([2.0])).round(4)  # −2, and −1 − log(2)/2
    array([-2.    , -1.3466])
    """
    columns = design.shape[1]
    every = leaves(design, response, np.empty((0, columns)), np.ones(2**columns, dtype=bool))
    return -np.concatenate([x.log_determinants + (x.residuals**2).sum((1, 2)) for x in every]) / 2


def leaves(design: Array, response: Array, functions: Array, wanted: Array) -> Iterator[Nodes]:
    """The ``wanted`` subsets in order, some at a time, with a fit for each row of ``functions``."""
    needed = [wanted.reshape(2**depth, -1).any(1) for depth in range(design.shape[1] + 1)]
    root = Nodes(
        numbers=np.zeros(1, dtype=int),
        residuals=np.column_stack([design, response])[None],
        log_determinants=np.zeros(1),
        fits=np.pad(-functions, ((0, 0), (0, 1)))[None],
        variances=np.zeros((1, len(functions))),
    )
    return _descend(root, needed[1:])


def members(numbers: Array, columns: int) -> Array:
    """Whether each subset holds each column."""
    return (numbers[..., None] >> np.arange(columns)[::-1]) % 2 == 1


def _descend(nodes: Nodes, needed: list[Array]) -> Iterator[Nodes]:
    if not needed:
        yield nodes
    elif (
        half := len(nodes.numbers) // 2
    ) and nodes.residuals.size + nodes.fits.size > _MOST_NUMBERS:
        yield from _descend(nodes.at(slice(half)), needed)
        yield from _descend(nodes.at(slice(half, None)), needed)
    else:
        pairs = zip(_leave(nodes), _take(nodes), strict=True)
        size = 2 * len(nodes.numbers)
        children = Nodes(*(np.stack(x, 1).reshape(size, *x[0].shape[1:]) for x in pairs))
        yield from _descend(children.at(needed[0][children.numbers]), needed[1:])


def _leave(nodes: Nodes) -> Nodes:
    return nodes._replace(
        numbers=2 * nodes.numbers, residuals=nodes.residuals[..., 1:], fits=nodes.fits[..., 1:]
    )


def _take(nodes: Nodes) -> Nodes:
    column, rest = nodes.residuals[..., :1], nodes.residuals[..., 1:]
    precision = 1 + column.mT @ column
    slopes = column.mT @ rest / precision
    return Nodes(
        numbers=2 * nodes.numbers + 1,
        residuals=rest - column * (slopes / (1 + precision**-0.5)),
        log_determinants=nodes.log_determinants + np.log(precision[:, 0, 0]),
        fits=nodes.fits[..., 1:] - nodes.fits[..., :1] * slopes,
        variances=nodes.variances + nodes.fits[..., 0] ** 2 / precision[:, 0],
    )
