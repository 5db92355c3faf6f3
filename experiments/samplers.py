"""Samplers, ranked by their true error.

Can a sampler look healthy and be wrong? The usual diagnostics say only whether chains agree with
each other. Here each sampler is held to the exact posterior, on easy cases and on hard ones. The
regressions are written as most people write them, without the twins' whitening.
"""

import time
from collections.abc import Mapping
from dataclasses import replace
from importlib.util import find_spec
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
from matplotlib.lines import Line2D

import twinbayes as tb
from twinbayes._cli import run_script
from twinbayes.experiments._data import datasets
from twinbayes.reports import MUTED, PALETTE, Study, figure
from twinbayes.sampling import Sampler
from twinbayes.values import Array

OURS = ["nutpie", "pymc", "metropolis", "slice", "smc", "advi", "fullrank_advi"]
COLLINEAR = "collinear columns"
MISLEADING = "looks healthy, is wrong"
MARKERS = {"pass": "o", "inconclusive": "^", "fail": "X"}


def run(study: Study, extra: Mapping[str, Sampler] | None = None) -> None:
    """``extra`` adds samplers of your own, each a function of a model."""
    cases = cases_of(study.rng())
    names = OURS + [name for name in ("numpyro", "blackjax") if find_spec(name)]
    if study.draft:
        cases, names = {COLLINEAR: cases[COLLINEAR]}, ["nutpie", "metropolis", "advi"]
    samplers: dict[str, str | Sampler] = {**{name: name for name in names}, **(extra or {})}
    study.check(f"nutpie on {COLLINEAR}, whitened", collinear(study.rng()), brief=True)

    rows, refusals = [], []
    for title, case in cases.items():
        for name, sampler in samplers.items():
            study.progress(f"{name} on {title}")
            try:
                rows.append({"case": title, "sampler": name} | measure(study, case, sampler))
            except tb.InputError as error:
                refusals.append({"case": title, "sampler": name, "reason": str(error)})
    runs = pd.DataFrame(rows)
    state_claims(study, runs)
    study.section("True error against time")
    study.text(
        "The error is the largest gap between an exact marginal CDF and that of the 4 × 1,000 "
        "draws; independent exact draws leave about 0.015 to 0.025. The seconds are CPU time, "
        "compiling included, so they depend on the machine and on its compile cache. ADVI "
        "takes 15,000 steps of Adam at a falling rate."
    )
    study.figure(
        "error-against-time",
        plot(runs),
        "Each sampler's true error against its time, on each case; lower left is better. The "
        "ringed runs look healthy and are wrong.",
    )
    study.table(formatted(runs), "Every run, the most accurate of each case first")
    if refusals:
        study.table(pd.DataFrame(refusals), "Cases that a sampler cannot take")


def cases_of(rng: np.random.Generator) -> dict[str, tb.Case]:
    X, y = datasets.diabetes()
    wide = rng.normal(size=(100, 50)) + rng.normal(size=(100, 1))
    return {
        "coin": tb.cases.coin(65, 35, prior=(2, 2)),
        "U-shaped Beta prior": tb.cases.coin(0, 1, prior=(0.2, 0.2)),
        "sparse Dirichlet": tb.cases.categorical([12, 0, 0, 3, 0, 1, 0, 0], prior=0.05),
        "number game": tb.cases.number_game([16]),
        "diabetes ridge": plain_ridge(np.asarray(X), np.asarray(y), prior_sd=20, noise_sd=54),
        COLLINEAR: plain_ridge(*twin_columns(rng), prior_sd=10, noise_sd=1),
        "50 columns": plain_ridge(wide, rng.normal(wide @ rng.normal(size=50)), 1, 1),
    }


def twin_columns(rng: np.random.Generator) -> tuple[Array, Array]:
    X = rng.normal(size=(50, 1)) + 0.02 * rng.normal(size=(50, 2))
    return X, rng.normal(X.sum(axis=1))


def collinear(rng: np.random.Generator) -> tb.Case:
    return tb.cases.ridge(*twin_columns(rng), prior_sd=10, noise_sd=1, intercept=None)


def plain_ridge(X: Array, y: Array, prior_sd: float, noise_sd: float) -> tb.Case:
    def build() -> pm.Model:
        with pm.Model() as model:
            w = pm.Normal("w", 0, prior_sd, shape=X.shape[1])
            pm.Normal("y", pm.Data("X", X) @ w, noise_sd, observed=pm.Data("target", y))
        return model

    case = tb.cases.ridge(X, y, prior_sd=prior_sd, noise_sd=noise_sd, intercept=None)
    return replace(case, build=build)


def measure(study: Study, case: tb.Case, sampler: str | Sampler) -> dict[str, Any]:
    # By name, "nutpie" would hand a discrete model on to the Gibbs sampler.
    function = tb.sampling.SAMPLERS[sampler] if isinstance(sampler, str) else sampler
    model, start = case.model, time.process_time()
    draws = tb.sampling.sample(model, function, seed=int(study.rng().integers(2**32)))
    seconds = time.process_time() - start
    result = tb.compare(case.exact, draws, level=study.level)
    health = result.diagnostics
    return {
        "error": largest_cdf_gap(case.exact, result),
        "seconds": seconds,
        "verdict": result.verdict,
        "ESS": health.ess,
        "R-hat": health.r_hat,
        "divergences": health.divergences,
        "note": MISLEADING if result.verdict == "fail" and not health.complaints else "",
    }


def largest_cdf_gap(reference: tb.Reference, result: tb.Result) -> float:
    gaps = []
    for name, marginal in reference.marginals.items():
        draws = np.sort(np.concatenate(list(result.draws[name])), axis=0)
        just_below = draws - 1 if hasattr(marginal, "pmf") else draws
        steps = np.linspace(0, 1, len(draws) + 1).reshape(-1, *[1] * (draws.ndim - 1))
        gaps += [
            np.max(steps[1:] - marginal.cdf(draws)),
            np.max(marginal.cdf(just_below) - steps[:-1]),
        ]
    return float(max(gaps))


def state_claims(study: Study, runs: pd.DataFrame) -> None:
    nutpie, misleading = runs[runs.sampler == "nutpie"], runs[runs.note == MISLEADING]
    study.claim(
        f"nutpie passes {(nutpie.verdict == 'pass').sum()} of its {len(nutpie)} cases, and is "
        "never wrong without a warning from its own diagnostics.",
        holds=not (nutpie.note == MISLEADING).any(),
    )
    study.claim(
        f"{len(misleading)} of {len(runs)} runs look healthy and are wrong (by "
        f"{', '.join(dict.fromkeys(misleading.sampler))}): only a reference shows it.",
        holds=len(misleading) > 0,
    )
    on_collinear = runs[runs.case == COLLINEAR].set_index("sampler")
    advi, metropolis = on_collinear.loc["advi"], on_collinear.loc["metropolis"]
    study.claim(
        f"On collinear columns mean-field ADVI has an R-hat of {advi['R-hat']:.3f} and an ESS of "
        f"{advi['ESS']:.0f}, yet a CDF is off by {advi['error']:.2f}.",
        holds=advi["note"] == MISLEADING,
    )
    study.claim(
        f"Metropolis does not pass there, but its ESS of {metropolis['ESS']:.0f} warns of it.",
        holds=metropolis["verdict"] != "pass" and metropolis["note"] != MISLEADING,
    )


def plot(runs: pd.DataFrame) -> Any:
    cases = list(dict.fromkeys(runs.case))
    palette = (*PALETTE, MUTED, "#8B4513", "#6A3D9A")
    colours = {
        name: palette[i % len(palette)] for i, name in enumerate(dict.fromkeys(runs.sampler))
    }
    canvas, grid = figure(len(cases) // 4 + 1, 4, height=2.7, sharex=True, sharey=True)
    axes = np.ravel(grid)
    for axis, title in zip(axes, cases, strict=False):
        for row in runs[runs.case == title].itertuples():
            axis.loglog(row.seconds, row.error, MARKERS[row.verdict], c=colours[row.sampler])
            if row.note:
                axis.loglog(row.seconds, row.error, "o", ms=13, mfc="none", mec="red")
        axis.set_title(title)
        axis.tick_params(labelbottom=True)
        axis.tick_params(which="minor", labelbottom=False)
    for axis in axes[len(cases) :]:
        axis.set_axis_off()
    keys = [Line2D([], [], c=c, marker="s", ls="", label=name) for name, c in colours.items()]
    keys += [Line2D([], [], c=MUTED, marker=m, ls="", label=name) for name, m in MARKERS.items()]
    axes[-1].legend(handles=keys, loc="center", fontsize=8)
    canvas.supxlabel("seconds", fontsize=9)
    canvas.supylabel("largest error of a CDF", fontsize=9)
    return canvas


def formatted(runs: pd.DataFrame) -> pd.DataFrame:
    ranked = pd.concat(group.sort_values("error") for _, group in runs.groupby("case", sort=False))
    forms = {"error": "{:.3f}", "seconds": "{:.2f}", "ESS": "{:.0f}", "R-hat": "{:.3f}"}
    return ranked.assign(
        **{column: ranked[column].map(form.format) for column, form in forms.items()}
    )


if __name__ == "__main__":
    run_script(run)
