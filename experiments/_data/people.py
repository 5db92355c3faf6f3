"""How well the number game's predictions agree with people's ratings."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

import twinbayes as tb
from twinbayes.analytic import number_game as game
from twinbayes.reports import EXACT, MUTED, Study, figure
from twinbayes.values import Array

SPACES = ("classic", "full")
METHODS = ("averaged", "plug-in")
_RESAMPLES = 1000


def braces(examples: Iterable[int]) -> str:
    """As a set is written."""
    return "{" + ", ".join(map(str, examples)) + "}"


def predictions(ratings: pd.DataFrame, space: str) -> pd.DataFrame:
    """The ratings of new numbers, with a column for each of the ``METHODS``.

    A target that is itself an example is left out: every hypothesis holds it.
    """
    parts = []
    for examples, rows in ratings.groupby("examples", sort=False):
        posterior = tb.cases.number_game(examples, space=space).exact.posterior
        new = rows[~rows["target"].isin(examples)]
        both = {
            m: game.predictive(posterior, new["target"], plug_in=m == "plug-in") for m in METHODS
        }
        parts.append(new.assign(**both))
    return pd.concat(parts)


def correlations(predicted: pd.DataFrame, rng: np.random.Generator) -> tuple[Array, Array]:
    """Pearson's r for each method, and its values when whole example sets are resampled.

    Ratings of one set come from the same people, so they are resampled together.
    """
    x, y = predicted[list(METHODS)].to_numpy(), predicted[["mean"]].to_numpy()
    terms = np.stack(np.broadcast_arrays(1.0, x, y, x * x, y * y, x * y), axis=-1)
    sets, names = pd.factorize(predicted["examples"])
    sums = np.zeros((len(names), *terms.shape[1:]))
    np.add.at(sums, sets, terms)
    weights = rng.multinomial(len(names), np.full(len(names), 1 / len(names)), _RESAMPLES)
    return _pearson(sums.sum(axis=0)), _pearson(np.tensordot(weights, sums, 1))


def compare(study: Study, ratings: pd.DataFrame) -> None:
    """Add the comparison to a report. It makes no claim: the ratings are the reader's own."""
    study.section("Against people")
    predicted = {space: predictions(ratings, space) for space in SPACES}
    sets = ratings["examples"].nunique()
    rows: list[tuple[str, str, float, float]] = []
    for space, frame in predicted.items():
        r, resampled = correlations(frame, study.rng())
        r, resampled = np.append(r, r[0] - r[1]), np.column_stack([resampled, -np.diff(resampled)])
        se = resampled.std(axis=0) if sets > 1 else np.full(3, np.nan)
        rows += zip([space] * 3, [*METHODS, "averaged − plug-in"], r, se, strict=True)
    study.text(
        f"The file has {len(predicted['full']):,} ratings of new numbers, for {sets:,} sets of "
        "examples. Ratings of the examples themselves are left out, since every hypothesis holds "
        "those. The standard errors come from resampling whole sets."
    )
    table = pd.DataFrame(rows, columns=["space", "prediction", "correlation", "se"])
    study.table(table, "Pearson's correlation with the share of people who said yes", formats=".3f")
    _draw(study, predicted["full"])


def _draw(study: Study, predicted: pd.DataFrame) -> None:
    """The first set of each size in the file: a rule that cannot flatter the model."""
    firsts = {len(examples): examples for examples in predicted["examples"].unique()[::-1]}
    shown = [firsts[size] for size in sorted(firsts)][:4]
    if not shown:
        return
    canvas, axes = figure(
        len(shown), figsize=(9, 1.7 * len(shown) + 0.5), sharex=True, squeeze=False
    )
    for axis, examples in zip(axes[:, 0], shown, strict=True):
        rows = predicted[predicted["examples"] == examples]
        axis.bar(rows["target"], rows["mean"], color=MUTED, alpha=0.6, label="people")
        axis.plot(rows["target"], rows["averaged"], ".", c=EXACT, label="averaged prediction")
        axis.set(title=braces(examples), ylim=(0, 1.05), xlim=(0, 101), ylabel="yes")
    axes[-1, 0].set(xlabel="number")
    canvas.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside upper right", ncols=2)
    study.figure("people", canvas, "The file's first set of each size, against the full space.")


def _pearson(sums: Array) -> Array:
    """NaN where either side is constant."""
    n, x, y, xx, yy, xy = np.moveaxis(sums, -1, 0)
    spreads = np.array([n * xx - x * x, n * yy - y * y])
    varies = np.all(spreads > 1e-12 * n * n, axis=0)
    return (n * xy - x * y) / np.sqrt(np.where(varies, spreads.prod(axis=0), np.nan))
