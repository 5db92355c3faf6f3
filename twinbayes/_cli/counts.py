"""The coin, the categories and the Poisson counts, from a file or from numbers typed in."""

from collections.abc import Mapping
from functools import partial

import numpy as np

from twinbayes import cases, tables
from twinbayes._cli import outcomes
from twinbayes._cli.conjugate_options import CategoricalOptions, CoinOptions, PoissonOptions
from twinbayes._cli.problem import Notes, PosedProblem, one_or_each, parse_numbers, refuse, split
from twinbayes._cli.reader import Blocks, Groups, Reader, joined
from twinbayes.values import Array, InputError


def read_tosses(options: CoinOptions, reader: Reader) -> Groups[tuple[int, int]]:
    """Heads and tails: from a column with two labels, or as typed."""
    if options.file is None:
        if options.heads is None or options.tails is None:
            raise InputError("There are no tosses; give both --heads and --tails, or a file.")
        refuse(options, ["column", "success", "failure"], "there is no file")
        return reader.typed((options.heads, options.tails))
    refuse(options, ["heads", "tails"], "the file has the tosses")
    with reader.open(options.file, [options.column]) as table:
        column = _column(table, options.column)
        named = [label for label in (options.success, options.failure) if label is not None]
        labels = tables.Labels(column, table.names[column], named)

        def heads_and_tails(blocks: Blocks) -> tuple[int, int]:
            tally = tables.totals(blocks, labels)
            success = outcomes.success_code(labels, options, reader.notes, "use categorical")
            heads = sum(tally[label] for label, code in labels.levels().items() if code == success)
            return heads, sum(tally.values()) - heads

        return reader.summarise(table, heads_and_tails, [], [labels])


def coin(options: CoinOptions, tosses: tuple[int, int], notes: Notes) -> PosedProblem:
    """A Beta prior."""
    if options.prior is None:
        prior = notes.default("--prior", np.ones(2), "uniform")
    else:
        prior = parse_numbers("--prior", options.prior, 2)
    return PosedProblem(cases.coin(*tosses, prior=prior, sequence=options.sequence), notes)


def read_tally(options: CategoricalOptions, reader: Reader) -> Groups[Mapping[str, float]]:
    """From a column of labels, with or without one of counts, or as typed.

    Every group of ``--by`` has all of the file's categories.
    """
    categories = split(options.categories)
    if options.file is None:
        if options.counts is None:
            raise InputError("There are no observations; give --counts, or a file.")
        refuse(options, ["column", "count_column"], "there is no file")
        return reader.typed(_labelled("--counts", options.counts, categories))
    refuse(options, ["counts"], "the file has the observations")
    with reader.open(options.file, [options.column, options.count_column]) as table:
        weights = [] if options.count_column is None else [table.find(options.count_column)]
        column = _column(table, options.column)
        labels = tables.Labels(column, table.names[column], categories, weighted=bool(weights))
        return reader.summarise(table, partial(tables.totals, labels=labels), weights, [labels])


def categorical(
    options: CategoricalOptions, counts: Mapping[str, float], notes: Notes
) -> PosedProblem:
    """A Dirichlet prior."""
    categories = split(options.categories)
    if categories:
        counts = _arranged(counts, categories, "--categories", absent=0)
    if len(counts) < 2:
        raise InputError(f"The only category is {[*counts]}; name them all in --categories.")
    if options.prior is None:
        prior = notes.default("--prior", np.array(1.0), "uniform")
    elif "=" in options.prior:
        by_label = _arranged(_labelled("--prior", options.prior, []), [*counts], "the data", np.nan)
        if lacking := [label for label, alpha in by_label.items() if np.isnan(alpha)]:
            raise InputError(f"--prior lacks {lacking[0]!r}; give a number for each category.")
        prior = np.array([*by_label.values()])
    else:
        prior = one_or_each("--prior", options.prior, len(counts), "category")
        if options.file is not None and not categories and np.ptp(prior):
            raise InputError("--prior is a list, in no known order; give --categories with it.")
    return PosedProblem(cases.categorical(counts, prior=prior, sequence=options.sequence), notes)


def read_events(options: PoissonOptions, reader: Reader) -> Groups[tuple[Array, Array | None]]:
    """From a column of counts, with or without one of exposures, or as typed."""
    if options.file is None:
        if options.counts is None:
            raise InputError("There are no counts; give --counts, or a file.")
        refuse(options, ["column", "exposure_column"], "there is no file")
        return reader.typed((parse_numbers("--counts", options.counts), None))
    refuse(options, ["counts"], "the file has the counts")
    with reader.open(options.file, [options.column, options.exposure_column]) as table:
        alone = options.column is None and len(table.names) == 1
        columns = [*table.names] if alone else [_column(table, options.column)]
        if options.exposure_column is not None:
            refuse(options, ["exposure"], "so is --exposure-column")
            columns.append(table.find(options.exposure_column))
        return reader.summarise(table, _counts_and_exposures, columns)


def poisson(
    options: PoissonOptions, events: tuple[Array, Array | None], notes: Notes
) -> PosedProblem:
    """A gamma prior."""
    counts, exposure = events
    if exposure is None:
        exposure = one_or_each("--exposure", options.exposure or "1", counts.size, "count")
    if options.prior is None:
        weak = np.array([1, exposure.sum() / max(counts.sum(), 1) / 10])
        prior = notes.default("--prior", weak, "exponential, with 10 times the data's rate as mean")
    else:
        prior = parse_numbers("--prior", options.prior, 2)
    return PosedProblem(cases.poisson(counts, prior=prior, exposure=exposure), notes)


def _column(table: "tables.Table", name: str | None) -> int:
    """Among labels nothing marks a header, so its name is asked for even if there is only one."""
    if name is not None:
        return table.find(name)
    header_is_sure = table.source.names or table.settings.header_row is not None
    if header_is_sure and len(table.names) == 1:
        return next(iter(table.names))
    raise InputError(
        f"choose one of its columns with --column: {table.listed()}. If it has no header, give "
        "--header-row 0."
    )


def _labelled(option: str, text: str, labels: list[str]) -> dict[str, float]:
    """From ``red=5,blue=2``; or from ``5,2``, with the ``labels`` or else 1, 2, ..."""
    if "=" not in text:
        values = list(parse_numbers(option, text, len(labels) or None))
        labels = labels or [str(k + 1) for k in range(len(values))]
    else:
        pairs = [item.rpartition("=") for item in split([text])]
        labels = [label.strip() for label, _, _ in pairs]
        values = [parse_numbers(option, value)[0] for _, _, value in pairs]
    if "" in labels or len(set(map(tables.fold_label, labels))) < len(labels):
        raise InputError(f"{option} is {text!r}; give each number a label of its own.")
    return dict(zip(labels, values, strict=True))


def _arranged(
    values: Mapping[str, float], labels: list[str], source: str, absent: float
) -> dict[str, float]:
    """In the order and the spelling of ``labels``, which must cover them all."""
    spelled = {tables.fold_label(label): label for label in labels}
    arranged = dict.fromkeys(spelled.values(), absent)
    for label, value in values.items():
        if tables.fold_label(label) not in spelled:
            raise InputError(f"The label {label!r} is not in {source}; name it in --categories.")
        arranged[spelled[tables.fold_label(label)]] = value
    return arranged


def _counts_and_exposures(blocks: Blocks) -> tuple[Array, Array | None]:
    rows = joined(blocks)
    rows.require_counts(0)
    if len(rows.names) == 1:
        return rows.values[:, 0], None
    rows.require(1, rows.values[:, 1] > 0, "give an exposure above 0")
    return rows.values[:, 0], rows.values[:, 1]
