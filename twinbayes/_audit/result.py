"""What an audit found."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from typing import Any, Self

import pandas as pd

from twinbayes._audit.variable import Inspection
from twinbayes._normalisation.measure.observations import CHECKS, Observation
from twinbayes._records import store
from twinbayes._records.blocks import Banner, Block, Tabular, Text
from twinbayes._records.glossary import explained
from twinbayes._records.record import Record
from twinbayes._records.strict_json import number, strict
from twinbayes._runtime.versions import versions
from twinbayes._verdict.outcome import Verdict

FORMAT_VERSION = 1

_QUESTION = "Is each of the model's densities normalised, and do its other parts agree with it?"
_ALL_PASS = "Every density integrates to 1, and each generator, CDF, transform and gradient agrees."
_ADVICE = {
    "density": "Look in its logp for a dropped constant, a truncation that is not renormalised, "
    "a missing Jacobian, or values outside the support that do not give −∞.",
    "generator": "Compare the parametrisation of its random with that of its logp.",
    "logcdf": "Compare the parametrisation of its logcdf with that of its logp.",
    "icdf": "Compare the parametrisation of its icdf with that of its logp.",
    "transform": "Look at the transform's forward, backward and log_jac_det. To cut a "
    "distribution, use pm.Truncated.",
    "gradient": "Look for a switch whose unused branch is NaN or infinite, or at the grad of an "
    "Op of your own.",
}


@dataclass(frozen=True, eq=False, repr=False)
class Audit(Record):
    """The verdict on a model's distributions. Print it, or ``save`` it.

    Attributes
    ----------
    verdict, reason
        ``"fail"`` if a check failed, else ``"inconclusive"`` if one could not be made, else
        ``"pass"``; and why, with what to look at.
    table
        A row for each variable. A check is ``"pass"``, ``"fail"``, ``"untested"``, or ``"none"``
        if the variable has no such part.
    untested
        A sentence on each thing that was not tested.
    level, seed, versions
        What it takes to repeat the run.
    """

    _KIND, _FORMAT_VERSION = "audit", FORMAT_VERSION

    variables: tuple[Inspection, ...]
    level: float
    seed: int
    versions: dict[str, str] = field(default_factory=versions)

    @property
    def verdict(self) -> Verdict:
        verdicts = {_verdict(variable) for variable in self.variables}
        return "fail" if "fail" in verdicts else "pass" if verdicts == {"pass"} else "inconclusive"

    @property
    def reason(self) -> str:
        if culprits := [v for v in self.variables if _verdict(v) == self.verdict != "pass"]:
            others = ", ".join(f"`{variable.name}`" for variable in culprits[1:])
            return _reason(culprits[0]) + f" See also {others}." * bool(others)
        limits: dict[str, Callable[[Inspection], bool]] = {
            "There is no generator to test for {}.": _lacks_generator,
            "Only part of {} was tested.": lambda variable: bool(variable.scope),
            "Some values or elements were beyond testing for {}.": lambda v: bool(v.skipped),
        }
        sentences = [
            sentence.format(names)
            for sentence, applies in limits.items()
            if (names := ", ".join(f"`{v.name}`" for v in self.variables if applies(v)))
        ]
        return " ".join([_ALL_PASS, *sentences])

    @property
    def untested(self) -> tuple[str, ...]:
        return tuple(
            f"`{variable.name}` {detail}."
            for variable in self.variables
            for detail in dict.fromkeys(
                (
                    *(finding.detail for finding in _with(variable, "untested")),
                    *(f"{why}, so other values were used" for why in variable.skipped[:1]),
                    *["has no generator"] * _lacks_generator(variable),
                    *[f"was tested only through {variable.scope}"] * bool(variable.scope),
                )
            )
        )

    @property
    def table(self) -> pd.DataFrame:
        rows = [
            {
                "variable": variable.name,
                "observed": variable.observed,
                "verdict": _verdict(variable),
                "integral": variable.findings["density"].value,
                "error": variable.findings["density"].error,
                **{check: finding.outcome for check, finding in variable.findings.items()},
                "scope": variable.scope or "all",
                "reason": _reason(variable),
            }
            for variable in self.variables
        ]
        return pd.DataFrame(rows).astype({"integral": float, "error": float})

    def summary(self) -> dict[str, Any]:
        """Everything, as values that JSON can hold."""
        variables = [
            row | {"findings": [asdict(finding) for finding in variable.findings.values()]}
            for row, variable in zip(self.table.to_dict("records"), self.variables, strict=True)
        ]
        names = ("verdict", "reason", "untested", "level", "seed", "versions")
        own = {name: getattr(self, name) for name in names}
        return strict({"format_version": FORMAT_VERSION, **own, "variables": variables})

    def _blocks(self) -> list[Block]:
        rows = [
            [v.name, *("–" if f.outcome == "none" else f.outcome for f in v.findings.values())]
            for v in self.variables
        ]
        failures = [
            f"`{v.name}` {finding.detail}." for v in self.variables for finding in _with(v, "fail")
        ]
        return [
            Banner(self.verdict, self.reason),
            Tabular("Checks (– where there is no such part)", ["variable", *CHECKS], rows),
            *(Text(f"Failed: {sentence}") for sentence in failures[1:]),
            *(Text(f"Not tested: {sentence}") for sentence in self.untested),
        ]

    def _contents(self) -> store.Contents:
        inspections = [
            v._asdict() | {"findings": list(map(asdict, v.findings.values()))}
            for v in self.variables
        ]
        header = {"title": "Audit of a model", **self.summary(), "inspections": strict(inspections)}
        return store.Contents(header, explained([Text(_QUESTION), *self._blocks()]))

    @classmethod
    def _restored(cls, saved: store.Saved) -> Self:
        header = saved.header
        variables = tuple(_inspection(**entry) for entry in header["inspections"])
        return cls(variables, header["level"], header["seed"], header["versions"])


def _inspection(findings: list[dict[str, Any]], skipped: list[str], **plain: Any) -> Inspection:
    def finding(entry: dict[str, Any]) -> Observation:
        measured: dict[str, Any] = {
            key: number(entry[key]) for key in ("value", "error") if entry[key] is not None
        }
        return Observation(**entry | measured)

    found = {entry["check"]: finding(entry) for entry in findings}
    return Inspection(findings=found, skipped=tuple(skipped), **plain)


def _with(variable: Inspection, outcome: str) -> list[Observation]:
    return [finding for finding in variable.findings.values() if finding.outcome == outcome]


def _lacks_generator(variable: Inspection) -> bool:
    measured = variable.findings["density"].value is not None
    return measured and variable.findings["generator"].outcome == "none"


def _verdict(variable: Inspection) -> Verdict:
    return (
        "fail"
        if _with(variable, "fail")
        else "inconclusive"
        if _with(variable, "untested")
        else "pass"
    )


def _reason(variable: Inspection) -> str:
    if failed := _with(variable, "fail"):
        return f"`{variable.name}` {failed[0].detail}. {_ADVICE[failed[0].check]}"
    finding = [*_with(variable, "untested"), variable.findings["density"]][0]
    return f"`{variable.name}` {finding.detail}."
