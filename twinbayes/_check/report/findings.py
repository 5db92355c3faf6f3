"""A result in words and tables."""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING

from twinbayes._records.blocks import Banner, Block, Tabular, Text, optional, to_error
from twinbayes._verdict.evidence import joint_error
from twinbayes._verdict.outcome import SCOPE, Check, Verdict
from twinbayes._verdict.table import TableRow
from twinbayes.values import Estimate

if TYPE_CHECKING:
    from twinbayes._check.result import Result

_NEGLIGIBLE = 100  # times smaller than another error, which then sets the digits of both
_SMALLEST_P = 1e-12  # far beyond any level, and beyond where the tests' approximations hold


def findings(result: "Result", most_rows: int | None = None) -> list[Block]:
    """All that can be said of a result without a figure. The verdict comes first."""
    health = result.diagnostics
    sampler = "" if result.sampler == "unknown" else f" ({result.sampler})"
    run = (
        f"{health.chains} chain{'s' * (health.chains != 1)} of {health.draws:,} draws{sampler}, "
        f"seed {result.seed}, level {result.level:g}. Smallest ESS {health.ess:.0f}, "
        f"largest R-hat {health.r_hat:.3f}, {health.divergences} divergences."
    )
    return [
        banner(result),
        Text(f"{result.description} {run}".strip()),
        _checks(result),
        _values(result, most_rows),
        *_evidence(result),
    ]


def question(result: "Result") -> str:
    """What a check asks."""
    if result.exact_log_evidence is None:
        return "Are these draws from the model's posterior?"
    if result.source == "density":
        return "Did the sampler find the posterior that this model defines?"
    evidence = ", and do they give the right evidence" * (result.log_evidence is not None)
    return f"Are these draws from the exact posterior{evidence}?"


def banner(result: "Result") -> Banner:
    """The verdict, why, and against which source of truth."""
    if result.verdict != "pass":
        return Banner(result.verdict, result.reason)
    scope = SCOPE[result.source] if result.source else ""
    text = f"The draws agree with the reference in every check that applies. {scope}"
    return Banner("pass", text.strip())


def worst_first(result: "Result") -> list[str]:
    """The elements that the verdict singled out, and then the rest by their errors."""
    rows = sorted(result.rows, key=lambda row: 0 if math.isnan(row.z) else -1 - abs(row.z))
    return list(dict.fromkeys([*result.worst, *(row.variable for row in rows)]))


def truth(result: "Result") -> str:
    """What the reference is called: a closed form is exact, and a numerical integral is not."""
    estimate = result.exact_log_evidence
    closed = result.source != "density" and estimate is not None and estimate.se == 0
    return "exact" if closed else "reference"


def overview(
    results: Mapping[str, "Result"], expected: Mapping[str, tuple[Verdict, ...]]
) -> Tabular:
    """One row for each result. ``expected`` holds the verdicts of those not meant to pass."""
    rows = []
    for title, result in results.items():
        exact, sampled = result.exact_log_evidence, _second_estimate(result)
        rows.append(
            {"Check": title, "Verdict": result.verdict}
            | ({"Expected": " or ".join(expected.get(title, ["pass"]))} if expected else {})
            | {
                "Log evidence": _beside(exact, sampled),
                "From the draws": _beside(sampled, exact),
                "Error / se": _difference(exact, sampled)[1],
                "ESS": f"{result.diagnostics.ess:.0f}",
            }
        )
    header = [name for name in rows[0] if any(row[name] for row in rows)]
    cells = [[row[name] for name in header] for row in rows]
    return Tabular("PyMC against the reference", header, cells)


def _checks(result: "Result") -> Tabular:
    rows = [
        [
            check.name,
            check.outcome,
            _p_value(check),
            "As above."
            if check.outcome == result.verdict != "pass" and check.detail in result.reason
            else check.detail,
        ]
        for check in result.checks.values()
    ]
    return Tabular("The three checks", ["Check", "Outcome", "p", "Finding"], rows)


def _p_value(check: Check) -> str:
    if check.p_value is None or check.name == "identity":
        return ""
    return f"< {_SMALLEST_P:g}" if check.p_value < _SMALLEST_P else f"{check.p_value:.2g}"


def _values(result: "Result", most: int | None) -> Tabular:
    rows, name = list(result.rows), truth(result).capitalize()
    caption, cut = f"{name} against sampled values", most is not None and len(rows) > most
    if cut or result.source == "density":
        places = {element: place for place, element in enumerate(worst_first(result))}
        rows = sorted(rows, key=lambda row: places[row.variable])[:most]
        caption += f": the worst {most} of {len(result.rows):,}" if cut else ", worst first"
    header = ["Variable", "Statistic", name, "Sampled", "se", "Error / se", "ESS", "R-hat"]
    return Tabular(caption, header, list(map(_cells, rows)))


def _cells(row: TableRow) -> list[str]:
    return [
        row.variable,
        row.statistic,
        to_error(row.exact, row.se),
        to_error(row.sampled, row.se),
        to_error(row.se, row.se),
        optional(row.z, "+z.1f"),
        optional(row.ess, ".0f"),
        optional(row.r_hat, ".3f"),
    ]


def _evidence(result: "Result") -> list[Block]:
    exact, sampled = result.exact_log_evidence, _second_estimate(result)
    routes = {
        "Reference": (exact, sampled),
        "From the draws": (sampled, exact),
        "For comparison": (result.smc_log_evidence, exact),
    }
    found = {route: (estimate, other) for route, (estimate, other) in routes.items() if estimate}
    rows = [
        [
            f"{route}: {estimate.method}",
            _beside(estimate, other),
            *_difference(None if estimate is exact else exact, estimate),
        ]
        for route, (estimate, other) in found.items()
    ]
    notes = [warning for estimate, _ in found.values() for warning in estimate.warnings]
    if improper := next((e.improper for e, _ in found.values() if e.improper), ()):
        notes.append(f"The flat prior on {', '.join(improper)} counts as density 1.")
    header = ["Route", "Value", "Error", "Error / se"][: 4 if len(rows) > 1 else 2]
    caption = "The log evidence by each route, in nats"
    table = Tabular(caption, header, [row[: len(header)] for row in rows])
    return [table, Text(" ".join(dict.fromkeys(notes)))] if notes else [table] * bool(rows)


def _second_estimate(result: "Result") -> Estimate | None:
    """None where the result only repeats the reference's own evidence."""
    exact, sampled = result.exact_log_evidence, result.log_evidence
    repeated = exact and sampled and result.source == "density" and sampled.method == exact.method
    return None if repeated else sampled


def _beside(estimate: Estimate | None, other: Estimate | None) -> str:
    """With its error as the verdict counts it; or, if that is negligible, to the other's digits."""
    if estimate is None or not math.isfinite(estimate.value):
        return ""
    if other is not None and estimate.se < other.se / _NEGLIGIBLE:
        return to_error(estimate.value, joint_error(estimate, other))
    if not estimate.se:
        return f"{estimate.value:.6f}"
    se = joint_error(Estimate(estimate.value), estimate)
    return f"{to_error(estimate.value, se)} ± {se:.2g}"


def _difference(exact: Estimate | None, estimate: Estimate | None) -> tuple[str, str]:
    if exact is None or estimate is None:
        return "", ""
    gap = estimate.value - exact.value
    return optional(gap, "+.2g"), optional(gap / joint_error(exact, estimate), "+z.1f")
