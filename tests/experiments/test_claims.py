import pytest

from twinbayes._studies import runner
from twinbayes._studies.catalogue import EXPERIMENTS
from twinbayes.reports import Study

QUICK = ("coin", "lasso")


@pytest.mark.parametrize(
    "name", [pytest.param(x, marks=[] if x in QUICK else pytest.mark.slow) for x in EXPERIMENTS]
)
def test_every_claim_holds_and_every_check_has_its_verdict(name):
    report = runner.conduct(name, Study(seed=1, level=1e-4, draft=True))

    assert len(report.claims) >= 3
    assert [claim.text for claim in report.claims if not claim.holds] == []
    verdicts = zip(report.results.values(), report.as_expected, strict=True)
    assert [result.reason for result, right in verdicts if not right] == []
    assert report.verdict == "pass"
