"""Exchangeable labels: permutations of a model's elements that leave its density as it is.

A mixture of K components has K! modes that differ only in their labels (Stephens 2000). Exactly
one copy of any point has its labels in the order of some feature, so an integral over the sorted
points, times K!, is the whole integral. Symmetries are found by trying them on the density.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import combinations

import numpy as np

from twinbayes.density.density import Density
from twinbayes.numerics.modes import parted
from twinbayes.values import Array

type Axes = tuple[tuple[str, tuple[int, ...]], ...]
"""The variables that carry the labels, each with the axes along which it does."""

_MOST_LABELS = 12
_MOST_SUBSETS = 32  # of the variables that have an axis of one length
_PROBES = 8
_ROUNDING = 1e-9  # relative; a sum in another order differs by far less


@dataclass(frozen=True, eq=False)
class Symmetry:
    """The ``labels`` can be permuted freely along the ``axes``, each of which has ``length``.

    ``key`` is the variable, and the column among its values for one label, that sorts them.
    """

    density: Density = field(repr=False)
    axes: Axes
    length: int
    labels: tuple[int, ...]
    key: tuple[int, int] = (0, 0)

    @property
    def log_copies(self) -> float:
        """log K!"""
        return math.lgamma(len(self.labels) + 1)

    def is_sorted(self, rows: Array) -> Array:
        """Whether each flat point is the sorted one among its copies."""
        return np.all(np.diff(self._keys(rows)) > 0, axis=1)

    def sort(self, rows: Array) -> Array:
        """The sorted copy of each flat point."""
        return self.permute(rows, self._keys(rows).argsort(axis=1))

    def shuffle(self, rows: Array, rng: np.random.Generator) -> Array:
        """One copy of each flat point, at random."""
        return self.permute(rows, rng.random((len(rows), len(self.labels))).argsort(axis=1))

    def permute(self, rows: Array, orders: Array) -> Array:
        """Put each point's labels in its row of ``orders``."""
        places = np.tile(np.arange(self.length), (len(rows), 1))
        places[:, list(self.labels)] = np.take(self.labels, orders)
        values = self.density.constrain(rows, deterministics=False)
        for name, axes in self.axes:
            for axis in axes:
                others = [1 + other for other in range(values[name].ndim - 1) if other != axis]
                values[name] = np.take_along_axis(
                    values[name], np.expand_dims(places, others), 1 + axis
                )
        return self.density.unconstrain(values)

    def features(self, rows: Array) -> list[Array]:
        """For each variable, what belongs to each label: (point, label, column)."""
        values = self.density.constrain(rows, deterministics=False)
        # A label's own entry of a transition matrix is on the diagonal.
        own = (
            np.diagonal(values[name], 0, 1 + axes[0], 1 + axes[1])
            if len(axes) > 1
            else np.moveaxis(values[name], 1 + axes[0], -1)
            for name, axes in self.axes
        )
        return [x.reshape(len(rows), -1, self.length).mT[:, list(self.labels)] for x in own]

    def _keys(self, rows: Array) -> Array:
        variable, column = self.key
        return self.features(rows)[variable][..., column]


def exchangeable(density: Density, rows: Array) -> list[Symmetry]:
    """The symmetries that give the posterior separate modes. ``rows`` are flat draws of it.

    Labels that only make one mode symmetric, as those of independent normals do, are left out.
    """
    probes = rows[:: max(1, len(rows) // _PROBES)][:_PROBES]
    values = density.constrain(probes, deterministics=False)
    shapes = {name: x.shape[1:] for name, x in values.items() if x.dtype.kind == "f"}
    found: list[Symmetry] = []
    taken: set[str] = set()  # two symmetries of one variable would each disturb the other's key
    for length in sorted({n for shape in shapes.values() for n in shape if 1 < n <= _MOST_LABELS}):
        for axes in _candidates(shapes, length):
            if taken.isdisjoint(name for name, _ in axes):
                classes = _classes(density, axes, length, probes)
                taken.update(name for name, _ in axes if classes)
                found += [_keyed(x, rows) for x in classes if _parts_modes(x, probes)]
    return found


def _candidates(shapes: dict[str, tuple[int, ...]], length: int) -> Iterator[Axes]:
    """Sets of axes of this length: all together, then with ever more left out."""
    every = [
        (name, i) for name, shape in shapes.items() for i, n in enumerate(shape) if n == length
    ]
    subsets = (x for size in range(len(every), 0, -1) for x in combinations(every, size))
    for _, subset in zip(range(_MOST_SUBSETS), subsets, strict=False):
        names = dict.fromkeys(name for name, _ in subset)
        yield tuple((name, tuple(i for other, i in subset if other == name)) for name in names)


def _classes(density: Density, axes: Axes, length: int, probes: Array) -> list[Symmetry]:
    """The sets of labels within which any two can be swapped."""
    pairs = np.array(list(combinations(range(length), 2)))
    swapped = _swapped(Symmetry(density, axes, length, tuple(range(length))), probes, pairs)
    before = density.log_density(probes)
    with np.errstate(invalid="ignore"):
        gaps = np.abs(density.log_density(swapped).reshape(len(pairs), -1) - before)
    linked = np.eye(length, dtype=bool)
    linked[*pairs.T] = np.all(gaps <= _ROUNDING * (1 + np.abs(before)), axis=1)
    classes = {tuple(np.flatnonzero(row).tolist()) for row in linked | linked.T}
    return [Symmetry(density, axes, length, labels) for labels in sorted(classes) if labels[1:]]


def _swapped(symmetry: Symmetry, rows: Array, pairs: Array) -> Array:
    """All the rows with the first pair of labels swapped, then with the second, and so on."""
    orders = np.tile(np.arange(len(symmetry.labels)), (len(pairs), 1))
    np.put_along_axis(orders, pairs, pairs[:, ::-1], axis=1)
    return symmetry.permute(np.tile(rows, (len(pairs), 1)), orders.repeat(len(rows), axis=0))


def _parts_modes(symmetry: Symmetry, probes: Array) -> bool:
    """Whether, for some two labels, a valley lies between most draws and their swapped copies."""
    pairs = np.array(list(combinations(range(len(symmetry.labels)), 2)))
    valleys = parted(
        symmetry.density.log_density_and_gradient,
        np.tile(probes, (len(pairs), 1)),
        _swapped(symmetry, probes, pairs),
    )
    return bool(valleys.reshape(len(pairs), -1).mean(axis=1).max() >= 0.5)


def _keyed(symmetry: Symmetry, rows: Array) -> Symmetry:
    """With the key whose closest two labels are the most standard deviations apart."""
    scores = {}
    for variable, features in enumerate(symmetry.features(rows)):
        gaps = np.diff(np.sort(features, axis=1), axis=1)
        clearance = gaps.mean(axis=0) / (gaps.std(axis=0) + np.finfo(float).tiny)
        scores |= {(variable, column): x for column, x in enumerate(clearance.min(axis=0))}
    key = max(scores, key=scores.__getitem__)
    return Symmetry(symmetry.density, symmetry.axes, symmetry.length, symmetry.labels, key)
