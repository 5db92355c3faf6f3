import numpy as np
import pytest

from twinbayes._numerics import envelope
from twinbayes._numerics.sparsity import Sparsity

SIZE = 30
INDEX = np.arange(SIZE)
GAPS = np.abs(INDEX[:, None] - INDEX)
HUBS = np.isin(INDEX, [4, 17])
PATTERNS = {  # with the fewest differences that can find each
    "diagonal": (GAPS == 0, 1),
    "band": (GAPS <= 1, 3),
    "arrowhead": ((GAPS == 0) | HUBS | HUBS[:, None], 3),
    "pairs and hubs": ((GAPS % 15 == 0) | HUBS | HUBS[:, None], 4),
    "dense": (GAPS >= 0, SIZE),
}


def factorised(pattern):
    noise = np.random.default_rng(0).uniform(-1, 1, (SIZE, SIZE))
    sparsity = Sparsity.of(pattern)
    matrix = ((noise + noise.T) * pattern + 2 * SIZE * np.eye(SIZE))[np.ix_(*[sparsity.order] * 2)]
    steps = np.linspace(0.5, 2, SIZE)
    factors = sparsity.entries((sparsity.colours * steps @ matrix)[None], steps)
    envelope.factorise(factors, sparsity.ends, np.ones(SIZE))
    return sparsity, factors, np.linalg.cholesky(matrix)


@pytest.mark.parametrize("name", PATTERNS)
def test_few_differences_give_the_cholesky_factor(name):
    pattern, colours = PATTERNS[name]
    sparsity, factors, expected = factorised(pattern)
    assert len(sparsity.colours) == colours
    v, ends = np.random.default_rng(1).normal(size=(1, 2, SIZE)), sparsity.ends
    np.testing.assert_allclose(envelope.solve(factors, ends, v)[0] @ expected.T, v[0])
    np.testing.assert_allclose(envelope.solve_transposed(factors, ends, v)[0] @ expected, v[0])
    np.testing.assert_allclose(
        envelope.multiply_transposed(factors, ends, v[0, :1]), v[0, :1] @ expected
    )


def test_an_arrowhead_is_stored_in_linear_space():
    assert Sparsity.of(PATTERNS["arrowhead"][0]).ends[-1] < 3 * SIZE


def test_a_matrix_that_is_not_positive_definite_still_gets_a_factor():
    factors = np.array([[1.0, 2.0, 1.0], [0.0, 0.0, 0.0]])
    assert not envelope.factorise(factors, np.array([0, 1, 3]), np.array([4.0, 0.25])).any()
    np.testing.assert_allclose(factors, [[1, 2, 3**0.5], [2, 0, 0.5]])
