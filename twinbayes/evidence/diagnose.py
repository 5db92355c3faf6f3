"""The checks behind ``Estimate.reliable`` that need only a run's points and draws."""

from collections.abc import Iterator

import numpy as np
from arviz_stats.base import array_stats

from twinbayes.evidence.run import Run
from twinbayes.numerics.chains import effective_size, r_hat
from twinbayes.values import Array
from twinbayes.values.findings import Finding

_MOST_R_HAT = 1.05
_FEWEST_EFFECTIVE = 100
_MOST_MISMATCH = 6.0  # standard errors, for the worst of some hundreds of means
_MOST_PARETO_K = 0.7


def measure(run: Run) -> dict[str, float]:
    """The figures that go into ``Estimate.diagnostics``."""
    sizes = effective_size(run.draw_summaries)
    return {
        "r_hat": float(r_hat(run.draw_summaries).max()),
        "effective_draws": float(sizes.min()),
        "mismatch": _mismatch(run, sizes / 2),  # it is of the chains' second halves
        "points": run.sums.count,
        "effective_points": run.bridge.effective_points,
        "pareto_k": _pareto_k(run.sums.largest),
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
    if not (points >= _FEWEST_EFFECTIVE and missed <= 0.5):
        yield Finding(
            f"The proposal and the draws hardly overlap ({points:.0f} effective points), so the "
            "bridge has not converged. Give more draws, or reparametrise the model."
        )
    elif figures["pareto_k"] > _MOST_PARETO_K and missed > 0.1:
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


def _mismatch(run: Run, sizes: Array) -> float:
    """The largest gap, in standard errors, between the draws' and the points' means."""
    draws = run.draw_summaries
    mean, variance = run.point_summaries.mean_and_variance()
    gap = np.abs(run.draw_means - mean)
    # A rare state that the draws happened to miss has a variance near its mean: the gap.
    spread = np.maximum(draws.var(axis=(1, 2)), np.minimum(gap, 0.1) * run.discrete_summaries)
    return float(np.max(gap / np.sqrt(spread / sizes + variance + 1e-6)))


def _pareto_k(largest: Array) -> float:
    """The shape of the weights' upper tail (Vehtari and others 2024): above 0.5, no variance."""
    tail = np.sort(largest)[-int(3 * np.sqrt(len(largest))) :]
    if not tail[0] > 0 or np.median(tail) == tail[0]:
        return float("nan")
    return float(array_stats.pareto_khat(largest[None], tail="right"))
