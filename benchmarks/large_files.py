"""The command line on a million rows of 50 columns, beside pandas; and how fast it starts.

    python benchmarks/large_files.py [--short] [--rows N]

Each command is a process of its own, timed from start to exit; pandas is timed for `read_csv`
alone. Times are the best of three on the clock, so run it on an idle machine. `--short` takes under
a minute: it measures only the ratio to pandas, and the memory.
"""

import argparse
import io
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

COLUMNS = 50
REPEATS = 3
_CHUNK = 1000
_MAIN = "from twinbayes._cli import main; main()"
_PANDAS = (
    "import pandas, sys, time; wall, cpu = time.perf_counter(), time.process_time(); "
    "pandas.read_csv(sys.argv[1]); print(time.perf_counter() - wall, time.process_time() - cpu)"
)
_DISTINCT_ROWS = 50_000  # a longer file repeats them, as writing is far slower than reading
# A cap on threads would hold PyArrow back, and pandas less so.
_ENVIRONMENT = {key: x for key, x in os.environ.items() if not key.endswith("_NUM_THREADS")}


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float = 0

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s ({self.cpu_seconds:.1f} CPU s)"


def chunks(rows: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Independent columns; half of the coefficients are 0."""
    rng = np.random.default_rng(1)
    w = rng.normal(size=COLUMNS) * (np.arange(COLUMNS) % 2)
    for _ in range(rows // _CHUNK):
        X = rng.normal(size=(_CHUNK, COLUMNS))
        yield X, X @ w + rng.normal(size=_CHUNK)


def write(path: Path, rows: int) -> Path:
    text = io.StringIO()
    for X, y in chunks(min(rows, _DISTINCT_ROWS)):
        np.savetxt(text, np.column_stack([X, y]), "%.6f", ",")
    with path.open("w") as file:
        print(*(f"x{j}" for j in range(COLUMNS)), "y", sep=",", file=file)
        file.writelines([text.getvalue()] * max(1, rows // _DISTINCT_ROWS))
    return path


def command(*arguments: object) -> Cost:
    """Of one twinbayes command."""
    runs, line = [], [sys.executable, "-c", _MAIN, *map(str, arguments)]
    for _ in range(REPEATS):
        start, nowhere = time.perf_counter(), subprocess.DEVNULL
        process = subprocess.Popen(line, stdout=nowhere, stderr=nowhere, env=_ENVIRONMENT)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            raise SystemExit(f"twinbayes {' '.join(line[3:])} failed.")
        megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
        runs.append(Cost(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, megabytes))
    return min(runs)


def read_csv(path: Path) -> Cost:
    line = [sys.executable, "-c", _PANDAS, str(path)]
    runs = (subprocess.check_output(line, env=_ENVIRONMENT).split() for _ in range(REPEATS))
    return min(Cost(*map(float, run)) for run in runs)


def sampling(family: str, rows: int) -> float:
    """CPU seconds for 4 × 1,000 draws, once the model is compiled."""
    import twinbayes as tb

    prior = {"prior_sd" if family == "ridge" else "prior_scale": 1}
    case = getattr(tb.cases, family)(tb.cases.in_chunks(chunks(rows)), noise_prior=(1, 1), **prior)
    times = []
    for seed in range(1 + REPEATS):
        start = time.process_time()
        tb.sampling.sample(case.model, case.sampler, seed=seed, draws=1000, chains=4)
        times.append(time.process_time() - start)
    return min(times[1:])


def report(what: str, value: float, target: float, detail: str = "") -> None:
    outcome = "met" if value <= target else "MISSED"
    print(f"{what:44} {value:8.2f}  target {target:<5g} {outcome:7} {detail}", flush=True)


def regression(family: str, path: Path) -> Cost:
    return command("exact", family, path, "--target", "y", "--standardize")


def against_pandas(folder: Path, rows: int, *, short: bool) -> None:
    large = write(folder / "large.csv", rows)
    peer, size = read_csv(large), large.stat().st_size / 1e6
    print(f"{rows:,} rows, {size:.0f} MB; read_csv takes {peer}")
    for family in ("ridge", "lasso"):
        cost = regression(family, large)
        report(f"exact {family} / read_csv", cost.seconds / peer.seconds, 1.5, str(cost))
        report(f"exact {family}, peak MB", cost.megabytes, 1000)
        if not short:
            tenth = regression(family, write(folder / "small.csv", rows // 10))
            report(f"exact {family} / a tenth of the rows", cost.seconds / tenth.seconds, 12)


def main(rows: int, short: bool) -> None:
    with tempfile.TemporaryDirectory() as folder:
        against_pandas(Path(folder), rows, short=short)
    if short:
        return
    report("--help, seconds", command("--help").seconds, 0.5)
    coin = command("exact", "coin", "--heads", 65, "--tails", 35)
    report("exact coin, seconds", coin.seconds, 1.5)
    for family in ("ridge", "lasso"):
        many, few = sampling(family, rows), sampling(family, 1000)
        report(f"sampling {family} / on 1,000 rows", many / few, 1.5, f"{many:.2f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--short", action="store_true")
    main(**vars(parser.parse_args()))
