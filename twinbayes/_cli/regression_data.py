"""Summarise a regression's rows as they are read, and put its features on a common scale."""

import importlib
from dataclasses import replace
from functools import partial
from itertools import chain

import numpy as np

from twinbayes._cli import features
from twinbayes._cli.features import Features, Pairs
from twinbayes._cli.problem import Notes, Records, progress
from twinbayes._cli.reader import Groups, Reader
from twinbayes._cli.regression_options import Predictors
from twinbayes._runtime.threads import one_thread
from twinbayes.cases import linear
from twinbayes.cases.case import Case
from twinbayes.values import Array, InputError

type Data = Features[linear.RegressionData]

WEAKNESS = 10  # a default prior's width, in the coefficient that would explain all of the target
_ROWS_BETWEEN_NEWS = 250_000


def read(
    options: Predictors, reader: Reader, *limits: int, keep_rows: bool = False
) -> Groups[Data]:
    """``limits`` are as in ``features.read``. A short table keeps its rows, for the report."""
    summary = _whole if keep_rows else partial(_summarised, exact_only=not reader.sampled)
    with one_thread():
        groups = features.read(options, reader, summary, *limits)
    if options.standardize:
        reader.notes.sentences.append(
            "The features are standardised: a coefficient is the effect of one sd."
        )
    for group, data in groups.items():
        data = data._replace(summary=replace(data.summary, names=tuple(data.coding.names)))
        with reader.within(group):
            groups[group] = _standardised(data) if options.standardize else data
    return groups


def note_baselines(data: Data, notes: Notes) -> None:
    """Say what each indicator's coefficient is measured from."""
    baselines = {name: next(iter(levels)) for name, levels in data.coding.levels.items()}
    notes.baselines |= baselines
    notes.sentences += [
        f"The baseline of {name!r} is {label!r}: each other level has an indicator, whose "
        "coefficient is its difference from the baseline. --baseline names another."
        for name, label in baselines.items()
    ]


def predictions(case: Case, data: Data, interval: float) -> Records:
    """A row for each row of ``--predict``."""
    assert case.exact.predictive
    if data.new is None:
        return []
    y, tail = case.exact.predictive(data.new.values), (1 - interval) / 2
    lower, upper = y.ppf([[tail], [1 - tail]])
    columns = {"row": data.new.rows, "mean": y.mean(), "sd": y.std()}
    columns |= {"lower": lower, "upper": upper}
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def spreads(data: Data, *, centred: bool = True) -> Array:
    """Each column's sd, or its root mean square; the target's comes last. 0 if it is constant."""
    rows = data.summary.rows
    sd = np.linalg.norm(rows.root, axis=0) / np.sqrt(rows.n)
    return np.where(sd > 1e-15 * np.abs(rows.mean), sd, 0) if centred else np.hypot(sd, rows.mean)


def require_varying(names: list[str], spread: Array, mend: str) -> None:
    """A constant column has no scale."""
    if not spread.all():
        raise InputError(f"Column {names[spread.argmin()]!r} does not vary; {mend}.")


def _whole(pairs: Pairs) -> linear.RegressionData:
    X, y = zip(*pairs, strict=True)
    return linear.table(np.concatenate(X), np.concatenate(y))


def _summarised(pairs: Pairs, *, exact_only: bool) -> linear.RegressionData:
    first = []
    for pair in pairs:
        first.append(pair)
        if sum(len(y) for _, y in first) > linear.MOST_OBSERVED_ROWS:
            # The answer will need it, and for now the parser's threads have work in hand.
            importlib.import_module("scipy.stats")
            return linear.in_chunks(_with_news(chain(first, pairs)), exact_only=exact_only)
    return _whole(iter(first))


def _with_news(pairs: Pairs) -> Pairs:
    count = 0
    for X, y in pairs:
        count, before = count + len(y), count
        if count // _ROWS_BETWEEN_NEWS > before // _ROWS_BETWEEN_NEWS:
            progress(f"  {count:,} rows")
        yield X, y


def _standardised(data: Data) -> Data:
    """Shifting and scaling commute with each twin's summary, so no second pass is needed."""
    table, centre, unit = data.summary, data.summary.rows.mean[:-1], spreads(data)[:-1]
    require_varying(data.coding.names, unit, "leave it out with --drop")
    if data.new is not None:
        data = data._replace(new=data.new._replace(values=(data.new.values - centre) / unit))
    if table.summaries is None:
        assert table.arrays
        X, y = table.arrays
        return data._replace(summary=replace(table, arrays=((X - centre) / unit, y)))
    shift, scale = np.append(centre, 0), np.append(unit, 1)
    rows, design = table.summaries
    rows = rows._replace(mean=(rows.mean - shift) / scale, root=rows.root / scale)
    if design is not None:
        design = design._replace(
            origin=(design.origin - shift) / scale, factor=design.factor / np.append(1, scale)
        )
    return data._replace(summary=replace(table, summaries=(rows, design)))
