"""The weighted points that make the answer: drawn block by block, tallied, and let go."""

import math
from collections.abc import Iterator, Mapping
from itertools import chain, islice
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp, softmax

from twinbayes._numerics import histograms, tally
from twinbayes._numerics.tally import REPLICATES, Layout, Tally
from twinbayes._numerics.weights import Pool
from twinbayes._pymc.elements import elements_of
from twinbayes._reference.adaptation import repeats
from twinbayes._reference.integrand import Integrand
from twinbayes.flow.conditional_proposal import Nested
from twinbayes.values import Array
from twinbayes.values.marginals import Stack

_COLUMNS = 256  # elements tallied at a time
_MANY_ELEMENTS = 512  # beyond these, bins are wider and there are no control variates
_BLOCK_ELEMENTS = 2**23
_MOST_POOLED, _POOL_ELEMENTS = 2**15, 2**23
_REACH = 4.25  # the normal score of the outermost edges
_ORDINARY_WEIGHT = 8.0  # times the mean
_TAIL_POINTS = 32


class Part(NamedTuple):
    """Some columns of the flattened values, and their sums so far."""

    columns: slice
    layout: Layout
    tally: Tally


class Count:
    """Draws points on request, and keeps what the marginals and the evidence need of them.

    Attributes
    ----------
    pool
        Some of the density's flat points, for joint draws.
    undefined
        How many points had a log density of NaN or +∞.
    """

    def __init__(
        self,
        integrand: Integrand,
        proposal: Nested,
        shapes: Mapping[str, tuple[int, ...]],
        rng: np.random.Generator,
    ) -> None:
        """For the marginals of the variables that have these ``shapes``."""
        self._integrand, self._shapes, self._rng = integrand, shapes, rng
        self._values = elements_of(integrand.density, list(shapes))
        self._repeats, size = repeats(proposal.block), integrand.density.size
        self._next = proposal.stream(self._repeats, REPLICATES, rng)
        self._elements = sum(math.prod(shape) for shape in shapes.values())
        most = _BLOCK_ELEMENTS / max(self._elements, size)
        self._block = 2 ** int(np.clip(np.log2(most), 11, 13))
        self._parts: list[Part] = []
        self._finite = np.ones(self._elements, bool)
        self._log_weights: list[Array] = []
        self.pool, self.undefined = Pool.empty(size), 0

    @property
    def points(self) -> int:
        """How many there have been."""
        return self._block * len(self._log_weights)

    @property
    def log_weights(self) -> Array:
        """As (replicate, point)."""
        return np.hstack(self._log_weights)

    @property
    def tail_excess(self) -> float:
        """The share of the mass by which the few largest weights exceed the next.

        Under a Pareto tail, about as much lies in weights too rare to have been met. A run that
        lacks those is both too low and too sure, and its replicates cannot tell.
        """
        shares = np.sort(softmax(self.log_weights), axis=None)[-_TAIL_POINTS - 1 :]
        return float(np.maximum(shares - max(shares[0], _ORDINARY_WEIGHT / self.points), 0).sum())

    def extend(self) -> None:
        """Add a block."""
        batch = self._next(self._block // REPLICATES)
        points = np.concatenate(batch.completed.points)
        log_weights = self._integrand.vetted(points, batch.log_weights.ravel())
        self._log_weights.append(log_weights.reshape(REPLICATES, -1))
        self.undefined += int(
            np.sum(~(batch.completed.log_ratios < np.inf) & _central(batch.scores))
        )

        # A point without weight may lie so far out that it would break a transform.
        weightless = ~(log_weights > log_weights.max() - 50)
        points[weightless] = points[log_weights.argmax()]
        log_weights = np.where(weightless, -np.inf, log_weights)
        rows = self._integrand.rows(points, self._rng)
        most = min(_MOST_POOLED, _POOL_ELEMENTS // rows.shape[1])
        self.pool = self.pool.plus(rows, log_weights, most, self._rng)
        values = self._values(rows)
        if not (finite := np.isfinite(values).all(axis=0)).all():
            self._finite &= finite
            values = np.nan_to_num(values)
        self._tally(values, log_weights, np.concatenate(batch.scores))

    def log_integral(self) -> tuple[float, float]:
        """With its standard error."""
        log_weights = self.log_weights
        shares = softmax(log_weights)
        # The variance of a t variable, so that ±2 se covers 95% although the spread is estimated.
        spread = tally.standard_error(REPLICATES * shares.sum(axis=1))
        spread *= np.sqrt((REPLICATES - 1) / (REPLICATES - 3))
        return float(logsumexp(log_weights) - np.log(self.points)), float(
            np.hypot(spread, self.tail_excess)
        )

    def marginals(self, least_error: float) -> dict[str, Stack]:
        """Each variable's, with a CDF error of at least ``least_error``.

        A Deterministic that was NaN or infinite somewhere has none.
        """
        read = (histograms.read(part.layout, part.tally, least_error) for part in self._parts)
        elements = zip(chain.from_iterable(read), self._finite, strict=True)
        free = {slot.name for slot in self._integrand.density.slots}
        marginals = {}
        for name, shape in self._shapes.items():
            parts, finite = zip(*islice(elements, math.prod(shape)), strict=True)
            if all(finite) or name in free:
                marginals[name] = Stack(parts, shape)
        return marginals

    def _tally(self, values: Array, log_weights: Array, scores: Array) -> None:
        if not self._parts:
            self._parts = list(self._first_parts(values, log_weights, scores))
            return
        for i, (columns, layout, sums) in enumerate(self._parts):
            more = tally.count(layout, values[:, columns], log_weights, scores)
            self._parts[i] = Part(columns, layout, sums.plus(more))

    def _first_parts(self, values: Array, log_weights: Array, scores: Array) -> Iterator[Part]:
        few = self._elements <= _MANY_ELEMENTS
        edges, weights = np.linspace(-_REACH, _REACH, 257 if few else 97), softmax(log_weights)
        for start in range(0, self._elements, _COLUMNS):
            some = values[:, (columns := slice(start, start + _COLUMNS))]
            layout = histograms.lay_out(some, weights, edges, repeats=2 * self._repeats + 2)
            if few and len(scores) > 8 * scores.shape[1]:
                ranks = np.transpose([*map(np.searchsorted, layout.edges, some.T)])
                layout = layout._replace(directions=tally.control_directions(scores, ranks))
            yield Part(columns, layout, tally.count(layout, some, log_weights, scores))


def _central(scores: Array) -> Array:
    """Points that were not thrown so far out that any formula would overflow."""
    return np.abs(scores).max(axis=2) < 3
