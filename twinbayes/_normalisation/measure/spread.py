"""A few rows that span the range of every column, so that a rare or extreme one is among them."""

from collections.abc import Sequence

import numpy as np
from scipy import stats

from twinbayes.values import Array

_COLUMNS = 8  # of each array; by judgement, as a few rows cannot span many


def spread_rows(arrays: Sequence[Array], rows: int, count: int, rng: np.random.Generator) -> Array:
    """The numbers of ``count`` rows, by farthest-first traversal (Gonzalez 1985).

    The first is random, and each next one fills the widest gap that is left in any column. Gaps
    are in the ranks of the distinct values, so a rare category is as far away as a common one.
    """
    columns = [np.reshape(x, (rows, -1))[:, :_COLUMNS] for x in arrays]
    table = np.nan_to_num(np.hstack([np.zeros((rows, 1)), *columns]))
    shuffled = rng.permutation(rows)  # breaks ties
    ranks = stats.rankdata(table[shuffled], "dense", axis=0) - 1
    places = (ranks / np.maximum(ranks.max(axis=0), 1)).T.astype(np.float32, order="C")
    chosen, gaps = [0], np.ones_like(places)
    while len(chosen) < min(count, rows):
        np.minimum(gaps, np.abs(places - places[:, chosen[-1:]]), out=gaps)
        gaps[:, chosen[-1]] = -1
        chosen.append(int(gaps.max(axis=0).argmax()))
    return shuffled[chosen]
