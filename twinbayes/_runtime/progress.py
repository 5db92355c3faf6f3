"""Say how long work is getting on. The clock decides only what is said, never what is done."""

import math
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tqdm import tqdm

_DELAY = 3.0  # seconds before a bar appears
_LOG_INTERVAL = 30.0  # between two showings of it in a log, where each stays


def silent(step: str, error: float = math.nan, done: float = 0.0) -> None:
    """Hears how work is getting on, and shows nothing."""


@contextmanager
def progress_bar(task: str, *, enabled: bool = True) -> Iterator[Callable[..., None]]:
    """A function to call with the step, the error so far and the share that is done.

    One bar appears on the standard error stream if the work lasts, in a terminal or a notebook.
    """
    if not enabled:
        yield silent
        return
    layout = "{desc} {percentage:3.0f}%|{bar:20}| {elapsed}{postfix}"
    watched = sys.stderr.isatty() or "ipykernel" in sys.modules
    delay, interval = (_DELAY, 0.2) if watched else (_LOG_INTERVAL, _LOG_INTERVAL)
    bar = tqdm(
        desc=task,
        total=1,
        bar_format=layout,
        leave=False,
        delay=delay,
        mininterval=interval,
        miniters=0,
    )
    finished = threading.Event()
    began: dict[str, tuple[float, float]] = {}

    def report(step: str, error: float = math.nan, done: float = 0.0) -> None:
        now, parts = time.monotonic(), [step]
        since, before = began.setdefault(step, (now, done))
        if not math.isnan(error):
            parts.append(f"error {error:.2g}")
        if before < done < 1:
            parts.append(
                f"{bar.format_interval((now - since) * (1 - done) / (done - before))} left"
            )
        bar.n = min(done, 1)
        bar.set_postfix_str(", ".join(parts), refresh=False)
        bar.update(0)

    def tick() -> None:
        """A step such as compiling cannot report, and the time should still be seen to pass."""
        while not finished.wait(1):
            bar.update(0)

    ticker = threading.Thread(target=tick, daemon=True)
    ticker.start()
    try:
        yield report
    finally:
        finished.set()
        ticker.join()
        bar.close()
