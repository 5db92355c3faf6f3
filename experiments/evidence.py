"""Estimating the evidence from posterior draws.

How well can the evidence be had from posterior draws? It is an integral over all parameters, and
MCMC draws do not contain it. Here five estimators are held to exact answers, on a coin, on sparse
counts, and on regressions with ever more correlated columns and unknown noise.
"""

from typing import Any

import numpy as np
import pandas as pd
from scipy import optimize, special, stats

import twinbayes as tb
from twinbayes._cli import run_script
from twinbayes._pymc import compile_density
from twinbayes.reports import PALETTE, Study, figure
from twinbayes.sampling._pymc import smc_log_evidence
from twinbayes.values.draws import arrays

RUNS = 3
COLUMNS = (2, 12, 50)
OURS, QUICK = "tb.log_evidence", "with target_se=0.01"
BRIDGE, LAPLACE, SMC = "textbook bridge", "Gaussian approximation", "PyMC's SMC"
MARKERS = {OURS: "o", QUICK: "s", BRIDGE: "^", LAPLACE: "v", SMC: "X"}


def run(study: Study) -> None:
    regressions = {f"Ridge, {p} columns": regression(p, study.rng()) for p in COLUMNS}
    cases = {
        "Coin": tb.cases.coin(65, 35, prior=(2, 2)),
        "Sparse counts": tb.cases.categorical([12, 7, 0, 3, 25, 1, 0, 9, 2, 4]),
        **regressions,
    }
    rows = []
    for title, case in cases.items():
        study.check(title, case, brief=True)
        rows += [{"case": title, **row} for row in errors_on(case, study, title in regressions)]
    errors = pd.DataFrame(rows)
    accuracy(study, errors)
    growth(study, errors[errors["case"].isin(regressions)])
    error_bars(study, errors.dropna(subset="se"))
    model_probabilities(study)


def regression(columns: int, rng: np.random.Generator) -> tb.Case:
    """100 rows, in which neighbouring columns are correlated 0.9."""
    lags = np.abs(np.subtract.outer(np.arange(columns), np.arange(columns)))
    X = rng.multivariate_normal(np.zeros(columns), 0.9**lags, size=100, method="cholesky")
    y = X @ rng.normal(size=columns) + rng.normal(size=100)
    return tb.cases.ridge(X, y, prior_sd=1, noise_prior=(2, 2), intercept=None)


def errors_on(case: tb.Case, study: Study, with_smc: bool) -> list[dict[str, Any]]:
    """A row for each estimator in each run. Within a run they share the draws."""
    rng, truth, model = study.rng(), case.exact.log_evidence.value, case.model
    density = compile_density(model)
    rows: list[dict[str, Any]] = []
    for _ in range(RUNS):
        idata = tb.sampling.sample(model, seed=int(rng.integers(2**31)))
        for name, target_se in ((OURS, None), (QUICK, 0.01)):
            z = tb.log_evidence(model, idata, seed=rng, target_se=target_se)
            rows.append({"estimator": name, "value": z.value, "se": z.se, "reliable": z.reliable})
        flat = density.unconstrain({name: np.concatenate(x) for name, x in arrays(idata).items()})
        laplace, bridge = textbook_estimates(density.log_density, flat, rng)
        rows += [{"estimator": BRIDGE, "value": bridge}, {"estimator": LAPLACE, "value": laplace}]
    if with_smc and not study.draft:
        rows.append({"estimator": SMC, "value": smc_log_evidence(model, seed=study.seed).value})
    return [row | {"error": row["value"] - truth, "parameters": density.size} for row in rows]


def textbook_estimates(log_p: Any, draws: Any, rng: np.random.Generator) -> tuple[float, float]:
    """With a normal q fitted to half the draws: p/q at its mean, and Meng and Wong's bridge."""
    fitted, held_out = np.split(draws, 2)
    q = stats.multivariate_normal(fitted.mean(axis=0), np.cov(fitted.T))
    proposed = q.rvs(len(held_out), random_state=rng).reshape(held_out.shape)
    centre, from_p, from_q = (log_p(x) - q.logpdf(x) for x in (q.mean[None], held_out, proposed))

    def imbalance(log_z: float) -> float:
        return special.expit(from_q - log_z).sum() - special.expit(log_z - from_p).sum()

    return float(centre[0]), optimize.brentq(imbalance, from_p.min() - 50, from_p.max() + 50)


def root_mean_square(errors: pd.DataFrame, by: str) -> pd.DataFrame:
    squares = errors.assign(square=errors["error"] ** 2)
    return squares.pivot_table("square", by, "estimator", sort=False) ** 0.5


def accuracy(study: Study, errors: pd.DataFrame) -> None:
    study.section("Error against the exact answers")
    study.text(
        f"Each case is sampled {RUNS} times, with 4 × 1,000 draws. The Gaussian approximation "
        "takes the posterior for a normal with the draws' mean and covariance. The textbook bridge "
        "corrects that with 2,000 random points from the normal. `tb.log_evidence` first bends the "
        "normal into the posterior's shape, and then uses quasi-random points. SMC takes no draws: "
        "it runs once on each regression, with 2 × 2,000 particles."
    )
    canvas, axis = figure(height=3.4)
    titles = list(errors["case"].unique())
    for i, (name, own) in enumerate(errors.groupby("estimator", sort=False)):
        heights = own["case"].map(titles.index) + 0.13 * (i - 2)
        axis.semilogx(own["error"].abs(), heights, MARKERS[name], c=PALETTE[i], ms=4, label=name)
    axis.set(xlabel="absolute error of the log evidence, in nats", ylim=(len(titles) - 0.5, -0.5))
    axis.set_yticks(range(len(titles)), titles)
    axis.hlines(np.arange(1, len(titles)) - 0.5, *axis.get_xlim(), colors="0.9", lw=0.8)
    canvas.legend(loc="outside upper right", ncols=3)
    study.figure(
        "errors",
        canvas,
        "Each estimator's error in nats, a mark for each run. Further left is better.",
    )

    table = root_mean_square(errors, "case")
    study.table(table, "Root mean square error, in nats", formats=".0e")
    gains = table[BRIDGE] / table[OURS]
    study.claim(
        f"From the same draws, `tb.log_evidence` is at least {gains.min():,.0f} times as accurate "
        f"as textbook bridge sampling on each of {len(table)} models. Its largest root mean square "
        f"error is {table[OURS].max():.1e} nats.",
        holds=gains.min() > 10,
    )


def growth(study: Study, errors: pd.DataFrame) -> None:
    study.section("How the error grows with dimension")
    table = root_mean_square(errors, "parameters")
    canvas, axis = figure(height=3.4)
    for colour, name in zip(PALETTE, table, strict=False):
        axis.loglog(table.index, table[name], marker=MARKERS[name], c=colour, label=name)
    axis.set(xlabel="parameters of the regression", ylabel="root mean square error, in nats")
    axis.set_xticks(table.index, map(str, table.index))
    axis.minorticks_off()
    canvas.legend(loc="outside right center")
    study.figure("dimension", canvas, "The regressions' errors, by their number of parameters.")
    fewest, most = table.iloc[0], table.iloc[-1]
    study.claim(
        f"From {fewest.name} to {most.name} parameters the error of `tb.log_evidence` goes from "
        f"{fewest[OURS]:.0e} to {most[OURS]:.0e} nats, and that of the textbook bridge from "
        f"{fewest[BRIDGE]:.0e} to {most[BRIDGE]:.0e}.",
        holds=most[OURS] < 1e-3 and fewest[BRIDGE] < most[BRIDGE],
    )


def error_bars(study: Study, ours: pd.DataFrame) -> None:
    covered = int((ours["error"].abs() < 2 * ours["se"]).sum())
    study.claim(
        f"The error bars are honest: {covered} of {len(ours)} estimates lie within two standard "
        "errors of the exact answer, where 95% should.",
        holds=stats.binom.cdf(covered, len(ours), 0.95) > study.level and ours["reliable"].all(),
    )


def model_probabilities(study: Study) -> None:
    study.section("From evidences to model probabilities")
    cases = {f"Beta({a}, {a})": tb.cases.coin(65, 35, prior=(a, a)) for a in (1, 10, 100, 1000)}
    rng = study.rng()
    estimates = {
        name: tb.log_evidence(case.model, tb.sampling.sample(case.model, seed=study.seed), seed=rng)
        for name, case in cases.items()
    }
    table = tb.rank_models(estimates)[["log_evidence", "se", "probability"]]
    exact = tb.rank_models({name: case.exact.log_evidence for name, case in cases.items()})
    table["exact probability"] = exact["probability"]
    study.table(
        table,
        "Four priors for 65 heads in 100, by `tb.rank_models`",
        errors={"log_evidence": "se"},
        formats=".6f",
    )
    gap = (table["probability"] - table["exact probability"]).abs().max()
    study.claim(
        f"Posterior probabilities of four priors for the coin, from PyMC's draws, are within "
        f"{gap:.0e} of the exact ones.",
        holds=gap < 1e-4,
    )


if __name__ == "__main__":
    run_script(run)
