"""The search and the sampler for a density of one count and one continuous coordinate."""

import numpy as np
import pytest
from scipy import stats

from twinbayes._numerics import lattice

RANGES = {0: (0, 40)}
COUNT = stats.binom(40, 0.3)


def density(rows):
    """x is standard normal about a tenth of the count."""
    count, gap = rows[:, 0], rows[:, 1] - rows[:, 0] / 10
    return COUNT.logpmf(count) + stats.norm.logpdf(gap), np.column_stack([0 * gap, -gap])


def test_a_count_fills_its_cell_and_has_no_density_beyond_its_range():
    values, _ = lattice.stepped(density, RANGES)(np.array([[11.6, 0], [12.4, 0], [40.6, 0]]))
    assert values[0] == values[1] == density(np.array([[12.0, 0]]))[0]
    assert values[2] == -np.inf


def test_the_climb_reaches_the_summit_from_either_end():
    summits, _ = lattice.climb(density, np.array([[0.0, -1], [40.0, 5]]), RANGES, 100)
    assert summits == pytest.approx(np.array([[12, 1.2]] * 2), abs=1e-3)


def test_a_modes_mass_counts_the_other_values():
    def coins(rows):
        values = stats.bernoulli.logpmf(rows[:, :2], 0.3).sum(axis=1)
        return values + stats.norm.logpdf(rows[:, 2]), -rows * [0, 0, 1]

    mode = lattice.laplace(coins, np.zeros(3), {0: (0, 1), 1: (0, 1)})
    assert mode.log_mass == pytest.approx(0, abs=1e-3)


def test_sweeps_reach_the_counts_conditional_distribution():
    rng, rows = np.random.default_rng(0), np.tile([30.0, 3.0], (4000, 1))
    heights, slopes = density(rows)
    for _ in range(150):
        lattice.metropolis_sweep(density, rows, heights, slopes, RANGES, rng)
    counts = np.arange(41)
    masses = COUNT.pmf(counts) * stats.norm.pdf(3 - counts / 10)
    exact = stats.rv_discrete(values=(counts, masses / masses.sum()))
    limit = stats.norm.isf(1e-4 / 2) * exact.std() / np.sqrt(len(rows))
    assert abs(rows[:, 0].mean() - exact.mean()) < limit < abs(rows[:, 0].mean() - COUNT.mean())
