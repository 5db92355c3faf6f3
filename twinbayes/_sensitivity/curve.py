"""``sensitivity``: how the evidence, the Bayes factor and the posterior move with the prior."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from twinbayes._records import blocks, store
from twinbayes._records.blocks import Block, Tabular, Text
from twinbayes._records.glossary import explained
from twinbayes._records.record import Record
from twinbayes._records.strict_json import number, strict
from twinbayes._runtime.progress import progress_bar
from twinbayes._runtime.quiet import quiet
from twinbayes._runtime.versions import versions
from twinbayes._sensitivity import comparisons, conclusions, sources
from twinbayes._sensitivity.comparisons import Hypothesis, Rival
from twinbayes._sensitivity.conclusions import Profile
from twinbayes._sensitivity.grid import Hyperparameter, Setting, SettingGrid, describe, label
from twinbayes._sensitivity.rows import STATISTICS, Request, Row
from twinbayes.values import Array, Estimate, InputError, Seed, validate
from twinbayes.values.estimate_json import decode_estimate, encode_estimate

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

FORMAT_VERSION = 1  # of Curve.summary
_OWN_COLUMNS = ("log_evidence", "se", "reliable", "log_bayes_factor", "log_bayes_factor_se")
_TEXT_COLUMNS = ("method", "warnings")
_OF_HYPOTHESIS = "of_hypothesis"  # in the diagnostics of such a factor, with which it is saved
_PRINTED_ROWS, _PRINTED_ELEMENTS, _PRINTED_WARNINGS = 12, 3, 5


@quiet()
def sensitivity(
    model: Any,
    settings: Mapping[str, Iterable[Any]],
    idata: Any = None,
    *,
    against: Rival = None,
    hypothesis: Hypothesis | None = None,
    improper: str | Iterable[str] = (),
    potentials: Mapping[str, str] | None = None,
    seed: Seed = None,
    variables: str | Iterable[str] | None = None,
    interval: float = 0.95,
    progress: bool = True,
) -> "Curve":
    """The evidence, the Bayes factor and the posterior at each setting of the hyperparameters.

    A Case's answers are exact. A PyMC model's come from weighted points, which the settings share
    where the weights allow; where they do not, the model is fitted again. The standard errors are
    0.01 at most, unless the model is too costly for the bounded work to reach that.

    Parameters
    ----------
    model
        A PyMC or Bambi model whose hyperparameters are ``pm.Data``; it is left unchanged. Or a
        function that takes the hyperparameters by name, and returns a Case or a model.
    settings
        The values of one or two hyperparameters, by name. Every combination is tried. A value may
        be an array, or for a function anything at all.
    idata
        Draws of the model as it is now. They save a pilot run, and only place the points.
    against
        The log evidence of a rival model, for the Bayes factor; or a function that takes the
        hyperparameters by name and returns it.
    hypothesis
        In place of ``against``: a point null or a restriction, as ``tb.hypothesis`` takes it. The
        Bayes factor is then that function's, so above 1 the data favour the hypothesis.
    improper
        A model's variables with a flat prior, which is then counted as density 1.
    potentials
        The role of each Potential, by name: ``"prior"``, which is renormalised, or
        ``"likelihood"``. If one is left out, the evidence is not reliable.
    seed
        Fixes the result.
    variables
        Those whose means and intervals are wanted. By default all are, up to 500 elements.
    interval
        The probability in each equal-tailed interval.
    progress
        Whether long work shows a progress bar, on the standard error stream.

    Raises
    ------
    InputError
        If a name is not a hyperparameter, or the evidences cannot be compared.

    Examples
    --------
    >>> def coin(a):
    ...     return tb.cases.coin(65, 35, prior=(a, a))
    >>> curve = tb.sensitivity(coin, {"a": [1, 5, 25]}, against=coin(1e9).exact.log_evidence)
    >>> curve.table["log_bayes_factor"].round(2).tolist(), curve.peak
    ([2.44, 2.96, 2.49], {'a': 5})
    """
    grid, request = SettingGrid.of(settings), _request(variables, interval)
    if taken := [name for name in grid.names if name in _OWN_COLUMNS + _TEXT_COLUMNS]:
        raise InputError(f"The table has a column {taken[0]!r}; rename that hyperparameter.")
    comparisons.require_rival(against, hypothesis)
    rng = validate.generator(seed)
    with progress_bar("Sensitivity", enabled=progress) as report:
        task = sources.Task(grid, request, against, rng, report, potentials, hypothesis)
        rows = sources.solve(model, task, idata, improper)
    request.require_among(list(dict.fromkeys(name for row in rows for name in row.variables)))
    if hypothesis is not None:
        # A setting that could not be fitted has no factor, and its own warning says why.
        factors = (row.factor or replace(row.estimate, warnings=()) for row in rows)
        marked = (replace(x, diagnostics={**x.diagnostics, _OF_HYPOTHESIS: 1}) for x in factors)
        return Curve(grid, tuple(rows), tuple(marked), request.interval)
    comparisons.require_comparable(grid.settings, [row.estimate for row in rows], against)
    if against is None:
        rows = comparisons.flag_unequal_priors(grid.settings, rows)
        return Curve(grid, tuple(rows), None, request.interval)
    pairs = zip(grid.settings, rows, strict=True)
    factors = (comparisons.compare(x, row.estimate, against) for x, row in pairs)
    return Curve(grid, tuple(rows), tuple(factors), request.interval)


@dataclass(frozen=True, eq=False, repr=False)
class Curve(Record):
    """What ``tb.sensitivity`` found. Print it for its conclusion, or ``save`` it."""

    _KIND, _FORMAT_VERSION = "curve", FORMAT_VERSION

    _grid: SettingGrid
    _rows: tuple[Row, ...]
    _factors: tuple[Estimate, ...] | None
    _interval: float

    @property
    def estimates(self) -> tuple[Estimate, ...]:
        """The log evidence of each row, as ``tb.log_bayes_factor`` takes it."""
        return tuple(row.estimate for row in self._rows)

    @cached_property
    def table(self) -> "pd.DataFrame":
        """A row for each setting.

        The columns are the hyperparameters; ``log_evidence``, ``se`` and ``reliable``; with a rival
        or a hypothesis, ``log_bayes_factor`` and ``log_bayes_factor_se``; ``mean(x)``, ``lower(x)``
        and ``upper(x)`` for each element x of the variables; and ``method`` and ``warnings``.
        """
        import pandas as pd

        return pd.DataFrame(self._columns)

    @property
    def reliable(self) -> bool:
        """Whether every row is."""
        return bool(self._profile.reliable.all())

    @property
    def peak(self) -> Setting | None:
        """The reliable setting with the highest evidence, or Bayes factor if there is one."""
        peak = self._profile.peak
        return None if peak is None else dict(self._grid.settings[peak])

    @property
    def turns(self) -> list[Setting]:
        """Where the Bayes factor crosses 1, interpolated between the settings on either side."""
        return list(self._profile.turns())

    @property
    def conclusion(self) -> str:
        """The peak, the range and the turns, in words."""
        return conclusions.conclusion(self._profile)

    @property
    def warnings(self) -> list[str]:
        """The rows' warnings, each once and with where it arose; the unreliable rows' first."""
        places: dict[str, list[int]] = {}
        for i in np.argsort(self._profile.reliable, kind="stable"):
            for text in self._warnings[i]:
                places.setdefault(text, []).append(i)
        return [self._where(numbers) + text for text, numbers in places.items()]

    def plot(self) -> "Figure":
        """The curve with its band, peak and turns, above the three elements that move the most.

        Two hyperparameters give a line for each value of one, or a map if both have over six.
        """
        from twinbayes._sensitivity.plot import draw

        return draw(self._profile, self._elements, self._interval)

    def summary(self) -> dict[str, Any]:
        """All of it, in types that JSON has. NaN is None, and an infinity ``"inf"``."""
        names = self._grid.names
        rows = zip(*self._columns.values(), strict=True)
        found = {
            "format_version": FORMAT_VERSION,
            "hyperparameters": names,
            "interval": self._interval,
            "reliable": self.reliable,
            "peak": self.peak,
            "turns": self.turns,
            "conclusion": self.conclusion,
            "warnings": self.warnings,
            "rows": [dict(zip(self._columns, row, strict=True)) for row in rows],
        }
        return _as_json(found)

    def _blocks(self) -> list[Block]:
        count, warnings = len(self._rows), self.warnings
        notes = [self.conclusion, *warnings[:_PRINTED_WARNINGS]]
        if len(warnings) > _PRINTED_WARNINGS:
            notes.append(f"{len(warnings) - _PRINTED_WARNINGS} more warnings are in .warnings.")
        shown = np.unique(np.linspace(0, count - 1, _PRINTED_ROWS).round().astype(int))
        part = f" ({len(shown)} of the {count} rows of .table)" * (len(shown) < count)
        return [self._printed(self._title + part, shown), *map(Text, notes)]

    def _contents(self) -> store.Contents:
        from twinbayes._records import style

        with style.styled():
            png = style.as_png(self.plot())
        page: list[Block] = [
            Text(self.conclusion),
            blocks.Figure("sensitivity.png", "How the answers depend on the prior.", png),
            self._printed("At each setting", np.arange(len(self._rows))),
            *map(Text, self.warnings),
        ]
        whole = {
            "axes": {axis.name: axis.values for axis in self._grid.axes},
            "estimates": list(map(encode_estimate, self.estimates)),
            "factors": self._factors and list(map(encode_estimate, self._factors)),
            "elements": list(self._elements),
            "versions": versions(),
        }
        header = {"title": self._title, **self.summary(), **_as_json(whole)}
        return store.Contents(header, explained(page))

    @classmethod
    def _restored(cls, saved: store.Saved) -> Self:
        """A setting that JSON cannot hold, such as an object, comes back as its label."""
        header = saved.header
        rows = tuple(
            Row(
                decode_estimate(estimate),
                {
                    name: np.array([number(row[f"{x}({name})"]) for x in STATISTICS])
                    for name in header["elements"]
                },
            )
            for estimate, row in zip(header["estimates"], header["rows"], strict=True)
        )
        grid = SettingGrid(
            tuple(Hyperparameter(name, tuple(values)) for name, values in header["axes"].items())
        )
        factors = header["factors"] and tuple(map(decode_estimate, header["factors"]))
        return cls(grid, rows, factors, header["interval"])

    @property
    def _title(self) -> str:
        return f"Sensitivity to {' and '.join(self._grid.names)}"

    def _printed(self, caption: str, shown: Array) -> Tabular:
        settings = self._grid.settings
        columns = {name: [label(settings[i][name]) for i in shown] for name in self._grid.names}
        columns["log evidence"] = [_short(self._rows[i].estimate) for i in shown]
        if self._factors:
            columns["log Bayes factor"] = [_short(self._factors[i]) for i in shown]
            columns["Bayes factor"] = [conclusions.factor(self._factors[i].value) for i in shown]
        for name in list(self._elements)[: _PRINTED_ELEMENTS - bool(self._factors)]:
            columns[f"mean({name})"] = [f"{x:.3g}" for x in self._elements[name][shown, 0]]
        if not self.reliable:
            columns["reliable"] = ["yes" if x else "no" for x in self._profile.reliable[shown]]
        rows = [list(row) for row in zip(*columns.values(), strict=True)]
        return Tabular(caption, list(columns), rows)

    def _where(self, numbers: list[int]) -> str:
        if len(numbers) == len(self._rows):
            return ""
        others = f" and {len(numbers) - 1} more" * (len(numbers) > 1)
        return f"At {describe(self._grid.settings[numbers[0]])}{others}: "

    @cached_property
    def _profile(self) -> Profile:
        each = self._factors or self.estimates
        values, errors = np.array([(z.value, z.se) for z in each]).T
        reliable = np.array([z.reliable for z in each]) & ~np.isnan(values)
        of_hypothesis = _OF_HYPOTHESIS in each[0].diagnostics
        rivals = (
            ("the hypothesis", "the whole model") if of_hypothesis else ("the model", "the rival")
        )
        return Profile(self._grid, values, errors, reliable, rivals if self._factors else None)

    @cached_property
    def _elements(self) -> dict[str, Array]:
        """As (setting, statistic), with NaN at a setting that lacks the element."""
        names = dict.fromkeys(name for row in self._rows for name in row.elements)
        missing = np.full(len(STATISTICS), np.nan)
        return {x: np.array([row.elements.get(x, missing) for row in self._rows]) for x in names}

    @cached_property
    def _warnings(self) -> list[tuple[str, ...]]:
        extra = [z.warnings for z in self._factors] if self._factors else [()] * len(self._rows)
        return [z.warnings + more for z, more in zip(self.estimates, extra, strict=True)]

    @cached_property
    def _columns(self) -> dict[str, Any]:
        estimates = self.estimates
        columns: dict[str, Any] = {
            name: [x[name] for x in self._grid.settings] for name in self._grid.names
        }
        columns["log_evidence"] = [float(z.value) for z in estimates]
        columns["se"] = [float(z.se) for z in estimates]
        columns["reliable"] = self._profile.reliable
        if self._factors:
            columns["log_bayes_factor"] = self._profile.values
            columns["log_bayes_factor_se"] = self._profile.errors
        for name, statistics in self._elements.items():
            columns |= {f"{x}({name})": statistics[:, i] for i, x in enumerate(STATISTICS)}
        columns["method"] = [z.method for z in estimates]
        columns["warnings"] = [" ".join(texts) for texts in self._warnings]
        return columns


def _request(variables: str | Iterable[str] | None, interval: float) -> Request:
    probability = validate.finite("interval", interval, 0)
    validate.require("interval", probability, 0 < probability < 1, "give a number between 0 and 1")
    if variables is None:
        return Request(None, float(probability))
    names = tuple(variables) if isinstance(variables, list | tuple | set) else (variables,)
    if not all(isinstance(name, str) for name in names):
        raise InputError(f"variables is {variables!r}; give a list of names.")
    return Request(names, float(probability))


def _as_json(values: Mapping[str, Any]) -> dict[str, Any]:
    return json.loads(json.dumps(strict(values), default=label))


def _short(estimate: Estimate) -> str:
    """An error that would not show in four decimals is left out."""
    return estimate.with_error() if estimate.se > 5e-5 else f"{estimate.value:.4f}"
