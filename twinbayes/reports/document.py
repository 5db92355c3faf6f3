"""A whole report, before it is rendered.

Every report has one order: the question, the verdict and a picture; then the model; then the rest.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from twinbayes._check.report import findings, page
from twinbayes._check.result import Result
from twinbayes._records.blocks import Banner, Block, Claim, Figure, Heading, ModelStatement, Text
from twinbayes._records.glossary import explained
from twinbayes._runtime.versions import versions
from twinbayes._verdict.outcome import Verdict

_MOST_NAMED = 4  # checks that share a model

type Expected = Mapping[str, tuple[Verdict, ...]]


@dataclass(frozen=True)
class Document:
    """``blocks`` is the page below its title, and ``results`` the comparisons on it, by title.

    ``expected`` holds the verdicts that are right for the results that are not meant to pass.
    """

    title: str
    verdict: Verdict
    seed: int
    blocks: list[Block]
    results: dict[str, Result]
    versions: dict[str, str] = field(default_factory=versions)
    expected: Expected = field(default_factory=dict)

    @property
    def claims(self) -> list[Claim]:
        return [block for block in self.blocks if isinstance(block, Claim)]

    @property
    def as_expected(self) -> list[bool]:
        """For each result, whether it has the verdict that it should."""
        return _as_expected(self.results, self.expected)

    @classmethod
    def of(cls, result: Result, extra: Sequence[Block] = ()) -> Self:
        """The report of a single result, with any ``extra`` sections, such as predictions."""
        result, title, blocks = page.of_result(result, extra)
        return cls(title, result.verdict, result.seed, blocks, {title: result}, {**result.versions})

    @classmethod
    def of_experiment(
        cls,
        title: str,
        lead: str,
        seed: int,
        body: list[Block],
        results: dict[str, Result],
        *,
        opening: str | None = None,
        expected: Expected | None = None,
    ) -> Self:
        """An experiment's report. Its claims move to the top, wherever in the ``body`` they stand.

        So does one figure: that in the file ``opening``, or else the first.
        """
        claims = [block for block in body if isinstance(block, Claim)]
        figures = [block for block in body if isinstance(block, Figure)]
        picture = [figure for figure in figures if figure.file == opening] or figures[:1]
        rest = [block for block in body if not isinstance(block, Claim) and block not in picture]
        first = next((i for i, x in enumerate(rest) if not isinstance(x, Text)), len(rest))
        setting, sections = rest[:first], _without_empty_sections(rest[first:])
        if sections and not isinstance(sections[0], Heading):
            sections.insert(0, Heading("In detail"))
        expected = dict(expected or {})
        models = _kinds_of_model(results)
        banner, verdict = _overall(claims, results, expected)
        blocks = [
            *(Text(part, prose=True) for part in lead.split("\n\n") if part),
            banner,
            *picture,
            *setting,
            *page.section("What this run shows", claims),
            *page.section("The model", models[:1]),
            *page.section("The checks", [findings.overview(results, expected)] if results else []),
            *sections,
            *page.section(
                "The other models", [replace(model, folded=True) for model in models[1:]]
            ),
        ]
        return cls(title, verdict, seed, explained(blocks), results, expected=expected)


def _kinds_of_model(results: dict[str, Result]) -> list[ModelStatement]:
    """Each kind of model once. Those that differ only in their numbers are of one kind."""
    kinds: dict[object, tuple[ModelStatement, list[str]]] = {}
    for title, result in results.items():
        for model in page.models_of(result):
            shown = model.exposition
            wording = tuple(step.words for step in shown.model + shown.derivation)
            kind = (shown.source, wording) if shown.derivation else shown
            kinds.setdefault(kind, (model, []))[1].append(title)
    return [_titled(model, *titles) for model, titles in kinds.values()]


def _titled(model: ModelStatement, check: str, *alike: str) -> ModelStatement:
    others = "; ".join(alike) if len(alike) <= _MOST_NAMED else f"{len(alike)} more checks"
    also = f"With other numbers, it is also the model of: {others}." * bool(alike)
    title = f"{check}, {model.title.lower()}" if model.title else check
    return replace(model, title=title, lead=f"{model.lead} {also}".strip())


def _without_empty_sections(blocks: Sequence[Block]) -> list[Block]:
    """A section may have held only claims, or only the opening figure."""
    pairs = zip(blocks, [*blocks[1:], Heading("", level=1)], strict=False)
    return [
        block
        for block, after in pairs
        if not (
            isinstance(block, Heading) and isinstance(after, Heading) and after.level <= block.level
        )
    ]


def _as_expected(results: dict[str, Result], expected: Expected) -> list[bool]:
    return [result.verdict in expected.get(title, ["pass"]) for title, result in results.items()]


def _overall(
    claims: list[Claim], results: dict[str, Result], expected: Expected
) -> tuple[Banner, Verdict]:
    held, right = sum(claim.holds for claim in claims), _as_expected(results, expected)
    outcome = "have the verdict that they should" if expected else "pass"
    text = (
        f"{sum(right)} of {len(right)} checks of PyMC against the reference {outcome}. "
        * bool(results)
        + f"{held} of {len(claims)} claims hold." * bool(claims)
    ).strip()
    surprises = [item for item, fine in zip(results.items(), right, strict=True) if not fine]
    wrong = [item for item in surprises if item[1].verdict != "inconclusive"]
    verdict: Verdict = "pass"
    if wrong or held < len(claims):
        verdict = "fail"
    elif surprises or not text:
        verdict = "inconclusive"
    culprits = wrong if verdict == "fail" else surprises
    why = "".join(f" {title}: {result.reason}" for title, result in culprits[:1])
    return Banner(verdict, (text or "Nothing was checked.") + why), verdict
