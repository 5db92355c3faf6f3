"""Many replications, in parallel, saved as they finish."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from twinbayes.calibration import checkpoint
from twinbayes.calibration.replication import Settings, replicate
from twinbayes.calibration.tally import Tally
from twinbayes.runtime import parallel


def sweep(
    settings: Settings,
    replications: int,
    path: Path,
    *,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Callable[[Tally], None] = lambda tally: None,
) -> Tally:
    """Run those of the first ``replications`` that the checkpoint at ``path`` does not hold."""
    tally, done = Tally(), bytearray(replications)
    with checkpoint.appending(path, settings) as save:
        for replication in checkpoint.read(path, settings):
            if replication.index < replications and not done[replication.index]:
                done[replication.index] = True
                tally.add(replication)
        progress(tally)
        if tally.counts.total() < replications:
            missing = (index for index in range(replications) if not done[index])
            work = partial(replicate, settings)
            for replication in parallel.unordered(work, missing, jobs=jobs, scheduler=scheduler):
                save(replication)
                tally.add(replication)
                progress(tally)
    return tally
