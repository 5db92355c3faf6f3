"""Tests of each element's draws against its exact marginal distribution."""

from typing import Any

import numpy as np
from scipy import special

from twinbayes._verdict import scores
from twinbayes._verdict.scores import DEGREES, SUSPECTS, Allowance, Test
from twinbayes._verdict.states import state_table
from twinbayes._verdict.variables import Variable
from twinbayes.values import Array

_TAILS = np.array([0.002, 0.01, 0.05])  # the probabilities beyond which draws are counted
_CLUSTERING = 2  # visits come in runs of uneven length, which fatten the tails of their count
_CDF_ROUNDING = 1e-14
_CONSTANT_ROUNDING = 1000  # in units of the precision: two routes to a constant differ by less
_BLOCK = 2**18  # numbers worked on at once, which bounds the memory


def uniform_scores(variable: Variable, rng: np.random.Generator) -> Array:
    """The reference's CDF at each draw, by column; right draws make it uniform.

    A point mass, or the mass that is printed as one number, is spread out at random (the
    randomised probability integral transform).
    """
    marginal: Any = variable.marginal
    if not (variable.may_repeat or variable.printing):
        values = np.asarray(variable.values, dtype=float)
        return marginal.cdf(values).reshape(variable.columns.shape)
    below, through = map(marginal.cdf, variable.cell(variable.values))
    return (below + (through - below) * rng.random(below.shape)).reshape(variable.columns.shape)


def marginal_tests(variable: Variable, uniform: Array, allowance: Allowance) -> list[Test]:
    """Of each element's location, spread and shape, and of a discrete one's states."""
    tests = [_constant_test(variable, allowance)] if variable.fixed.any() else []
    judged = np.flatnonzero(variable.judged)
    if not judged.size:
        return tests
    tests += _smooth_tests(variable, uniform, judged, allowance)
    tests.append(_outlier_test(variable, judged, allowance))
    if variable.discrete:
        tests += [_states_test(variable, allowance), _impossible_test(variable, allowance)]
    return tests


def tail_test(variable: Variable, uniform: Array, allowance: Allowance) -> Test:
    """Count the draws beyond the reference's outer quantiles, which no low polynomial can see."""
    sides = np.stack(
        [[np.mean(uniform < q, (0, 1)), np.mean(uniform > 1 - q, (0, 1))] for q in _TAILS]
    )
    levels, points = _TAILS[:, None, None], allowance.tail_points
    slack = allowance.missed + variable.rounded_mass
    # The far tail is where weighted points are likeliest to have missed some mass.
    least, most = levels - slack, levels + slack + 2 * allowance.cdf_error
    ess = np.broadcast_to(variable.tail_visits, sides.shape).copy()

    def p_values() -> Array:
        held = allowance.held(ess) / _CLUSTERING
        tails = (
            scores.too_few(sides, least, held, points),
            scores.too_many(sides, most, held, points),
        )
        return np.where(variable.judged, np.fmin(*tails), 1)

    # An excess may be one long excursion, which only the ESS of those very visits shows.
    rough = p_values()
    level, side, column = suspects = np.unravel_index(
        np.argsort(rough, None)[:SUSPECTS], rough.shape
    )
    visits = np.abs(uniform[..., column] - side) < _TAILS[level]
    ess[suspects] = np.minimum(ess[suspects], variable.ess_of(visits, ess[suspects]))
    found = p_values()[suspects]
    i = int(np.argmin(found))
    name, mass = variable.names[column[i]], _TAILS[level[i]]
    finding = (
        f"{sides[suspects][i]:.2%} of the draws of {name} lie in the "
        f"{('lowest', 'highest')[side[i]]} {mass:.1%} of its posterior"
    )
    return Test(4 * len(_TAILS) * found[i], int(variable.judged.sum()), finding, name)


def score_error(ess: Array | float, cdf_error: Array | float, degree: Array | int = 1) -> Array:
    """The standard error of a mean Legendre score, from the draws and from the reference."""
    return np.hypot(ess**-0.5, 2 * np.sqrt(2 * degree + 1) * cdf_error)


def _smooth_tests(
    variable: Variable, uniform: Array, judged: Array, allowance: Allowance
) -> list[Test]:
    """Neyman's (1937) smooth test, degree by degree, at the few elements that do worst."""
    rows = uniform.reshape(variable.count, -1)
    blocks = np.array_split(rows, -(-rows.size // _BLOCK))
    means = np.sum([scores.smooth_scores(block).sum(axis=0) for block in blocks], 0) / len(rows)
    error = np.hypot(allowance.error, variable.rounded_mass)[:, None]
    rough = means / score_error(allowance.held(variable.ess)[:, None], error, np.array(DEGREES))
    rough = np.abs(rough[judged]).max(axis=1)
    if np.isnan(rough).any() and not variable.derived:
        raise FloatingPointError(f"The reference's CDF gave NaN at some draws of {variable.name}.")
    suspects = judged[np.argsort(-rough)[: min(SUSPECTS, np.isfinite(rough).sum())]]
    series = scores.smooth_scores(uniform[..., suspects])
    ess = variable.ess_of(series, variable.ess[suspects, None])
    of_shape = allowance.for_detail(variable.count).held(ess)
    ess = np.where(np.array(DEGREES) <= 2, allowance.held(ess), of_shape)
    z = means[suspects] / score_error(ess, error[suspects], np.array(DEGREES))
    p_values, largest = scores.two_sided(z, ess).min(axis=1), np.abs(z).max(axis=1)

    tests: list[Test] = []
    for i in np.lexsort([-largest, p_values]):
        name, (aspect, score) = variable.names[suspects[i]], scores.aspect(z[i])
        finding = f"the draws of {name} {aspect} (z = {score:+.1f})"
        size = 0 if tests else judged.size * len(DEGREES)
        tests.append(Test(p_values[i], size, finding, name, largest[i]))
    return tests


def _outlier_test(variable: Variable, judged: Array, allowance: Allowance) -> Test:
    """A union bound on the farthest draw, which holds however correlated the draws are."""
    marginal: Any = variable.marginal
    # A draw that has rounded onto the edge of the support stands for all that round there.
    below, through = variable.cell(variable.ordered[:, [0, -1]].T.reshape(2, *variable.shape))
    tails = np.minimum(marginal.cdf(through[0]), 1 - marginal.cdf(below[1]))
    rarity = np.nan_to_num(variable.flat(tails)[judged], nan=1) + _CDF_ROUNDING + allowance.bound
    name = variable.names[judged[np.argmin(rarity)]]
    finding = f"a draw of {name} lies where the exact tail probability is {rarity.min():.0e}"
    return Test(min(1.0, 2 * variable.count * judged.size * rarity.min()), 1, finding, name)


def _constant_test(variable: Variable, allowance: Allowance) -> Test:
    exact, fixed = variable.moments[0], variable.fixed
    # Single precision is so coarse that the margin for a long calculation would hide real errors.
    precision = max(np.finfo(float).eps, np.finfo(variable.precision).eps / 10)
    allowed = precision * np.maximum(_CONSTANT_ROUNDING * np.abs(exact[fixed]), variable.magnitude)
    if variable.printing and not variable.discrete:
        allowed += variable.printing.step(exact[fixed])
    same = np.abs(variable.columns[..., fixed] - exact[fixed]) <= allowed
    moved = np.zeros_like(fixed)
    # A noisy reference can take for certain what is only very likely.
    moved[fixed] = np.mean(~same, axis=(0, 1)) > allowance.bound
    column = int(np.argmax(moved))
    state = variable.state_name(column, int(exact[column])) if variable.discrete else ""
    certain = state or f"{variable.names[column]} = {exact[column]:.12g}"
    finding = f"it is certain that {certain}, but some draws differ"
    return Test(float(not moved.any()), 0, finding, variable.names[column])


def _impossible_test(variable: Variable, allowance: Allowance) -> Test:
    marginal: Any = variable.marginal
    impossible = np.sum(marginal.pmf(variable.values) == 0)
    finding = f"{impossible} draws of {variable.name} take a value that has probability 0"
    return Test(float(impossible <= allowance.bound * variable.values.size), 0, finding)


def _states_test(variable: Variable, allowance: Allowance) -> Test:
    """Binomial tails with the effective number of draws, which hold for rare states too."""
    names, columns, exact, sampled, ess = state_table(variable)
    ess, judged = allowance.held(ess), variable.judged[columns]
    nearest = np.clip(sampled, exact - allowance.bound, exact + allowance.bound)
    hits, chance = sampled * ess, np.clip(nearest, _CDF_ROUNDING, 1 - _CDF_ROUNDING)
    at_least = np.where(hits > 0, special.betainc(np.maximum(hits, 1), ess - hits + 1, chance), 1)
    misses = ess - hits
    at_most = np.where(misses > 0, special.betaincc(hits + 1, np.maximum(misses, 1), chance), 1)
    p_values = np.where(judged, np.minimum(1, 2 * np.minimum(at_least, at_most)), 1)
    i = int(np.argmin(p_values))
    finding = f"{names[i]} has probability {exact[i]:.4g}, but takes {sampled[i]:.4g} of the draws"
    return Test(p_values[i], int(judged.sum()), finding, variable.names[columns[i]])
