"""The real error of the regression reference where it is hardest: posteriors with several modes.

    python benchmarks/regression_reference.py [--problems 40]

Each problem has two or three nearly equal columns and a narrow, heavy-tailed prior. Both priors
are normal given a scale for each coefficient, so a grid over those scales gives the truth.
"""

import argparse

import numpy as np
from scipy import special, stats

import twinbayes as tb

# The prior at a given scale, a grid of a coefficient's log scale, and that one's log density. Each
# grid is fine and long enough for an error of about 1e-5, which is below any that is stated.
WIDE, FINE = np.arange(-13, 18, 0.3), np.arange(-2, 15, 0.2)
FAMILIES = {
    "horseshoe": (tb.priors.horseshoe, WIDE, -np.log(np.pi * np.cosh(WIDE))),
    "Student-t": (
        lambda scale: tb.priors.student_t(4, scale),
        FINE,
        stats.invgamma.logpdf(np.exp(2 * FINE), 2, scale=2) + np.log(2) + 2 * FINE,
    ),
}


def true_log_evidence(X, y, scale, log_scales, log_density):
    """The trapezoidal rule over the log scales, of a ridge evidence at each node."""
    p = X.shape[1]
    nodes = np.indices((log_scales.size,) * p).reshape(p, -1).T
    table = np.zeros((len(nodes), 2 * p + 1, p + 1))
    table[:, : p + 1] = np.linalg.qr(np.column_stack([X, y]), mode="r")
    table[..., :p] *= scale * np.exp(log_scales[nodes])[:, None]
    table[:, p + 1 :, :p] = np.eye(p)
    diagonal = np.abs(np.linalg.qr(table, mode="r").diagonal(axis1=1, axis2=2))
    log_ridge = -np.log(diagonal[:, :p]).sum(1) - diagonal[:, p] ** 2 / 2
    log_sum = special.logsumexp(log_ridge + log_density[nodes].sum(1))
    return log_sum + p * np.log(log_scales[1] - log_scales[0]) - len(y) / 2 * np.log(2 * np.pi)


def attempt(rng, prior, log_scales, log_density):
    """The error, the stated error, and whether the reference called itself reliable."""
    p = rng.choice([2, 2, 2, 3])
    difference, signal, scale = 10 ** rng.uniform([-3.5, 0, -2.5], [-0.5, 2, 0])
    X = rng.normal(size=(20, 1)) * rng.uniform(0.7, 1.3, p) + difference * rng.normal(size=(20, p))
    y = signal * X @ rng.dirichlet(np.full(p, 0.3)) + rng.normal(size=20)
    case = tb.cases.regression(X, y, prior=prior(scale), noise_sd=1, intercept=None)
    found = case.exact.log_evidence
    return (
        found.value - true_log_evidence(X, y, scale, log_scales, log_density),
        found.se,
        found.reliable,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--problems", type=int, default=40)
    count, rng = parser.parse_args().problems // len(FAMILIES), np.random.default_rng(0)
    print("| Prior | Reliable | Largest error, nats | Error / se, rms | Error / se, largest |")
    print("|---" * 5 + "|")
    found = [[attempt(rng, *family) for family in FAMILIES.values()] for _ in range(count)]
    for name, (errors, ses, reliable) in zip(FAMILIES, np.transpose(found, (1, 2, 0)), strict=True):
        errors, z = np.abs([errors, errors / ses])[:, reliable == 1]
        print(
            f"| {name} | {reliable.sum():.0f} of {count} | {errors.max():.1e} "
            f"| {np.sqrt(np.mean(z**2)):.1f} | {z.max():.1f} |"
        )
