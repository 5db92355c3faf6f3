"""The number game.

Which other numbers go with 16? And with 16, 8, 2 and 64? A learner who assumes that examples are
drawn evenly from the concept prefers the smallest sets that hold them, and so learns from positive
examples alone. The exact posterior is a sum over all hypotheses; PyMC samples their index.
"""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

import twinbayes as tb
from twinbayes._cli import run_script
from twinbayes.analytic import number_game as game
from twinbayes.experiments._data import people
from twinbayes.experiments._data.ratings import read_ratings
from twinbayes.reports import EXACT, MUTED, SAMPLED, Study, figure
from twinbayes.values import Array

CLASSIC = [[16], [16, 8, 2, 64]]
FULL = [[60], [60, 80, 10, 30], [60, 52, 57, 55]]


class Play(NamedTuple):
    """One set of examples, solved both ways."""

    examples: Array
    prior: game.Hypotheses
    posterior: game.Hypotheses
    sampled: Array  # the share of PyMC's draws on each hypothesis

    def __str__(self) -> str:
        return people.braces(self.examples)


def run(study: Study, ratings: Path | None = None) -> None:
    rated = None if ratings is None else read_ratings(ratings)  # a bad file should fail at once
    one, four = (play(study, examples, "classic") for examples in CLASSIC)
    in_full_space = [play(study, examples, "full") for examples in FULL]
    prior_times_likelihood(study, one, four)
    mle_against_map(study, four)
    averaging(study, one, four)
    rules_and_intervals(study, in_full_space)
    if rated is not None:
        people.compare(study, rated)


def play(study: Study, examples: list[int], space: str) -> Play:
    case = tb.cases.number_game(examples, space=space)
    title = f"{people.braces(examples)}, {space} space"
    draws = study.check(title, case, brief=examples != CLASSIC[0]).draws["h"].ravel()
    shares = np.bincount(draws, minlength=len(case.labels["h"])) / draws.size
    return Play(case.data["examples"], case.data["prior"], case.exact.posterior, shares)


def prior_times_likelihood(study: Study, one: Play, four: Play) -> None:
    study.section("Prior, likelihood and posterior")
    names = one.prior.names
    canvas, axes = figure(columns=5, height=6.2, sharey=True)
    axes[0].barh(names, one.prior.probabilities, color=MUTED)
    axes[0].set(title="prior", ylim=(len(names) - 0.5, -0.5))
    for each, (left, right) in zip((one, four), (axes[1:3], axes[3:]), strict=True):
        left.barh(names, np.exp(game.log_likelihood(each.prior, each.examples)), color=MUTED)
        left.set(title=f"likelihood of\n{each}")
        left.locator_params(axis="x", nbins=2)
        right.barh(names, each.posterior.probabilities, color=EXACT, label="exact")
        visited = np.flatnonzero(each.sampled)
        right.plot(each.sampled[visited], visited, "o", c=SAMPLED, ms=4, label="PyMC")
        right.set(title=f"posterior after\n{each}")
    axes[-1].legend(loc="upper right")
    study.figure("posterior", canvas, f"All {len(names)} hypotheses of the classic space.")

    logs = dict(zip(names, game.log_likelihood(four.prior, four.examples), strict=True))
    ratio = np.exp(logs["powers of 2"] - logs["even"])
    study.claim(
        f"The size principle: {four} are all even and all powers of 2, but there are 50 of the one "
        f"and 6 of the other. The likelihood ratio is (50/6)⁴ = {ratio:.2f}, for powers of 2.",
        holds=np.isclose(ratio, (50 / 6) ** 4),
    )
    (first, doubtful), (then, sure) = (each.posterior.top(1).popitem() for each in (one, four))
    study.claim(
        f"One example leaves doubt: the best hypothesis, {first}, has probability {doubtful:.3f}. "
        f"Four all but settle it: {then} has {sure:.3f}.",
        holds=doubtful < 0.5 and sure > 0.95,
    )


def mle_against_map(study: Study, four: Play) -> None:
    study.section("MLE against MAP")
    rows = []
    for repeats in range(1, 9):
        exact = tb.cases.number_game(np.tile(four.examples, repeats)).exact
        assert exact.mle is not None
        assert exact.map is not None
        mle, best = (four.prior.names[each["h"]] for each in (exact.mle, exact.map))
        rows.append((4 * repeats, mle, best, exact.posterior.probabilities[exact.mle["h"]]))
    table = pd.DataFrame(rows, columns=["examples", "MLE", "MAP", "posterior of the MLE"])
    study.table(table, f"{four} again and again, and never 32", formats=".3f")
    start, agree = table.iloc[0], table[table["MLE"] == table["MAP"]]
    study.claim(
        f"Maximum likelihood overfits: it takes the smallest set that will do, “{start['MLE']}”. "
        f"The prior finds that unnatural, and the MAP is “{start['MAP']}”.",
        holds=start["MLE"] != start["MAP"],
    )
    study.claim(
        f"Enough data overrule the prior: from {agree['examples'].min()} examples without a 32, "
        "the MAP is the MLE.",
        holds=table.index[-1] in agree.index,
    )


def draw_predictives(study: Study, name: str, plays: list[Play], caption: str) -> None:
    canvas, axes = figure(rows=len(plays), figsize=(9, 1.8 * len(plays) + 0.4), sharex=True)
    for axis, each in zip(axes, plays, strict=True):
        averaged, plug_in = (game.predictive(each.posterior, plug_in=p) for p in (False, True))
        numbers, sampled = np.arange(averaged.size) + 1, each.sampled @ each.prior.members[:, 1:]
        axis.bar(numbers, averaged, color=EXACT, label="averaged (exact)")
        axis.plot(numbers, sampled, ".", c=SAMPLED, ms=4, label="from PyMC's draws")
        chosen = numbers[plug_in > 0]
        axis.plot(chosen, np.full(chosen.size, 1.1), "v", c="black", ms=4, label="in the MAP set")
        axis.set(title=str(each), ylim=(0, 1.18), xlim=(0, 101), ylabel="probability")
    axes[-1].set(xlabel="number", xticks=range(0, 101, 10))
    canvas.legend(*axes[0].get_legend_handles_labels(), loc="outside upper right", ncols=3)
    study.figure(name, canvas, caption, opening=name == "predictive")


def averaging(study: Study, one: Play, four: Play) -> None:
    study.section("Averaging against plugging in")
    caption = (
        "The probability that each number belongs to the concept, after one example and after "
        "four. The triangles mark the single most probable (MAP) set, of the classic 32."
    )
    draw_predictives(study, "predictive", [one, four], caption)
    before, after = (game.predictive(each.posterior).sum() for each in (one, four))
    first, then = (game.predictive(each.posterior, plug_in=True).sum() for each in (one, four))
    study.claim(
        f"The average over hypotheses starts broad and narrows: it expects {before:.1f} numbers in "
        f"the concept after one example, and {after:.1f} after four. The plug-in starts too narrow "
        f"and has to widen, from {first:.0f} to {then:.0f}.",
        holds=before > after and first < then,
    )


def rules_and_intervals(study: Study, plays: list[Play]) -> None:
    study.section("Rules and intervals")
    caption = f"Which numbers belong, in the full space of {len(plays[0].prior.names):,} sets."
    draw_predictives(study, "full-space", plays, caption)
    intervals = np.array([" to " in name for name in plays[0].prior.names])
    one, ruled, near = (each.posterior.probabilities[intervals].sum() for each in plays)
    study.claim(
        f"One model gives both rules and similarity. The intervals hold {one:.0%} of the posterior "
        f"after {plays[0]}, {ruled:.1%} after {plays[1]} and {near:.1%} after {plays[2]}.",
        holds=ruled < 0.01 < one < 0.99 < near,
    )


if __name__ == "__main__":
    run_script(run)
