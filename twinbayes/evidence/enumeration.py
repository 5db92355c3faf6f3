"""The evidence of a model that has only a finite number of states: a plain sum."""

import math

import numpy as np
from scipy.special import logsumexp

from twinbayes.flow.target import Target
from twinbayes.values import Array, Estimate
from twinbayes.values.findings import Finding, annotate

_MOST_STATES = 2**20  # about a second of evaluations
_BLOCK = 2**12  # states held at once


def enumerable(size: int, ranges: dict[int, tuple[int, int]], most: float = math.inf) -> bool:
    """Whether every coordinate is discrete, and the joint states are few enough to visit."""
    n_states = math.prod(high - low + 1 for low, high in ranges.values())
    return len(ranges) == size and n_states <= min(most, _MOST_STATES)


def sum_states(target: Target) -> tuple[Estimate, Array]:
    """The log of the sum over all states, and the most probable state."""
    counts = np.array(target.state_counts, int)[:, None]
    strides = counts.cumprod(axis=0) // counts
    n_states = int(counts.prod())
    totals, peaks = [], []
    for start in range(0, n_states, _BLOCK):
        states = np.arange(start, min(start + _BLOCK, n_states)) // strides % counts
        log_density = target.at(np.empty((0, states.shape[1])), states).log_density
        totals.append(logsumexp(log_density))
        peaks.append((log_density.max(), states[:, log_density.argmax()]))
    _, mode = max(peaks, key=lambda peak: peak[0])
    estimate = Estimate(
        value=float(logsumexp(totals)),
        method="sum over all states" if target.size else "log likelihood",
        diagnostics={"evaluations": n_states, "degrees_of_freedom": math.inf},
    )
    message = (
        f"The log density is NaN or +∞ in {target.undefined:,} of the {n_states:,} states, which "
        "were counted as impossible. Give those states a prior probability of 0, or mend the model."
    )
    lowest = np.array([low for low, _ in target.ranges.values()])
    return annotate(estimate, [Finding(message)] if target.undefined else []), mode + lowest
