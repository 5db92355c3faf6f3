"""Labels are sorted where that parts modes, and not where it would cut through one."""

import numpy as np
import pytest

from twinbayes._pymc import compile_density
from twinbayes._pymc.symmetry import exchangeable
from twinbayes.testing._targets import hard


@pytest.mark.slow
def test_a_shells_coordinates_are_sorted_only_if_the_draws_keep_to_one_order():
    problem = hard.shells(5)
    density, x = compile_density(problem.model), problem.generate(np.random.default_rng(0), 2000)
    assert exchangeable(density, density.unconstrain({"x": x})) == []
    x[:, 1:].sort(axis=1)
    (symmetry,) = exchangeable(density, density.unconstrain({"x": x}))
    assert symmetry.labels == (1, 2, 3, 4)


@pytest.mark.slow
def test_labels_with_shallow_modes_of_their_own_are_not_sorted():
    problem = hard.cauchy(6)
    density, x = compile_density(problem.model), problem.generate(np.random.default_rng(0), 2000)
    assert exchangeable(density, density.unconstrain({"x": x})) == []
