"""False alarms, power and error bars on a simulated hierarchy with a known answer.

    python benchmarks/reference_power.py [--groups 1000] [--runs 50] [--shifts 0 0.3]

The exact draws come from a grid over the two scales. They are made into Markov chains that stay put
one time in three, which leaves an ESS of 2,000. One group's effect is shifted, by so many sds.
Every fifth run has new data and a new reference, whose evidence is held to the grid's.
"""

import argparse
from functools import partial

import numpy as np
import pymc as pm
from reference_truths import Truth
from scipy import stats

import twinbayes as tb

EACH, PRIOR_SD, STAY = 8, 5.0, 1 / 3


class Intercepts:
    """Given the scales, the groups' means are normal about a normal grand mean."""

    def __init__(self, data, tau, sigma):
        self.tau, self.noise, self.means = tau, sigma**2 / EACH, data.mean(axis=1)
        groups, spread = len(data), tau**2 + self.noise
        self.variance = 1 / (groups / spread + PRIOR_SD**-2)
        self.mean = self.variance * self.means.sum() / spread
        within = np.sum((data - self.means[:, None]) ** 2)
        self.log_likelihood = (
            -(data.size * np.log(2 * np.pi) + groups * np.log(EACH)) / 2
            - groups * (EACH - 1) * np.log(sigma)
            - within / (2 * sigma**2)
            - (groups * np.log(spread) + self.means @ self.means / spread) / 2
            + (np.log(self.variance / PRIOR_SD**2) + self.mean**2 / self.variance) / 2
        )

    def draw(self, rng):
        mu = rng.normal(self.mean, np.sqrt(self.variance))
        pull = (self.noise / (self.noise + self.tau**2))[:, None]
        centres = pull * mu[:, None] + (1 - pull) * self.means
        return {"mu": mu, "alpha": rng.normal(centres, np.sqrt(pull) * self.tau[:, None])}


def hierarchy(groups, rng):
    data = rng.normal(rng.normal(2, 1, (groups, 1)), size=(groups, EACH))
    with pm.Model() as model:
        mu, tau = pm.Normal("mu", 0, PRIOR_SD), pm.HalfNormal("tau", 2)
        alpha = pm.Normal("alpha", mu, tau, shape=groups)
        pm.Normal("y", alpha[:, None], pm.HalfNormal("sigma", 2), observed=pm.Data("seen", data))

    def log_prior(tau, sigma):
        return stats.halfnorm.logpdf([tau, sigma], 0, 2).sum(axis=0)

    reach = np.array([-8, 8]) / np.sqrt(groups)  # ten sds of log tau
    return Truth(model, {"tau": reach, "sigma": reach / 3}, log_prior, partial(Intercepts, data))


def sticky_chains(truth, rng):
    moves = np.maximum.accumulate(np.arange(1000) * (rng.random((4, 1000)) > STAY), axis=1)
    return {name: x[np.arange(4)[:, None], moves] for name, x in truth.draw(rng).items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--groups", type=int, default=1000)
    parser.add_argument("--runs", type=int, default=50)
    parser.add_argument("--shifts", type=float, nargs="+", default=(0, 0.3), help="in sd")
    options, rng = parser.parse_args(), np.random.default_rng(3)
    verdicts, errors = {shift: [] for shift in options.shifts}, []
    for run in range(options.runs):
        if run % 5 == 0:
            truth = hierarchy(options.groups, rng)
            reference = tb.reference(truth.model, seed=run, progress=False)
            z = reference.log_evidence
            errors.append(round((z.value - truth.log_evidence) / z.se, 1) if z.reliable else None)
        draws = sticky_chains(truth, rng)
        step = reference.marginals["alpha"].std() * (np.arange(options.groups) == run)
        for shift in options.shifts:
            fit = draws | {"alpha": draws["alpha"] + shift * step}
            result = tb.check(truth.model, idata=fit, reference=reference, seed=run)
            verdicts[shift].append(result.verdict)
    for shift, found in verdicts.items():
        print(shift, {word: found.count(word) for word in ("fail", "inconclusive", "pass")})
    print("The evidences' errors, in se:", *errors)


if __name__ == "__main__":
    main()
