"""Default Bayes factors, and how much their priors matter.

Does a drug lengthen sleep, and which answers explain a supervisor's rating? Most published Bayes
factors come from two default models: a t-test with a Cauchy prior on the effect size, and a
regression with the prior of Zellner and Siow. Here both are worked out by quadrature, held to the
values that R's BayesFactor prints, and checked against PyMC.
"""

import numpy as np
import pandas as pd
from scipy import optimize, stats

import twinbayes as tb
from twinbayes._cli import run_script
from twinbayes.experiments._data.published import (
    ATTITUDE_BAYES_FACTORS,
    HITS,
    SCHOOLS,
    SLEEP,
    attitude,
)
from twinbayes.reports import EXACT, MUTED, SAMPLED, Study, figure

DEFAULT_SCALE = 0.5**0.5
SLEEP_BAYES_FACTORS = {"two-sided": 17.2588803, "greater": 34.4169360}  # by BayesFactor's ttestBF
STRONG = 10  # the Bayes factor from which Jeffreys called evidence strong


def run(study: Study) -> None:
    result = study.check("The t-test on the sleep data", tb.cases.t_test(SLEEP))
    robustness(study, result)
    subsets(study)
    other_priors(study)
    other_questions(study)


def bayes_factor(model: tb.Case, null: tb.Case) -> float:
    return float(
        np.exp(tb.log_bayes_factor(model.exact.log_evidence, null.exact.log_evidence).value)
    )


def robustness(study: Study, result: tb.Result) -> None:
    study.section("The t-test, and the width of its prior")
    null = tb.cases.t_test(SLEEP, scale=0)

    def at(scale: float, alternative: str = "two-sided") -> float:
        return bayes_factor(tb.cases.t_test(SLEEP, scale=scale, alternative=alternative), null)

    found = {side: at(DEFAULT_SCALE, side) for side in SLEEP_BAYES_FACTORS}
    study.claim(
        f"An effect predicts the data {found['two-sided']:.7f} times better than none, and a "
        f"positive one {found['greater']:.7f} times. BayesFactor gives the same digits.",
        holds=all(abs(found[side] - value) < 1e-7 for side, value in SLEEP_BAYES_FACTORS.items()),
    )
    peak = optimize.minimize_scalar(lambda scale: -at(scale), bounds=(0.3, 3))
    low, high = (optimize.brentq(lambda s: at(s) - STRONG, *ends) for ends in [(0.01, 1), (2, 20)])
    study.claim(
        f"No scale gives more than {-peak.fun:.2f}, which is reached at {peak.x:.2f}. The evidence "
        f"stays strong, above {STRONG}, for scales from {low:.2f} to {high:.1f}. A narrower prior "
        "is too like the null, and a wider one predicts effects that were not seen.",
        holds=abs(peak.fun + 18.470239) < 1e-5 and low < DEFAULT_SCALE < high,
    )

    assert result.log_evidence is not None
    by_pymc = tb.log_bayes_factor(result.log_evidence, null.exact.log_evidence)
    scales = np.geomspace(0.02, 30, 40)
    canvas, axis = figure()
    axis.plot(scales, [at(s, "greater") for s in scales], "--", c=EXACT, label="positive effect")
    axis.plot(scales, [at(s) for s in scales], c=EXACT, label="any effect")
    axis.plot(DEFAULT_SCALE, np.exp(by_pymc.value), "o", c=SAMPLED, label="PyMC, at the default")
    axis.plot(peak.x, -peak.fun, "v", c="black", label="peak")
    axis.axhline(STRONG, c=MUTED, lw=0.8, ls=":", label="strong evidence")
    axis.set(xscale="log", xlabel="scale of the Cauchy prior", ylabel="Bayes factor")
    axis.legend()
    study.figure(
        "robustness",
        canvas,
        "The Bayes factor for an effect in Student's sleep data, against the width of its prior.",
    )


def subsets(study: Study) -> None:
    study.section("Which columns belong in a regression?")
    X, y = attitude()
    posterior = tb.cases.regression(
        X, y, prior=tb.priors.zellner_siow(inclusion=0.5)
    ).exact.posterior
    best, probabilities = posterior.likeliest(len(ATTITUDE_BAYES_FACTORS))
    table = pd.DataFrame(
        {
            "columns": [" + ".join(X.columns[subset]) for subset in best],
            "probability": probabilities,
            "Bayes factor": [np.exp(posterior.log_bayes_factor_of(s).value) for s in best],
            "BayesFactor's": list(ATTITUDE_BAYES_FACTORS.values()),
        }
    )
    formats = {"probability": ".3f", "Bayes factor": ".7g", "BayesFactor's": ".7g"}
    study.table(table, "The best of 64 subsets, against the intercept alone", formats=formats)
    first, second = np.sort(posterior.inclusion)[:-3:-1]
    study.claim(
        "The six best subsets of the attitude data have BayesFactor's values, to seven digits. "
        f"Over all subsets, complaints is in with probability {first:.3f}, and no other column "
        f"with more than {second:.2f}.",
        holds=np.allclose(table["Bayes factor"], table["BayesFactor's"], rtol=2e-7)
        and posterior.inclusion[0] == first,
    )
    full = tb.cases.regression(X, y, prior=tb.priors.zellner_siow())
    study.check("Zellner–Siow on all six columns", full, brief=True)


def other_priors(study: Study) -> None:
    study.section("The same question under other priors")
    X, y = attitude()
    X = (X - X.mean()) / X.std()
    null = tb.cases.regression(X[[]], y, prior=tb.priors.zellner_siow())
    scale, noise = stats.halfcauchy(0, 0.3), "jeffreys"
    priors = {
        "Zellner–Siow": tb.priors.zellner_siow(),
        "g-prior, with g = 30": tb.priors.g_prior(len(y)),
        "spike and slab": tb.priors.spike_and_slab(1.0),
        "horseshoe, of unknown scale": tb.priors.horseshoe(scale),
    }
    cases = {k: tb.cases.regression(X, y, prior=p, noise_prior=noise) for k, p in priors.items()}
    cases["ridge, of unknown sd"] = tb.cases.ridge(X, y, prior_sd=scale, noise_prior=noise)
    cases["lasso, of unknown scale"] = tb.cases.lasso(X, y, prior_scale=scale, noise_prior=noise)
    found = [
        tb.log_bayes_factor(c.exact.log_evidence, null.exact.log_evidence) for c in cases.values()
    ]
    values = np.array([z.value for z in found])
    table = pd.DataFrame(
        {"prior": list(cases), "log Bayes factor": values, "se": [z.se for z in found]}
    )
    formats = {"log Bayes factor": ".3f", "se": ".0e"}
    study.table(table, "All six standardised columns, against the intercept alone", formats=formats)
    study.claim(
        f"Every prior finds that the columns matter, but the Bayes factors differ "
        f"{np.exp(np.ptp(values)):.0f}-fold. The data favour the sparse priors.",
        holds=all(z.reliable for z in found)
        and values.min() > np.log(100)
        and values[2:4].min() > np.delete(values, [2, 3]).max(),
    )


def other_questions(study: Study) -> None:
    study.section("Groups, and a yes or no")
    varying, pooled = (
        tb.cases.hierarchical_normal(
            SCHOOLS["effect"], SCHOOLS["sd"], mean_prior=(0, 5), scale_prior=prior
        )
        for prior in (stats.halfcauchy(0, 5), 0)
    )
    differ = bayes_factor(varying, pooled)
    study.claim(
        f"Do the eight schools differ? The log evidence is {varying.exact.log_evidence.value:.6f} "
        f"if they may, which is a Bayes factor of {differ:.2f} over one common effect: the data "
        "cannot tell.",
        holds=1 / 3 < differ < 3,
    )
    batting = tb.cases.hierarchical_binomial(HITS, 45).exact.mean["theta"]
    study.claim(
        f"Eighteen players' batting averages run from {HITS.min() / 45:.3f} to "
        f"{HITS.max() / 45:.3f}. A hierarchy draws them together, to between {batting.min():.3f} "
        f"and {batting.max():.3f}.",
        holds=HITS.min() / 45 < batting.min() < batting.max() < HITS.max() / 45,
    )
    X, y = attitude()
    complaints, high = (
        (X[["complaints"]] - X["complaints"].mean()) / X["complaints"].std(),
        y > y.median(),
    )
    narrow, wide = (
        bayes_factor(
            tb.cases.logistic(complaints, high, stats.norm(0, sd)),
            tb.cases.logistic(complaints[[]], high),
        )
        for sd in (10, 100)
    )
    study.claim(
        "In a logistic regression of a rating above the median on complaints, the Bayes factor is "
        f"{narrow:.0f} under a prior sd of 10, and {wide:.0f} under 100. A vague prior is not a "
        "neutral one: ten times the width costs about a factor of ten.",
        holds=8 < narrow / wide < 10,
    )


if __name__ == "__main__":
    run_script(run)
