"""Sparse Hessians from a few differences of the gradient, and their Cholesky factors.

Columns that share no row can be differenced together, and are said to have one colour (Curtis,
Powell and Reid 1974). A hub, such as a mean that every group depends on, would share a row with all
of them, so each has a colour of its own and gives its row by symmetry. The order of elimination and
the factor's pattern are found once (Davis 2006), and serve every matrix.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, diags_array, eye_array, tril
from scipy.sparse.linalg import splu

from twinbayes._runtime.native import compiled
from twinbayes.values import Array

_CANCELLED = 1e-13  # a pivot this small beside its diagonal element is all rounding
_TOGETHER = 64  # vectors that go through one factor at a time


def elimination_order(pattern: csr_array, groups: Array) -> Array:
    """The leading coordinates, which are in these ``groups``; then the rest by minimum degree."""
    first, size = len(groups), pattern.shape[0]
    if size - first < 2:
        return np.arange(size)
    rest = pattern[first:][:, first:].astype(float)
    if first:
        links = pattern[first:][:, :first] @ csr_array((np.ones(first), (np.arange(first), groups)))
        rest = rest + links @ links.T
    # SuperLU orders a matrix as it factorises it, so it is given one that needs no pivoting.
    dominant = (rest + diags_array(1 + rest.sum(axis=1))).tocsc()
    found = splu(dominant, "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})
    return np.concatenate([np.arange(first), first + np.argsort(found.perm_c)])


class Sparsity(NamedTuple):
    """How to difference, store and factorise the symmetric matrices of one pattern.

    Attributes
    ----------
    colours
        That of each coordinate.
    starts, columns
        The factor's rows, compressed. Each ends at its diagonal.
    places, moved, read
        For each entry of the matrix: its place in the factor, the coordinate whose step gives it,
        and the element of the gradient that it is read from.
    """

    colours: Array
    starts: Array
    columns: Array
    places: Array
    moved: Array
    read: Array

    @classmethod
    def of(cls, pattern: csr_array) -> "Sparsity":
        """For a ``pattern`` that is in its order of elimination."""
        size = pattern.shape[0]
        pattern = csr_array(pattern + eye_array(size, dtype=bool))
        degrees = np.diff(pattern.indptr)
        # The rest need at least as many colours as their fullest row has entries.
        ranked = np.argsort(-degrees, kind="stable")
        needed = np.arange(size + 1) + np.append(degrees[ranked], -1)
        hub = np.zeros(size, bool)
        hub[ranked[: needed.argmin()]] = True
        colours = _coloured(*_compressed(pattern), hub)
        colours[hub] = colours.max() + 1 + np.arange(hub.sum())

        lower = csr_array(tril(pattern))
        starts, columns = _factor_pattern(*_compressed(lower))
        rows, others = (x.astype(np.int64) for x in lower.nonzero())
        keys = np.repeat(np.arange(size), np.diff(starts)) * size + columns
        moved, read = np.where(hub[rows], (rows, others), (others, rows))
        return cls(
            colours, starts, columns, np.searchsorted(keys, rows * size + others), moved, read
        )

    @property
    def n_colours(self) -> int:
        return int(self.colours.max()) + 1

    @property
    def diagonal(self) -> Array:
        """The places of the diagonal entries."""
        return self.starts[1:] - 1

    @property
    def operations(self) -> float:
        """Those of one factorisation."""
        return float(np.diff(self.starts)[self.columns].sum())

    def entries(self, differences: Array, steps: Array) -> Array:
        """The matrices, from ``differences[matrix, colour, row]`` over each coordinate's step."""
        matrices = np.zeros((len(differences), len(self.columns)))
        found = differences[:, self.colours[self.moved], self.read]
        matrices[:, self.places] = found / steps[:, self.moved]
        return matrices

    def factorise(self, matrices: Array, spare_pivots: Array) -> Array:
        """Overwrite each matrix with its factor L, and say which were positive definite.

        A pivot that is not positive gives way to its size or its spare, whichever is larger, so
        L Lᵀ is always positive definite (a modified Cholesky factorisation).
        """
        return _factorise(matrices, self.starts, self.columns, spare_pivots)

    def solve(self, factors: Array, which: Array, vectors: Array, *, transposed: bool) -> Array:
        """L⁻¹ v or L⁻ᵀ v, for each row of ``vectors`` with the factor that is ``which`` for it."""
        order, vectors = np.argsort(which, kind="stable"), np.ascontiguousarray(vectors)
        return _solve(factors, self.starts, self.columns, which, order, vectors, transposed)

    def multiply_transposed(self, factors: Array, which: Array, vectors: Array) -> Array:
        """Lᵀ v, likewise."""
        return _multiply(factors, self.starts, self.columns, which, np.ascontiguousarray(vectors))


def _compressed(pattern: csr_array) -> tuple[Array, Array]:
    return pattern.indptr.astype(np.int64), pattern.indices.astype(np.int64)


@compiled
def _coloured(starts: Array, columns: Array, hub: Array) -> Array:
    """Greedily: each column takes the first colour that has none of its rows yet."""
    colours, barred_for = np.full(len(hub), -1), np.full(len(hub) + 1, -1)
    for j in range(len(hub)):
        if hub[j]:
            continue
        for row in columns[starts[j] : starts[j + 1]]:
            if not hub[row]:
                for other in columns[starts[row] : starts[row + 1]]:
                    barred_for[colours[other]] = j  # −1, for no colour yet, is the spare last place
        colours[j] = 0
        while barred_for[colours[j]] == j:
            colours[j] += 1
    return colours


@compiled
def _factor_pattern(starts: Array, columns: Array) -> tuple[Array, Array]:
    """Row i of L holds the paths up the elimination tree from the entries of row i."""
    size = len(starts) - 1
    parent, seen_by = np.full(size, -1), np.full(size, -1)
    ends, found = np.zeros(size + 1, np.int64), np.empty(len(columns), np.int64)
    for i in range(size):
        if len(found) < ends[i] + i + 1:
            found = np.concatenate((found, np.empty(len(found) + i + 1, np.int64)))
        found[ends[i]], seen_by[i], end = i, i, ends[i] + 1
        for j in columns[starts[i] : starts[i + 1]]:
            while seen_by[j] != i:
                found[end], seen_by[j], end = j, i, end + 1
                if parent[j] < 0:
                    parent[j] = i
                j = parent[j]
        found[ends[i] : end].sort()
        ends[i + 1] = end
    return ends, found[: ends[-1]].copy()


@compiled
def _factorise(matrices: Array, starts: Array, columns: Array, spare_pivots: Array) -> Array:
    definite, row = np.ones(len(matrices), np.bool_), np.zeros(len(starts) - 1)
    for b in range(len(matrices)):
        entries = matrices[b]
        for i in range(len(row)):
            last, pivot = starts[i + 1] - 1, entries[starts[i + 1] - 1]
            for place in range(starts[i], last):
                j, rest = columns[place], entries[place]
                for k in range(starts[j], starts[j + 1] - 1):
                    rest -= entries[k] * row[columns[k]]
                row[j] = entries[place] = rest / entries[starts[j + 1] - 1]
                pivot -= row[j] ** 2
            if not pivot > _CANCELLED * abs(entries[last]):
                pivot, definite[b] = max(abs(pivot), spare_pivots[i]), False
            entries[last] = np.sqrt(pivot)
            for place in range(starts[i], last):
                row[columns[place]] = 0
    return definite


@compiled
def _solve(
    factors: Array,
    starts: Array,
    columns: Array,
    which: Array,
    order: Array,
    vectors: Array,
    transposed: bool,
) -> Array:
    """Vectors that share a factor are solved side by side, which the processor does at once."""
    count, size = vectors.shape
    result, space, row = np.empty((count, size)), np.empty(size * _TOGETHER), np.empty(_TOGETHER)
    first = 0
    while first < count:
        entries, width = factors[which[order[first]]], 1
        while width < min(_TOGETHER, count - first):
            if which[order[first + width]] != which[order[first]]:
                break
            width += 1
        block = space[: size * width].reshape(size, width)
        for r in range(width):
            for i in range(size):
                block[i, r] = vectors[order[first + r], i]
        for step in range(size):
            i = size - 1 - step if transposed else step
            last = starts[i + 1] - 1
            if transposed:
                for r in range(width):
                    row[r] = block[i, r] = block[i, r] / entries[last]
                for k in range(starts[i], last):
                    j, entry = columns[k], entries[k]
                    for r in range(width):
                        block[j, r] -= entry * row[r]
            else:
                for r in range(width):
                    row[r] = block[i, r]
                for k in range(starts[i], last):
                    j, entry = columns[k], entries[k]
                    for r in range(width):
                        row[r] -= entry * block[j, r]
                for r in range(width):
                    block[i, r] = row[r] / entries[last]
        for r in range(width):
            for i in range(size):
                result[order[first + r], i] = block[i, r]
        first += width
    return result


@compiled
def _multiply(factors: Array, starts: Array, columns: Array, which: Array, vectors: Array) -> Array:
    result = np.zeros(vectors.shape)
    for b in range(len(vectors)):
        for i in range(vectors.shape[1]):
            for k in range(starts[i], starts[i + 1]):
                result[b, columns[k]] += factors[which[b], k] * vectors[b, i]
    return result
