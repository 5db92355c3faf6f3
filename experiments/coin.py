"""A coin with a Beta prior.

A coin lands heads 65 times in 100. Is it fair, and what will it do next? The Beta prior is
conjugate, so the posterior, the predictions and the evidence all have closed forms, and PyMC has to
find each of them by sampling.
"""

import numpy as np
import pandas as pd
from scipy import stats

import twinbayes as tb
from twinbayes._cli import run_script
from twinbayes.analytic import coin
from twinbayes.reports import EXACT, MUTED, PALETTE, SAMPLED, Study, figure

HEADS, TAILS = 65, 35
TOSSES = HEADS + TAILS
PRIORS = [coin.Beta(1, 1), coin.Beta(2, 2), coin.Beta(20, 20), coin.Beta(200, 200)]


def run(study: Study) -> None:
    results = {
        prior: study.check(
            f"{name(prior)} prior", tb.cases.coin(HEADS, TAILS, prior=prior), brief=i > 0
        )
        for i, prior in enumerate(PRIORS)
    }
    estimates(study, results)
    pseudo_counts(study)
    predictions(study, results[PRIORS[0]])
    bayes_factors(study, results)


def name(prior: coin.Beta) -> str:
    return f"Beta({prior.a:g}, {prior.b:g})"


def estimates(study: Study, results: dict[coin.Beta, tb.Result]) -> None:
    study.section("Three estimates")
    canvas, axes = figure(columns=len(results), height=2.6, sharex=True, sharey=True)
    theta, rows = np.linspace(0.3, 0.85, 300), []
    for axis, (prior, result) in zip(axes, results.items(), strict=True):
        exact = tb.cases.coin(HEADS, TAILS, prior=prior).exact
        assert exact.mle is not None
        assert exact.map is not None
        draws = result.draws["theta"].ravel()
        axis.hist(draws, 30, density=True, color=SAMPLED, alpha=0.45, label="PyMC's draws")
        axis.plot(theta, stats.beta(*exact.posterior).pdf(theta), c=EXACT, label="exact posterior")
        axis.plot(theta, stats.beta(*prior).pdf(theta), ":", c=MUTED, label="prior")
        axis.axvline(float(exact.mle["theta"]), c="black", lw=0.8, label="MLE")
        axis.set(title=name(prior), xlabel="θ")
        rows.append(
            {
                "prior": name(prior),
                "MLE": float(exact.mle["theta"]),
                "MAP": float(exact.map["theta"]),
                "mean": float(exact.mean["theta"]),
                "PyMC's mean": draws.mean(),
                "its se": result.rows[0].se,
                "weight of the prior": sum(prior) / (sum(prior) + TOSSES),
            }
        )
    canvas.legend(*axes[0].get_legend_handles_labels(), loc="outside upper right", ncols=4)
    table = pd.DataFrame(rows)
    study.figure(
        "priors",
        canvas,
        "The chance of heads, θ, under four priors. A stronger prior pulls the posterior from the "
        "maximum likelihood estimate (MLE) toward 1/2.",
    )
    study.table(table, "Point estimates of θ", errors={"PyMC's mean": "its se"}, formats=".4f")

    uniform, weight = table.iloc[0], table["weight of the prior"]
    study.claim(
        f"Under the uniform prior the posterior's mode (the MAP estimate) is the MLE, "
        f"{uniform['MLE']:.2f}; the mean, {uniform['mean']:.4f}, lies nearer to 1/2.",
        holds=np.isclose(uniform["MAP"], uniform["MLE"]) and 0.5 < uniform["mean"] < uniform["MLE"],
    )
    study.claim(
        "The posterior mean is a weighted average of the prior mean and the MLE. The prior's "
        f"weight is (a + b) / (a + b + n), here from {weight.min():.1%} to {weight.max():.0%}.",
        holds=np.allclose(table["mean"], weight * 0.5 + (1 - weight) * table["MLE"]),
    )


def pseudo_counts(study: Study) -> None:
    prior = PRIORS[2]
    heads, tails = int(prior.a) - 1, int(prior.b) - 1
    informed = tb.cases.coin(HEADS, TAILS, prior=prior).exact.posterior
    study.claim(
        f"A prior acts as pseudo-counts: {name(prior)} gives the posterior, {name(informed)}, that "
        f"the uniform prior gives after {heads} more heads and {tails} more tails.",
        holds=informed == tb.cases.coin(HEADS + heads, TAILS + tails).exact.posterior,
    )
    streak = 3
    next_is_tails = coin.predictive(coin.update(PRIORS[0], streak, 0)).pmf(0)
    study.claim(
        f"After {streak} heads in {streak} tosses the MLE rules out tails. The rule of succession "
        f"gives tails the probability 1 / (n + 2) = {next_is_tails:.2f}.",
        holds=np.isclose(next_is_tails, 1 / (streak + 2)),
    )


def predictions(study: Study, result: tb.Result) -> None:
    study.section(f"Predicting the next {TOSSES} tosses")
    averaged = coin.predictive(coin.update(PRIORS[0], HEADS, TAILS), TOSSES)
    plug_in = stats.binom(TOSSES, HEADS / TOSSES)
    simulated = study.rng().binomial(TOSSES, result.draws["theta"].ravel())
    heads = np.arange(38, 91)
    canvas, axis = figure()
    shares = np.bincount(simulated, minlength=TOSSES + 1)[heads] / simulated.size
    axis.bar(heads, shares, 1, color=SAMPLED, alpha=0.45, label="from PyMC's draws")
    axis.plot(heads, averaged.pmf(heads), ".-", c=EXACT, label="beta-binomial (exact)")
    axis.plot(heads, plug_in.pmf(heads), ".--", c=MUTED, label="binomial at the MLE")
    axis.set(xlabel="heads", ylabel="probability")
    axis.legend(loc="upper left")
    study.figure("predictive", canvas, "Plugging in one value of θ ignores our doubt about it.")
    study.claim(
        f"The beta-binomial predictive for {TOSSES} more tosses has mean {averaged.mean():.1f} and "
        f"variance {averaged.var():.1f}. The plug-in is too sure, with {plug_in.var():.1f}.",
        holds=averaged.var() > plug_in.var(),
    )


def bayes_factors(study: Study, results: dict[coin.Beta, tb.Result]) -> None:
    study.section("Is the coin fair?")
    strengths = np.geomspace(1e-3, 1e5, 161)
    factors = np.exp(
        [coin.log_bayes_factor_against_fair(coin.Beta(a, a), HEADS, TAILS) for a in strengths]
    )
    fair = stats.binom(TOSSES, 0.5).logpmf(HEADS)
    sampled = [np.exp(r.log_evidence.value - fair) for r in results.values() if r.log_evidence]
    canvas, axis = figure()
    axis.loglog(strengths, factors, c=EXACT, label="exact")
    axis.plot([prior.a for prior in results], sampled, "o", c=SAMPLED, label="from PyMC's draws")
    axis.axhline(1, c=PALETTE[-1], lw=0.8)
    axis.set(xlabel="a, in the Beta(a, a) prior", ylabel="Bayes factor, unknown θ against fair")
    axis.legend()
    study.figure("bayes-factor", canvas, "Above 1, the data favour an unknown θ over a fair coin.")

    uniform = np.exp(coin.log_bayes_factor_against_fair(PRIORS[0], HEADS, TAILS))
    study.claim(
        f"Under the uniform prior the Bayes factor against a fair coin is {uniform:.4f}; "
        f"from PyMC's draws it is {sampled[0]:.4f}.",
        holds=uniform > 1 and results[PRIORS[0]].checks["evidence"].outcome == "pass",
    )
    study.claim(
        f"The Bayes factor depends on the prior. It peaks at {factors.max():.1f}, tends to 1 as "
        f"the prior closes in on 1/2, and favours the fair coin ({factors[0]:.3f}) under "
        f"Beta({strengths[0]:g}, {strengths[0]:g}).",
        holds=factors[0] < 1 < factors.max() and abs(factors[-1] - 1) < 0.01,
    )


if __name__ == "__main__":
    run_script(run)
