"""The exact and the sampled probabilities of a discrete variable's states."""

from typing import Any, NamedTuple

import numpy as np

from twinbayes._verdict.variables import Variable
from twinbayes.values import Array

_COMMON = 0.005  # a rarer state is pooled; this one gets about 20 of 4,000 draws


class StateTable(NamedTuple):
    """Element by element, the common states, likeliest first, and then all others pooled."""

    names: list[str]
    columns: Array
    exact: Array
    sampled: Array
    ess: Array


def state_table(variable: Variable) -> StateTable:
    """Of all the elements at once."""
    marginal: Any = variable.marginal
    # A state is common only if it holds one of these quantiles.
    candidates = variable.quantiles(np.arange(_COMMON / 2, 1, _COMMON))
    masses = marginal.pmf(candidates.reshape(-1, *variable.shape)).reshape(candidates.shape)
    names, columns, exact, visits = [], [], [], []
    for column, element in enumerate(variable.names):
        states, first = np.unique(candidates[:, column], return_index=True)
        mass = masses[first, column]
        common = np.argsort(-mass)[: np.sum(mass >= _COMMON)]
        names += [variable.state_name(column, int(state)) for state in states[common]]
        names.append(f"{element} = any other")
        columns += [column] * (common.size + 1)
        exact += [*mass[common], max(0.0, 1 - mass[common].sum())]
        hits = variable.columns[..., column, None] == states[common]
        visits += [hits, ~hits.any(axis=-1, keepdims=True)]
    series = np.concatenate(visits, axis=-1)
    ess = np.minimum(variable.ess_of(series, variable.ess[columns]), variable.count)
    return StateTable(names, np.array(columns), np.array(exact), series.mean(axis=(0, 1)), ess)
