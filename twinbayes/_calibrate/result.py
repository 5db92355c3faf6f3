"""What a calibration found."""

from collections import Counter
from dataclasses import asdict, dataclass, field
from typing import Any, Self

import numpy as np
import pandas as pd

from twinbayes._calibrate import report
from twinbayes._calibrate.ranks import (
    EARLY_SHARE,
    LOG_DENSITY_OF,
    LOG_LIKELIHOOD,
    departure,
    findable,
)
from twinbayes._calibrate.replication import ModelSettings, Replication
from twinbayes._calibrate.tally import SweepTally
from twinbayes._records import store
from twinbayes._records.blocks import Banner, Block, Tabular, Text
from twinbayes._records.record import Record
from twinbayes._records.strict_json import strict
from twinbayes._runtime.versions import versions
from twinbayes._verdict.outcome import Verdict
from twinbayes.values import Array

FORMAT_VERSION = 1
_FEWEST_REPLICATIONS = 20  # below this even a gross fault often passes
_MOST_UNMIXED = 0.1  # the share of fits with next to no effective draws that a pass allows
_SHOWN = 12
_OUTCOMES = {"sound": "pass", "unmixed": "inconclusive", "failed": "error"}


@dataclass(frozen=True, eq=False, repr=False)
class Calibration(Record):
    """The verdict on a model and a sampler together. Print it, or ``save`` it.

    Attributes
    ----------
    verdict, reason
        ``"fail"`` if the ranks are not uniform. Else ``"inconclusive"`` if a fit failed, if over a
        tenth hardly mixed, or if there were under 20. Else ``"pass"``, with the error that
        would have been found nine times in ten.
    p_value
        Corrected for the number of quantities and of looks. None if no fit succeeded.
    replications, planned
        How many were run, and how many were asked for.
    counts
        Of the fits that were ``"sound"``, that were ``"unmixed"``, and that ``"failed"``.
    ranks
        For each quantity, how often the truth had each rank from 0 to 99.
    table
        A row for each quantity, the least uniform first, with a p-value that is not corrected.
    """

    _KIND, _FORMAT_VERSION = "calibration", FORMAT_VERSION

    _tally: SweepTally
    p_value: float | None
    level: float
    planned: int
    settings: ModelSettings
    versions: dict[str, str] = field(default_factory=versions)

    @property
    def seed(self) -> int:
        return self.settings.seed

    @property
    def replications(self) -> int:
        return self._tally.counts.total()

    @property
    def counts(self) -> dict[str, int]:
        return {name: self._tally.counts[outcome] for name, outcome in _OUTCOMES.items()}

    @property
    def ranks(self) -> dict[str, Array]:
        return dict(self._tally.ranks)

    @property
    def verdict(self) -> Verdict:
        if self.p_value is not None and self.p_value < self.level:
            return "fail"
        return "inconclusive" if self._doubt() else "pass"

    @property
    def reason(self) -> str:
        fits = f"{self.replications:,} fits"
        if self.verdict == "inconclusive":
            return self._doubt()
        if self.verdict == "pass":
            return (
                f"In {fits} the true value of every parameter, and of the log likelihood, ranks "
                f"uniformly among the draws (p = {self.p_value:.2g}). {self._power()}"
            )
        _, quantity, aspect = departure(self.ranks)
        name, advice = (
            f"`{quantity}`",
            "Run tb.audit on the model; if it passes, suspect the sampler.",
        )
        if quantity == LOG_LIKELIHOOD or quantity.startswith(LOG_DENSITY_OF):
            name = f"the {quantity}"
            advice = (
                "The sampler may be ignoring some data, or a correlation. " * ("low" in aspect)
                + advice
            )
        stopped = f" The run stopped short of its {self.planned:,}." * (
            self.replications < self.planned
        )
        sentence = f"In {fits} the draws of {name} {aspect} (p = {self.p_value:.1g}).{stopped}"
        return f"{sentence} {advice} {self._failures()}".strip()

    @property
    def table(self) -> pd.DataFrame:
        each = [departure({name: counts}) for name, counts in self.ranks.items()]
        rows = [
            (x.quantity, x.p_value, x.aspect * (x.p_value * len(each) < self.level))
            for x in sorted(each)
        ]
        return pd.DataFrame(rows, columns=["quantity", "p_value", "draws"])

    def summary(self) -> dict[str, Any]:
        """Everything, as values that JSON can hold."""
        names = (
            "verdict",
            "reason",
            "p_value",
            "level",
            "replications",
            "planned",
            "counts",
            "ranks",
        )
        own = {name: getattr(self, name) for name in names}
        context = {"settings": asdict(self.settings), "versions": self.versions}
        return strict({"format_version": FORMAT_VERSION, **own, **context})

    def _contents(self) -> store.Contents:
        question = Text(
            "Does the sampler draw from this model's posterior? Parameters were drawn from the "
            f"prior and data from them, and {self.settings.sampler} fitted each data set. If it is "
            "right, the true values rank uniformly among its draws."
        )
        banner, *tables = self._blocks()
        blocks = [question, banner, *report.rank_figure(self._tally), *tables]
        examples = [asdict(x) for kept in self._tally.examples.values() for x in kept]
        header = {"title": "Simulation-based calibration", "seed": self.seed, "results": []}
        return store.Contents(header | self.summary() | strict({"examples": examples}), blocks)

    @classmethod
    def _restored(cls, saved: store.Saved) -> Self:
        header = saved.header
        tally = SweepTally(
            Counter({_OUTCOMES[name]: count for name, count in header["counts"].items()}),
            {quantity: np.array(counts) for quantity, counts in header["ranks"].items()},
        )
        for example in header["examples"]:
            tally.examples[example["outcome"]].append(Replication(**example))
        plain = {name: header[name] for name in ("p_value", "level", "planned", "versions")}
        return cls(tally, settings=ModelSettings(**header["settings"]), **plain)

    def _blocks(self) -> list[Block]:
        counts = [[name, f"{count:,}"] for name, count in self.counts.items()]
        blocks: list[Block] = [
            Banner(self.verdict, self.reason),
            Tabular("Fits", ["Fit", "Count"], counts),
        ]
        if self.ranks:
            caption = "Least uniform ranks"
            blocks.append(Tabular.of(self.table.head(_SHOWN), caption, formats=".2g"))
        return blocks + [report.examples_table(self._tally)] * bool(self._tally.examples)

    def _power(self) -> str:
        shift, width = findable(self.replications, len(self.ranks), self.level * (1 - EARLY_SHARE))
        if not width or shift == np.inf:
            return "At this level, so few fits would not have found even a gross error."
        return (
            f"Draws that are {shift:.2g} sd off, or {width:.2g} times as wide as they should be, "
            "would have been found; smaller errors need more fits."
        )

    def _failures(self) -> str:
        if not (failed := self.counts["failed"]):
            return ""
        first = self._tally.examples["error"][0]
        return f"{failed:,} of {self.replications:,} fits failed, the first with {first.reason}"

    def _doubt(self) -> str:
        if self.counts["failed"]:
            return self._failures()
        if self.counts["unmixed"] > _MOST_UNMIXED * self.replications:
            return (
                f"{self.counts['unmixed']:,} of {self.replications:,} fits have too few effective "
                "draws for their ranks to say much. Take more draws, or reparametrise the model."
            )
        if self.replications < _FEWEST_REPLICATIONS:
            return f"Too few replications to pass; run {_FEWEST_REPLICATIONS} or more."
        return ""
