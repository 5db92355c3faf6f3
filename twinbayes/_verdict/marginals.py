"""Tests of each element's draws against its exact marginal distribution."""

from typing import Any, NamedTuple

import numpy as np
from scipy import special

from twinbayes._verdict import scores
from twinbayes._verdict.scores import DEGREES, Test
from twinbayes._verdict.variables import Variable, rounding_step
from twinbayes.values import Array

_SUSPECTS = 100  # an ESS is slow to find, so only the elements that are furthest off get one
_NAMED = 4
_QUARTILES = (0.25, 0.5, 0.75)
_COMMON_STATE = 0.005  # a rarer state is pooled; this one gets about 20 of 4,000 draws
_CDF_ROUNDING = 1e-14


class States(NamedTuple):
    """The common states of one discrete element, and last, all others pooled."""

    names: list[str]
    exact: Array
    sampled: Array
    ess: Array


def uniform_scores(variable: Variable, rng: np.random.Generator) -> Array:
    """The reference's CDF at each draw, by column; right draws make it uniform.

    A point mass is spread out at random (the randomised probability integral transform).
    """
    marginal: Any = variable.marginal
    values = np.asarray(variable.values, dtype=float)
    if not variable.may_repeat:
        return marginal.cdf(values).reshape(variable.columns.shape)
    # The draws' arithmetic may put a point mass a few roundings from where the reference has it.
    step = 4 * rounding_step(variable.values)
    down, up = (1, 0) if variable.discrete else (step, step)
    below, through = marginal.cdf(values - down), marginal.cdf(values + up)
    return (below + (through - below) * rng.random(below.shape)).reshape(variable.columns.shape)


def marginal_tests(
    variable: Variable, uniform: Array, cdf_error: float, tail_error: float
) -> list[Test]:
    """``cdf_error`` is the reference's standard error, and ``tail_error`` a bound in its tails."""
    tests = [_fixed_test(variable, tail_error)] if variable.fixed.any() else []
    judged = np.flatnonzero(variable.judged)
    if not judged.size:
        return tests
    tests += _smooth_tests(variable, uniform, judged, cdf_error)
    tests.append(_outlier_test(variable, judged, tail_error))
    if variable.discrete:
        tests += [_states_test(variable, j, tail_error) for j in judged.tolist()]
        tests.append(_impossible_test(variable, tail_error))
    return tests


def score_error(ess: Array | float, cdf_error: float, degree: Array | int = 1) -> Array:
    """The standard error of a mean Legendre score, from the draws and from the reference."""
    return np.hypot(ess**-0.5, 2 * np.sqrt(2 * degree + 1) * cdf_error)


def _smooth_tests(
    variable: Variable, uniform: Array, judged: Array, cdf_error: float
) -> list[Test]:
    """Neyman's (1937) smooth test, degree by degree, at the few elements that do worst."""
    means = np.stack([scores.legendre(uniform, k).mean(axis=(0, 1)) for k in DEGREES], axis=-1)
    rough = np.abs(means[judged]).max(axis=1) * np.sqrt(variable.ess[judged])
    if np.isnan(rough).any() and not variable.derived:
        raise FloatingPointError(f"The reference's CDF gave NaN at some draws of {variable.name}.")
    suspects = judged[np.argsort(-rough)[: min(_SUSPECTS, np.isfinite(rough).sum())]]
    series = np.stack([scores.legendre(uniform[..., suspects], k) for k in DEGREES], axis=-1)
    ess = variable.ess_of(series, variable.ess[suspects, None])
    z = means[suspects] / score_error(ess, cdf_error, np.array(DEGREES))
    p_values, largest = scores.two_sided(z, ess).min(axis=1), np.abs(z).max(axis=1)

    tests: list[Test] = []
    for i in np.lexsort([-largest, p_values])[:_NAMED]:
        name, (aspect, score) = variable.names[suspects[i]], scores.aspect(z[i])
        finding = f"The draws of {name} {aspect} (z = {score:+.1f}): "
        size = 0 if tests else judged.size * len(DEGREES)
        finding += _in_own_units(variable, suspects[i])
        tests.append(Test(p_values[i], size, finding, name, largest[i]))
    return tests


def states(variable: Variable, column: int) -> States:
    """Exact and sampled probabilities of a discrete element's states, likeliest first."""
    marginal: Any = variable.marginal
    # A state is common only if it holds one of these quantiles.
    levels = np.arange(_COMMON_STATE / 2, 1, _COMMON_STATE)
    candidates = marginal.ppf(levels.reshape((-1,) + (1,) * len(variable.shape)))
    masses = marginal.pmf(candidates).reshape(len(levels), -1)[:, column]
    values, first = np.unique(candidates.reshape(len(levels), -1)[:, column], return_index=True)
    order = [i for i in np.argsort(-masses[first]) if masses[first][i] >= _COMMON_STATE]
    common, exact = values[order], masses[first][order]
    visits = variable.columns[..., column, None] == common
    visits = np.concatenate([visits, ~visits.any(axis=-1, keepdims=True)], axis=-1)
    names = [variable.state_name(column, int(state)) for state in common]
    return States(
        names=[*names, f"{variable.names[column]} = any other"],
        exact=np.append(exact, max(0.0, 1 - exact.sum())),
        sampled=visits.mean(axis=(0, 1)),
        ess=np.minimum(variable.ess_of(visits, variable.ess[column]), variable.count),
    )


def _outlier_test(variable: Variable, judged: Array, tail_error: float) -> Test:
    """A union bound on the farthest draw, which holds however correlated the draws are."""
    marginal: Any = variable.marginal
    ends = np.stack([variable.values.min(axis=(0, 1)), variable.values.max(axis=(0, 1))])
    # A draw that has rounded onto the edge of the support stands for all that round there.
    inward = (0, 1) if variable.discrete else 4 * rounding_step(ends)
    lowest, highest = ends.astype(float)
    tails = np.minimum(marginal.cdf(lowest + inward[0]), 1 - marginal.cdf(highest - inward[1]))
    rarity = np.nan_to_num(variable.flat(tails)[judged], nan=1) + _CDF_ROUNDING + tail_error
    name = variable.names[judged[np.argmin(rarity)]]
    finding = f"A draw of {name} lies where the exact tail probability is {rarity.min():.0e}"
    return Test(min(1.0, 2 * variable.count * judged.size * rarity.min()), 1, finding, name)


def _fixed_test(variable: Variable, tail_error: float) -> Test:
    exact, fixed = variable.moments[0], variable.fixed
    tolerance = max(1e-9, 100 * float(np.finfo(variable.precision).eps))
    allowed = tolerance * np.maximum(np.abs(exact[fixed]), variable.magnitude)
    same = np.abs(variable.columns[..., fixed] - exact[fixed]) <= allowed
    moved = np.zeros_like(fixed)
    # A noisy reference can take for certain what is only very likely.
    moved[fixed] = np.mean(~same, axis=(0, 1)) > tail_error
    column = int(np.argmax(moved))
    state = variable.state_name(column, int(exact[column])) if variable.discrete else ""
    certain = state or f"{variable.names[column]} = {exact[column]:.6g}"
    finding = f"It is certain that {certain}, but some draws differ"
    return Test(float(not moved.any()), 0, finding, variable.names[column])


def _impossible_test(variable: Variable, tail_error: float) -> Test:
    marginal: Any = variable.marginal
    impossible = np.sum(marginal.pmf(variable.values) == 0)
    finding = f"{impossible} draws of {variable.name} take a value that has probability 0"
    return Test(float(impossible <= tail_error * variable.values.size), 0, finding)


def _states_test(variable: Variable, column: int, error: float) -> Test:
    """Binomial tails with the effective number of draws, which hold for rare states too."""
    names, exact, sampled, ess = states(variable, column)
    nearest = np.clip(sampled, exact - error, exact + error)  # that the reference's error allows
    hits, chance = sampled * ess, np.clip(nearest, _CDF_ROUNDING, 1 - _CDF_ROUNDING)
    at_least = np.where(hits > 0, special.betainc(np.maximum(hits, 1), ess - hits + 1, chance), 1)
    misses = ess - hits
    at_most = np.where(misses > 0, special.betaincc(hits + 1, np.maximum(misses, 1), chance), 1)
    p_values = np.minimum(1, 2 * np.minimum(at_least, at_most))
    i = int(np.argmin(p_values))
    finding = f"{names[i]} has probability {exact[i]:.4g}, but takes {sampled[i]:.4g} of the draws"
    return Test(p_values[i], len(names), finding, variable.names[column])


def _in_own_units(variable: Variable, column: int) -> str:
    mean, sd = (moment[column] for moment in variable.moments)
    draws = variable.columns[..., column].astype(float)
    if not np.isfinite(mean + sd):
        exact = variable.quantiles(_QUARTILES)[:, column]
        ours, theirs = (
            ", ".join(f"{x:.5g}" for x in xs) for xs in (np.quantile(draws, _QUARTILES), exact)
        )
        return f"their quartiles are {ours} against {theirs}"
    shift, widening = (draws.mean() - mean) / sd, 100 * (draws.std() / sd - 1)
    return (
        f"their mean is {draws.mean():.5g} against {mean:.5g} ({np.round(shift, 2):+.4g} sd), and "
        f"their sd {draws.std():.4g} against {sd:.4g} ({np.round(widening):+.4g}%)"
    )
