"""The checks behind ``Estimate.reliable`` that need only a run's points and draws."""

from collections.abc import Iterator

import numpy as np

from twinbayes._numerics.chains import effective_size, r_hat
from twinbayes.evidence.run import Chains, Run, overlap
from twinbayes.values import Array
from twinbayes.values.findings import Finding

_MOST_R_HAT = 1.05
_FEWEST_EFFECTIVE = 100
_MOST_MISMATCH = 6.0  # standard errors, for the worst of some hundreds of means
MOST_PARETO_K = 0.7


def measure(run: Run) -> dict[str, float]:
    """The figures that go into ``Estimate.diagnostics``."""
    traces = _traces(run.chains)
    return {
        "r_hat": float(r_hat(traces).max()),
        "effective_draws": float(effective_size(traces).min()),
        "mismatch": _mismatch(run),
        "points": run.sums.count,
        "effective_points": run.bridge.effective_points,
        "pareto_k": run.sums.pareto_k(),
        "excess_by_draws": run.bridge.excess_by_draws,
        "excess_by_points": run.bridge.excess_by_points,
    }


def judge(figures: dict[str, float]) -> Iterator[Finding]:
    """A finding for each check that fails. A figure that is NaN fails its check."""
    r, draws, points = figures["r_hat"], figures["effective_draws"], figures["effective_points"]
    missed, found = figures["excess_by_draws"], figures["excess_by_points"]
    converged = r <= _MOST_R_HAT and draws >= _FEWEST_EFFECTIVE
    if not converged:
        yield Finding(
            f"The chains have not converged, or lie in separate modes (R-hat {r:.3f}, effective "
            f"sample size {draws:.0f}). Sample for longer, or reparametrise the model."
        )
    if not overlap(points, missed):
        yield Finding(
            f"The proposal and the draws hardly overlap ({points:.0f} effective points), so the "
            "bridge has not converged. Give more draws, or reparametrise the model."
        )
    elif figures["pareto_k"] > MOST_PARETO_K and missed > 0.1:
        yield Finding(
            f"The weights have a heavy tail (Pareto k {figures['pareto_k']:.2f}), and {missed:.0%} "
            "of the posterior lies where the proposal is thin. Ask for a smaller target_se, or "
            "reparametrise the model."
        )
    elif converged and not figures["mismatch"] <= _MOST_MISMATCH:
        yield Finding(
            f"The draws do not follow this model's posterior: a mean or a spread is "
            f"{figures['mismatch']:.0f} standard errors off. They are of another model or other "
            "data, or the sampler is biased. Sample again."
        )
    # The two excesses have one mean, so by Markov's inequality chance seldom parts them this far.
    if found > max(0.01, 40 * (missed + 1 / max(draws, 1))):
        yield Finding(
            "The proposal found posterior mass that the chains never visited, such as another "
            "mode. Run more chains, from scattered starting points."
        )


def _traces(chains: Chains) -> Array:
    """What convergence is judged by, as (quantity, chain, draw).

    They are the log density, each coordinate and its square, and the states. No proposal enters:
    in many dimensions one tells the half that it was fitted to from the other.
    """
    x, states, log_density, _ = chains.draws
    x = np.vstack([x, log_density])
    lower, median, upper = np.quantile(x[:, :: 1 + x.shape[1] // 500], [0.16, 0.5, 0.84], axis=1)
    # A log density that varies by its rounding alone is constant.
    spread = np.maximum((upper - lower) / 2, np.append(np.full(len(x) - 1, 1e-300), 1e-3))
    z = np.clip((x - median[:, None]) / spread[:, None], -3, 3)
    return np.vstack([z, z[:-1] ** 2, states]).reshape(
        -1, chains.number, x.shape[1] // chains.number
    )


def _mismatch(run: Run) -> float:
    """The largest gap, in standard errors, between the draws' and the points' means."""
    draws = run.draw_summaries
    sizes = effective_size(draws)
    mean, variance = run.point_summaries.mean_and_variance()
    gap = np.abs(run.draw_means - mean)
    # A rare state that the draws happened to miss has a variance near its mean: the gap.
    spread = np.maximum(draws.var(axis=(1, 2)), np.minimum(gap, 0.1) * run.discrete_summaries)
    return float(np.max(gap / np.sqrt(spread / sizes + variance + 1e-6)))
