"""Sparse Hessians and their factors, against NumPy's dense Cholesky factorisation."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.sparse import csr_array

from twinbayes._integrate.proposals.sparse import Sparsity, elimination_order

SIZE = 30
INDEX = np.arange(SIZE)
GAPS = np.abs(INDEX[:, None] - INDEX)
HUBS = np.isin(INDEX, [4, 17])
PATTERNS = {  # with the most differences that each may take
    "diagonal": (GAPS == 0, 1),
    "band": (GAPS <= 1, 4),
    "arrowhead": ((GAPS == 0) | HUBS | HUBS[:, None], 3),
    "pairs and hubs": ((GAPS % 15 == 0) | HUBS | HUBS[:, None], 4),
    "ring": ((GAPS <= 1) | (GAPS == SIZE - 1), 5),  # which fills in
    "dense": (GAPS >= 0, SIZE),
}


def ordered(pattern):
    order = elimination_order(csr_array(pattern), np.empty(0, int))
    return pattern[np.ix_(order, order)]


@pytest.mark.parametrize("name", PATTERNS)
def test_few_differences_give_the_cholesky_factor(name):
    pattern, rng = ordered(PATTERNS[name][0]), np.random.default_rng(0)
    sparsity = Sparsity.of(csr_array(pattern))
    assert sparsity.n_colours <= PATTERNS[name][1]
    noise = rng.uniform(-1, 1, (2, SIZE, SIZE))
    matrices = (noise + noise.mT) * pattern + 2 * SIZE * np.eye(SIZE)
    steps = rng.uniform(0.5, 2, (2, SIZE))
    moves = (sparsity.colours == np.arange(sparsity.n_colours)[:, None]) * steps[:, None]
    factors = sparsity.entries(moves @ matrices, steps)
    assert sparsity.factorise(factors, np.ones(SIZE)).all()

    which, v = rng.integers(2, size=150), rng.normal(size=(150, SIZE))
    dense = np.linalg.cholesky(matrices)[which]
    solved = (sparsity.solve(factors, which, v, transposed=x) for x in (False, True))
    assert_allclose(np.matvec(dense, next(solved)), v, atol=1e-12)
    assert_allclose(np.vecmat(next(solved), dense), v, atol=1e-12)
    assert_allclose(
        sparsity.multiply_transposed(factors, which, v), np.vecmat(v, dense), atol=1e-12
    )


def test_an_arrowhead_is_stored_in_linear_space():
    assert len(Sparsity.of(csr_array(ordered(PATTERNS["arrowhead"][0]))).columns) < 3 * SIZE


def test_a_matrix_that_is_not_positive_definite_still_gets_a_factor():
    sparsity = Sparsity.of(csr_array(np.ones((2, 2), bool)))
    factors = np.array([[1.0, 2.0, 1.0], [0.0, 0.0, 0.0]])
    assert not sparsity.factorise(factors, np.array([4.0, 0.25])).any()
    assert_allclose(factors, [[1, 2, 3**0.5], [2, 0, 0.5]])
