"""A regression's features: numeric columns as they are, and indicators for the categorical ones."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from twinbayes import tables
from twinbayes._cli import outcomes
from twinbayes._cli.problem import refuse, require_at_most
from twinbayes._cli.reader import (
    LARGEST,
    Blocks,
    Groups,
    Reader,
    bounded,
    find_columns,
    joined,
    labels_of,
)
from twinbayes._cli.regression_options import LogisticOptions, Predictors
from twinbayes.values import Array, InputError

type Pairs = Iterator[tuple[Array, Array]]

_CELLS_AT_A_TIME = 2**21
_TEXT_FEATURE = "give --categorical {0!r} for indicator columns, or leave it out with --drop {0!r}"


class Coding(NamedTuple):
    """``levels`` has each categorical column's labels with their codes, the baseline first."""

    numeric: list[str]
    levels: dict[str, dict[str, int]]

    @property
    def names(self) -> list[str]:
        """One for each feature."""
        pairs = ((name, label) for name, levels in self.levels.items() for label in [*levels][1:])
        return [*self.numeric, *(f"{name}={label}" for name, label in pairs)]

    @property
    def terms(self) -> list[str]:
        """For each feature, the column of the file that it comes from."""
        return [
            *self.numeric,
            *(name for name, levels in self.levels.items() for _ in [*levels][1:]),
        ]

    def matrix(self, values: Array) -> Array:
        """The features of rows that start with the numeric columns and end with the codes."""
        numbers = values[:, : len(self.numeric)]
        if not self.levels:
            return numbers
        columns = zip(values[:, -len(self.levels) :].T, self.levels.values(), strict=True)
        indicators = [codes[:, None] == [*levels.values()][1:] for codes, levels in columns]
        return np.hstack([numbers, *indicators])


class Features[T](NamedTuple):
    """The summary of a group's (X, y), and the rows of X at which to predict, if there are any."""

    summary: T
    coding: Coding
    new: tables.Numbers | None = None


def read[T](
    options: Predictors,
    reader: Reader,
    summary: Callable[[Pairs], T],
    most_features: int,
    most_predictions: int,
) -> Groups[Features[T]]:
    """Without ``--categorical`` or ``--by``, ``summary`` gets the rows as they are parsed."""
    if options.predict is None:
        refuse(options, ["predict_sheet"], "--predict is not")
    with reader.open(options.file, [options.target]) as table:
        target, numeric, categorical = _columns(table, options, reader)
        mend = "choose some with --features"
        require_at_most(len(numeric) + len(categorical), most_features, "features", mend)
        baselines = _baselines(table, options.baseline or [], categorical)
        factors = [labels_of(table, table.names[j], baselines.get(j)) for j in categorical]
        outcome = []
        if isinstance(options, LogisticOptions):
            outcome = [labels_of(table, options.target, options.success, options.failure)]

        def features(blocks: Blocks) -> Features[T]:
            if factors or outcome:  # the labels are known only at the end of the file
                blocks = list(bounded(blocks))
            levels = {
                labels.name: _levels(labels, blocks, k, baselines.get(labels.column))
                for k, labels in enumerate(factors, len(numeric) + 1)
            }
            coding = Coding([table.names[j] for j in numeric], levels)
            require_at_most(len(coding.names), most_features, "features and indicators", mend)
            pairs = _pairs(blocks, coding)
            if isinstance(options, LogisticOptions):
                success = outcomes.success_code(outcome[0], options, reader.notes, "use ridge")
                pairs = ((X, y == success) for X, y in pairs)
            return Features(summary(pairs), coding)

        columns = numeric if outcome else [*numeric, target]
        parser = tables.parser_for(table, columns)
        mends = {j: _TEXT_FEATURE.format(table.names[j]) for j in numeric}
        mends[target] = "code it as numbers, or for a yes/no target use logistic"
        groups = reader.summarise(table, features, columns, [*outcome, *factors], parser, mends)
    if options.predict is None:
        return groups
    return _with_new_rows(groups, options, reader, parser, most_predictions)


def _columns(
    table: tables.Table, options: Predictors, reader: Reader
) -> tuple[int, list[int], list[int]]:
    """The positions of the target, the numeric features and the categorical ones."""
    target, dropped = table.find(options.target), find_columns(table, options.drop)
    categorical = find_columns(table, options.categorical)
    for option, texts in [("--features", options.features), ("--categorical", options.categorical)]:
        if target in find_columns(table, texts):
            raise InputError(f"{options.target!r} is the target; leave it out of {option}.")
    if both := [j for j in categorical if j in dropped]:
        raise InputError(f"{table.names[both[0]]!r} is in both --categorical and --drop; choose.")
    left_out = [target, *dropped, *categorical]
    numeric = reader.choose_columns(table, "--features", options.features, left_out)
    if not numeric and not categorical:
        raise InputError(f"no column is left for --features; there are {table.listed()}.")
    return target, numeric, categorical


def _baselines(table: tables.Table, texts: Sequence[str], categorical: list[int]) -> dict[int, str]:
    """By position. Either the name or the label in NAME=LABEL may hold a further "="."""
    baselines = {}
    for text in texts:
        cuts = [i for i, character in enumerate(text) if character == "=" and table.has(text[:i])]
        if not cuts or (column := table.find(text[: cuts[0]])) not in categorical:
            raise InputError(
                f"--baseline is {text!r}; give NAME=LABEL, with a NAME from --categorical."
            )
        baselines[column] = text[cuts[0] + 1 :]
    return baselines


def _levels(labels: tables.Labels, blocks: Blocks, at: int, baseline: str | None) -> dict[str, int]:
    """Those that occur in these rows, whose codes are in the column ``at``."""
    codes = np.concatenate([block.values[:, at] for block in blocks])
    levels = outcomes.levels_among(labels, codes, baseline)
    if len(levels) < 2:
        raise InputError(
            f"column {labels.name!r} holds only {outcomes.listed(levels)}; leave it out of "
            "--categorical, and give it to --drop."
        )
    return levels


def _pairs(blocks: Blocks, coding: Coding) -> Pairs:
    step = _CELLS_AT_A_TIME // (len(coding.names) + 1)  # indicators can multiply a block's size
    for block in blocks:
        block.require_below(LARGEST)
        for start in range(0, len(block.rows), step):
            values = block.values[start : start + step]
            yield coding.matrix(values), values[:, len(coding.numeric)]


def _with_new_rows[T](
    groups: Groups[Features[T]],
    options: Predictors,
    reader: Reader,
    earlier: tables.Parser,
    most: int,
) -> Groups[Features[T]]:
    """Each row of ``--predict`` goes to its own group."""
    assert options.predict
    # Where the table lies in the one file says nothing of the other, unless it has no header.
    settings = replace(
        reader.settings,
        header_row=0 if reader.settings.header_row == 0 else None,
        last_row=None,
        sheet=options.predict_sheet,
        sheet_option="--predict-sheet",
    )
    reader, codings = replace(reader, settings=settings), [x.coding for x in groups.values()]
    numeric, categorical = codings[0].numeric, [*codings[0].levels]
    with reader.open(options.predict, [*numeric, *categorical]) as table:
        columns = [table.find(name) for name in numeric]
        factors = [labels_of(table, name, *codings[0].levels[name]) for name in categorical]
        parser = tables.parser_for(table, columns, earlier)
        found = reader.summarise(table, joined, columns, factors, parser)
        count = sum(len(new.rows) for new in found.values())
        require_at_most(count, most, "rows to predict", "split the file")
        spelled = {group and tables.fold_label(group): group for group in groups}
        for label, new in found.items():
            with reader.within(label):
                if (key := label and tables.fold_label(label)) not in spelled:
                    raise InputError(f"row {new.rows[0]} is in a group that the data do not have.")
                fitted = groups[spelled[key]]
                groups[spelled[key]] = fitted._replace(new=_coded(new, factors, fitted.coding))
    return groups


def _coded(new: tables.Numbers, factors: list[tables.Labels], coding: Coding) -> tables.Numbers:
    """The features of new rows, whose labels have codes of their own."""
    values = new.values.copy()
    for at, (labels, levels) in enumerate(zip(factors, coding.levels.values(), strict=True)):
        fitted = {tables.fold_label(label): code for label, code in levels.items()}
        for label, code in labels.levels().items():
            if not (rows := new.values[:, at - len(factors)] == code).any():
                continue
            if tables.fold_label(label) not in fitted:
                raise InputError(
                    f"row {new.rows[rows.argmax()]}, column {labels.name!r} holds {label!r}, a "
                    f"level that the data do not have; they have {outcomes.listed(levels)}."
                )
            values[rows, at - len(factors)] = fitted[tables.fold_label(label)]
    return tables.Numbers(new.rows, coding.matrix(values), coding.names)
