"""A whole report, before it is rendered."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from twinbayes.reports import findings
from twinbayes.reports.blocks import Banner, Block, Claim, Heading, Text
from twinbayes.runtime.versions import versions
from twinbayes.verdict.outcome import Verdict
from twinbayes.verdict.result import Result

_MOST_ROWS = 200


@dataclass(frozen=True)
class Report:
    """``blocks`` is the page below its title, and ``results`` the comparisons on it, by title."""

    title: str
    verdict: Verdict
    seed: int
    blocks: list[Block]
    results: dict[str, Result]
    versions: dict[str, str] = field(default_factory=versions)

    @property
    def claims(self) -> list[Claim]:
        return [block for block in self.blocks if isinstance(block, Claim)]

    @classmethod
    def of(cls, result: Result, extra: Sequence[Block] = ()) -> Self:
        """The report of a single result, with any ``extra`` sections, such as predictions."""
        result, blocks = illustrated(result, stem="")
        blocks += extra
        title = f"Check of {result.name}"
        return cls(title, result.verdict, result.seed, blocks, {title: result}, {**result.versions})

    @classmethod
    def of_experiment(
        cls, title: str, lead: str, seed: int, body: list[Block], results: dict[str, Result]
    ) -> Self:
        """An experiment's report: the verdict and the claims first, then its own sections."""
        claims = [block for block in body if isinstance(block, Claim)]
        banner, verdict = _overall(claims, results)
        blocks: list[Block] = [
            banner,
            *(Text(part, prose=True) for part in lead.split("\n\n") if part),
        ]
        if claims:
            blocks += [Heading("What this run shows"), *claims]
        if results:
            blocks.append(findings.overview(results))
        blocks += [block for block in body if not isinstance(block, Claim)]
        return cls(title, verdict, seed, blocks, results)


def illustrated(result: Result, stem: str) -> tuple[Result, list[Block]]:
    """The result with its overlays, and its findings with their figures."""
    # Imported here so that reading a saved report does not wait for Matplotlib.
    from twinbayes.reports.overlays import with_overlays
    from twinbayes.reports.plots import result_figures

    tree = with_overlays(result)
    blocks = [*findings.findings(result, _MOST_ROWS), *result_figures(result, tree, stem)]
    return replace(result, idata=tree), blocks


def _overall(claims: list[Claim], results: dict[str, Result]) -> tuple[Banner, Verdict]:
    held = sum(claim.holds for claim in claims)
    passed = sum(result.verdict == "pass" for result in results.values())
    text = (
        f"{passed} of {len(results)} checks of PyMC against the reference pass. " * bool(results)
        + f"{held} of {len(claims)} claims hold." * bool(claims)
    ).strip()
    verdicts = {result.verdict for result in results.values()}
    verdict: Verdict = "pass"
    if "fail" in verdicts or held < len(claims):
        verdict = "fail"
    elif "inconclusive" in verdicts or not text:
        verdict = "inconclusive"
    culprit = next((item for item in results.items() if item[1].verdict == verdict != "pass"), None)
    why = f" {culprit[0]}: {culprit[1].reason}" if culprit else ""
    return Banner(verdict, (text or "Nothing was checked.") + why), verdict
