"""Every subset of a regression's columns at once, in a binary tree: leave a column out, or take it.

Here the noise has sd 1, and each coefficient that is taken is N(0, 1/precision): a precision of 0
gives least squares. Subsets share the work on their common first columns, so the 2^p of them cost a
few vector operations each. Residuals are updated in square-root form (Potter's), and XᵀX is never
formed.

A subset's number has a bit for each column, the first column's being the highest.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from twinbayes.values import Array

MOST_COLUMNS = 20  # that may be in or out: a million subsets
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

    @property
    def misfits(self) -> Array:
        """At a leaf, the least value of ‖design v − response‖² + precision ‖v‖²."""
        return np.square(self.residuals).sum((1, 2))

    def at(self, index: Array | slice) -> "Nodes":
        return Nodes(*(field[index] for field in self))


def log_likelihoods(design: Array, response: Array) -> Array:
    """log ∫ exp(−‖design v − response‖²/2) N(v; 0, I) dv for each subset, by its number.

    >>> log_likelihoods(np.ones((1, 1)), np.array([2.0])).round(4)  # −2, and −1 − log(2)/2
    array([-2.    , -1.3466])
    """
    return -determinants_and_misfits(design, response).sum(0) / 2


def determinants_and_misfits(
    design: Array, response: Array, precision: float = 1.0, forced: int = 0
) -> Array:
    """For each subset, log det(precision I + designᵀ design), and in a second row its misfit."""
    columns = design.shape[1]
    every = np.ones(2 ** (columns - forced), dtype=bool)
    found = leaves(design, response, np.empty((0, columns)), every, precision)
    return np.hstack([(nodes.log_determinants, nodes.misfits) for nodes in found])


def leaves(
    design: Array, response: Array, functions: Array, wanted: Array, precision: float = 1.0
) -> Iterator[Nodes]:
    """The ``wanted`` subsets in order, some at a time, with a fit for each row of ``functions``.

    If there are more columns than the numbers in ``wanted`` have bits, the first are always taken.
    """
    optional = wanted.size.bit_length() - 1
    needed = [wanted.reshape(2**depth, -1).any(1) for depth in range(optional + 1)]
    root = Nodes(
        numbers=np.zeros(1, dtype=int),
        residuals=np.column_stack([design, response])[None],
        log_determinants=np.zeros(1),
        fits=np.pad(-functions, ((0, 0), (0, 1)))[None],
        variances=np.zeros((1, len(functions))),
    )
    for _ in range(design.shape[1] - optional):
        root = _take(root, precision)._replace(numbers=root.numbers)
    return _descend(root, needed[1:], precision)


def draw(
    design: Array, response: Array, taken: Array, z: Array, precision: float = 1.0
) -> tuple[Array, Array]:
    """For each row of booleans ``taken``: v's posterior mean, and the deviation that z gives."""
    p, means, deviations = design.shape[1], np.empty(z.shape), np.empty(z.shape)
    for rows in np.array_split(np.arange(len(z)), 1 + z.size * p // (8 * _MOST_NUMBERS)):
        distinct, which = np.unique(taken[rows], axis=0, return_inverse=True)
        table = np.zeros((len(distinct), 2 * p, p + 1))
        table[:, :p, :p], table[:, :p, p] = design * distinct[:, None], response
        table[:, p:, :p] = np.eye(p) * np.where(distinct, precision**0.5, 1)[:, None]
        factor = np.linalg.qr(table, mode="r")[:, :p]
        inverse = np.linalg.inv(factor[..., :p])
        means[rows] = (inverse @ factor[..., p:])[which, :, 0]
        deviations[rows] = (inverse[which] @ z[rows, :, None])[..., 0]
    return np.where(taken, means, 0), np.where(taken, deviations, 0)


def log_priors(inclusion: Array) -> Array:
    """Of each subset, if each column is in with its own probability."""
    total = np.zeros(1)
    with np.errstate(divide="ignore"):
        for chances in np.log([1 - inclusion, inclusion]).T:
            total = np.add.outer(total, chances).ravel()
    return total


def inclusion(probabilities: Array) -> Array:
    """The probability that each column is in, from that of each subset."""
    columns = range(probabilities.size.bit_length() - 1)
    return np.array([min(1.0, probabilities.reshape(2**j, 2, -1)[:, 1].sum()) for j in columns])


def members(numbers: Array, columns: int) -> Array:
    """Whether each subset holds each column."""
    return (numbers[..., None] >> np.arange(columns)[::-1]) % 2 == 1


def _descend(nodes: Nodes, needed: list[Array], precision: float) -> Iterator[Nodes]:
    if not needed:
        yield nodes
    elif (
        half := len(nodes.numbers) // 2
    ) and nodes.residuals.size + nodes.fits.size > _MOST_NUMBERS:
        yield from _descend(nodes.at(slice(half)), needed, precision)
        yield from _descend(nodes.at(slice(half, None)), needed, precision)
    else:
        pairs = zip(_leave(nodes), _take(nodes, precision), strict=True)
        size = 2 * len(nodes.numbers)
        children = Nodes(*(np.stack(x, 1).reshape(size, *x[0].shape[1:]) for x in pairs))
        yield from _descend(children.at(needed[0][children.numbers]), needed[1:], precision)


def _leave(nodes: Nodes) -> Nodes:
    return nodes._replace(
        numbers=2 * nodes.numbers, residuals=nodes.residuals[..., 1:], fits=nodes.fits[..., 1:]
    )


def _take(nodes: Nodes, prior_precision: float) -> Nodes:
    column, rest = nodes.residuals[..., :1], nodes.residuals[..., 1:]
    precision = prior_precision + column.mT @ column
    slopes = column.mT @ rest / precision
    return Nodes(
        numbers=2 * nodes.numbers + 1,
        residuals=rest - column * (slopes / (1 + np.sqrt(prior_precision / precision))),
        log_determinants=nodes.log_determinants + np.log(precision[:, 0, 0]),
        fits=nodes.fits[..., 1:] - nodes.fits[..., :1] * slopes,
        variances=nodes.variances + nodes.fits[..., 0] ** 2 / precision[:, 0],
    )
