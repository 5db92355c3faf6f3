"""All the work of ``exact`` and ``check`` on a family, and none of the printing."""

import copy
import importlib
import secrets
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

import twinbayes as tb
from twinbayes._cli import posterior, sensitivity, status
from twinbayes._cli.families import FamilyCommand
from twinbayes._cli.options import Sampling
from twinbayes._cli.problem import Notes, PosedProblem, Records, progress, require_at_most
from twinbayes._cli.reader import Groups, Reader
from twinbayes.values import InputError

if TYPE_CHECKING:
    from twinbayes._check.result import Result
    from twinbayes._sensitivity.curve import Curve

MAX_SAMPLED_PARAMETERS = 2500
MAX_SAMPLED_NUMBERS = 10**8
MAX_SAMPLED_GROUPS = 50


@dataclass(frozen=True)
class Answer:
    """``result`` is None unless the twin was sampled, and ``curve`` without ``--sensitivity``."""

    problem: PosedProblem
    posterior: Records
    predictions: Records | None
    curve: "Curve | None"
    result: "Result | None" = None

    @property
    def verdict(self) -> str:
        """Without a check, a reference that misses a useful error is inconclusive by itself."""
        if self.result is not None:
            return self.result.verdict
        return "pass" if self.problem.case.exact.log_evidence.reliable else "inconclusive"


@dataclass(frozen=True)
class Answers:
    """One for each label of the column ``by``. The ``notes`` hold for them all."""

    groups: Groups[Answer]
    by: str | None
    notes: Notes
    interval: float

    @property
    def first(self) -> Answer:
        """The only one, unless there are groups."""
        return next(iter(self.groups.values()))

    @property
    def verdict(self) -> str:
        """The worst."""
        return status.worst(answer.verdict for answer in self.groups.values())


def require_valid(sampling: Sampling, interval: float = 0.5) -> None:
    """What can be refused before a file is read."""
    for option, value in [("--interval", interval), ("--level", sampling.level)]:
        if not 0 < value < 1:
            raise InputError(f"{option} is {value:g}; give a probability between 0 and 1.")
    if sampling.out is not None:
        from twinbayes.reports.store import require_place

        require_place(sampling.out)


def find(
    family: FamilyCommand, options: Any, reader: Reader, grid: sensitivity.Grid, interval: float
) -> Answers:
    """Read the data once, and solve each group's problem exactly."""
    module = importlib.import_module(f"twinbayes._cli.{family.module}")

    def solve(data: Any, options: Any) -> PosedProblem:
        return getattr(module, family.solve)(options, data, copy.deepcopy(reader.notes))

    groups = {}
    for group, data in getattr(module, family.read)(options, reader).items():
        with reader.within(group):
            groups[group] = _answer(partial(solve, data), options, grid, interval)
    return Answers(groups, reader.by, reader.notes, interval)


def checked(answers: Answers, sampling: Sampling) -> Answers:
    """With each twin sampled and judged. The groups share the level (Bonferroni)."""
    count = len(answers.groups)
    require_at_most(count, MAX_SAMPLED_GROUPS, "groups to sample", "use `exact`")
    for answer in answers.groups.values():
        size = sum(np.size(mean) for mean in answer.problem.case.exact.mean.values())
        require_at_most(size, MAX_SAMPLED_PARAMETERS, "parameters to sample", "use `exact`")
        total, mend = count * size * sampling.draws * sampling.chains, "fewer --draws or --chains"
        require_at_most(total, MAX_SAMPLED_NUMBERS, "sampled numbers", f"give {mend}")
    seed = secrets.randbits(32) if sampling.seed is None else sampling.seed
    sampling, groups = replace(sampling, level=sampling.level / count, seed=seed), {}
    for group, answer in answers.groups.items():
        where = "" if group is None else f", where {answers.by} is {group!r}"
        progress(
            f"Compiling and sampling {sampling.chains} chains of {sampling.draws:,} draws{where}"
        )
        groups[group] = replace(answer, result=_check(answer.problem, sampling))
    return replace(answers, groups=groups)


def _answer(
    solve: Callable[[Any], PosedProblem], options: Any, grid: sensitivity.Grid, interval: float
) -> Answer:
    problem = solve(options)
    return Answer(
        problem,
        posterior.records(problem.case, interval),
        problem.predictions(interval) if problem.predictions else None,
        sensitivity.curve(grid, options, solve, problem, interval) if grid else None,
    )


def _check(problem: PosedProblem, sampling: Sampling) -> "Result":
    case = replace(
        problem.case,
        description=" ".join([problem.case.description, *problem.notes.sentences]),
        reference=lambda: problem.case.exact,
    )
    return tb.check(case, **{name: x for name, x in vars(sampling).items() if name != "out"})
