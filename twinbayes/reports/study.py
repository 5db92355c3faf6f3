"""What an experiment writes its report with."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from twinbayes.cases.case import Case
from twinbayes.reports import blocks, style
from twinbayes.reports.document import Report, illustrated
from twinbayes.values import InputError
from twinbayes.verdict.result import Result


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

    def rng(self) -> np.random.Generator:
        """A new generator, independent of the earlier ones."""
        return np.random.default_rng(self._streams.spawn(1)[0])

    def check(self, title: str, case: Case, *, brief: bool = False, **options: Any) -> Result:
        """Run ``tb.check``. Unless ``brief``, the report ends with its tables and ArviZ plots."""
        from twinbayes.checks.checking import check

        if title in self._results:
            raise InputError(f"title {title!r} is taken; give each check its own.")
        self.progress(title)
        detailed = not (brief or self.draft)
        seed = int(np.random.SeedSequence([self.seed, len(self._results)]).generate_state(1)[0])
        options = {"seed": seed, "level": self.level, "smc": detailed} | options
        result = check(case, **options)
        if detailed:
            result, found = illustrated(result, stem=f"check-{len(self._results) + 1}-")
            self._details += [blocks.Heading(f"Check in full: {title}"), *found]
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

    def table(self, frame: pd.DataFrame, caption: str) -> None:
        """Add a table."""
        self._body.append(blocks.Tabular.of(frame, caption))

    def figure(self, name: str, canvas: Any, caption: str) -> None:
        """Add a Matplotlib figure, to be saved as ``name``.png."""
        taken = {block.file for block in self._body if isinstance(block, blocks.Figure)}
        if not re.fullmatch(r"(?!check-\d)\w[\w-]*", name, re.ASCII) or f"{name}.png" in taken:
            raise InputError(f"name is {name!r}; give a new one, of letters, digits and hyphens.")
        png = b"" if self.draft else style.as_png(canvas)
        self._body.append(blocks.Figure(f"{name}.png", caption, png))

    def report(self, title: str, lead: str = "") -> Report:
        """All that was collected."""
        body = self._body + self._details
        return Report.of_experiment(title, lead, self.seed, body, dict(self._results))
