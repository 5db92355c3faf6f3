"""The audit of PyMC covers what it exports, and lists only what an independent route confirms."""

import pymc as pm

from twinbayes.experiments import pymc_audit
from twinbayes.experiments._data.pymc_distributions import ALIASES, BASES, CALLS
from twinbayes.reports import Study


def test_every_exported_distribution_has_arguments():
    assert {*CALLS, *ALIASES, *BASES} == set(pm.distributions.__all__)


def report_of(monkeypatch, **reproductions):
    calls = {name: CALLS[name] for name in ("Exponential", "ExGaussian", "Flat")}
    monkeypatch.setattr(pymc_audit, "CALLS", calls)
    monkeypatch.setattr(pymc_audit, "REPRODUCTIONS", pymc_audit.REPRODUCTIONS | reproductions)
    pymc_audit.run(study := Study(draft=True))
    return study.report("audit")


def test_a_discrepancy_is_listed_only_if_its_lines_reproduce_it(monkeypatch):
    listed = report_of(monkeypatch).claims[-1]
    assert listed.holds
    assert listed.text.endswith("as PyMC's: ExGaussian.")
    agreeing = {"No fault.": ("x = 1", "got = x", "right = 1")}
    assert not report_of(monkeypatch, ExGaussian=agreeing).claims[-1].holds
