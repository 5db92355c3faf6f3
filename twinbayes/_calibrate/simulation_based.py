"""``calibrate``: simulation-based calibration of any model that can simulate its data."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from twinbayes import sampling
from twinbayes._calibrate.checkpoint import saved_settings
from twinbayes._calibrate.fingerprint import name_of
from twinbayes._calibrate.fitting import Fitting
from twinbayes._calibrate.ranks import EARLY_SHARE, departure
from twinbayes._calibrate.replication import ModelSettings
from twinbayes._calibrate.result import Calibration
from twinbayes._calibrate.simulator import Simulator
from twinbayes._calibrate.sweep import sweep
from twinbayes._check.comparison import checked_level
from twinbayes._pymc.conversion import as_pymc
from twinbayes._runtime.quiet import quiet
from twinbayes.sampling.dispatch import resolve
from twinbayes.values import InputError, validate

_FIRST_LOOK = 10  # the ranks are tested then, and whenever their number has doubled


@quiet()
def calibrate(
    model: Any,
    sampler: str | sampling.Sampler | None = None,
    replications: int = 200,
    seed: int | None = None,
    *,
    level: float = 0.01,
    draws: int = 500,
    chains: int = 2,
    checkpoint: str | Path | None = None,
    jobs: int = 1,
    scheduler: str | None = None,
) -> Calibration:
    """Fit data simulated from the model, and test that the truth ranks uniformly among the draws.

    Every free variable and the log likelihood are ranked, and in a larger model each variable's own
    log density. The draws are thinned by their effective sample size, and the run stops early on a
    gross fault.

    Parameters
    ----------
    model
        A PyMC or Bambi model with proper priors, an observed variable and no Potential. It observes
        each simulated data set in turn, and gets its own data back afterwards.
    sampler
        A name in ``tb.sampling.SAMPLERS``, or a function ``(model, seed)`` that returns a DataTree
        or ``{name: array[chain, draw, ...]}``. The default is nutpie, or Gibbs sampling where NUTS
        does not apply.
    replications
        The most data sets to fit.
    seed
        If not given, the checkpoint's, or else one chosen at random. It is recorded in the result.
    level
        The chance that a right model and sampler get ``fail``, over all the looks together.
    draws, chains
        Of each fit, for a sampler that takes them.
    checkpoint
        A folder in which each replication is saved as it ends. The same call then resumes, and
        one with more ``replications`` extends the run.
    jobs, scheduler
        The number of worker processes, or the address of a Dask scheduler.

    Returns
    -------
    Calibration
        With ``verdict``, ``reason``, ``table``, ``counts`` and ``save``.
    """
    model, _ = as_pymc(model)
    level, jobs = checked_level(level), validate.whole("jobs", jobs, 1)
    replications = validate.whole("replications", replications, 1)
    draws, chains = validate.whole("draws", draws, 8), validate.whole("chains", chains, 1)
    resolve("nutpie" if sampler is None else sampler)
    simulator = Simulator(model)
    digest = simulator.digest()

    with _folder(checkpoint) as folder:
        path = folder / "replications.jsonl"
        if seed is None:
            seed = saved_settings(path).get("seed")
        settings = ModelSettings(
            digest, validate.recorded_seed(seed), name_of(sampler), draws, chains
        )
        work = Fitting(simulator, sampler, settings)
        for count, share in _looks(replications):
            tally = sweep(settings, count, path, work=work, jobs=jobs, scheduler=scheduler)
            p_value = min(1.0, departure(tally.ranks).p_value / share) if tally.ranks else None
            if p_value is None or p_value < level:
                break
    return Calibration(tally, p_value, level, replications, settings)


def _looks(replications: int) -> list[tuple[int, float]]:
    """When the ranks are tested, in replications, and each test's share of the level."""
    early = [_FIRST_LOOK << k for k in range(((replications - 1) // _FIRST_LOOK).bit_length())]
    last = (replications, 1 - EARLY_SHARE if early else 1.0)
    return [*((count, EARLY_SHARE / len(early)) for count in early), last]


@contextmanager
def _folder(checkpoint: str | Path | None) -> Iterator[Path]:
    if checkpoint is None:
        with TemporaryDirectory() as name:
            yield Path(name)
    elif isinstance(checkpoint, str | Path):
        yield Path(checkpoint)
    else:
        raise InputError(f"checkpoint is {checkpoint!r}; give the path of a folder.")
