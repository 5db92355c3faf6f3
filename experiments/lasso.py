"""The Bayesian lasso on the diabetes data.

Does a Laplace prior make the posterior sparse? It makes the lasso the MAP estimate, with its exact
zeros, but the rest of the posterior is not sparse at all. It has no closed form either, so the
reference is an integral by quasi-Monte Carlo, with no Markov chain in it and with an error of its
own.
"""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.linear_model import Lasso

import twinbayes as tb
from twinbayes._cli import run_script
from twinbayes.experiments._data.datasets import diabetes
from twinbayes.reports import EXACT, MUTED, SAMPLED, Study, figure

SCALE, NOISE_SD = 10.0, 54.0
# The same ratio of prior to noise, and a noise prior worth two rows.
UNKNOWN_NOISE: dict[str, Any] = {"prior_scale": SCALE / NOISE_SD, "noise_prior": (1, 50**2)}
SHOWN = ("age", "s2", "s1", "bmi")


def run(study: Study) -> None:
    X, y = diabetes()
    known = tb.cases.lasso(X, y, prior_scale=SCALE, noise_sd=NOISE_SD, intercept=None)
    unknown = tb.cases.lasso(X, y, **UNKNOWN_NOISE)
    result = study.check("Known noise", known)
    study.check("Unknown noise, flat intercept", unknown, brief=True)
    mode_and_mean(study, known, result)
    marginals(study, known, result)
    shrinkage(study)
    evidence_and_noise(study, known, unknown, result)


def mode_and_mean(study: Study, case: tb.Case, result: tb.Result) -> None:
    study.section("The MAP estimate is sparse, and the mean is not")
    X, y, w = case.data["X"], case.data["y"], case.exact.marginals["w"]
    assert case.exact.map is not None
    alpha = float(tb.penalties.lasso_penalty(SCALE, "sklearn", noise_sd=NOISE_SD, n=len(y)))
    penalised = Lasso(alpha, fit_intercept=False, tol=1e-12, max_iter=10**5).fit(X, y).coef_
    table = pd.DataFrame(
        {
            "coefficient": case.labels["w"],
            "scikit-learn": penalised + 0.0,
            "MAP": case.exact.map["w"],
            "mean": w.mean(),
            "PyMC's mean": result.draws["w"].mean(axis=(0, 1)),
            "sd": w.std(),
            "P(w > 0)": 1 - w.cdf(0),
        }
    )
    errors = w.mean_error  # type: ignore[attr-defined]
    sampling_errors = [row.se for row in result.rows if row.statistic == "mean"]
    study.table(
        table,
        f"Under a Laplace prior of scale {SCALE:g}",
        errors={"PyMC's mean": sampling_errors},
        formats=".2f",
    )
    zeros, gap = table[table["MAP"] == 0], np.abs(table["MAP"] - penalised).max()
    study.claim(
        f"The MAP estimate is scikit-learn's `Lasso(alpha={alpha:.3f})`, to {gap:.0e}. Both set "
        f"{' and '.join(zeros.coefficient)} to exactly 0.",
        holds=gap < 1e-6 and len(zeros) and np.array_equal(table["MAP"] == 0, penalised == 0),
    )
    study.claim(
        f"The posterior mean has no zeros: the least is ±{table['mean'].abs().min():.2f}, "
        f"with an error of about {errors.max():.0e}. None of PyMC's draws is 0 either.",
        holds=np.all(table["mean"].abs() > 5 * errors) and np.all(result.draws["w"] != 0),
    )


def marginals(study: Study, case: tb.Case, result: tb.Result) -> None:
    w: Any = case.exact.marginals["w"]
    assert case.exact.map is not None
    grid = np.linspace(w.ppf(0.001), w.ppf(0.999), 400)
    canvas, axes = figure(columns=len(SHOWN), height=2.7)
    for axis, name in zip(axes, SHOWN, strict=True):
        j = case.labels["w"].index(name)
        draws = result.draws["w"][..., j].ravel()
        bins = np.linspace(grid[0, j], grid[-1, j], 37)
        axis.hist(draws, bins, density=True, color=SAMPLED, alpha=0.45, label="PyMC's draws")
        axis.plot(grid[:, j], w.pdf(grid)[:, j], c=EXACT, label="reference")
        axis.axvline(case.exact.map["w"][j], c="black", lw=0.8, label="MAP")
        axis.axvline(w.mean()[j], c="black", lw=0.8, ls="--", label="mean")
        axis.set(xlabel=name, yticks=[])
    canvas.legend(*axes[0].get_legend_handles_labels(), loc="outside upper right", ncols=4)
    study.figure(
        "marginals",
        canvas,
        "Four coefficients' posteriors. The prior leaves a corner at 0, where the mode (the MAP "
        "estimate) can sit, but no probability on it.",
    )


def shrinkage(study: Study) -> None:
    study.section("One coefficient at a time")
    y = np.linspace(-5, 5, 100)
    exact = tb.cases.lasso(np.eye(y.size), y, prior_scale=1, noise_sd=1, intercept=None).exact
    assert exact.map is not None
    mode, mean = exact.map["w"], exact.mean["w"]
    canvas, axis = figure()
    axis.fill_between(
        y, *exact.interval(0.9)["w"], color=EXACT, alpha=0.15, lw=0, label="90% interval"
    )
    axis.plot(y, y, ":", c=MUTED, label="least squares")
    axis.plot(y, mode, c="black", label="MAP")
    axis.plot(y, mean, c=EXACT, label="mean")
    axis.set(xlabel="least-squares estimate, in standard errors", ylabel="coefficient")
    axis.legend()
    study.figure(
        "shrinkage", canvas, "Orthogonal columns, and a prior scale of one standard error."
    )
    study.claim(
        "With orthogonal columns the posterior is a closed form. The MAP estimate is a soft "
        "threshold; the mean is a smooth curve, which is within "
        f"{abs(mean[-1] - mode[-1]):.0e} of it at {y[-1]:g} standard errors.",
        holds=exact.cdf_error == 0
        and np.allclose(mode, np.sign(y) * np.maximum(np.abs(y) - 1, 0))
        and np.all(np.diff(mean) > 0),
    )


def evidence_and_noise(study: Study, known: tb.Case, unknown: tb.Case, result: tb.Result) -> None:
    exact = known.exact
    assert result.log_evidence is not None
    study.claim(
        f"The reference puts the log evidence at {exact.log_evidence.with_error()}, and has the "
        f"marginal CDFs to {exact.cdf_error:.0e}. PyMC's draws give "
        f"{result.log_evidence.with_error()}.",
        holds=exact.log_evidence.se < 1e-4 and result.checks["evidence"].outcome == "pass",
    )
    low, high = unknown.exact.interval()["noise_sd"]
    moved = np.abs(unknown.exact.mean["w"] - exact.mean["w"]) / exact.marginals["w"].std()
    study.claim(
        f"With the noise unknown, its sd lies between {low:.1f} and {high:.1f} with probability "
        f"95%, and no coefficient's mean moves by more than {moved.max():.3f} sd.",
        holds=low < NOISE_SD < high and moved.max() < 0.1,
    )


if __name__ == "__main__":
    run_script(run)
