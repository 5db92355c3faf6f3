"""The posterior of a linear regression whose coefficients have independent priors of any shape.

The intercept is integrated out exactly. The rest is an integral over the coefficients, and over the
noise sd if that is unknown, by quasi-Monte Carlo on the sampler of ``sequential``.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy import special, stats

from twinbayes.analytic._regression import coverage, sequential
from twinbayes.analytic.linear import Problem
from twinbayes.numerics import curves
from twinbayes.numerics.axis import Axis
from twinbayes.numerics.quasi_monte_carlo import Effort, Summary, summarise
from twinbayes.values import Array, Estimate, Point, Reference

_LINE = Axis(-np.inf, np.inf)
_USEFUL_SE, _USEFUL_CDF_ERROR = 0.01, 0.005
_MOST_SHARE = 0.002  # of the total weight in one point; beyond it the errors are themselves unsure
_MOST_TRIES = 1000  # for each independent draw
_ROWS_AT_A_TIME = 256


@dataclass(frozen=True, eq=False)
class Posterior:
    """A problem with its priors, solved on first use. ``seed`` scrambles the Sobol points."""

    priors: sequential.Priors
    problem: Problem
    support: Axis = _LINE
    seed: int = 0

    @property
    def target(self) -> sequential.Target:
        _, design, response, noise = self.problem.kernel
        return sequential.Target(design, response, self.priors, noise)

    @cached_property
    def cover(self) -> coverage.Cover:
        return coverage.cover(self.target)

    @cached_property
    def summary(self) -> Summary:
        """Of each coefficient, and then of the intercept and noise sd if they need it."""
        names = _estimated(self.problem)
        p = self.problem.data.columns
        ranges = [self.support] * p + [
            _LINE if x == "intercept" else Axis(0, np.inf) for x in names
        ]

        def quantities(w: Array, sd: Array, z: Array) -> Array:
            point = self.problem.point(w, sd, z)
            return np.column_stack([w, *(point[name] for name in names)])

        return _summarise(self, quantities, ranges, evidence_se=3e-6 * max(p, 10))


def log_evidence(posterior: Posterior) -> Estimate:
    """With its standard error. It is not reliable if the weights were too uneven."""
    summary, problem = posterior.summary, posterior.problem
    share = float(np.exp(summary.log_top_weight)) / summary.points
    reliable = bool(
        summary.se <= _USEFUL_SE and summary.cdf_error <= _USEFUL_CDF_ERROR and share <= _MOST_SHARE
    )
    doubt = (
        f"The reference cannot reach a useful error: after {summary.points:,} points it is "
        f"{summary.se:.1g} in the log evidence and {summary.cdf_error:.1g} in the CDFs, and one "
        f"point holds {share:.2%} of the weight. Try fewer columns, less alike ones, or a prior "
        "with lighter tails."
    )
    rounding = np.finfo(float).eps * (abs(problem.kernel.log_constant) + abs(summary.log_integral))
    return problem.evidence(
        summary.log_integral,
        summary.se + rounding,
        method="quasi-Monte Carlo",
        reliable=reliable,
        warnings=() if reliable else (doubt,),
        diagnostics={
            "points": summary.points,
            "proposals": len(posterior.cover.proposals),
            "largest_weight_share": share,
        },
    )


def marginals(posterior: Posterior, w: Any = None) -> dict[str, Any]:
    """Each variable's marginal. A closed form for ``w`` may be given, and is then kept."""
    problem, p = posterior.problem, posterior.problem.data.columns
    found = {"w": w or curves.Stack(posterior.summary.marginals[:p])}
    if problem.has_intercept and problem.noise_sd:  # unless an estimate takes its place below
        found["intercept"] = stats.norm(
            problem.given_w.offset, problem.given_w.sd * problem.noise_sd
        )
    for index, name in enumerate(_estimated(problem), p):
        found[name] = posterior.summary.marginals[index]
    return found


def log_density(posterior: Posterior, log_evidence: float, point: Point) -> Array:
    """The log joint density minus the log evidence."""
    problem, w = posterior.problem, np.asarray(point["w"], dtype=float)
    given = np.asarray(problem.noise_sd or point["noise_sd"], dtype=float)
    sd = np.where(given > 0, given, 1.0)
    unit = np.ones(w.shape[:-1]) if problem.noise_sd else sd
    jacobian = -(w.shape[-1] + 2) * np.log(unit)  # of (w, σ) → (w/σ, 1/σ)
    value = posterior.target.log_density(w / unit[..., None], 1 / unit) + jacobian
    value += problem.log_intercept(point, sd) + (problem.kernel.log_constant - log_evidence)
    return np.where(given > 0, value, -np.inf)


def sample(posterior: Posterior, size: int, rng: np.random.Generator) -> Point:
    """Independent draws, by rejection under the largest weight that any Sobol point had."""
    summary, kept = posterior.summary, 0
    tries = min(np.exp(summary.log_top_weight), _MOST_TRIES)
    batches: list[list[Array]] = []
    while kept < size or not batches:
        count = int(min(1.1 * tries * (size - kept) + 16, 2**13))
        uniforms = rng.uniform(2.0**-53, 1, (_dimension(posterior), count)).T
        *draws, log_weight = _transport(posterior, uniforms)
        accepted = log_weight + rng.exponential(size=count) > summary.log_integral + np.log(tries)
        batches.append([x[accepted] for x in draws])
        kept += accepted.sum()
    return posterior.problem.point(*(np.concatenate(x)[:size] for x in zip(*batches, strict=True)))


def predictive(posterior: Posterior, X: Any, *, noise: bool = True) -> curves.Stack:
    """The distribution of y at each new row; or, without ``noise``, of intercept + X w."""
    offset, slope, intercept_sd = posterior.problem.given_w
    shifted = posterior.problem.new_rows(X) - slope

    def of_block(block: Array) -> tuple[curves.Curve, ...]:
        def quantities(w: Array, sd: Array, z: Array) -> Array:
            return w @ block.T + (offset + np.hypot(intercept_sd, noise) * sd * z)[:, None]

        return _summarise(posterior, quantities, [_LINE] * len(block), np.inf).marginals

    starts = range(0, len(shifted), _ROWS_AT_A_TIME)
    return curves.Stack([x for i in starts for x in of_block(shifted[i : i + _ROWS_AT_A_TIME])])


def reference(
    posterior: Posterior, evidence: Estimate, *, w: Any = None, mode: Point | None = None
) -> Reference:
    """All of the above in one record. ``w`` is a closed form of its marginal, if there is one."""
    found = marginals(posterior, w)
    return Reference(
        marginals=found,
        log_evidence=evidence,
        log_density=partial(log_density, posterior, evidence.value),
        sample=partial(sample, posterior),
        cdf_error=max(getattr(marginal, "cdf_error", 0.0) for marginal in found.values()),
        mle=posterior.problem.mle(),
        map=mode,
        predictive=partial(predictive, posterior),
        posterior=posterior,
    )


def _estimated(problem: Problem) -> list[str]:
    """The scalars without a closed form. Known noise and centred X give a normal intercept."""
    data, unknown = problem.data, problem.noise_sd is None
    column_sds = np.linalg.norm(data.root[:, :-1], axis=0) / np.sqrt(data.n or 1)
    centred = np.all(np.abs(problem.given_w.slope) <= 1e-14 * column_sds)
    return ["intercept"] * (problem.has_intercept and (unknown or not centred)) + [
        "noise_sd"
    ] * unknown


def _summarise(
    posterior: Posterior,
    quantities: Callable[[Array, Array, Array], Array],
    ranges: Sequence[Axis],
    evidence_se: float,
) -> Summary:
    def integrand(uniforms: Array) -> tuple[Array, Array]:
        *draws, log_weight = _transport(posterior, uniforms)
        return quantities(*draws), log_weight

    # Aim high while points are cheap, then for what a check needs, then for what is still of use.
    p = posterior.problem.data.columns
    cost = p * len(posterior.cover.proposals)
    efforts = [
        Effort(evidence_se, 1e-3, points=min(2**13 * p, 2**21 // cost)),
        Effort(max(evidence_se, 3e-4), 1e-3, points=min(2**18, 2**22 // cost)),
        Effort(max(evidence_se, 1e-3), 3e-3, points=min(2**20, 2**24 // cost)),
    ]
    hopeless = posterior.cover.unseen() > _USEFUL_CDF_ERROR
    summary = summarise(
        integrand, _dimension(posterior), ranges, [] if hopeless else efforts, posterior.seed
    )
    shape, _ = posterior.problem.kernel.noise or (np.inf, 0)
    unseen = posterior.cover.unseen(summary.log_integral + summary.log_top_weight)
    found = [replace(x, cdf_error=x.cdf_error + unseen) for x in summary.marginals]
    return summary._replace(
        se=summary.se + unseen,
        marginals=tuple(_existing(x, shape) for x in found),
        cdf_error=summary.cdf_error + unseen,
    )


def _existing(curve: curves.Curve, noise_shape: float) -> curves.Curve:
    """With unknown noise, moments of order 2 · shape and up do not exist, whatever points say."""
    if noise_shape > 1:
        return curve
    no_mean = np.inf if curve.ruler.axis.lower == 0 else np.nan
    return replace(curve, moments=(curve.mean() if noise_shape > 0.5 else no_mean, np.inf))


def _dimension(posterior: Posterior) -> int:
    return (posterior.problem.noise_sd is None) + 1 + posterior.problem.data.columns


def _transport(posterior: Posterior, uniforms: Array) -> tuple[Array, Array, Array, Array]:
    """w, the noise sd, a standard normal for the intercept or new noise, and the log weight."""
    v, t, log_weight = posterior.cover.transport(uniforms)
    z = special.ndtri(uniforms[:, -1])
    return v / t[:, None], (posterior.problem.noise_sd or 1) / t, z, log_weight
