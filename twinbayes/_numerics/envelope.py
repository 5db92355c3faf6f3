"""Cholesky factors of many matrices with one envelope, and solves with them (George and Liu 1981).

Row i of a lower triangle is stored from its first nonzero column up to the diagonal, at
``ends[i]:ends[i + 1]`` of a flat array. The factor fills nothing outside that envelope, so a band,
an arrowhead and a dense matrix each cost what they should.
"""

from functools import partial

import numpy as np

from twinbayes._runtime.native import compiled
from twinbayes.values import Array

_compiled = partial(compiled, fastmath={"reassoc", "contract"})
_CANCELLED = 1e-13  # a pivot this small beside its diagonal element is all rounding


@_compiled
def factorise(matrices: Array, ends: Array, spare_pivots: Array) -> Array:
    """Overwrite each row of ``matrices`` with its factor L; say which were positive definite.

    A pivot that is not positive gives way to its size or its spare, whichever is larger, so L Lᵀ
    is always positive definite (a modified Cholesky factorisation).
    """
    definite = np.ones(len(matrices), np.bool_)
    for b, entries in enumerate(matrices):
        for i in range(len(ends) - 1):
            row = entries[ends[i] : ends[i + 1]]
            for place in range(len(row)):
                j = i + 1 - len(row) + place
                shared = min(place, ends[j + 1] - ends[j] - 1)
                mine = row[place - shared : place]
                other = entries[ends[j + 1] - 1 - shared : ends[j + 1] - 1]
                rest = row[place]
                for k in range(shared):
                    rest -= mine[k] * other[k]
                if j < i:
                    row[place] = rest / entries[ends[j + 1] - 1]
                elif rest > _CANCELLED * abs(row[place]):
                    row[place] = np.sqrt(rest)
                else:
                    row[place] = np.sqrt(max(abs(rest), spare_pivots[i]))
                    definite[b] = False
    return definite


@_compiled
def solve(factors: Array, ends: Array, vectors: Array) -> Array:
    """L⁻¹ v, for each of ``vectors[factor, which]``."""
    result = vectors.copy()
    for b in range(len(factors)):
        for x in result[b]:
            for i in range(len(x)):
                row = factors[b, ends[i] : ends[i + 1]]
                known, rest = x[i + 1 - len(row) : i], x[i]
                for k in range(len(known)):
                    rest -= row[k] * known[k]
                x[i] = rest / row[-1]
    return result


@_compiled
def solve_transposed(factors: Array, ends: Array, vectors: Array) -> Array:
    """L⁻ᵀ v, for each of ``vectors[factor, which]``."""
    result = vectors.copy()
    for b in range(len(factors)):
        for x in result[b]:
            for i in range(len(x) - 1, -1, -1):
                row = factors[b, ends[i] : ends[i + 1]]
                waiting, found = x[i + 1 - len(row) : i], x[i] / row[-1]
                x[i] = found
                for k in range(len(waiting)):
                    waiting[k] -= row[k] * found
    return result


def multiply_transposed(factors: Array, ends: Array, vectors: Array) -> Array:
    """Lᵀ v, for one vector a factor."""
    result = np.zeros_like(vectors)
    for i in range(vectors.shape[1]):
        row = factors[:, ends[i] : ends[i + 1]]
        result[:, i + 1 - row.shape[1] : i + 1] += row * vectors[:, i, None]
    return result
