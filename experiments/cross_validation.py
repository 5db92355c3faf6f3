"""Cross-validation of a hierarchical model: the true scores beside PSIS and the evidence.

Do the groups differ? The evidence asks how probable all the data were before any were seen. Leaving
a row out asks how well one more row of a known group is predicted, and leaving a group out asks
that of a new group. PSIS answers the last two by reweighting one fit. That works while no left-out
data decide a parameter, and a group always decides its own effect.
"""

from typing import Any, NamedTuple

import arviz as az
import numpy as np
import pandas as pd
from scipy import stats

import twinbayes as tb
from twinbayes._cli import run_script
from twinbayes.reports import EXACT, MUTED, SAMPLED, Study, figure
from twinbayes.values import Array

GROUPS, SIZE = 10, 8
GROUP = np.repeat(np.arange(GROUPS), SIZE)
POOLED, VARYING = "One mean", "A mean for each group"
SCALE_PRIORS = {POOLED: 0, VARYING: stats.halfnorm(0, 3)}
UNITS = {"rows": None, "groups": GROUP}


class Pair(NamedTuple):
    """One model's scores by both routes, for one kind of unit."""

    true: Any
    psis: Any


def run(study: Study) -> None:
    rng = study.rng()
    y = rng.normal(rng.normal(0, 2, GROUPS)[GROUP], 1)
    cases = {name: case(y, GROUP, prior) for name, prior in SCALE_PRIORS.items()}
    scores = {name: both_scores(study, each, y) for name, each in cases.items()}
    side_by_side(study, cases, scores)
    against_the_twin(study, y, scores[VARYING]["groups"])
    unit_by_unit(study, scores[VARYING])


def case(y: Array, group: Array, scale_prior: Any) -> tb.Case:
    return tb.cases.hierarchical_normal(
        y, groups=group, mean_prior=(0, 5), scale_prior=scale_prior, noise_prior=(2, 2)
    )


def both_scores(study: Study, case: tb.Case, y: Array) -> dict[str, Pair]:
    """PSIS is given independent draws from the exact twin, which is the best that it can have."""
    draws = case.exact.draw(4000, seed=study.rng())
    means = draws["theta"][:, GROUP] if "theta" in draws else draws["mu"][:, None]
    rows = stats.norm.logpdf(y, means, draws["noise_sd"][:, None]).reshape(4, -1, y.size)
    pointwise = {"rows": rows, "groups": rows.reshape(4, -1, GROUPS, SIZE).sum(axis=-1)}
    return {
        unit: Pair(
            tb.selection.leave_one_out(case, groups, seed=study.rng()),
            az.loo(az.from_dict({"log_likelihood": {"y": pointwise[unit]}}), True, reff=1.0),
        )
        for unit, groups in UNITS.items()
    }


def side_by_side(
    study: Study, cases: dict[str, tb.Case], scores: dict[str, dict[str, Pair]]
) -> None:
    study.section("Three questions, and three answers")
    rows = [
        {
            "Model": name,
            "Left out": unit,
            "True score": true.log_score,
            "Its error": true.log_score_error,
            "PSIS": psis.elpd,
            "Largest Pareto k": float(psis.pareto_k.max()),
            "Log evidence": cases[name].exact.log_evidence.value,
        }
        for name, by_unit in scores.items()
        for unit, (true, psis) in by_unit.items()
    ]
    study.table(pd.DataFrame(rows), "The log scores, in nats. Higher is better.", formats=".2f")
    study.claim(
        "Every score is reliable, with a numerical error below 0.1.",
        holds=all(
            x.true.reliable and x.true.log_score_error < 0.1
            for by_unit in scores.values()
            for x in by_unit.values()
        ),
    )
    gains = {
        unit: scores[VARYING][unit].true.log_score - scores[POOLED][unit].true.log_score
        for unit in UNITS
    }
    factor = tb.log_bayes_factor(*(cases[name].exact.log_evidence for name in (VARYING, POOLED)))
    study.claim(
        f"A mean for each group gains {factor.value:.0f} nats of evidence, {gains['rows']:.0f} on "
        f"held-out rows and {gains['groups']:.0f} on held-out groups.",
        holds=min(factor.value, *gains.values()) > 0,
    )
    gaps = {unit: x.psis.elpd - x.true.log_score for unit, x in scores[VARYING].items()}
    study.claim(
        f"For that model PSIS is {abs(gaps['rows']):.1f} nats off on the rows. On the groups it is "
        f"{gaps['groups']:.0f} too high, since no draw has forgotten the group that is left out.",
        holds=abs(gaps["rows"]) < 1 < gaps["groups"],
    )


def against_the_twin(study: Study, y: Array, scores: Pair) -> None:
    """A group's score is the evidence of all the rows over that of the other groups' rows."""
    study.section("The scores against the exact twin")
    whole, *rests = (
        case(y[kept], GROUP[kept], SCALE_PRIORS[VARYING]).exact.log_evidence.value
        for kept in np.arange(-1, GROUPS)[:, None] != GROUP  # no group is numbered −1
    )
    gaps = np.abs(scores.true.log_density - (whole - np.array(rests)))
    study.claim(
        f"Each group's score is within {gaps.max():.3f} nats of the twin's, which refits without "
        "that group by quadrature, and within its stated error.",
        holds=np.all(gaps < 5 * scores.true.error + 1e-4),
    )


def unit_by_unit(study: Study, scores: dict[str, Pair]) -> None:
    study.section("Row by row, and group by group")
    canvas, axes = figure(columns=2)
    for axis, (unit, (true, psis)) in zip(axes, scores.items(), strict=True):
        warned = psis.pareto_k.values > psis.good_k
        axis.axline((true.log_density[0],) * 2, slope=1, color=MUTED, linewidth=1)
        for some, colour, label in ((~warned, EXACT, "trusts"), (warned, SAMPLED, "warns")):
            points = true.log_density[some], psis.elpd_i.values[some]
            axis.plot(*points, "o", color=colour, markersize=4, label=f"PSIS {label}")
        axis.set(title=f"leaving {unit} out", xlabel="true log score", ylabel="by PSIS")
    axes[0].legend()
    caption = (
        "Held-out log scores under a model with a mean for each group. PSIS follows the truth for "
        "single rows, and flatters the model for whole groups."
    )
    study.figure("scores", canvas, caption, opening=True)


if __name__ == "__main__":
    run_script(run)
