"""Read a regression's file once, in constant memory, and put its columns on a common scale."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import numpy as np

from twinbayes import tables
from twinbayes.cases import linear
from twinbayes.cli.families import Regression
from twinbayes.cli.problem import (
    Notes,
    choose_columns,
    find_columns,
    progress,
    reading,
    require_at_most,
)
from twinbayes.runtime.threads import one_thread
from twinbayes.tables import Settings
from twinbayes.values import Array, InputError

_LARGEST = 1e75
_ROWS_BETWEEN_NEWS = 250_000


class Data(NamedTuple):
    """``table`` holds each feature as (x − centre) / unit. ``parser`` knows how it was written."""

    table: linear.RegressionData
    names: list[str]
    centre: Array
    unit: Array
    parser: tables.Parser


def read(options: Regression, settings: Settings, notes: Notes, most_features: int) -> Data:
    """A short table keeps its rows, for the report's predictive checks."""
    with reading(options.file, settings, [options.target], notes) as table:
        target = table.find(options.target)
        if target in find_columns(table, options.features):
            raise InputError(f"{options.target!r} is the target; leave it out of --features.")
        left_out = [target, *find_columns(table, options.drop)]
        features = choose_columns(table, "--features", options.features, left_out)
        require_at_most(len(features), most_features, "features", "choose some with --features")
        parser = tables.parser_for(table, [*features, target])
        with one_thread():
            found = _summarise(tables.numbers(table, [*features, target], parser))
    names = [table.names[j] for j in features]
    centre, unit = np.zeros(len(names)), np.ones(len(names))
    data = Data(replace(found, names=tuple(names)), names, centre, unit, parser)
    if not options.standardize:
        return data
    notes.sentences.append("The features are standardised: a coefficient is the effect of one sd.")
    return _standardised(data)


def read_new(
    options: Regression, settings: Settings, notes: Notes, data: Data, most: int
) -> tables.Numbers:
    """The rows to predict at, on the scale of ``data``."""
    assert options.predict
    blocks, count = [], 0
    # Where the table lies in the one file says nothing of the other, unless it has no header.
    header_row = 0 if settings.header_row == 0 else None
    settings = replace(settings, header_row=header_row, last_row=None)
    settings = replace(settings, sheet=options.predict_sheet, sheet_option="--predict-sheet")
    with reading(options.predict, settings, data.names, notes) as table:
        columns = [table.find(name) for name in data.names]
        for block in tables.numbers(table, columns, tables.parser_for(table, columns, data.parser)):
            block.require_below(_LARGEST)
            blocks.append(block)
            count += block.rows.size
            require_at_most(count, most, "rows to predict", "split the file")
    values = (np.concatenate([block.values for block in blocks]) - data.centre) / data.unit
    return tables.Numbers(np.concatenate([block.rows for block in blocks]), values, data.names)


def spreads(data: Data, *, centred: bool = True) -> Array:
    """Each column's sd, or its root mean square; the target's comes last. 0 if it is constant."""
    rows = data.table.rows
    sd = np.linalg.norm(rows.root, axis=0) / np.sqrt(rows.n)
    return np.where(sd > 1e-15 * np.abs(rows.mean), sd, 0) if centred else np.hypot(sd, rows.mean)


def require_varying(names: list[str], spread: Array, mend: str) -> None:
    """A constant column has no scale."""
    if not spread.all():
        raise InputError(f"Column {names[spread.argmin()]!r} does not vary; {mend}.")


def _summarise(blocks: Iterator[tables.Numbers]) -> linear.RegressionData:
    def chunks() -> Iterator[Array]:
        count = 0
        for block in blocks:
            block.require_below(_LARGEST)
            count, before = count + block.rows.size, count
            if count // _ROWS_BETWEEN_NEWS > before // _ROWS_BETWEEN_NEWS:
                progress(f"  {count:,} rows")
            yield block.values

    rest, first = chunks(), []
    for values in rest:
        first.append(values)
        if sum(map(len, first)) > linear.MOST_OBSERVED_ROWS:
            return linear.in_chunks((x[:, :-1], x[:, -1]) for x in chain(first, rest))
    values = np.concatenate(first)
    return linear.table(values[:, :-1], values[:, -1])


def _standardised(data: Data) -> Data:
    """Shifting and scaling commute with each twin's summary, so no second pass is needed."""
    table, centre, unit = data.table, data.table.rows.mean[:-1], spreads(data)[:-1]
    require_varying(data.names, unit, "leave it out with --drop")
    scaled = data._replace(centre=centre, unit=unit)
    if table.arrays:
        X, y = table.arrays
        return scaled._replace(table=replace(table, arrays=((X - centre) / unit, y)))
    shift, scale = np.append(centre, 0), np.append(unit, 1)
    rows, design = table.rows, table.design()
    summaries = (
        rows._replace(mean=(rows.mean - shift) / scale, root=rows.root / scale),
        design._replace(
            origin=(design.origin - shift) / scale, factor=design.factor / np.append(1, scale)
        ),
    )
    return scaled._replace(table=replace(table, summaries=summaries))
