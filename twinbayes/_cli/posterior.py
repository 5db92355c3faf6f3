"""A reference as the rows of a table."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from twinbayes._cli.problem import Records
from twinbayes.cases.case import Case


def records(case: Case, interval: float) -> Records:
    """A row for each element of a continuous variable, or each possible state of a discrete one."""
    return [
        row
        for name, marginal in case.exact.marginals.items()
        for row in (
            _states(name, marginal, case.labels[name])
            if hasattr(marginal, "pmf")
            else _elements(case, name, interval)
        )
    ]


def _states(name: str, marginal: Any, labels: Sequence[str]) -> Iterator[dict[str, Any]]:
    chances = marginal.pmf(np.arange(len(labels)))
    for state in np.argsort(-chances, kind="stable")[: np.count_nonzero(chances)]:
        yield {"variable": name, "labels": [labels[state]], "probability": chances[state]}


def _elements(case: Case, name: str, interval: float) -> Iterator[dict[str, Any]]:
    exact, tail = case.exact, (1 - interval) / 2
    marginal = exact.marginals[name]
    shape = np.shape(marginal.mean())
    lower, upper = marginal.ppf(np.reshape([tail, 1 - tail], (2, *[1] * len(shape))))
    statistics = {
        "mean": marginal.mean(),
        "sd": marginal.std(),
        "lower": lower,
        "upper": upper,
        "map": (exact.map or {}).get(name, np.nan),
        "mle": (exact.mle or {}).get(name, np.nan),
    }
    statistics = {key: np.broadcast_to(x, shape) for key, x in statistics.items()}
    for index in np.ndindex(shape):
        if list(index) == sorted(index):  # every matrix here is symmetric
            labels = [case.labels[name][i] for i in index]
            values = {key: x[index] for key, x in statistics.items()}
            yield {"variable": name, "labels": labels, **values}
