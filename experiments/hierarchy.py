"""Hierarchical models: the verdict beside R-hat, ESS and divergences.

Is the fit of a model with no closed form right? R-hat, ESS and divergences look only at the draws,
so they can raise a doubt but never settle it, and some faults leave them spotless. Here each fit is
held to `tb.reference`, which integrates the model's own density without seeing the draws. That
says whether the fit is wrong and by how much, and it gives right draws in its place. It judges the
sampler, and cannot find a wrong model.
"""

from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
from scipy import stats

import twinbayes as tb
from twinbayes._cli import run_script
from twinbayes.reports import PALETTE, Study, figure
from twinbayes.values import Array

# Rubin (1981): the effect of coaching in eight schools, and its standard error.
EFFECTS = np.array([28.0, 8, -3, 7, -1, 1, 18, 12])
ERRORS = np.array([15.0, 10, 16, 11, 9, 11, 10, 18])
GROUPS, SHIFT, LAG = 87, 0.25, 0.6  # at this lag-one correlation, 4,000 draws have an ESS of 1,000
LEAST_WORTH = 1000  # independent draws that the 4,000 which are handed over should be worth
CENTRED, NON_CENTRED = "Eight schools, centred, default NUTS", "Eight schools, non-centred"
ONE_MODE, ADVI = "A mixture, all chains in one mode", "Correlated weights, mean-field ADVI"
RIGHT, SHIFTED = "90 parameters, right draws", "90 parameters, one shifted by 0.25 sd"


def run(study: Study) -> None:
    results = schools(study) | one_mode(study) | mean_field(study) | one_in_ninety(study)
    right_draws(study, results[CENTRED])
    side_by_side(study, results)
    funnel_figure(study, results)


def seed(study: Study) -> int:
    return int(study.rng().integers(2**31))


def school_model(*, centred: bool) -> pm.Model:
    with pm.Model(coords={"school": list("ABCDEFGH")}) as model:
        mu, tau = pm.Normal("mu", 0, 5), pm.HalfCauchy("tau", 5)
        if centred:
            theta = pm.Normal("theta", mu, tau, dims="school")
        else:
            theta = pm.Deterministic(
                "theta", mu + tau * pm.Normal("z", dims="school"), dims="school"
            )
        pm.Normal("y", theta, ERRORS, observed=EFFECTS, dims="school")
    return model


def schools(study: Study) -> dict[str, tb.Result]:
    centred, non_centred = school_model(centred=True), school_model(centred=False)
    default = tb.sampling.nutpie(centred, seed=seed(study), tune=1000, target_accept=0.8)
    careful = tb.sampling.nutpie(non_centred, seed=seed(study), tune=1000, target_accept=0.99)
    wrong = study.check(CENTRED, centred, idata=default, expect="fail")
    right = study.check(NON_CENTRED, non_centred, idata=careful, brief=True)
    study.claim(
        "On the centred schools the reason names `tau`, and says to write the model not centred.",
        holds="tau" in wrong.reason and "not centred" in wrong.reason,
    )
    one, other = wrong.log_evidence, right.log_evidence
    assert one is not None
    assert other is not None
    study.claim(
        f"Both forms have the same evidence: {one.with_error()} and {other.with_error()} nats.",
        holds=abs(one.value - other.value) < 4 * np.hypot(one.se, other.se),
    )
    return {CENTRED: wrong, NON_CENTRED: right}


def one_mode(study: Study) -> dict[str, tb.Result]:
    """The two means can change places. Chains that start from one guess never find that out."""
    y = study.rng().normal(np.repeat([-3.0, 3.0], 25))
    with pm.Model() as model:
        mu = pm.Normal("mu", 0, 5, shape=2, initval=[-3, 3])
        pm.NormalMixture("y", [0.5, 0.5], mu, 1, observed=y)
    result = study.check(ONE_MODE, model, brief=True, expect="fail")
    study.claim(
        "Chains that share one of two equal modes are told so, with label switching as the cause.",
        holds="label switching" in result.reason,
    )
    return {ONE_MODE: result}


def mean_field(study: Study) -> dict[str, tb.Result]:
    """A predictor far from 0 ties its slope to the intercept."""
    x = np.linspace(1, 3, 30)
    with pm.Model() as model:
        mean = pm.Normal("intercept", 0, 5) + pm.Normal("slope", 0, 5) * x
        pm.Normal("y", mean, pm.HalfNormal("sigma", 2), observed=study.rng().normal(1 + x))
    return {ADVI: study.check(ADVI, model, sampler="advi", brief=True, expect="fail")}


def one_in_ninety(study: Study) -> dict[str, tb.Result]:
    """NUTS's draws, made as sticky as a harder model's would be, and then with one slight fault."""
    rng, group = study.rng(), np.repeat(np.arange(GROUPS), 8)
    y = rng.normal(rng.normal(2, 1, GROUPS)[group], 1)
    with pm.Model() as model:
        alpha = pm.Normal("alpha", pm.Normal("mu", 0, 5), pm.HalfNormal("tau", 2), shape=GROUPS)
        pm.Normal("y", alpha[group], pm.HalfNormal("sigma", 2), observed=y)
    fit = tb.sampling.nutpie(model, seed=seed(study))["posterior"]
    kept = sticky_order(rng, fit.sizes["draw"])
    right = {str(name): x.values[:, kept] for name, x in fit.data_vars.items()}
    faulty = np.arange(GROUPS) == 17
    shifted = right | {"alpha": right["alpha"] + SHIFT * right["alpha"].std(axis=(0, 1)) * faulty}
    options: dict[str, Any] = {"reference": tb.reference(model, seed=seed(study)), "brief": True}
    results = {
        RIGHT: study.check(RIGHT, model, idata=right, **options),
        SHIFTED: study.check(SHIFTED, model, idata=shifted, expect="fail", **options),
    }
    study.claim(
        "The one shifted parameter among 90 is named.",
        holds=results[SHIFTED].worst[0] == "alpha[17]",
    )
    return results


def sticky_order(rng: np.random.Generator, length: int) -> Array:
    """Indices that stay put with chance ``LAG``, as a Metropolis chain does when it rejects."""
    return np.maximum.accumulate(np.arange(length) * (rng.random(length) > LAG))


def right_draws(study: Study, wrong: tb.Result) -> None:
    """What a user does next: read how far off the fit is, and take the reference's draws."""
    assert wrong.reference is not None
    study.section("How far off, and right draws in their place")
    study.text(f"Default NUTS on the centred schools fails. {wrong.reason}")
    handed = np.asarray(wrong.reference.to_datatree(seed=seed(study))["posterior"]["tau"])
    # The twin shares no code with the reference, so it can judge what is handed over.
    twin = tb.cases.hierarchical_normal(
        EFFECTS, ERRORS, mean_prior=(0, 5), scale_prior=stats.halfcauchy(0, 5)
    ).exact.marginals["tau"]
    levels = np.array([0.025, 0.5, 0.975])
    quantiles = {
        "Default NUTS": np.quantile(wrong.draws["tau"], levels),
        "result.reference.to_datatree()": np.quantile(handed, levels),
        "The exact twin": twin.ppf(levels),
    }
    table = pd.DataFrame.from_dict(quantiles, "index", columns=["2.5%", "Median", "97.5%"])
    study.table(table.reset_index(names="From"), "The posterior of tau", formats=".2f")
    by_nuts, by_reference = (
        stats.kstest(x.ravel(), twin.cdf).statistic for x in (wrong.draws["tau"], handed)
    )
    study.claim(
        f"The CDF of tau is up to {by_nuts:.2f} off in NUTS's draws, and up to {by_reference:.2f} "
        "in those that the result hands over.",
        holds=by_reference < min(by_nuts, stats.kstwo.isf(1e-4, LEAST_WORTH)),
    )


def side_by_side(study: Study, results: dict[str, tb.Result]) -> None:
    study.section("What the usual diagnostics say")
    rows = [
        {
            "Fit": title,
            "R-hat": result.diagnostics.r_hat,
            "ESS": result.diagnostics.ess,
            "Divergences": result.diagnostics.divergences,
            "They say": "doubtful" if result.diagnostics.complaints else "healthy",
            "Verdict": result.verdict,
        }
        for title, result in results.items()
    ]
    caption = "The largest R-hat and the smallest ESS of each fit, beside the verdict"
    study.table(pd.DataFrame(rows), caption, formats={"R-hat": ".3f", "ESS": ".0f"})
    study.claim(
        "R-hat, ESS and divergences find nothing wrong with the missed mode or the mean-field fit, "
        "and cannot tell the shifted draws from the right ones.",
        holds=not any(results[title].diagnostics.complaints for title in (ONE_MODE, ADVI, SHIFTED)),
    )
    study.section("The reasons")
    for title, result in results.items():
        if result.verdict != "pass" and title != CENTRED:
            study.text(f"{title}: {result.checks['posterior'].detail}")


def funnel_figure(study: Study, results: dict[str, tb.Result]) -> None:
    study.section("The neck of the funnel")
    tau = np.geomspace(0.02, 30, 200)
    reference = results[CENTRED].reference
    assert reference is not None
    exact = reference.marginals["tau"].cdf(tau)
    canvas, axis = figure()
    axis.plot(tau, exact, color="black", label="reference")
    for title, colour in zip((CENTRED, NON_CENTRED), PALETTE, strict=False):
        draws = np.sort(results[title].draws["tau"], axis=None)
        axis.plot(tau, np.searchsorted(draws, tau) / draws.size, "--", color=colour, label=title)
    axis.set(xscale="log", xlabel="tau, the sd between schools", ylabel="probability below")
    axis.legend()
    caption = (
        "The posterior of the eight schools' spread, tau. Default NUTS on the centred model leaves "
        "out its small values; on the non-centred model it follows the reference."
    )
    study.figure("funnel", canvas, caption, opening=True)


if __name__ == "__main__":
    run_script(run)
