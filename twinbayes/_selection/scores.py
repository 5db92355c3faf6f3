"""The score of each row or group: reweight where that is safe, and integrate the rest afresh."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
import pymc as pm

from twinbayes._integrate import Goal
from twinbayes._integrate.weigh import Report, Workers
from twinbayes._normalisation import improper_priors, likelihoods, observed, potentials, shapes
from twinbayes._normalisation.terms import DRAWS, DensityTerm
from twinbayes._pymc import compile_density, counts, graphs, substitution
from twinbayes._pymc.conversion import as_pymc, is_bambi
from twinbayes._pymc.integral import ModelIntegral, integrate_model
from twinbayes._pymc.rows import MaskedModel
from twinbayes._runtime import parallel
from twinbayes._runtime.progress import progress_bar, silent
from twinbayes._runtime.quiet import quiet
from twinbayes._runtime.threads import one_thread
from twinbayes._selection.reweighting import TOTAL_ERROR, Reweighting, total_error
from twinbayes._selection.splits import Grouping, splits
from twinbayes.evidence import posterior_draws
from twinbayes.values import Array, Estimate, InputError
from twinbayes.values.held_out import HeldOut

_SAMPLE_GOAL = Goal(((0.006, 4), (0.008, math.inf)), of_cdf=True)  # an ESS of 4,000 or more
_FEWEST_KEPT, _MOST_KEPT, _KEPT_TERMS = 2**11, 2**15, 2**25  # points, and points times rows
_STARTS = 8


class _Scores(NamedTuple):
    """Of some units. ``doubts`` pair units with a message, and ``rows`` are the fit's draws."""

    units: list[Array]
    values: Array
    errors: Array
    total_error: float
    log_fit: float
    doubts: list[tuple[list[Array], str]]
    rows: Array


@quiet()
def held_out(
    given: Any,
    folds: Any,
    groups: Any,
    var_name: str | None,
    idata: Any,
    roles: Mapping[str, str] | None,
    rng: np.random.Generator,
    *,
    each: bool,
    jobs: int | None,
    scheduler: str | None,
) -> HeldOut:
    """Leave ``each`` row or group out of a PyMC or Bambi model, or else each of the ``folds``."""
    model, idata = as_pymc(given, idata)
    improper_priors.require_densities(model)
    shapes.require_matching(model)
    known = potentials.roles(model, roles)
    model = counts.without_missing(model)
    masked, density = MaskedModel.of(model, var_name), compile_density(model)
    grouping = Grouping.of(_column(given, groups), masked.shape)
    observed.require_same_data(density, idata)
    chains = None
    if idata is not None:
        draws = posterior_draws.read(density, idata)
        chains = draws.rows.reshape(draws.chains, -1, density.size)
    workers: Any = map
    if scheduler or (jobs or 1) > 1:
        workers = partial(parallel.in_order, jobs=jobs, scheduler=scheduler)
    scorer, rows = _Scorer(masked, grouping, improper_priors.found(model)), np.arange(masked.count)

    with progress_bar("Cross-validation") as report:
        if each:
            parts = [scorer.scores((rows, rows, rng), chains, workers, report)]
        else:
            y = masked.values.reshape(masked.count, -1)[:, 0]
            tasks = [(*x, rng.spawn(1)[0]) for x in splits(folds, y, grouping)]
            parts = [
                *_counted(
                    workers(partial(scorer.scores, chains=chains), tasks),
                    len(tasks),
                    "folds",
                    report,
                )
            ]

    doubts = _gathered([x for part in parts for x in part.doubts], grouping)
    values = partial(density.constrain, parts[0].rows, deterministics=False)
    term = DensityTerm(density, model[masked.name], cache(values))
    findings = (x.finding for x in likelihoods.examine(term, rng, declared=False).corrections)
    doubts += [x.message for x in findings if not x.harmless]
    doubts += _row_potentials(model, masked, known)

    units = [unit for part in parts for unit in part.units]
    codes = grouping.codes[[unit[0] for unit in units]]
    order, tested = np.argsort(codes, kind="stable"), np.sort(np.concatenate(units))
    scores = np.concatenate([x.values for x in parts])[order]
    return HeldOut(
        tested,
        np.full(len(tested), np.nan),
        scores,
        np.concatenate([x.errors for x in parts])[order],
        reliable=not doubts,
        warnings=tuple(doubts),
        group=None if grouping.labels is None else grouping.labels[codes[order]],
        log_score_error=math.hypot(*(x.total_error for x in parts)),
        effective_parameters=parts[0].log_fit - float(scores.sum()) if each else math.nan,
        folds=None if each else len(parts),
    )


@dataclass(frozen=True, eq=False)
class _Scorer:
    """It travels to the workers, each of which compiles the model once."""

    masked: MaskedModel
    grouping: Grouping
    flat: list[str]

    @quiet()
    def scores(
        self,
        task: tuple[Array, Array, np.random.Generator],
        chains: Array | None,
        workers: Workers = map,
        report: Report = silent,
    ) -> _Scores:
        """Fit the first rows of the ``task``, and score each unit of the second without itself."""
        train, test, rng = task
        kept, units = np.isin(np.arange(self.masked.count), train), self.grouping.units(test)
        is_whole = kept.all()
        keep = int(np.clip(_KEPT_TERMS // self.masked.count, _FEWEST_KEPT, _MOST_KEPT))
        # Draws of the whole posterior are too narrow to place a fold's proposal.
        placing = (
            {"chains": chains}
            if is_whole
            else {"starts": None if chains is None else chains[:, -1]}
        )
        fit = self._integral(kept, _SAMPLE_GOAL, rng, keep=keep, report=report, **placing)
        sample, sign = fit.sample, -1 if is_whole else 1
        doubts = [(units, x) for x in _doubts(fit.estimate)]

        values, errors = np.zeros((2, len(units)))
        waiting = dict.fromkeys(range(len(units)), sample.draw(_STARTS, rng))
        error, log_fit = 0.0, math.nan
        # A sum over states is cheap to repeat, and holds none of those that the left-out rows bar.
        if sample.diagnosis.effective < math.inf:
            with np.errstate(all="ignore"), one_thread():
                reweighting = Reweighting(self.masked, kept, fit, units, rng)
                ratios = reweighting.ratios(report)
            for i, ratio in enumerate(ratios):
                if reweighting.is_believable(ratio):
                    values[i], errors[i] = ratio.diagnosis.value, ratio.diagnosis.se
                    del waiting[i]
                else:
                    waiting[i] = np.vstack([waiting[i], ratio.missed])
            error = total_error([x for i, x in enumerate(ratios) if i not in waiting])
            log_fit = float(reweighting.log_fit.sum())

        if waiting:
            fresh = [units[i] for i in waiting]
            tasks = [
                (kept ^ np.isin(np.arange(len(kept)), units[i]), x) for i, x in waiting.items()
            ]
            base, *others = self._afresh(fit, kept, tasks, rng, workers, report)
            values[[*waiting]] = [x.value - base.value for x in others]
            errors[[*waiting]] = [math.hypot(x.se, base.se) for x in others]
            error = math.hypot(error, len(others) * base.se, *(x.se for x in others))
            doubts += [(fresh, x) for x in _doubts(base) if x not in fit.estimate.warnings]
            for unit, each in zip(fresh, others, strict=True):
                doubts += [([unit], x) for x in _doubts(each)]
        rows = sample.draw(DRAWS, rng)
        return _Scores(units, sign * values, errors, error, log_fit, doubts, rows)

    def _afresh(
        self,
        fit: ModelIntegral,
        kept: Array,
        others: list[tuple[Array, Array]],
        rng: np.random.Generator,
        workers: Workers,
        report: Report,
    ) -> list[Estimate]:
        """The integral of the fit, and those of ``others``: their rows, and places to search from.

        The fit's error enters the total once for each of the others, so it may need a finer one.
        """
        count = len(others)
        share, needed = TOTAL_ERROR / math.sqrt(count), (0.02, math.inf)
        tasks = [(*x, Goal(((share / 4, 1 / 4), (share, 4), needed))) for x in others]
        if finer := count * fit.estimate.se > TOTAL_ERROR:
            goal = Goal(((TOTAL_ERROR / count, 4 * count), needed))
            tasks.insert(0, (kept, fit.sample.draw(_STARTS, rng), goal))
        results = workers(self._estimate, [(*x, rng.spawn(1)[0]) for x in tasks])
        found = [*_counted(results, len(tasks), "integrating afresh", report)]
        return found if finer else [fit.estimate, *found]

    def _estimate(self, task: tuple[Array, Array, Goal, np.random.Generator]) -> Estimate:
        kept, starts, goal, rng = task
        return self._integral(kept, goal, rng, starts=starts, keep=_FEWEST_KEPT).estimate

    def _integral(
        self, kept: Array, goal: Goal, rng: np.random.Generator, **more: Any
    ) -> ModelIntegral:
        left_out = self.grouping.units(np.flatnonzero(~kept)) if not kept.all() else []
        context = f"Without {self.grouping.name(left_out)}: " if left_out else ""
        try:
            found = integrate_model(self.masked.density(kept), goal, rng, flat=self.flat, **more)
        except InputError as error:
            raise InputError(f"{context}{error}") from None
        if math.isnan(found.estimate.value):
            raise InputError(context + " ".join(found.estimate.warnings))
        return found


def _column(model: Any, groups: Any) -> Any:
    """A Bambi model's groups may be the name of a column."""
    if not (isinstance(groups, str) and is_bambi(model)):
        return groups
    if groups not in model.data:
        raise InputError(f"groups is {groups!r}, and the data have the columns {[*model.data]}.")
    table = model.data
    if model.dropna:  # Bambi keeps the rows that it drops from the design
        from formulae import model_description

        used = {x for f in model.formula.get_all_formulas() for x in model_description(f).var_names}
        table = table.dropna(subset=[name for name in table if name in used])
    return table[groups]


def _row_potentials(model: pm.Model, masked: MaskedModel, known: Mapping[str, str]) -> list[str]:
    """A Potential stays in every fold, which is wrong for one that corrects each row's density."""
    doubts = []
    for potential in (x for x in model.potentials if x.name not in known):
        terms = graphs.additive_terms(potential.sum())
        if substitution.value_at(model, substitution.example(model), terms).size == masked.count:
            doubts.append(
                f"The Potential {potential.name} has a term for each row of {masked.name}, and was "
                "kept whole in every fold. If it is part of those rows' density, write them with "
                f'pm.CustomDist. If not, pass potentials={{"{potential.name}": "prior"}}, or '
                '"likelihood" if it is that of other data.'
            )
    return doubts


def _doubts(estimate: Estimate) -> tuple[str, ...]:
    return () if estimate.reliable else estimate.warnings


def _gathered(doubts: list[tuple[list[Array], str]], grouping: Grouping) -> list[str]:
    by_message: dict[str, list[Array]] = {}
    for units, message in doubts:
        by_message.setdefault(message, []).extend(units)
    return [f"For {grouping.name(units)}: {message}" for message, units in by_message.items()]


def _counted[T](results: Iterable[T], total: int, step: str, report: Report) -> Iterator[T]:
    report(step)
    for done, result in enumerate(results, 1):
        report(step, done=done / total)
        yield result
