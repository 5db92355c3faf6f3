"""Many replications, in parallel, saved as they finish."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from twinbayes._calibrate import checkpoint
from twinbayes._calibrate.replication import FamilySettings, ModelSettings, Replication, replicate
from twinbayes._calibrate.tally import SweepTally
from twinbayes._runtime import parallel


def sweep(
    settings: FamilySettings | ModelSettings,
    replications: int,
    path: Path,
    *,
    work: Callable[[int], Replication] | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Callable[[SweepTally], None] = lambda tally: None,
) -> SweepTally:
    """Run those of the first ``replications`` that the checkpoint at ``path`` does not hold.

    ``work`` makes the replication of a given number, and by default is that of a family. A
    checkpoint that holds them all is only read.
    """
    if work is None:
        assert isinstance(settings, FamilySettings)
        work = partial(replicate, settings)
    tally, done = SweepTally(), bytearray(replications)

    def add_saved() -> None:
        for replication in checkpoint.read(path, settings):
            if replication.index < replications and not done[replication.index]:
                done[replication.index] = True
                tally.add(replication)

    add_saved()
    progress(tally)
    if not all(done):
        with checkpoint.appending(path, settings) as save:
            add_saved()  # another sweep may have ended in the meantime
            missing = (index for index in range(replications) if not done[index])
            for replication in parallel.unordered(work, missing, jobs=jobs, scheduler=scheduler):
                save(replication)
                tally.add(replication)
                progress(tally)
    return tally
