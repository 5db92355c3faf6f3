"""Categories that have not been seen yet.

What probability should go to something that has not happened yet? The ages of the first 20 patients
in the diabetes study (Efron, Hastie, Johnstone and Tibshirani 2004), in bands of five years, leave
some bands empty. Maximum likelihood calls those ages impossible, and the later patients prove it
wrong. A Dirichlet prior keeps some probability for every band.
"""

import numpy as np
import pandas as pd
from sklearn.datasets import load_diabetes

import twinbayes as tb
from twinbayes._cli import run_script
from twinbayes.reports import EXACT, MUTED, SAMPLED, Study, figure
from twinbayes.values import Array

SEEN = 20
CONCENTRATIONS = [1.0, 0.5, 5.0]


def run(study: Study) -> None:
    ages = load_diabetes(scaled=False).data[:, 0]
    seen, later = tally(ages[:SEEN]), tally(ages[SEEN:])
    results = {
        alpha: study.check(
            f"Dirichlet({alpha:g}) prior", tb.cases.categorical(seen, prior=alpha), brief=i > 0
        )
        for i, alpha in enumerate(CONCENTRATIONS)
    }
    empty_bands(study, seen, later, results[1.0])
    strength_of_the_prior(study, seen, later, results)
    evidence_as_predictions(study, ages[:SEEN])


def tally(ages: Array) -> pd.Series:
    counts, edges = np.histogram(ages, np.arange(15, 81, 5))
    return pd.Series(counts, [f"{start}–{start + 4}" for start in edges[:-1]])


def next_patient(seen: pd.Series, alpha: float) -> Array:
    """The predictive probability of each band."""
    posterior = tb.cases.categorical(seen, prior=alpha).exact.posterior
    return tb.analytic.categorical.predictive(posterior).mean()


def empty_bands(study: Study, seen: pd.Series, later: pd.Series, result: tb.Result) -> None:
    study.section("Unseen is not impossible")
    exact, mle, predicted = tb.cases.categorical(seen).exact, seen / SEEN, next_patient(seen, 1)
    low, high = exact.interval(0.9)["theta"]
    sampled = result.draws["theta"].mean(axis=(0, 1))
    canvas, axis = figure(figsize=(9, 3.6))
    axis.bar(seen.index, mle, color=MUTED, alpha=0.3, label="MLE")
    axis.vlines(seen.index, low, high, color=EXACT, label="exact mean and 90% interval")
    axis.plot(predicted, "_", c=EXACT, ms=16)
    axis.plot(sampled, "o", c=SAMPLED, ms=4, label="PyMC's mean")
    axis.plot(later.to_numpy() / later.sum(), "x", c="black", label="share of the later patients")
    axis.set(xlabel="age", ylabel="probability")
    canvas.legend(loc="outside upper right", ncols=4)
    study.figure(
        "posterior",
        canvas,
        f"The probability of each band of ages after {SEEN} patients, under the uniform prior. The "
        "maximum likelihood estimate (MLE) is the share of those patients in the band.",
    )
    columns = {"seen": seen, "MLE": mle, "predictive": predicted, "from PyMC's draws": sampled}
    table = pd.DataFrame(columns | {"later patients": later}).rename_axis("age").reset_index()
    errors = {"from PyMC's draws": [row.se for row in result.rows if row.statistic == "mean"]}
    caption = "The probability that the next patient is in each band"
    study.table(table, caption, errors=errors, formats=".4f")

    empty = (seen == 0).to_numpy()
    study.claim(
        f"The MLE gives ages {', '.join(seen.index[empty])} probability 0, yet "
        f"{later[empty].sum()} of the {later.sum()} later patients are that old.",
        holds=later[empty].sum() > 0 and not mle[empty].any(),
    )
    study.claim(
        "The predictive adds the prior's pseudo-counts: (count + 1) / (n + K). With "
        f"K = {seen.size} bands an empty one keeps the probability {predicted.min():.4f}.",
        holds=np.allclose(predicted, (seen + 1) / (SEEN + seen.size)),
    )


def strength_of_the_prior(
    study: Study, seen: pd.Series, later: pd.Series, results: dict[float, tb.Result]
) -> None:
    study.section("How strong a prior?")
    alphas = np.geomspace(0.02, 200, 81)
    evidence = [tb.cases.categorical(seen, prior=a).exact.log_evidence.value for a in alphas]
    shares = later.to_numpy() / later.sum()
    scores = np.log([next_patient(seen, alpha) for alpha in alphas]) @ shares
    sampled_evidence = [r.log_evidence.value for r in results.values() if r.log_evidence]
    sampled_scores = np.log([r.draws["theta"].mean((0, 1)) for r in results.values()]) @ shares
    canvas, axes = figure(columns=2)
    panels = {
        f"log evidence of the first {SEEN} patients": (evidence, sampled_evidence),
        "mean log probability of a later patient": (scores, sampled_scores),
    }
    for axis, (title, (exact, sampled)) in zip(axes, panels.items(), strict=True):
        axis.semilogx(alphas, exact, c=EXACT, label="exact")
        axis.plot(list(results), sampled, "o", c=SAMPLED, label="from PyMC's draws")
        axis.set(title=title, xlabel="concentration α")
    axes[0].legend(loc="lower right")
    study.figure(
        "concentration", canvas, "The MLE is the limit α → 0, where the right panel is −∞."
    )

    best = int(np.argmax(scores))
    study.claim(
        f"The later patients are predicted best at α = {alphas[best]:.2g}, with a mean log "
        f"probability of {scores[best]:.3f}. A weaker prior trusts the few counts too much, and a "
        "stronger one ignores them.",
        holds=0 < best < alphas.size - 1,
    )
    of_all = [tb.cases.categorical(seen + later, prior=a).exact.log_evidence.value for a in alphas]
    few, many = (np.max(each) - each[-1] for each in (evidence, of_all))
    study.claim(
        f"{SEEN} patients are too few to show that the bands differ: no α beats α = "
        f"{alphas[-1]:g}, which all but makes them equal, by even one nat of log evidence. With "
        f"all {(seen + later).sum()}, α = {alphas[np.argmax(of_all)]:.2g} beats it by {many:.0f}.",
        holds=few < 1 and many > 5,
    )


def evidence_as_predictions(study: Study, ages: Array) -> None:
    steps = [next_patient(tally(ages[:i]), 1) @ tally(ages[i : i + 1]) for i in range(ages.size)]
    in_order = tb.cases.categorical(tally(ages), sequence=True).exact.log_evidence.value
    study.claim(
        f"The log evidence of the patients in their order, {in_order:.4f}, is the sum of the log "
        "probabilities with which each was predicted from those before.",
        holds=np.isclose(np.log(steps).sum(), in_order, rtol=1e-12),
    )


if __name__ == "__main__":
    run_script(run)
