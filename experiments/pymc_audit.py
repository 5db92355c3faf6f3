"""PyMC's distributions, audited.

Does every distribution that the installed PyMC exports integrate to 1, and agree with its own
generator, CDF, quantile function, transform and gradient? Each is given to `tb.audit` at ordinary
parameters and at extreme ones. A discrepancy is listed as PyMC's only if three lines that use
nothing of twinbayes show it too.
"""

from itertools import chain, repeat
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm

import twinbayes as tb
from twinbayes._audit.audit import model_of
from twinbayes._cli import run_script
from twinbayes._normalisation.measure.observations import CHECKS
from twinbayes.experiments._data.pymc_distributions import ALIASES, BASES, CALLS, distribution
from twinbayes.experiments._data.pymc_reproductions import REPRODUCTIONS, reproduce
from twinbayes.reports import Study, figure

SETTINGS = ("ordinary", "extreme")
CLEAR_GAP = 0.08  # relative; four standard errors of the noisiest reproduction
COLOURS = {"pass": "#4a9c6d", "fail": "#c8443c", "untested": "#e0b040"}


def run(study: Study) -> None:
    plan = [
        (name, setting, arguments)
        for name, calls in CALLS.items()
        for setting, arguments in zip(chain(SETTINGS, repeat("extreme")), calls, strict=False)
    ]
    table = pd.DataFrame([audited(study, *entry, study.level / len(plan)) for entry in plan])
    overview(study, table)
    discrepancies(study, table[table.verdict == "fail"])
    untested(study, table[table.verdict == "inconclusive"])
    study.section("Every distribution")
    shown = table[["call", "integral", *CHECKS]].replace("none", "–")
    study.table(shown, "Each check; – where the distribution has no such part", formats=".5g")


def audited(study: Study, name: str, setting: str, arguments: str, level: float) -> dict[str, Any]:
    study.progress(f"{name}, {setting}")
    model = model_of(distribution(name, arguments))
    result = tb.audit(model, int(study.rng().integers(2**32)), level=level)
    findings = result.variables[0].findings.values()
    worst = "fail" if result.verdict == "fail" else "untested"
    return result.table.iloc[0].to_dict() | {
        "name": name,
        "setting": setting,
        "call": f"{name}({arguments})",
        "found": "; ".join(f"It {x.detail}" for x in findings if x.outcome == worst),
    }


def overview(study: Study, table: pd.DataFrame) -> None:
    missing = sorted(set(pm.distributions.__all__) - {*CALLS, *ALIASES, *BASES})
    study.claim(
        f"All {len(CALLS)} distributions of PyMC {pm.__version__} were audited"
        + (f", but for {', '.join(missing)}." if missing else "."),
        holds=not missing,
    )
    passed = table[table.setting == "ordinary"].verdict == "pass"
    study.claim(
        f"Most are right and can be tested in full: {passed.sum()} of {len(passed)} pass every "
        "check at ordinary parameters.",
        holds=passed.mean() > 0.5,
    )
    canvas, axes = figure(columns=2, height=2.8, sharey=True)
    for axis, setting in zip(axes, SETTINGS, strict=True):
        rows, left = table[table.setting == setting], np.zeros(len(CHECKS))
        for outcome, colour in COLOURS.items():
            counts = (rows[list(CHECKS)] == outcome).sum().to_numpy()
            axis.barh(CHECKS, counts, left=left, color=colour, label=outcome)
            left = left + counts
        verdicts = rows.verdict.value_counts()
        axis.set(title=f"{setting}: {verdicts['pass']} of {len(rows)} pass", xlabel="distributions")
    axes[0].invert_yaxis()
    axes[1].legend()
    caption = "The outcome of each check, over the distributions that have such a part."
    study.figure("outcomes", canvas, caption)


def discrepancies(study: Study, failed: pd.DataFrame) -> None:
    study.section("Discrepancies")
    study.table(failed[["call", "found"]], "What the audit found")
    study.text("The lines below need `numpy as np`, `pymc as pm` and SciPy's `stats`.")
    confirmed = []
    for name in failed.name.unique():
        for fault, lines in REPRODUCTIONS.get(name, {}).items():
            got, right = reproduce(lines)
            if not np.isclose(got, right, rtol=CLEAR_GAP, atol=0):
                confirmed.append(name)
                study.text(f"`{name}`. {fault} Here `got` is {got:.4g}, and `right` {right:.4g}.")
                for line in lines:
                    study.text(f"`{line}`")
    names = ", ".join(dict.fromkeys(confirmed)) or "none"
    doubtful = ", ".join(failed.call[~failed.name.isin(confirmed)])
    study.claim(
        f"An independent route confirms each discrepancy as PyMC's: {names}."
        + f" Not confirmed, and so not listed as PyMC's: {doubtful}." * bool(doubtful),
        holds=not doubtful,
    )


def untested(study: Study, rows: pd.DataFrame) -> None:
    study.section("What could not be tested")
    study.table(rows[["call", "found"]].rename(columns={"found": "why"}), "Not counted as passes")


if __name__ == "__main__":
    run_script(run)
