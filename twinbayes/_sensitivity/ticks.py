"""Round numbers for a logarithmic axis, written as people write them."""

import math

import numpy as np
from matplotlib.ticker import MaxNLocator

from twinbayes.values import Array

_MOST = 8
_LEADING_DIGITS = ((1, 1.2, 1.5, 2, 3, 5, 7), (1, 2, 5), (1, 3), (1,))  # the finest first
_PLAIN = 4  # powers of ten, beyond which a number is written as one


def of_values(low: float, high: float) -> tuple[Array, list[str]]:
    """The ticks between two positive limits, and their labels."""
    logs = _round_logs(math.log10(low), math.log10(high), reciprocals=False)
    return 10**logs, [_written(x) for x in logs]


def of_log_factors(low: float, high: float) -> tuple[Array, list[str]]:
    """For an axis in natural logs, labelled with the Bayes factors themselves: 1/3, 1, 3."""
    logs = _round_logs(low / math.log(10), high / math.log(10), reciprocals=True)
    labels = [f"1/{_written(-x)}" if -_PLAIN <= x < 0 else _written(x) for x in logs]
    return logs * math.log(10), labels


def _round_logs(low: float, high: float, *, reciprocals: bool) -> Array:
    """Common logarithms of the finest set of round numbers that is not too many."""
    for digits in _LEADING_DIGITS if high - low < _MOST else ():
        logs = np.add.outer(np.arange(np.floor(low) - 1, high + 1), np.log10(digits)).ravel()
        if reciprocals:
            below = np.add.outer(np.arange(np.floor(-high), 1 - low), np.log10(digits)).ravel()
            logs = np.append(-below[below > 0][::-1], logs[logs >= 0])
        if len(logs := logs[(low <= logs) & (logs <= high)]) <= _MOST:
            return logs
    logs = np.asarray(MaxNLocator(_MOST, steps=[1, 2, 5], integer=True).tick_values(low, high))
    return logs[(low <= logs) & (logs <= high)]


def _written(log: float) -> str:
    if abs(log) <= _PLAIN:
        return f"{10**log:,g}"
    leading, power = f"{10 ** (log % 1):g}", f"10^{{{math.floor(log)}}}"
    return f"${power}$" if leading == "1" else rf"${leading} \times {power}$"
