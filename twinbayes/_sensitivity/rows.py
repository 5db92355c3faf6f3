"""What is found at one setting: the evidence, and each element's mean and interval."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from twinbayes._numerics.weights import resample
from twinbayes.values import Array, Estimate, InputError, Point, Reference
from twinbayes.values.findings import Finding, annotate

type Shapes = Mapping[str, tuple[int, ...]]
type Labels = Mapping[str, Sequence[Sequence[object] | None]]
"""For a variable, the labels along each of its axes."""

STATISTICS = ("mean", "lower", "upper")
_MOST_ELEMENTS = 500  # that are summarised unasked; each takes three columns
# Sorting for quantiles is the slow step, so many elements are summarised from fewer points.
_SORTED_VALUES, _FEWEST_POINTS = 2**18, 4096
_BLOCK_VALUES = 2**23  # held at a time
_NO_WEIGHT = 1e-12  # a point with less may lie so far out that its values overflow


class Row(NamedTuple):
    """``elements`` has the ``STATISTICS`` of each, by a name such as ``theta`` or ``w[age]``.

    ``factor`` is the log Bayes factor, if there is a rival or a hypothesis.
    """

    estimate: Estimate
    elements: Mapping[str, Array] = {}
    variables: tuple[str, ...] = ()
    factor: Estimate | None = None


class Request(NamedTuple):
    """The variables to summarise, or None for all that fit, and the intervals' probability."""

    variables: tuple[str, ...] | None
    interval: float

    def chosen(self, shapes: Shapes) -> list[str]:
        """In the model's order. Unless some were named, the largest go if there are too many."""
        if self.variables is not None:
            return [name for name in self.variables if name in shapes]
        sizes = {name: math.prod(shape) for name, shape in shapes.items()}
        rising = sorted(sizes, key=sizes.__getitem__)
        totals = dict(zip(rising, np.cumsum([sizes[name] for name in rising]), strict=True))
        return [name for name in shapes if sizes[name] and totals[name] <= _MOST_ELEMENTS]

    def require_among(self, known: Sequence[str]) -> None:
        if unknown := [name for name in self.variables or () if name not in known]:
            raise InputError(f"variables holds {unknown[0]!r}; give names from {list(known)}.")

    @property
    def levels(self) -> tuple[float, float]:
        return (1 - self.interval) / 2, (1 + self.interval) / 2


def of_reference(reference: Reference, labels: Labels, request: Request) -> Row:
    """From exact marginals."""
    doubts = (x for x in reference.doubts or () if x not in reference.log_evidence.warnings)
    estimate = annotate(reference.log_evidence, map(Finding, doubts))
    if request.variables == ():
        return Row(estimate)
    marginals = reference.marginals
    means = {x: marginals[x].mean() for x in marginals if x in (request.variables or marginals)}
    found = {
        name: np.array([means[name], *map(marginals[name].ppf, request.levels)], float)
        for name in request.chosen({name: np.shape(mean) for name, mean in means.items()})
    }
    return Row(estimate, _by_element(found, labels), tuple(marginals))


def of_points(
    estimate: Estimate,
    values: Callable[[Array], Point],
    weights: Array,
    labels: Labels,
    request: Request,
    rng: np.random.Generator,
) -> Row:
    """From points whose ``weights`` sum to 1. ``values`` gives the variables at some indices."""
    if request.variables == ():
        return Row(estimate)
    shapes = {name: x.shape[1:] for name, x in values(weights.argmax()[None]).items()}
    names = request.chosen(shapes)
    size = max(sum(math.prod(shapes[name]) for name in names), 1)
    kept = np.flatnonzero(weights > _NO_WEIGHT)
    if len(kept) > (most := max(_SORTED_VALUES // size, _FEWEST_POINTS)):
        kept, weights = np.unique(resample(weights, most, rng), return_counts=True)
    else:
        weights = weights[kept]
    # A Deterministic that is left out can be far larger than those that are wanted.
    everything = sum(map(math.prod, shapes.values()))
    blocks = np.array_split(kept, min(len(kept), 1 + len(kept) * everything // _BLOCK_VALUES))
    parts = [[block[name] for name in names] for block in map(values, blocks)]
    found = {
        name: _statistics(np.concatenate(pieces).astype(float), weights, request)
        for name, pieces in zip(names, zip(*parts, strict=True), strict=True)
    }
    return Row(estimate, _by_element(found, labels), tuple(shapes))


def _statistics(x: Array, weights: Array, request: Request) -> Array:
    """The quantiles invert the weighted CDF, so those of a discrete variable are its own states."""
    columns = np.ascontiguousarray(x.reshape(len(x), -1).T)
    order, weights = columns.argsort(axis=1), weights / weights.sum()
    cdf, each = weights[order].cumsum(axis=1)[:, :-1], np.arange(len(columns))
    ends = (columns[each, order[each, np.sum(cdf < level, axis=1)]] for level in request.levels)
    return np.reshape([columns @ weights, *ends], (len(STATISTICS), *x.shape[1:]))


def _by_element(found: Mapping[str, Array], labels: Labels) -> dict[str, Array]:
    elements = {}
    for name, statistics in found.items():
        shape = statistics.shape[1:]
        given = [*labels.get(name, ()), *[None] * len(shape)]
        axes = [
            x if x is not None and len(set(x)) == len(x) == n else range(n)
            for x, n in zip(given, shape, strict=False)
        ]
        for index in np.ndindex(shape):
            place = ", ".join(str(axis[i]) for axis, i in zip(axes, index, strict=True))
            elements[f"{name}[{place}]" if shape else name] = statistics[:, *index]
    return elements
