"""Bayesian ridge regression on the diabetes data.

How well do ten measurements of 442 patients predict the progress of their disease? With a Gaussian
prior on the coefficients the posterior is Gaussian too, or Student-t if the noise is unknown, and
its mean is the familiar ridge estimate. PyMC has to find all of it by sampling.
"""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.datasets import load_diabetes
from sklearn.linear_model import Ridge

import twinbayes as tb
from twinbayes._cli import run_script
from twinbayes.analytic import ridge
from twinbayes.experiments._data.curve import sampled_curves
from twinbayes.experiments._data.datasets import diabetes
from twinbayes.reports import EXACT, MUTED, SAMPLED, Study, figure
from twinbayes.values import Array

PRIOR_SD, NOISE_SD = 20.0, 54.0
# The same ratio of prior to noise, and a noise prior worth two rows.
UNKNOWN_NOISE: dict[str, Any] = {"prior_sd": PRIOR_SD / NOISE_SD, "noise_prior": (1, 50**2)}
TRAINING_ROWS = 342


def run(study: Study) -> None:
    X, centred = diabetes()
    y = load_diabetes().target
    known = tb.cases.ridge(X, centred, prior_sd=PRIOR_SD, noise_sd=NOISE_SD, intercept=None)
    unknown = tb.cases.ridge(X, y, **UNKNOWN_NOISE)
    known_result = study.check("Known noise", known)
    unknown_result = study.check("Unknown noise, flat intercept", unknown, brief=True)
    coefficients(study, known, known_result)
    noise_and_offset(study, unknown, unknown_result)
    predictions(study, unknown, unknown_result)


def coefficients(study: Study, case: tb.Case, result: tb.Result) -> None:
    study.section("The posterior mean is the ridge estimate")
    exact, names = case.exact, list(case.labels["w"])
    assert exact.map is not None
    assert exact.mle is not None
    alpha = float(tb.penalties.ridge_penalty(PRIOR_SD, "sklearn", noise_sd=NOISE_SD))
    penalised = Ridge(alpha, fit_intercept=False).fit(case.data["X"], case.data["y"]).coef_
    draws = result.draws["w"].reshape(-1, len(names))

    canvas, axis = figure(height=3.6)
    rows = np.arange(len(names))
    for shift, colour, label, centre, ends in [
        (-0.13, EXACT, "exact", exact.mean["w"], exact.interval()["w"]),
        (0.13, SAMPLED, "PyMC", draws.mean(axis=0), np.quantile(draws, [0.025, 0.975], axis=0)),
    ]:
        axis.hlines(rows + shift, *np.asarray(ends), color=colour)
        axis.plot(centre, rows + shift, "o", c=colour, ms=4, label=label)
    axis.plot(exact.mle["w"], rows, "x", c="black", label="least squares")
    axis.axvline(0, c=MUTED, lw=0.8)
    axis.set(yticks=rows, yticklabels=names, xlabel="coefficient", ylim=(len(names) - 0.5, -0.5))
    axis.legend(loc="upper left")
    study.figure(
        "coefficients",
        canvas,
        "The coefficients' posterior means and 95% intervals, with known noise.",
    )
    columns = {
        "w": names,
        "least squares": exact.mle["w"],
        "scikit-learn's Ridge": penalised,
        "MAP": exact.map["w"],
        "exact mean": exact.mean["w"],
        "PyMC's mean": draws.mean(axis=0),
        "its se": [row.se for row in result.rows if row.statistic == "mean"],
    }
    study.table(
        pd.DataFrame(columns), "Point estimates", errors={"PyMC's mean": "its se"}, formats=".2f"
    )

    gap = np.abs([exact.mean["w"] - penalised, exact.map["w"] - penalised]).max()
    study.claim(
        f"The posterior mean and the MAP estimate are scikit-learn's `Ridge(alpha={alpha:g})`, "
        f"where alpha = (noise sd / prior sd)². The largest difference is {gap:.0e}.",
        holds=gap < 1e-8,
    )
    moved = np.abs(exact.mle["w"] - exact.mean["w"]).argmax()
    study.claim(
        f"The prior matters most where the data say least. It moves `{names[moved]}`, which has "
        f"the widest posterior, from {exact.mle['w'][moved]:.1f} to {exact.mean['w'][moved]:.1f}.",
        holds=moved == exact.marginals["w"].std().argmax(),
    )


def noise_and_offset(study: Study, case: tb.Case, result: tb.Result) -> None:
    study.section("Unknown noise, and an offset that is not penalised")
    exact, (X, y) = case.exact, (case.data["X"], case.data["y"])
    canvas, axes = figure(columns=2, height=2.6)
    for axis, name in zip(axes, ["noise_sd", "intercept"], strict=True):
        marginal: Any = exact.marginals[name]
        grid = np.linspace(marginal.ppf(1e-4), marginal.ppf(1 - 1e-4), 200)
        draws = result.draws[name].ravel()
        axis.hist(draws, 35, density=True, color=SAMPLED, alpha=0.45, label="PyMC's draws")
        axis.plot(grid, marginal.pdf(grid), c=EXACT, label="exact posterior")
        axis.set(xlabel=name, yticks=[])
    axes[0].legend(loc="upper right")
    study.figure("noise-and-intercept", canvas, "The noise sd and the intercept, on the raw y.")

    low, high = exact.interval()["noise_sd"]
    study.claim(
        f"Left unknown, the noise sd lies between {low:.1f} and {high:.1f} with probability 95%. "
        f"That bears out the {NOISE_SD:g} which the first model takes as known.",
        holds=low < NOISE_SD < high,
    )
    flat = tb.cases.ridge(X, y + 1000, **UNKNOWN_NOISE).exact.mean
    held = tb.cases.ridge(X, y + 1000, intercept=(0, PRIOR_SD / NOISE_SD), **UNKNOWN_NOISE).exact
    study.claim(
        "Adding 1,000 to every y adds 1,000 to a flat intercept and changes nothing else. An "
        "intercept penalised like the coefficients would fall "
        f"{flat['intercept'] - held.mean['intercept']:.0f} short, and push the noise sd from "
        f"{flat['noise_sd']:.0f} to {held.mean['noise_sd']:.0f}.",
        holds=np.isclose(flat["intercept"], exact.mean["intercept"] + 1000)
        and all(np.allclose(flat[name], exact.mean[name]) for name in ("w", "noise_sd"))
        and held.mean["noise_sd"] > high,
    )


def predictions(study: Study, case: tb.Case, result: tb.Result) -> None:
    study.section("Predicting new patients")
    X, y = case.data["X"], case.data["y"]
    canvas, (left, right) = figure(columns=2)
    bmi = np.linspace(-15, 15, 61)
    new = np.outer(bmi, np.equal(case.labels["w"], "bmi"))
    exact = ridge.predictive(case.exact.posterior, new)
    band = np.quantile(simulate(result, new, study.rng()), [0.025, 0.975], axis=0)
    left.fill_between(bmi, *band - exact.mean(), color=SAMPLED, alpha=0.3, lw=0, label="PyMC")
    left.plot(bmi, np.transpose(exact.interval(0.95) - exact.mean()), c=EXACT, label=["exact", ""])
    left.plot(X[:, case.labels["w"].index("bmi")], np.full(len(X), -170), "|", c=MUTED, alpha=0.3)
    left.set(xlabel="bmi, in sds (the patients are at the bottom)", ylabel="y − predictive mean")
    left.legend(loc="center")

    trained = tb.cases.ridge(X[:TRAINING_ROWS], y[:TRAINING_ROWS], **UNKNOWN_NOISE).exact
    held_out, seen = ridge.predictive(trained.posterior, X[TRAINING_ROWS:]), y[TRAINING_ROWS:]
    low, high = held_out.interval(0.9)
    right.vlines(held_out.mean(), low, high, color=EXACT, alpha=0.35, lw=1)
    right.plot(held_out.mean(), seen, "o", c="black", ms=3)
    right.set(xlabel="predictive mean", ylabel="observed y")
    study.figure(
        "predictive",
        canvas,
        "Left: the 95% predictive band about its mean, for an otherwise average patient. "
        f"Right: the last {seen.size} patients, with 90% intervals from the others.",
    )
    sd = exact.std()
    study.claim(
        f"The predictive sd is {sd.min():.1f} for the average patient, nearly all of it noise. "
        f"Doubt about the coefficients widens it away from the data, to {sd[-1]:.1f} at "
        f"{bmi[-1]:g} sds of bmi.",
        holds=bmi[sd.argmin()] == 0 and sd[-1] > sd.min(),
    )
    covered = np.mean((low < seen) & (seen < high))
    se = np.sqrt(0.9 * 0.1 / seen.size)
    study.claim(
        f"The 90% predictive intervals cover {covered:.0%} of {seen.size} held-out patients, where "
        f"chance alone moves the share by {se:.0%}.",
        holds=abs(covered - 0.9) < 3 * se,
    )


def simulate(result: tb.Result, new: Array, rng: np.random.Generator) -> Array:
    """y at the ``new`` rows, once for each of PyMC's draws."""
    noise_sd = result.draws["noise_sd"].reshape(-1, 1)
    return rng.normal(sampled_curves(result, new), noise_sd)


if __name__ == "__main__":
    run_script(run)
