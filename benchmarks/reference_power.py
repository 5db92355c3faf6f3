"""How often tb.check finds a shift in one of 90 parameters, at an ESS of 1,000.

    python benchmarks/reference_power.py [--runs 100] [--shifts 0 0.15 0.25]

The model has 87 varying intercepts. Its exact draws come from a grid over the two scales, and are
made into Markov chains that stay put six times in ten. Every twentieth run makes a new reference.
"""

import argparse

import numpy as np
import pymc as pm
from reference_truths import Truth
from scipy import stats

import twinbayes as tb

GROUPS, EACH, PRIOR_SD = 87, 8, 5.0
SHIFTS = (0.0, 0.1, 0.15, 0.2, 0.25)
STAY = 0.6  # the lag-one correlation, which leaves a quarter of the draws' worth
DATA = np.random.default_rng(1).normal(
    np.random.default_rng(2).normal(2, 1, (GROUPS, 1)), size=(GROUPS, EACH)
)


class Intercepts:
    """Given the scales, the groups' means are normal about a normal grand mean."""

    def __init__(self, tau, sigma):
        self.tau, self.noise, means = tau, sigma**2 / EACH, DATA.mean(axis=1)
        spread = tau**2 + self.noise
        self.variance = 1 / (GROUPS / spread + PRIOR_SD**-2)
        self.mean = self.variance * means.sum() / spread
        within = np.sum((DATA - means[:, None]) ** 2)
        self.log_likelihood = (  # up to a constant
            -GROUPS * (EACH - 1) * np.log(sigma)
            - within / (2 * sigma**2)
            - (GROUPS * np.log(spread) + means @ means / spread) / 2
            + (np.log(self.variance) + self.mean**2 / self.variance) / 2
        )

    def draw(self, rng):
        mu = rng.normal(self.mean, np.sqrt(self.variance))
        pull = (self.noise / (self.noise + self.tau**2))[:, None]
        centres = pull * mu[:, None] + (1 - pull) * DATA.mean(axis=1)
        return {"mu": mu, "alpha": rng.normal(centres, np.sqrt(pull) * self.tau[:, None])}


def ninety_parameters():
    with pm.Model() as model:
        mu, tau = pm.Normal("mu", 0, PRIOR_SD), pm.HalfNormal("tau", 2)
        alpha = pm.Normal("alpha", mu, tau, shape=GROUPS)
        pm.Normal("y", alpha[:, None], pm.HalfNormal("sigma", 2), observed=DATA)

    def log_prior(tau, sigma):
        return stats.halfnorm.logpdf([tau, sigma], 0, 2).sum(axis=0)

    return Truth(model, {"tau": (-0.8, 0.8), "sigma": (-0.3, 0.3)}, log_prior, Intercepts)


def sticky_chains(truth, rng):
    moves = np.maximum.accumulate(np.arange(1000) * (rng.random((4, 1000)) > STAY), axis=1)
    return {name: x[np.arange(4)[:, None], moves] for name, x in truth.draw(rng).items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--shifts", type=float, nargs="+", default=SHIFTS, help="in sd")
    options = parser.parse_args()
    truth, rng = ninety_parameters(), np.random.default_rng(3)
    verdicts = {shift: [] for shift in options.shifts}
    for run in range(options.runs):
        if run % 20 == 0:
            reference = tb.reference(truth.model, seed=run, progress=False)
        draws = sticky_chains(truth, rng)
        step = reference.marginals["alpha"].std() * (np.arange(GROUPS) == run % GROUPS)
        for shift in options.shifts:
            fit = draws | {"alpha": draws["alpha"] + shift * step}
            result = tb.check(truth.model, idata=fit, reference=reference, seed=run)
            verdicts[shift].append(result.verdict)
    for shift, found in verdicts.items():
        print(shift, {word: found.count(word) for word in ("fail", "inconclusive", "pass")})


if __name__ == "__main__":
    main()
