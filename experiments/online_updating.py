"""Online updating.

Can today's posterior be tomorrow's prior, with nothing lost? In a conjugate family the data can be
thrown away once they are counted: batch by batch, in any order, they give the posterior and the
evidence of one update.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import twinbayes as tb
from twinbayes._cli import run_script
from twinbayes.experiments._data import classic_data as data
from twinbayes.experiments._data.datasets import diabetes
from twinbayes.reports import EXACT, MUTED, SAMPLED, Study, figure
from twinbayes.values import Array

BATCHES = 4


class Stream(NamedTuple):
    """Observations, the function that makes a case of some of them, and its first prior."""

    observations: Array
    case: Callable[..., tb.Case]
    first_prior: dict[str, Any]

    def at_once(self) -> tb.Case:
        return self.case(self.observations, **self.first_prior)

    def online(self, batches: list[Array]) -> list[tb.Case]:
        cases = [self.case(batches[0], **self.first_prior)]
        for batch in batches[1:]:
            cases.append(self.case(batch, prior=cases[-1].exact.posterior))
        return cases


def run(study: Study) -> None:
    every = streams()
    coin_in_batches(study, every["coin"])
    every_family(study, every)
    ridge_in_chunks(study, every["ridge, known noise"])


def coin(tosses: Array, **prior: Any) -> tb.Case:
    return tb.cases.coin(int(tosses.sum()), int((1 - tosses).sum()), sequence=True, **prior)


def categorical(values: Array, **prior: Any) -> tb.Case:
    return tb.cases.categorical(np.bincount(values, minlength=6), sequence=True, **prior)


def ridge(rows: Array, **prior: Any) -> tb.Case:
    return tb.cases.ridge(rows[:, :-1], rows[:, -1], **prior)


def streams() -> dict[str, Stream]:
    cases, sepals, patients = tb.cases, data.sepals().to_numpy(), np.column_stack(diabetes())
    wishart = {"nu": 2.5, "scale": 3.0}
    return {
        "coin": Stream(np.repeat([1, 0], [65, 35]), coin, {"prior": (1, 1)}),
        "categorical": Stream(data.HORSE_KICKS, categorical, {"prior": 0.5}),
        "Poisson": Stream(data.HORSE_KICKS, cases.poisson, {"prior": (1, 1)}),
        "number game": Stream(np.array([16, 8, 2, 64]), cases.number_game, {"space": "full"}),
        "normal mean": Stream(
            sepals, partial(cases.normal_mean, cov=0.1), {"prior_mean": 4, "prior_cov": 1}
        ),
        "normal precision": Stream(sepals, partial(cases.normal_precision, mean=[5, 3.4]), wishart),
        "Normal-Wishart": Stream(
            sepals, cases.normal_wishart, {"prior_mean": 4, "kappa": 0.5} | wishart
        ),
        "waiting times": Stream(
            data.FAILURES,
            partial(cases.exponential_family, family=data.WAITING_TIMES),
            {"prior": (-100, 1)},
        ),
        "ridge, known noise": Stream(patients, ridge, {"prior_sd": 20, "noise_sd": 54}),
        "ridge, unknown noise": Stream(
            patients, ridge, {"prior_sd": 0.4, "noise_prior": (2, 3000)}
        ),
    }


def log_evidences(cases: list[tb.Case]) -> Array:
    return np.array([case.exact.log_evidence.value for case in cases])


def coin_in_batches(study: Study, stream: Stream) -> None:
    study.section("A coin, batch by batch")
    batches = np.split(study.rng().permutation(stream.observations), BATCHES)
    cases, whole = stream.online(batches), stream.at_once().exact
    results = [
        study.check(f"Coin, batch {i + 1}", case, brief=i < BATCHES - 1)
        for i, case in enumerate(cases)
    ]
    canvas, axes = figure(columns=BATCHES, height=2.6, sharex=True, sharey=True)
    theta = np.linspace(0.25, 1, 300)
    for axis, case, result in zip(axes, cases, results, strict=True):
        prior, posterior = (
            np.exp(tb.analytic.coin.log_density(each, {"theta": theta}))
            for each in (case.data["prior"], case.exact.posterior)
        )
        draws = result.draws["theta"].ravel()
        axis.hist(draws, 30, density=True, color=SAMPLED, alpha=0.45, label="PyMC's draws")
        axis.plot(theta, posterior, c=EXACT, label="exact posterior")
        axis.plot(theta, prior, ":", c=MUTED, label="prior")
        axis.set(title="{heads} heads, {tails} tails".format(**case.data), xlabel="θ")
    canvas.legend(*axes[0].get_legend_handles_labels(), loc="outside upper right", ncols=3)
    study.figure(
        "coin",
        canvas,
        "A coin's tosses in four batches. Each panel's prior is the posterior of the one before.",
    )

    last = cases[-1].exact.posterior
    study.claim(
        f"{BATCHES} batches end at Beta({last.a:g}, {last.b:g}), as one update on them all does.",
        holds=last == whole.posterior,
    )
    estimates = [result.log_evidence for result in results if result.log_evidence]
    sampled = tb.Estimate(
        sum(e.value for e in estimates), np.hypot.reduce([e.se for e in estimates])
    )
    study.claim(
        f"The log evidences of the batches add up to that of the whole sequence, "
        f"{whole.log_evidence.value:.6f}. From PyMC's draws the sum is {sampled.with_error()}.",
        holds=np.isclose(log_evidences(cases).sum(), whole.log_evidence.value, rtol=1e-12)
        and all(result.checks["evidence"].outcome == "pass" for result in results),
    )


def every_family(study: Study, every: dict[str, Stream]) -> None:
    study.section("Every family, in a random order and a random split")
    rng, rows = study.rng(), []
    for name, stream in every.items():
        shuffled = rng.permutation(stream.observations)
        cuts = np.sort(rng.choice(np.arange(1, len(shuffled)), BATCHES - 1, replace=False))
        cases, whole = stream.online(np.split(shuffled, cuts)), stream.at_once().exact
        total, at_once = log_evidences(cases).sum(), whole.log_evidence.value
        sizes = " + ".join(map(str, np.diff([0, *cuts, len(shuffled)])))
        gaps = abs(total - at_once), density_gap(cases[-1].exact, whole, rng)
        rows.append((name, sizes, total, at_once, *gaps))
    columns = ["family", "batches", "summed", "at once", "gap in evidence", "gap in posterior"]
    table = pd.DataFrame(rows, columns=columns)
    worst = table[columns[-2:]].max()
    formats = dict(zip(columns[2:], [".6f", ".6f", ".0e", ".0e"], strict=True))
    caption = "Log evidences, and the largest gap between the log posterior densities"
    study.table(table, caption, formats=formats)
    study.claim(
        f"In all {len(table)} models the online posterior is the batch posterior, to "
        f"{worst.iloc[1]:.0e} in log density, and the evidences add up, to {worst.iloc[0]:.0e}.",
        holds=worst.max() < 1e-8,
    )


def density_gap(one: tb.Reference, other: tb.Reference, rng: np.random.Generator) -> float:
    assert one.log_density is not None
    assert other.log_density is not None
    points = other.draw(100, rng)
    return float(np.abs(one.log_density(points) - other.log_density(points)).max())


def ridge_in_chunks(study: Study, stream: Stream) -> None:
    study.section("Ridge, a chunk of rows at a time")
    chunks, names = np.array_split(stream.observations, 26), list(diabetes()[0])
    cases, seen = stream.online(chunks), np.cumsum([len(chunk) for chunk in chunks])
    result = study.check("Ridge, last chunk", cases[-1], brief=True)
    means = np.array([case.exact.mean["w"] for case in cases])
    low, high = np.stack([case.exact.interval(0.9)["w"] for case in cases], axis=1)
    canvas, axes = figure(columns=3, height=2.8, sharey=True)
    for axis, name in zip(axes, ["bmi", "sex", "age"], strict=True):
        j = names.index(name)
        axis.fill_between(seen, low[:, j], high[:, j], color=EXACT, alpha=0.2, lw=0)
        axis.plot(seen, means[:, j], c=EXACT, label="exact mean and 90% interval")
        ends = np.quantile(result.draws["w"][..., j], [0.05, 0.5, 0.95])
        axis.plot([seen[-1]] * 3, ends, "o", c=SAMPLED, ms=4, label="PyMC's 5, 50 and 95% points")
        axis.set(title=f"coefficient of {name}", xlabel="patients seen")
    canvas.legend(*axes[0].get_legend_handles_labels(), loc="outside upper right", ncols=2)
    study.figure("ridge", canvas, f"The diabetes data, {len(chunks[0])} rows at a time.")

    first, last = (case.exact.posterior for case in (cases[0], cases[-1]))
    study.claim(
        f"The posterior is {last.mean.size + last.root.size} numbers after {seen[0]} rows and "
        f"after {seen[-1]}: memory does not grow with the rows.",
        holds=(first.mean.shape, first.root.shape) == (last.mean.shape, last.root.shape),
    )
    study.claim(
        f"PyMC, given only the last {len(chunks[-1])} rows and the posterior before them as its "
        f"prior, samples the posterior of all {seen[-1]}.",
        holds=tb.compare(stream.at_once().exact, result.idata, level=study.level).verdict == "pass",
    )


if __name__ == "__main__":
    run_script(run)
