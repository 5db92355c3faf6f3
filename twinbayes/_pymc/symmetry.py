"""Exchangeable labels: permutations of a model's elements that leave its density as it is.

A mixture of K components has K! modes that differ only in their labels (Stephens 2000). Exactly
one copy of any point has its labels in the order of some feature, so an integral over the sorted
points, times K!, is the whole integral. Symmetries are found by trying them on the density.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import combinations, product

import numpy as np

from twinbayes._integrate.modes import parted
from twinbayes._numerics.log_density import LogDensityAndGradient
from twinbayes._pymc.density import Density
from twinbayes.values import Array

type Axes = tuple[tuple[str, tuple[int, ...]], ...]
"""The variables that carry the labels, each with the axes along which it does."""

_MOST_LABELS = 12
_MOST_SUBSETS = 32  # of the variables that have an axis of one length
_PROBES, _FEWEST_PROBES = 8, 2
_AMPLE = 5000  # evaluations: enough for all the probes
_ROUNDING = 1e-9  # relative; a sum in another order differs by far less
# By judgement. Of the gaps between independent labels, about 10% are below a tenth of their mean.
_NEAR, _OFTEN = 0.1, 0.02
_UNEVEN = 0.1  # how far from a half the share of draws with two labels in order may be


@dataclass(frozen=True, eq=False)
class Symmetry:
    """The ``labels`` can be permuted freely along the ``axes``, each of which has ``length``.

    ``key`` is the variable, and the column among its values for one label, that sorts them.
    ``indices`` are the discrete variables whose values are labels, as a mixture's assignments are.
    """

    density: Density = field(repr=False)
    axes: Axes
    length: int
    labels: tuple[int, ...]
    key: tuple[int, int] = (0, 0)
    indices: tuple[str, ...] = ()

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
                    values[name], np.expand_dims(places, tuple(others)), 1 + axis
                )
        for name in self.indices:
            old = values[name].reshape(len(rows), -1).astype(int)
            values[name] = np.take_along_axis(places.argsort(), old, 1).reshape(values[name].shape)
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


def exchangeable(
    density: Density,
    rows: Array,
    function: LogDensityAndGradient | None = None,
    evaluations: float = math.inf,
) -> list[Symmetry]:
    """The symmetries that give the posterior separate modes. ``rows`` are flat draws of it.

    Labels that only make one mode symmetric, as those of independent normals or of a shell do, are
    left out.
    The density is evaluated through ``function``, if one is given. Under a limit on the
    ``evaluations`` there are fewer probes, and the unlikelier sets of variables go untried.
    """
    function = function or density.log_density_and_gradient
    count = _PROBES if evaluations > _AMPLE else _FEWEST_PROBES
    probes = rows[:: max(1, len(rows) // count)][:count]
    values = density.constrain(probes, deterministics=False)
    shapes = {name: x.shape[1:] for name, x in values.items() if x.dtype.kind == "f"}
    found: list[Symmetry] = []
    taken: set[str] = set()  # two symmetries of one variable would each disturb the other's key
    for length in sorted({n for shape in shapes.values() for n in shape if 1 < n <= _MOST_LABELS}):
        labels, indices = tuple(range(length)), _indices(density, rows, length)
        for axes, moved in product(_candidates(shapes, length), dict.fromkeys([indices, ()])):
            if taken.intersection(dict(axes)):
                continue
            if (evaluations := evaluations - math.comb(length, 2) - 1) < 0:
                return found
            classes = _classes(
                Symmetry(density, axes, length, labels, indices=moved), probes, function
            )
            taken.update(name for name, _ in axes if classes)
            parting = (x for x in classes if _parts_modes(x, probes, function))
            found += [_keyed(x, rows) for x in parting if not _mingle(x, rows)]
    return found


def _indices(density: Density, rows: Array, length: int) -> tuple[str, ...]:
    """The discrete variables whose values run from 0 to ``length`` − 1."""
    slots = [slot for slot in density.slots if slot.discrete and rows[:, slot.slice].max() < length]
    return tuple(x.name for x in slots if np.all(density.supports()[x.slice] == [0, length - 1]))


def _candidates(shapes: dict[str, tuple[int, ...]], length: int) -> Iterator[Axes]:
    """Sets of axes of this length: all together, then with ever more left out."""
    every = [
        (name, i) for name, shape in shapes.items() for i, n in enumerate(shape) if n == length
    ]
    subsets = (x for size in range(len(every), 0, -1) for x in combinations(every, size))
    for _, subset in zip(range(_MOST_SUBSETS), subsets, strict=False):
        names = dict.fromkeys(name for name, _ in subset)
        yield tuple((name, tuple(i for other, i in subset if other == name)) for name in names)


def _classes(guess: Symmetry, probes: Array, function: LogDensityAndGradient) -> list[Symmetry]:
    """The sets of labels within which any two can be swapped."""
    pairs = np.array(list(combinations(guess.labels, 2)))
    for some in (probes[:1], probes[1:]):  # one probe rules out most pairs
        if len(pairs) and len(some):
            before, after = function(some)[0], function(_swapped(guess, some, pairs))[0]
            with np.errstate(invalid="ignore"):
                gaps = np.abs(after.reshape(len(pairs), -1) - before)
            pairs = pairs[np.all(gaps <= _ROUNDING * (1 + np.abs(before)), axis=1)]
    linked = np.eye(guess.length, dtype=bool)
    linked[*pairs.T] = True
    classes = {tuple(np.flatnonzero(row).tolist()) for row in linked | linked.T}
    return [replace(guess, labels=labels) for labels in sorted(classes) if labels[1:]]


def _swapped(symmetry: Symmetry, rows: Array, pairs: Array) -> Array:
    """All the rows with the first pair of labels swapped, then with the second, and so on."""
    orders = np.tile(np.arange(len(symmetry.labels)), (len(pairs), 1))
    np.put_along_axis(orders, pairs, pairs[:, ::-1], axis=1)
    return symmetry.permute(np.tile(rows, (len(pairs), 1)), orders.repeat(len(rows), axis=0))


def _parts_modes(symmetry: Symmetry, probes: Array, function: LogDensityAndGradient) -> bool:
    """Whether a valley lies between most draws and their copies with the first label swapped."""
    pairs = np.array([(0, other) for other in range(1, len(symmetry.labels))])
    valleys = parted(
        lambda rows: function(rows)[0],
        np.tile(probes, (len(pairs), 1)),
        _swapped(symmetry, probes, pairs),
    )
    return bool(valleys.reshape(len(pairs), -1).mean(axis=1).max() >= 0.5)


def _mingle(symmetry: Symmetry, rows: Array) -> bool:
    """Whether the labels pass through one another freely, as the coordinates of a shell do.

    Sorting would then only put walls through a mode that the draws already cover.
    """
    features = np.concatenate(symmetry.features(rows), axis=2)
    first, second = np.triu_indices(len(symmetry.labels), 1)
    in_order = (features[:, first] < features[:, second]).mean(axis=0)
    gaps = np.diff(np.sort(features, axis=1), axis=1)
    near_a_tie = (gaps < _NEAR * gaps.mean(axis=0)).mean(axis=0)
    return bool(np.all(np.abs(in_order - 0.5) < _UNEVEN) and np.all(near_a_tie > _OFTEN))


def _keyed(symmetry: Symmetry, rows: Array) -> Symmetry:
    """With the key whose closest two labels are the most standard deviations apart."""
    scores: dict[tuple[int, int], float] = {}
    for variable, features in enumerate(symmetry.features(rows)):
        gaps = np.diff(np.sort(features, axis=1), axis=1)
        clearance = gaps.mean(axis=0) / (gaps.std(axis=0) + np.finfo(float).tiny)
        scores |= {(variable, column): x for column, x in enumerate(clearance.min(axis=0))}
    key = max(scores, key=scores.__getitem__)
    return replace(symmetry, key=key)
