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
        colours = np.full(size, -1)
        _colour(*_compressed(pattern), hub, colours, np.full(size + 1, -1))
        colours[hub] = colours.max() + 1 + np.arange(hub.sum())

        lower = csr_array(tril(pattern))
        keys = np.empty(0, np.int64)
        for _ in range(2):  # to count the factor's entries, and then to store them
            parent, seen_by = np.full((2, size), -1)
            keys = np.resize(keys, _factor_entries(*_compressed(lower), parent, seen_by, keys))
        keys.sort()
        rows, others = (x.astype(np.int64) for x in lower.nonzero())
        starts = np.searchsorted(keys, np.arange(size + 1) * size)
        places = np.searchsorted(keys, rows * size + others)
        moved, read = np.where(hub[rows], (rows, others), (others, rows))
        return cls(colours, starts, keys % size, places, moved, read)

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
        definite, row = np.ones(len(matrices), bool), np.zeros(len(spare_pivots))
        _factorise(matrices, self.starts, self.columns, spare_pivots, definite, row)
        return definite

    def solve(self, factors: Array, which: Array, vectors: Array, *, transposed: bool) -> Array:
        """L⁻¹ v or L⁻ᵀ v, for each row of ``vectors`` with the factor that is ``which`` for it."""
        order, vectors = np.argsort(which, kind="stable"), np.array(vectors, order="C")
        space = np.empty(vectors.shape[1] * min(_TOGETHER, len(which)))
        _solve(factors, self.starts, self.columns, which, order, vectors, transposed, space)
        return vectors

    def multiply_transposed(self, factors: Array, which: Array, vectors: Array) -> Array:
        """Lᵀ v, likewise."""
        result = np.zeros(vectors.shape)
        _multiply(factors, self.starts, self.columns, which, np.ascontiguousarray(vectors), result)
        return result


def _compressed(pattern: csr_array) -> tuple[Array, Array]:
    return pattern.indptr.astype(np.int64), pattern.indices.astype(np.int64)


@compiled
def _colour(starts: Array, columns: Array, hub: Array, colours: Array, barred_for: Array) -> None:
    """Greedily: each column takes the first colour that has none of its rows yet."""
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


@compiled
def _factor_entries(
    starts: Array, columns: Array, parent: Array, seen_by: Array, keys: Array
) -> int:
    """Row i of L holds the paths up the elimination tree from the entries of row i.

    Returns their number. Each goes into ``keys``, as row × size + column, if there is room.
    """
    size, count = len(parent), 0
    for i in range(size):
        for j in columns[starts[i] : starts[i + 1]]:
            while seen_by[j] != i:
                if count < len(keys):
                    keys[count] = i * size + j
                seen_by[j], count = i, count + 1
                if j < i:
                    parent[j] = j = i if parent[j] < 0 else parent[j]
    return count


@compiled
def _factorise(
    matrices: Array, starts: Array, columns: Array, spare_pivots: Array, definite: Array, row: Array
) -> None:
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


@compiled
def _solve(
    factors: Array,
    starts: Array,
    columns: Array,
    which: Array,
    order: Array,
    vectors: Array,
    transposed: bool,
    space: Array,
) -> None:
    """Vectors that share a factor are solved side by side, which the processor does at once."""
    (count, size), first = vectors.shape, 0
    while first < count:
        b, width = which[order[first]], 1
        while width < _TOGETHER and first + width < count and which[order[first + width]] == b:
            width += 1
        for r in range(width):
            for i in range(size):
                space[np.uint64(i * width + r)] = vectors[order[first + r], i]
        for step in range(size):
            i = size - 1 - step if transposed else step
            for n in range(starts[i], starts[i + 1]):
                k = starts[i] + starts[i + 1] - 1 - n if transposed else n
                j, entry = columns[k], factors[b, k]
                # On the diagonal, which comes last or first, this divides by the entry.
                kept, taken = (1 / entry, 0.0) if j == i else (1.0, entry)
                to, source = (j * width, i * width) if transposed else (i * width, j * width)
                for r in range(width):
                    place = np.uint64(to + r)
                    space[place] = kept * space[place] - taken * space[np.uint64(source + r)]
        for r in range(width):
            for i in range(size):
                vectors[order[first + r], i] = space[np.uint64(i * width + r)]
        first += width


@compiled
def _multiply(
    factors: Array, starts: Array, columns: Array, which: Array, vectors: Array, result: Array
) -> None:
    for b in range(len(vectors)):
        for i in range(vectors.shape[1]):
            for k in range(starts[i], starts[i + 1]):
                result[b, columns[k]] += factors[which[b], k] * vectors[b, i]
