"""The page of one result: the question, the verdict and a picture; the model; then the rest."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from twinbayes._check.report import findings
from twinbayes._records.blocks import Block, Figure, Heading, ModelStatement, Text
from twinbayes._records.glossary import explained
from twinbayes.values.exposition import Exposition

if TYPE_CHECKING:
    from twinbayes._check.result import Result

_MOST_ELEMENTS = 100  # in a table, most of them folded away; summary.json has them all


class Sections(NamedTuple):
    """What a page shows of one result."""

    question: Text
    verdict: list[Block]
    pictures: list[Figure]  # the reference over the draws
    tables: list[Block]
    plots: list[Figure]  # of the chains, and of the predictions

    def in_order(self) -> list[Block]:
        """As one section of a longer report."""
        return [self.question, *self.verdict, *self.pictures, *self.tables, *self.plots]


def of_result(result: "Result", extra: Sequence[Block] = ()) -> tuple["Result", str, list[Block]]:
    """The result with its overlays, its title, and its page with any ``extra`` sections."""
    result, parts = illustrated(with_own_formulas(result), stem="")
    blocks = [
        parts.question,
        *parts.verdict,
        *parts.pictures,
        *section("The model", models_of(result)),
        *extra,
        *section("The numbers", parts.tables),
        *section("The chains and the data", parts.plots),
    ]
    return result, f"Check of {result.name}", explained(blocks)


def illustrated(result: "Result", stem: str) -> tuple["Result", Sections]:
    """The result with its overlays, and its findings with their figures."""
    # Imported here so that reading a saved report does not wait for Matplotlib.
    from twinbayes._check.report.overlays import with_overlays
    from twinbayes._check.report.plots import result_figures

    tree = with_overlays(result)
    pictures, plots = result_figures(result, tree, stem)
    question = Text(f"{findings.question(result)} {result.description}".strip())
    tables = findings.details(result, _MOST_ELEMENTS)
    return replace(result, idata=tree), Sections(
        question, findings.verdict(result), pictures, tables, plots
    )


def with_own_formulas(result: "Result") -> "Result":
    """If the model that was sampled is no family's twin, its own formulas join the result."""
    known = result.exposition or Exposition(())
    if result._density is None or known.source or known.sampled:
        return result
    if known.printed and not result._density.model.potentials:  # Bambi prints all but those
        return result
    # A loaded result does not wait for PyMC.
    from twinbayes._check.report.formulas import formulas_of

    return replace(result, exposition=replace(known, sampled=formulas_of(result._density.model)))


def models_of(result: "Result") -> list[ModelStatement]:
    """The model that was sampled, and the reference's if that is another."""
    known = result.exposition or Exposition(())
    lead = "These formulas are read off the PyMC model."
    if any(re.search(r"\bf\(", step.formula) for step in known.sampled):
        lead += " Each f(…) stands for a function that is not written out."
    own = ModelStatement("", Exposition(known.sampled), lead)
    if known.printed:
        printed = ModelStatement("", Exposition((), printed=known.printed))
        return [
            printed,
            *[replace(own, title="In full, with its Potentials")] * bool(known.sampled),
        ]
    if known.model and known.sampled:
        return [replace(own, title="As sampled"), ModelStatement("As the reference has it", known)]
    return [ModelStatement("", known)] if known.model else [own] * bool(known.sampled)


def section(title: str, blocks: Sequence[Block]) -> list[Block]:
    """Nothing, if there are no blocks."""
    return [Heading(title), *blocks] if blocks else []
