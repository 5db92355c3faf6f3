"""A sweep's report: the rates of each verdict, and the ranks."""

from typing import Any

import numpy as np
import xarray as xr

from twinbayes._calibrate.ranks import RANKS, departure
from twinbayes._calibrate.replication import OUTCOMES, FamilySettings
from twinbayes._calibrate.tally import SweepTally
from twinbayes._records import style
from twinbayes._records.blocks import Block, Claim, Figure, Heading, Tabular
from twinbayes._runtime.quiet import quiet
from twinbayes.reports.document import Document

_MOST_INCONCLUSIVE = 0.05
_ALARM = 1e-3  # a sweep is called off target only on evidence this strong
_FEWEST_PLOTTED, _MOST_PLOTTED = 10, 2000  # ranks
_MOST_PANELS = 12


def sweep_report(settings: FamilySettings, tally: SweepTally) -> Document:
    """Its verdict is fail if a rate is too high beyond doubt, or the ranks are not uniform."""
    total = tally.counts.total()
    lead = (
        f"{total:,} times, parameters were drawn from the prior and data from them, and `tb.check` "
        f"judged the twins at level {settings.level:g} ({settings.sampler}, 4 chains of "
        f"{settings.draws:,} draws). The twins are right, so every fail is a false alarm."
    )
    body: list[Block] = [
        _rate_claim(tally, "fail", settings.level),
        _rate_claim(tally, "inconclusive", _MOST_INCONCLUSIVE),
        Claim(f"{tally.counts['error']} replications raised an error.", not tally.counts["error"]),
        rates_table(tally),
    ]
    if tally.ranks:
        p_value = departure(tally.ranks).p_value
        claim = f"The ranks of the true values among the draws are uniform (p = {p_value:.2g})."
        body += [Claim(claim, p_value > _ALARM), Heading("Simulation-based calibration")]
        body += rank_figure(tally)
    if tally.examples:
        body += [Heading("Replications that did not pass"), examples_table(tally)]
    return Document.of_experiment(f"Calibration: {settings.family}", lead, settings.seed, body, {})


def rates_table(tally: SweepTally) -> Tabular:
    """Each outcome's rate, with its interval."""
    rows = [
        [outcome, str(tally.counts[outcome]), *rate_cells(tally, outcome)] for outcome in OUTCOMES
    ]
    return Tabular("Outcomes", ["Outcome", "Count", "Rate", "95% interval"], rows)


def rate_cells(tally: SweepTally, outcome: str) -> tuple[str, str]:
    """A rate and its interval, as text."""
    low, high = tally.interval(outcome)
    return f"{tally.counts[outcome] / tally.counts.total():.1%}", f"{low:.1%} to {high:.1%}"


def examples_table(tally: SweepTally) -> Tabular:
    """Why replications did not pass."""
    shown = [r for outcome in reversed(OUTCOMES) for r in tally.examples.get(outcome, [])]
    rows = [[str(r.index), r.outcome, r.reason] for r in shown]
    caption = "The first of each kind; the checkpoint file has them all"
    return Tabular(caption, ["Replication", "Outcome", "Reason"], rows)


def _rate_claim(tally: SweepTally, outcome: str, most: float) -> Claim:
    rate, interval = rate_cells(tally, outcome)
    text = f"The rate of `{outcome}` is {rate} ({interval}), in keeping with {most:.1%} at most."
    return Claim(text, tally.interval(outcome, 1 - 2 * _ALARM)[0] <= most)


def rank_figure(tally: SweepTally) -> list[Figure]:
    """The ranks of the least uniform quantities; nothing if there are too few to plot."""
    import arviz as az
    import matplotlib.pyplot as plt

    ranked = min((int(counts.sum()) for counts in tally.ranks.values()), default=0)
    if ranked < _FEWEST_PLOTTED:
        return []
    rng, size = np.random.default_rng(0), min(ranked, _MOST_PLOTTED)
    uniform: dict[str, Any] = {}
    worst = sorted(tally.ranks, key=lambda name: departure({name: tally.ranks[name]}))
    for quantity in sorted(worst[:_MOST_PANELS]):
        counts = tally.ranks[quantity]
        ranks = np.repeat(np.arange(RANKS), rng.multivariate_hypergeometric(counts, size))
        uniform[quantity] = (["chain", "draw"], [(ranks + rng.random(size)) / RANKS])
    columns = min(3, len(uniform))
    with quiet(), style.styled():
        plots = az.plot_ecdf_pit(
            xr.DataTree.from_dict({"prior_sbc": xr.Dataset(uniform)}),
            backend="matplotlib",
            col_wrap=columns,
            figure_kwargs={"figsize": (9, 2.4 * np.ceil(len(uniform) / columns))},
        )
        canvas = plots.get_viz("figure")
        png = style.as_png(canvas)
        plt.close(canvas)
    caption = f"The ECDF of {size:,} ranks of the truth, less the uniform one. Flat is right."
    return [Figure("ranks.png", caption, png)]
