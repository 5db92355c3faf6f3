"""What an experiment writes its report with."""

import re
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from twinbayes._check.report.page import illustrated, with_own_formulas
from twinbayes._check.result import Result
from twinbayes._records import blocks, style
from twinbayes._verdict.outcome import Verdict
from twinbayes.cases.case import Case
from twinbayes.reports.document import Document
from twinbayes.values import InputError

if TYPE_CHECKING:
    import pymc as pm


class Study:
    """Collects an experiment's checks, claims, tables and figures, in the order of the page.

    Parameters
    ----------
    seed
        Every random number of the experiment comes from it.
    level
        Of each check. An experiment makes many, so it is stricter than ``tb.check``'s default.
    draft
        Skip what has no say in a verdict or a claim: the SMC estimates and the images.
    progress
        Called with a few words on each step as it starts.
    """

    def __init__(
        self,
        seed: int = 1,
        *,
        level: float = 1e-3,
        draft: bool = False,
        progress: Callable[[str], None] = lambda step: None,
    ) -> None:
        self.seed, self.level, self.draft, self.progress = seed, level, draft, progress
        self._streams = np.random.SeedSequence(seed)
        self._body: list[blocks.Block] = []
        self._details: list[blocks.Block] = []
        self._results: dict[str, Result] = {}
        self._expected: dict[str, tuple[Verdict, ...]] = {}
        self._opening: str | None = None

    def rng(self) -> np.random.Generator:
        """A new generator, independent of the earlier ones."""
        return np.random.default_rng(self._streams.spawn(1)[0])

    def check(
        self,
        title: str,
        case: "Case | pm.Model",
        *,
        brief: bool = False,
        expect: Verdict | tuple[Verdict, ...] = "pass",
        **options: Any,
    ) -> Result:
        """Run ``tb.check``, and add its result to the report.

        Parameters
        ----------
        title
            The check's name in the report.
        case, **options
            As for ``tb.check``.
        brief
            Give it one row of a table. Otherwise the report ends with its tables and plots.
        expect
            The verdict that it should get, or several. Any other counts against the report.
        """
        from twinbayes._check.checking import check  # PyMC is slow to import

        if title in self._results:
            raise InputError(f"title {title!r} is taken; give each check its own.")
        verdicts = (expect,) if isinstance(expect, str) else tuple(expect)
        if not verdicts or not set(verdicts) <= {"pass", "fail", "inconclusive"}:
            raise InputError(f'expect is {expect!r}; give "pass", "fail" or "inconclusive".')
        if verdicts != ("pass",):
            self._expected[title] = verdicts
        self.progress(title)
        detailed = not (brief or self.draft)
        seed = int(np.random.SeedSequence([self.seed, len(self._results)]).generate_state(1)[0])
        smc = detailed and isinstance(case, Case) and not case.improper and "idata" not in options
        options = {"seed": seed, "level": self.level, "smc": smc} | options
        result = check(case, **options)
        if not self.draft:
            result = with_own_formulas(result)
        if detailed:
            result, page = illustrated(result, stem=f"check-{len(self._results) + 1}-")
            self._details += [blocks.Heading(f"Check in full: {title}"), *page.in_order()]
        self._results[title] = result
        return result

    def section(self, title: str) -> None:
        """Start a section."""
        self.progress(title)
        self._body.append(blocks.Heading(title))

    def text(self, prose: str) -> None:
        """Add a paragraph. Backticks mark code."""
        self._body.append(blocks.Text(prose, prose=True))

    def claim(self, prose: str, *, holds: Any) -> None:
        """State a finding, and whether this run bears it out. If not, it fails the report."""
        self._body.append(blocks.Claim(prose, bool(holds)))

    def table(
        self,
        frame: pd.DataFrame,
        caption: str,
        *,
        errors: Mapping[str, Any] | None = None,
        formats: Mapping[str, str] | str | None = None,
    ) -> None:
        """Add a table. The page shows rounded numbers, and ``summary.json`` keeps them whole.

        Parameters
        ----------
        frame, caption
            The index is shown unless it merely counts the rows.
        errors
            For each column of estimates, its standard errors, or the name of the column that holds
            them. The estimates are rounded to the second digit of their errors.
        formats
            A format such as ``".3f"``, for all other columns of floats or by column. The default
            is six significant digits.
        """
        self._body.append(blocks.Tabular.of(frame, caption, errors, formats))

    def figure(self, name: str, canvas: Any, caption: str, *, opening: bool = False) -> None:
        """Add a Matplotlib figure, to be saved as ``name``.png.

        One figure opens the report, under the verdict, so its caption must stand alone. That is the
        first, unless another is marked as ``opening``.
        """
        taken = {block.file for block in self._body if isinstance(block, blocks.Figure)}
        if not re.fullmatch(r"(?!check-\d)\w[\w-]*", name, re.ASCII) or f"{name}.png" in taken:
            raise InputError(f"name is {name!r}; give a new one, of letters, digits and hyphens.")
        png = b"" if self.draft else style.as_png(canvas)
        self._body.append(blocks.Figure(f"{name}.png", caption, png))
        if opening:
            self._opening = f"{name}.png"

    def report(self, title: str, lead: str = "") -> Document:
        """All that was collected."""
        body = self._body + self._details
        results = dict(self._results)
        return Document.of_experiment(
            title, lead, self.seed, body, results, opening=self._opening, expected=self._expected
        )
