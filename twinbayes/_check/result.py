"""What a comparison found."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import pandas as pd
import xarray as xr

from twinbayes._check.report import findings, order, page, summary
from twinbayes._records import store
from twinbayes._records.blocks import Block
from twinbayes._records.record import Record
from twinbayes._verdict.chains import Diagnostics
from twinbayes._verdict.outcome import Check, Source, Verdict
from twinbayes._verdict.table import TableRow
from twinbayes._verdict.variables import Labels
from twinbayes.values import Array, Estimate, Reference
from twinbayes.values.draws import arrays
from twinbayes.values.exposition import Exposition

if TYPE_CHECKING:
    from twinbayes._pymc import Density


@dataclass(frozen=True, eq=False, repr=False)
class Result(Record):
    """The verdict on one set of draws, with everything behind it. Print it, or ``save`` it.

    Attributes
    ----------
    verdict, reason
        ``"pass"``, ``"fail"`` or ``"inconclusive"``, and why, with what to try.
    source
        Where the truth came from: a ``"twin"``, or the model's own ``"density"``, against which a
        wrong model cannot be found. None if there was no reference.
    reference
        What the draws were held to; its ``to_datatree()`` gives right draws. None if there was no
        reference. A saved result keeps one from the model's density, but not a twin's.
    worst
        The elements that are furthest off, as ``table`` names them, worst first.
    leading, repeated
        The variables that the report opens with, and those that it leaves out since others repeat
        them: for Bambi, the population-level parameters and the offsets.
    checks
        ``"identity"``, ``"posterior"`` and ``"evidence"``, each with its outcome and p-value.
    diagnostics
        The worst ESS and R-hat, and the number of divergences.
    idata
        The draws, as an ArviZ DataTree.
    log_evidence, exact_log_evidence, smc_log_evidence
        Estimated from the draws, the reference's, and PyMC's SMC. None where not computed.
    level, seed, sampler, versions
        What it takes to repeat the run.
    """

    _KIND, _FORMAT_VERSION = "result", summary.FORMAT_VERSION

    verdict: Verdict
    reason: str
    checks: Mapping[str, Check]
    diagnostics: Diagnostics
    rows: tuple[TableRow, ...]
    idata: xr.DataTree
    level: float
    seed: int
    sampler: str
    versions: Mapping[str, str]
    variables: tuple[str, ...]
    log_evidence: Estimate | None = None
    exact_log_evidence: Estimate | None = None
    smc_log_evidence: Estimate | None = None
    name: str = "draws"
    description: str = ""
    labels: Labels = field(default_factory=dict)
    source: Source | None = None
    worst: tuple[str, ...] = ()
    exposition: Exposition | None = None
    reference: Reference | None = None
    leading: tuple[str, ...] = ()
    repeated: tuple[str, ...] = ()
    # What a report takes its predictive draws from. A loaded result finds them in its idata.
    _density: "Density | None" = None

    @property
    def draws(self) -> dict[str, Array]:
        """The posterior draws as arrays of shape (chain, draw, ...)."""
        return arrays(self.idata)

    @property
    def table(self) -> pd.DataFrame:
        """Exact against sampled values; ``z`` is the difference in standard errors."""
        return pd.DataFrame(self.rows, columns=TableRow._fields)

    def summary(self) -> dict[str, Any]:
        """Everything but the draws, as it stands in ``summary.json``."""
        return summary.encode_result(self)

    def save(
        self, folder: str | PathLike[str], var_names: str | Iterable[str] | None = None
    ) -> Path:
        """Write the report into ``folder``, with ``summary.json``, the draws and the reference.

        Parameters
        ----------
        folder
            It is made if need be. A report that is there is replaced, and no other file is touched.
        var_names
            The variables, or single elements, that the report leads with. By default they are the
            population-level parameters. The worst of the rest follow.
        """
        leading = self.leading if var_names is None else order.checked_names(self, var_names)
        return self._write(folder, replace(self, leading=leading)._contents())

    @classmethod
    def load(cls, path: str | PathLike[str], title: str | None = None) -> Self:
        """Open a saved result, with its draws. ``title`` picks one of an experiment's results."""
        return cls._read(path, title=title)

    def _blocks(self) -> list[Block]:
        return findings.findings(self, order.AT_A_GLANCE)

    def _contents(self) -> store.Contents:
        result, title, blocks = page.of_result(self)
        heading = title, self.verdict, self.seed, self.versions
        contents = summary.contents(*heading, blocks, {title: result}, {})
        return summary.with_reference(contents, self.reference)

    @classmethod
    def _restored(cls, saved: store.Saved, title: str | None = None) -> Self:
        return summary.restored(cls, saved, title)
