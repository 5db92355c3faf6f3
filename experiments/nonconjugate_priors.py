"""Priors that are not conjugate, and how far the conclusion depends on them.

Would another prior change the answer? Here is a coin under five priors, and the diabetes regression
under five more. Each still has a reference with no Markov chain in it (a closed form, quadrature,
enumeration or quasi-Monte Carlo), and PyMC is held to every one.
"""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

import twinbayes as tb
from twinbayes._cli import run_script
from twinbayes.experiments._data.datasets import diabetes
from twinbayes.reports import EXACT, MUTED, PALETTE, SAMPLED, Study, figure

HEADS, TAILS = 65, 35
SCEPTICAL, SPIKE_AND_SLAB = "sceptical", "spike and slab"
DIABETES: dict[str, Any] = {"noise_sd": 54.0, "intercept": None}
SHOWN = ("bmi", "s1", "age")

type Runs = dict[str, tuple[tb.Case, tb.Result]]


def run(study: Study) -> None:
    coins = checked(study, "Coin", coin_cases())
    regressions = checked(study, "Diabetes", diabetes_cases())
    coin_posteriors(study, coins)
    coefficient_posteriors(study, regressions)
    diabetes_ranking(study, regressions)
    sensitivity(study, regressions)
    inclusion(study, *regressions[SPIKE_AND_SLAB])


def coin_cases() -> dict[str, tb.Case]:
    priors = {
        "uniform": (1, 1),
        "logit-normal": tb.priors.logit_normal(0, 1),
        "triangular": stats.triang(0.5),
        SCEPTICAL: tb.priors.truncated_normal(0.5, 0.02, 0, 1),
        "fair or uniform": tb.priors.mixture([tb.priors.point_mass(0.5), (1, 1)]),
    }
    return {name: tb.cases.coin(HEADS, TAILS, prior=prior) for name, prior in priors.items()}


def diabetes_cases() -> dict[str, tb.Case]:
    X, y = diabetes()
    regression = partial(tb.cases.regression, X, y, **DIABETES, pointwise=False)
    return {
        "Gaussian": tb.cases.ridge(X, y, prior_sd=20, **DIABETES),
        "Laplace": tb.cases.lasso(X, y, prior_scale=10, **DIABETES),
        "Student-t": regression(prior=tb.priors.student_t(df=4, scale=10)),
        "horseshoe": regression(prior=tb.priors.horseshoe(scale=5)),
        SPIKE_AND_SLAB: regression(prior=tb.priors.spike_and_slab(slab_sd=20, inclusion=0.5)),
    }


def checked(study: Study, data: str, cases: dict[str, tb.Case]) -> Runs:
    unthinned = {SPIKE_AND_SLAB: partial(tb.sampling.gibbs, thin=1)}
    return {
        name: (case, study.check(f"{data}, {name}", case, brief=True, sampler=unthinned.get(name)))
        for name, case in cases.items()
    }


def ranking(study: Study, runs: Runs, caption: str) -> pd.DataFrame:
    """Tabulate the evidence by both routes, best first, and return the references' ranking."""
    ranked = tb.rank_models({name: case.exact.log_evidence for name, (case, _) in runs.items()})
    rows = []
    for name, probability in ranked["probability"].items():
        case, result = runs[name]
        assert result.log_evidence is not None
        exact = case.exact.log_evidence
        rows.append(
            {
                "prior": name,
                "reference": exact.with_error() if exact.se > 1e-7 else f"{exact.value:.6f}",
                "by": exact.method.split(",")[0],
                "from PyMC's draws": result.log_evidence.with_error(),
                "probability": probability,
            }
        )
    study.table(pd.DataFrame(rows), caption, formats=".3f")
    return ranked


def overlay(axis: Any, marginal: Any, draws: Any, ends: tuple[float, float], at: Any = ()) -> None:
    """One element's density over its draws. A point mass is written out, and is in neither."""
    edges, grid = np.linspace(*ends, 41), np.linspace(*ends, 400)
    atoms = np.isin(draws, getattr(marginal, "atoms", ()))
    heights = np.histogram(draws[~atoms], edges)[0] / draws.size / np.diff(edges)
    axis.stairs(heights, edges, fill=True, color=SAMPLED, alpha=0.45, label="PyMC's draws")
    axis.plot(grid, marginal.pdf(grid[:, None])[:, at or 0], c=EXACT, lw=1.2, label="reference")
    axis.set(yticks=[], xlim=ends)
    if atoms.any():
        place = draws[atoms][0]
        mass = np.ravel(marginal.cdf(place) - marginal.cdf(place - 1e-12))[at or 0]
        note = f"at {place + 0:g}: {mass:.0%}\n(PyMC {atoms.mean():.0%})"
        axis.text(0.02, 0.97, note, transform=axis.transAxes, va="top", size=8)
        axis.set_ylim(0, 1.4 * heights.max())  # room for the note


def coin_posteriors(study: Study, runs: Runs) -> None:
    study.section(f"A coin that lands heads {HEADS} times in {HEADS + TAILS}")
    study.text(
        "The logit-normal prior has standard normal log odds, and the triangular one peaks at 1/2. "
        "The sceptical one is a normal of sd 0.02 about 1/2. The last gives even odds to a coin "
        "that is exactly fair."
    )
    canvas, axes = figure(columns=len(runs), height=2.4)
    for axis, (name, (case, result)) in zip(axes, runs.items(), strict=True):
        overlay(axis, case.exact.marginals["theta"], result.draws["theta"].ravel(), (0.38, 0.82))
        axis.set(title=name, xlabel="θ")
    canvas.legend(*axes[0].get_legend_handles_labels(), loc="outside upper right", ncols=2)
    study.figure("coin", canvas, "The posterior of the chance of heads, under each prior.")
    ranked = ranking(study, runs, "The coin's log evidence, and each prior's posterior probability")

    means = pd.Series({name: float(case.exact.mean["theta"]) for name, (case, _) in runs.items()})
    broad = means.drop(SCEPTICAL)
    study.claim(
        f"For the coin, the four broad priors agree: the posterior mean is {broad.min():.3f} to "
        f"{broad.max():.3f}. The sceptical one holds it at {means[SCEPTICAL]:.3f}, and has the "
        f"least evidence, {np.exp(np.ptp(ranked.log_evidence)):.0f} times less than the best.",
        holds=np.ptp(broad) < 0.02 and means[SCEPTICAL] < 0.55 and ranked.index[-1] == SCEPTICAL,
    )


def coefficient_posteriors(study: Study, runs: Runs) -> None:
    study.section("Diabetes under five priors")
    study.text(
        "The priors are a Gaussian of sd 20, a Laplace of scale 10, a Student-t of scale 10 with 4 "
        "degrees of freedom, a horseshoe of scale 5, and even odds of 0 or a Gaussian of sd 20."
    )
    canvas, axes = figure(len(SHOWN), len(runs), height=1.7)
    gaussian = runs["Gaussian"][0]
    low, high = gaussian.exact.interval(0.999)["w"]
    for column, (name, (case, result)) in zip(axes.T, runs.items(), strict=True):
        column[0].set_title(name)
        for axis, shown in zip(column, SHOWN, strict=True):
            j = gaussian.labels["w"].index(shown)
            draws = result.draws["w"][..., j].ravel()
            overlay(axis, case.exact.marginals["w"], draws, (low[j], high[j]), at=j)
            axis.set_xlabel(shown)
    canvas.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside upper right", ncols=2)
    caption = (
        "Three coefficients of the diabetes regression under five priors: a clear effect (bmi), "
        "one of several correlated columns (s1), and one that is absent (age)."
    )
    study.figure("coefficients", canvas, caption, opening=True)


def diabetes_ranking(study: Study, runs: Runs) -> None:
    ranked = ranking(study, runs, "The log evidence on diabetes")
    evidence = ranked.log_evidence
    gaps, errors = -np.diff(evidence), np.hypot(ranked.se[1:].to_numpy(), ranked.se[:-1].to_numpy())
    study.claim(
        f"On diabetes the evidence ranks the priors {', '.join(ranked.index)}. The order is sure, "
        f"with errors up to about {ranked.se.max():.0e} nats, but means little: the first four lie "
        f"within a factor of {np.exp(evidence.iloc[0] - evidence.iloc[3]):.1f}.",
        holds=np.all(gaps > 5 * errors) and evidence.iloc[0] - evidence.iloc[3] < np.log(3),
    )
    X, y = diabetes()
    wider = tb.cases.ridge(X, y, prior_sd=60, **DIABETES).exact.log_evidence.value
    loss = evidence["Gaussian"] - wider
    study.claim(
        f"A prior's scale weighs more than its shape: a Gaussian three times as wide loses "
        f"{loss:.1f} nats, where the five shapes span {np.ptp(evidence):.1f}.",
        holds=loss > np.ptp(evidence),
    )


def sensitivity(study: Study, runs: Runs) -> None:
    study.section("What depends on the prior")
    gaussian = runs["Gaussian"][0]
    names, rows = gaussian.labels["w"], np.arange(len(gaussian.labels["w"]))
    canvas, axis = figure(height=5)
    for k, (name, (case, _)) in enumerate(runs.items()):
        place = rows + 0.15 * (k - 2)
        axis.hlines(place, *case.exact.interval(0.9)["w"], color=PALETTE[k], lw=1.2)
        axis.plot(case.exact.mean["w"], place, "o", c=PALETTE[k], ms=3.5, label=name)
    axis.axvline(0, c=MUTED, lw=0.8)
    axis.set(yticks=rows, yticklabels=names, xlabel="coefficient", ylim=(rows.size - 0.5, -0.5))
    axis.legend(loc="lower left")
    study.figure("intervals", canvas, "The references' means and 90% intervals.")

    means = np.array([case.exact.mean["w"] for case, _ in runs.values()])
    spans = pd.Series(np.ptp(means, axis=0), names)
    fits = np.ptp(gaussian.data["X"] @ means.T, axis=1)
    study.claim(
        f"Across the five priors the mean coefficient of bmi moves by {spans['bmi']:.1f}, and "
        f"that of {spans.idxmax()}, one of the correlated serum levels, by {spans.max():.1f}. "
        f"A typical patient's prediction moves by {np.median(fits):.1f}, against noise of sd "
        f"{DIABETES['noise_sd']:g}.",
        holds=spans.idxmax()[1].isdigit() and np.median(fits) < 0.2 * DIABETES["noise_sd"],
    )


def inclusion(study: Study, case: tb.Case, result: tb.Result) -> None:
    exact = pd.Series(case.exact.posterior.inclusion, case.labels["w"])
    sampled = result.draws["included"].mean(axis=(0, 1))
    table = pd.DataFrame({"column": exact.index, "exact": exact.to_numpy(), "PyMC": sampled})
    study.table(
        table,
        "The probability that a column is in, under spike and slab",
        formats={"exact": ".3f", "PyMC": ".2f"},
    )
    sure, unsure = exact[exact > 0.99], exact[exact.between(0.2, 0.8)]
    study.claim(
        f"Spike and slab is over 99% sure of {', '.join(sure.index)}, and undecided about "
        f"{', '.join(unsure.index)}. PyMC has every inclusion probability to "
        f"{np.abs(sampled - exact).max():.3f}.",
        holds=len(sure) and len(unsure) and result.verdict == "pass",
    )


if __name__ == "__main__":
    run_script(run)
