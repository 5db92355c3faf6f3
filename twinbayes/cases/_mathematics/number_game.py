"""The number game."""

from collections.abc import Mapping
from typing import Any

from twinbayes import models
from twinbayes.cases._mathematics.notation import plain_source, vector
from twinbayes.values.exposition import Exposition, Step

_DERIVATION = (
    Step(
        r"p(x \mid h) = |h|^{-n} \quad \text{if } x_1, \ldots, x_n \in h",
        "A set that misses an example has likelihood 0. Of the others, the smaller is likelier.",
    ),
    Step(
        r"p(x) = \sum_{h \,:\, x_1, \ldots, x_n \in h} \pi_h \, |h|^{-n}",
        "The evidence is a sum over all the sets that hold the examples.",
    ),
    Step(r"p(h \mid x) = \frac{\pi_h \, p(x \mid h)}{p(x)}", "Bayes' rule gives the posterior."),
)


def explain(data: Mapping[str, Any]) -> Exposition:
    count = len(data["prior"].names)
    model = (
        Step(rf"h \sim \operatorname{{Categorical}}(\pi_1, \ldots, \pi_{{{count}}})", "a set"),
        Step(r"x_i \sim \operatorname{Uniform}(h)", "a member of it"),
        Step(f"x = {vector(data['examples'])}", "the n examples"),
    )
    return Exposition(model, _DERIVATION, *plain_source(models.number_game.plain))
