"""One line on each technical term, set where a report first uses it."""

import re
from collections.abc import Iterable

from twinbayes._records.blocks import Block, Claim, Figure, Tabular, Text

_TERMS = {
    r"\bESS\b|effective sample size": (
        "ESS, the effective sample size, is how many independent draws the chains are worth."
    ),
    r"R-hat": (
        "R-hat compares the spread between chains with that within them; it is 1 if they agree."
    ),
    r"\bdivergen(ces?|t)\b": (
        "A divergence is a step at which the sampler lost track of the posterior's shape."
    ),
    r"\b[Ll]og evidences?\b": (
        "The evidence is the probability of the data under the model, averaged over the prior."
    ),
    r"\bnats?\b": (
        "Nats are units of natural log probability: 0.01 nats is 1%, and 1 nat a factor of 2.72."
    ),
    r"\| identity \|": "Identity compares the model's density with the reference's at points.",
    r"\blevel \d": "The level is the chance that right draws fail.",
    r"\| (Worst )?z \|": (
        "A z is the draws' error over its standard error, the typical size of an error by chance."
    ),
    r"\bse\b": "The se is the standard error: the typical size of an estimate's error by chance.",
}


def explained(blocks: Iterable[Block]) -> list[Block]:
    """The blocks, with a note after each one that is the first to use a term."""
    unexplained, page = dict(_TERMS), list[Block]()
    due: list[Block] = []
    for block in blocks:
        if not (isinstance(block, Claim) and page and isinstance(page[-1], Claim)):
            page, due = page + due, []  # the notes wait for the end of a list of claims
        page.append(block)
        words = _words(block)
        for term in [term for term in unexplained if re.search(term, words)]:
            due.append(Text(unexplained.pop(term), note=True))
    return page + due


def _words(block: Block) -> str:
    match block:
        case Text(text) | Claim(text) | Figure(_, text):  # none comes between verdict and picture
            return " ".join(text.split())
        case Tabular(caption, header, rows):
            return " | ".join([caption, *header, *(cell for row in rows for cell in row)])
    return ""
