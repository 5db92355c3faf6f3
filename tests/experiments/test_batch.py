"""Running a user's own experiment, as `twinbayes run` does."""

import json

import pytest

import twinbayes as tb
from twinbayes._studies.batch import run_batch

SCRIPT = '''
"""My question.

What it shows.
"""
import pandas as pd
import twinbayes as tb
from twinbayes.reports import figure

def run(study):
    study.check("First", tb.cases.coin(6, 4), brief=True)
    study.check("Second", tb.cases.coin(60, 40), brief=True)
    study.claim("It is `so`.", holds={holds})
    study.table(pd.DataFrame({{"n": [1.5]}}), "Numbers")
    study.figure("empty", figure()[0], "Nothing")
'''


def write(folder, name, text):
    (folder / f"{name}.py").write_text(text)
    return str(folder / f"{name}.py")


def test_each_report_is_saved_and_indexed_whatever_the_others_do(tmp_path, capsys):
    scripts = [
        write(tmp_path, "true", SCRIPT.format(holds=True)),
        write(tmp_path, "broken", "def run(study): 1 / 0"),
        write(tmp_path, "untrue", SCRIPT.format(holds=False)),
    ]
    out = tmp_path / "results"
    assert run_batch(scripts, out, 1, {}, jobs=1) == ["pass", "crash", "fail"]
    assert "ZeroDivisionError" in capsys.readouterr().err

    page = (out / "true" / "README.md").read_text("utf-8")
    assert page.startswith("# My question\n\nWhat it shows.\n\n> **✓ Pass.** 2 of 2 checks")
    assert "**Does not hold:** It is `so`." in (out / "untrue" / "README.md").read_text("utf-8")
    assert (
        "| [untrue](untrue/README.md) | fail | 2 of 2 | 0 of 1 |" in (out / "README.md").read_text()
    )
    assert json.loads((out / "true" / "summary.json").read_text())["seed"] == 1
    assert tb.load(out / "true", "Second").description.startswith("60 heads")


@pytest.mark.parametrize(
    ("names", "options", "message"),
    [
        (["coins"], {}, "no experiment 'coins'"),
        (["missing.py"], {}, "no file missing.py"),
        (["coin"], {"ratings": "x.csv"}, "--ratings has no use in coin"),
    ],
)
def test_a_bad_plan_is_refused_before_anything_runs(tmp_path, names, options, message):
    with pytest.raises(tb.InputError, match=message):
        run_batch(names, tmp_path, 1, options)
    assert list(tmp_path.iterdir()) == []


def test_the_index_does_not_replace_a_report(tmp_path):
    script = write(tmp_path, "small", "def run(study): study.claim('So.', holds=True)")
    run_batch([script], tmp_path, 1, {})
    before = (tmp_path / "small" / "README.md").read_bytes()
    assert run_batch([script], tmp_path / "small", 1, {}) == ["pass"]
    assert (tmp_path / "small" / "README.md").read_bytes() == before


def test_a_file_without_run_is_refused(tmp_path):
    with pytest.raises(tb.InputError, match=r"has no function run\(study\)"):
        run_batch([write(tmp_path, "empty", "")], tmp_path, 1, {})
