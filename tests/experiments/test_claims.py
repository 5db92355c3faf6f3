import pytest

from twinbayes.reports import Study
from twinbayes.studies import runner
from twinbayes.studies.catalogue import EXPERIMENTS


@pytest.mark.parametrize("name", EXPERIMENTS)
def test_every_claim_holds_and_every_check_passes(name):
    report = runner.conduct(name, Study(seed=1, level=1e-4, draft=True))

    assert len(report.claims) >= 3
    assert [claim.text for claim in report.claims if not claim.holds] == []
    assert [r.reason for r in report.results.values() if r.verdict != "pass"] == []
    assert report.verdict == "pass"
