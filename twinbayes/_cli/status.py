"""The exit statuses."""

from collections.abc import Iterable

OF_VERDICT = {"pass": 0, "fail": 1, "inconclusive": 3}
BAD_INPUT = 2
CRASH = 70
CLOSED_PIPE = 141  # as a shell reports SIGPIPE


def worst(verdicts: Iterable[str]) -> str:
    """A failure outweighs a doubt, and a doubt a pass."""
    found = set(verdicts)
    return next((verdict for verdict in ("fail", "inconclusive") if verdict in found), "pass")


def of_verdicts(verdicts: Iterable[str]) -> int:
    """That of the worst verdict."""
    return OF_VERDICT[worst(verdicts)]
