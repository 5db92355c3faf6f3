"""Thousands of groups: the reference's cost, and what it finds.

One importance weight for all the effects of a hierarchical model has a variance that grows with
their number, so the work would grow exponentially. But given the mean and the scale, the groups are
independent, and one evaluation of the density serves them all. The reference integrates each group
by itself, and needs about as many evaluations for 2,000 groups as for 125.

Each group here has ten trials, with log odds that vary normally. The true evidence comes from
quadrature, which this model is simple enough to allow.
"""

import numpy as np
import pandas as pd
import pymc as pm
from scipy import special, stats

import twinbayes as tb
from twinbayes._cli import run_script
from twinbayes.reports import PALETTE, Study, figure
from twinbayes.values import Array

TRIALS, SIZES, CHECKED, SHIFT = 10, (125, 500, 2000), 500, 0.3


def run(study: Study) -> None:
    rng = study.rng()
    counts = {n: rng.binomial(TRIALS, special.expit(rng.normal(-0.5, 1, n))) for n in SIZES}
    references = {n: tb.reference(model(y), seed=rng, progress=False) for n, y in counts.items()}
    growth(study, counts, references)
    one_wrong_effect(study, model(counts[CHECKED]), references[CHECKED])


def model(counts: Array) -> pm.Model:
    with pm.Model() as groups:
        effects = pm.LogNormal("tau", 0, 0.5) * pm.Normal("z", shape=len(counts))
        pm.Binomial("y", TRIALS, logit_p=pm.Normal("mu") + effects, observed=counts)
    return groups


def by_quadrature(counts: Array) -> float:
    """A grid over the mean and the log scale, with a Gauss–Hermite rule for a group's effect."""
    mu, log_tau = np.meshgrid(np.linspace(-1.5, 0.5, 161), np.linspace(-1, 1, 161))
    z, weights = special.roots_hermitenorm(60)
    chances = special.expit(mu[..., None] + np.exp(log_tau)[..., None] * z)
    log_joint = stats.norm.logpdf(mu) + stats.norm.logpdf(log_tau, 0, 0.5)
    for successes, groups in enumerate(np.bincount(counts)):
        each = stats.binom.pmf(successes, TRIALS, chances) @ weights / weights.sum()
        log_joint += groups * np.log(each)
    return float(special.logsumexp(log_joint) + 2 * np.log(2 / 160))


def growth(study: Study, counts: dict[int, Array], references: dict[int, tb.Reference]) -> None:
    evidences = [reference.log_evidence for reference in references.values()]
    table = pd.DataFrame(
        {
            "groups": SIZES,
            "log evidence": [z.with_error() for z in evidences],
            "error": [
                z.value - by_quadrature(y) for z, y in zip(evidences, counts.values(), strict=True)
            ],
            "CDF error": [reference.cdf_error for reference in references.values()],
            "evaluations": [int(z.diagnostics["evaluations"]) for z in evidences],
            "effective share": [
                z.diagnostics["effective_points"] / z.diagnostics["points"] for z in evidences
            ],
        }
    )
    study.table(table, "A reference at each size. The error is from the value by quadrature.")
    errors = np.array([z.se for z in evidences])
    study.claim(
        "Every reference is reliable, and its evidence agrees with quadrature.",
        holds=all(z.reliable for z in evidences) and np.all(np.abs(table["error"]) < 4.5 * errors),
    )
    study.claim(
        "More than half of the points are effective at every size.",
        holds=table["effective share"].min() > 0.5,
    )
    canvas, axes = figure()
    for (groups, reference), colour in zip(references.items(), PALETTE, strict=False):
        levels = np.linspace(0.002, 0.998, 250)
        quantiles = reference.marginals["tau"].ppf(levels)
        axes.plot(quantiles, levels, color=colour, label=f"{groups:,} groups")
    axes.set(xlabel="tau, which was 1 in the simulation", ylabel="posterior CDF")
    axes.legend()
    study.figure("scale", canvas, "The reference's marginal of the scale.", opening=True)


def one_wrong_effect(study: Study, groups: pm.Model, reference: tb.Reference) -> None:
    fit = tb.sampling.nutpie(groups, seed=int(study.rng().integers(2**31)))
    study.check(f"{CHECKED} groups, NUTS", groups, idata=fit, reference=reference, brief=True)
    draws = {name: fit["posterior"][name].to_numpy().copy() for name in ("mu", "tau", "z")}
    draws["z"][..., 123] += SHIFT * draws["z"][..., 123].std()
    wrong = study.check(
        f"The same, with one effect shifted by {SHIFT} sd",
        groups,
        idata=draws,
        reference=reference,
        expect="fail",
        brief=True,
    )
    study.claim("The reason names the one effect that is wrong.", holds="z[123]" in wrong.reason)


if __name__ == "__main__":
    run_script(run)
