"""Every subset of a regression's terms at once, in a binary tree: leave a term out, or take it.

A term is a column, or several that enter together, such as a factor's indicators. Here the noise
has sd 1, and each coefficient that is taken is N(0, 1/precision): a precision of 0 gives least
squares. Subsets share the work on their common first terms, so each costs a few vector operations.
Residuals are updated in square-root form (Potter's), and XᵀX is never formed.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from twinbayes.values import Array

MOST_TERMS = 20  # that may be in or out: a million subsets
_MOST_NUMBERS = 2**19  # in the nodes that are expanded together


@dataclass(frozen=True, eq=False)
class Terms:
    """Each column's prior chance of being in, and the label of its term; None gives each its own.

    A subset's number has a bit for each optional term, the first one's being the highest.
    """

    chances: Array
    labels: Array | None = None

    @cached_property
    def optional(self) -> list[Array]:
        """The columns of each term that may be out. The widest lead, where the tree is small."""
        labels = np.arange(self.chances.size) if self.labels is None else self.labels
        found = [np.flatnonzero(labels == x) for x in dict.fromkeys(labels[self.chances < 1])]
        return sorted(found, key=len, reverse=True)

    @property
    def forced(self) -> Array:
        """The columns that are always in."""
        return np.flatnonzero(self.chances == 1)

    @cached_property
    def log_priors(self) -> Array:
        """Of each subset, by its number."""
        chances = np.array([self.chances[columns[0]] for columns in self.optional])
        return _by_number(np.log1p(-chances), np.log(chances))

    @cached_property
    def sizes(self) -> Array:
        """How many columns each subset has."""
        widths = np.array([columns.size for columns in self.optional], dtype=int)
        return self.forced.size + _by_number(0 * widths, widths).astype(int)

    def members(self, numbers: Array) -> Array:
        """Whether each subset holds each column."""
        return (numbers[..., None] & self._bits) == self._bits

    def number(self, taken: Array) -> Array:
        """The smallest subset that holds these columns."""
        return np.bitwise_or.reduce(taken * self._bits, axis=-1)

    def is_whole(self, taken: Array) -> Array:
        """Whether these columns leave no optional term half in."""
        return ((self.members(self.number(taken)) == taken) | (self._bits == 0)).all(-1)

    def log_prior_of(self, taken: Array) -> Array:
        """The log probability that just these columns are in."""
        number = self.number(taken)
        return np.where((self.members(number) == taken).all(-1), self.log_priors[number], -np.inf)

    def inclusion(self, probabilities: Array) -> Array:
        """The probability that each column is in, from that of each subset."""
        found = np.ones(self.chances.size)
        for j, columns in enumerate(self.optional):
            found[columns] = min(1.0, probabilities.reshape(2**j, 2, -1)[:, 1].sum())
        return found

    def likeliest(self, probabilities: Array, count: int) -> tuple[Array, Array]:
        """The most probable subsets, as rows of booleans, and their probabilities."""
        numbers = np.argsort(-probabilities, kind="stable")[:count]
        return self.members(numbers), probabilities[numbers]

    @cached_property
    def _bits(self) -> Array:
        bits = np.zeros(self.chances.size, dtype=int)
        for power, columns in enumerate(reversed(self.optional)):
            bits[columns] = 2**power
        return bits


class Nodes(NamedTuple):
    """Choices among the terms so far; the first axis runs over them.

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


class Tree(NamedTuple):
    """A regression, and the subsets of its ``terms``.

    A column depends on those taken before it if its squared residual is at most its ``floors``.
    Such a subset has no least-squares fit, and is marked by an infinite log determinant.

    >>> tree = Tree(np.ones((1, 1)), np.array([2.0]), Terms(np.array([0.5])))
    >>> tree.determinants_and_misfits().round(4).tolist()
    [[0.0, 0.6931], [4.0, 2.0]]
    """

    design: Array
    response: Array
    terms: Terms
    precision: float = 1.0
    floors: Array | float = 0.0

    def determinants_and_misfits(self) -> Array:
        """For each subset, log det(precision I + designᵀ design), and below it the misfit."""
        every = np.ones(self.terms.log_priors.size, dtype=bool)
        found = self.leaves(np.empty((0, self.design.shape[1])), every)
        return np.hstack([(nodes.log_determinants, nodes.misfits) for nodes in found])

    def leaves(self, functions: Array, wanted: Array) -> Iterator[Nodes]:
        """The ``wanted`` subsets in order, some at a time, with a fit for each of ``functions``."""
        order = np.concatenate([self.terms.forced, *self.terms.optional])
        root = Nodes(
            numbers=np.zeros(1, dtype=int),
            residuals=np.column_stack([self.design[:, order], self.response])[None],
            log_determinants=np.zeros(1),
            fits=np.pad(-functions[:, order], ((0, 0), (0, 1)))[None],
            variances=np.zeros((1, len(functions))),
        )
        levels = [
            (columns, wanted.reshape(2**depth, -1).any(1))
            for depth, columns in enumerate(self.terms.optional, 1)
        ]
        root = self._take(root, self.terms.forced)._replace(numbers=root.numbers)
        return self._descend(root, levels)

    def _descend(self, nodes: Nodes, levels: list[tuple[Array, Array]]) -> Iterator[Nodes]:
        """Each level has a term's columns, and which of the nodes below it are needed."""
        half = len(nodes.numbers) // 2
        if not levels:
            yield nodes
        elif half and nodes.residuals.size + nodes.fits.size > _MOST_NUMBERS:
            yield from self._descend(nodes.at(slice(half)), levels)
            yield from self._descend(nodes.at(slice(half, None)), levels)
        else:
            (columns, needed), size = levels[0], 2 * len(nodes.numbers)
            pairs = zip(_leave(nodes, columns.size), self._take(nodes, columns), strict=True)
            children = Nodes(*(np.stack(x, 1).reshape(size, *x[0].shape[1:]) for x in pairs))
            yield from self._descend(children.at(needed[children.numbers]), levels[1:])

    def _take(self, nodes: Nodes, columns: Array) -> Nodes:
        for floor in np.broadcast_to(self.floors, self.design.shape[1])[columns]:
            column, rest = nodes.residuals[..., :1], nodes.residuals[..., 1:]
            precision = self.precision + column.mT @ column
            precision[precision <= floor] = np.inf
            slopes = column.mT @ rest / precision
            nodes = nodes._replace(
                residuals=rest - column * (slopes / (1 + np.sqrt(self.precision / precision))),
                log_determinants=nodes.log_determinants + np.log(precision[:, 0, 0]),
                fits=nodes.fits[..., 1:] - nodes.fits[..., :1] * slopes,
                variances=nodes.variances + nodes.fits[..., 0] ** 2 / precision[:, 0],
            )
        return nodes._replace(numbers=2 * nodes.numbers + 1)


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


def _leave(nodes: Nodes, width: int) -> Nodes:
    residuals, fits = nodes.residuals[..., width:], nodes.fits[..., width:]
    return nodes._replace(numbers=2 * nodes.numbers, residuals=residuals, fits=fits)


def _by_number(if_out: Array, if_in: Array) -> Array:
    """For each subset, the sum over the optional terms of one value or the other."""
    total = np.zeros(1)
    for pair in zip(if_out, if_in, strict=True):
        total = np.add.outer(total, pair).ravel()
    return total
