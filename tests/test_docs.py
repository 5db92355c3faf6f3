"""The examples in the manual and in the docstrings give what they show, and links lead somewhere.

support/shown_values.py says how an example of the manual shows a value.
"""

import doctest
import importlib
import re
from pathlib import Path

import numpy as np
import pytest
import shown_values

import twinbayes as tb

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
TUTORIALS = sorted(ROOT.glob("docs/tutorials/*.md"))
SOURCES = [
    path.relative_to(ROOT)
    for folder in ("twinbayes", "analytic", "models", "experiments")
    for path in sorted(ROOT.glob(f"{folder}/**/*.py"))
    if ">>>" in path.read_text(encoding="utf-8")
]


def examples(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)


def follow(page):
    """Run a page's examples in order, and return the names that they define."""
    namespace = {"__name__": "example"}
    wrong = [x for code in examples(page) for x in shown_values.run(code, str(page), namespace)]
    assert not wrong, "\n".join(wrong)
    return namespace


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, id=page.stem, marks=[pytest.mark.slow] * (page.parent == ROOT))
        for page in PAGES
        if examples(page) and page not in TUTORIALS
    ],
)
def test_the_examples_of_a_page_run_and_give_what_they_show(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    follow(page)


@pytest.mark.slow
@pytest.mark.parametrize("page", TUTORIALS, ids=lambda page: page.stem)
def test_a_tutorial_runs_passes_its_own_tests_and_draws_its_pictures(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, defined in follow(page).items():
        if name.startswith("test_"):
            defined()
    shown = re.findall(r"\]\((\S+\.png)\)", page.read_text(encoding="utf-8"))
    assert shown
    assert sorted(shown) == sorted(x.name for x in tmp_path.glob("*.png"))


@pytest.mark.parametrize(
    ("example", "right"),
    [
        ("1 / 3  # => 0.333", True),
        ("1 / 3  # => 0.334", False),
        ("-1 / 3  # => 0.333", False),
        ("2e-9 / 3  # => 6.7e-10; a remark on 5 things", True),
        ("2e-9 / 3  # => 6.7e-11", False),
        ("{'w': np.array([1.0, 2.26])}  # => w: [1, 2.3]", True),
        ("{'w': np.array([1.0, 2.26])}  # => b: [1, 2.3]", False),
        ("np.float64(1), np.float64(2)  # => 1", False),
        ("np.float64(1), np.float64(2)  # => 1, ...", True),
        ("np.nan  # => 0", False),
        ("print('pass', 0.26)  # => pass 0.3", True),
        ("print('fail', 0.26)  # => pass 0.3", False),
        ("1 / 3  # 0.333", False),
        ("1 / 3  # 1 of 3 parts", True),
        ("x = 1  # => 1", False),
    ],
)
def test_a_shown_value_is_checked(example, right):
    assert (shown_values.run(example, "example", {"np": np}) == []) == right


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_the_links_of_a_page_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`.*?`", "", page.read_text(encoding="utf-8"), flags=re.S)
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize("source", SOURCES, ids=str)
def test_the_docstring_examples_give_what_they_show(source):
    parts = [part for part in source.with_suffix("").parts if part not in ("twinbayes", "__init__")]
    module = importlib.import_module(".".join(["twinbayes", *parts]))
    outcome = doctest.testmod(module, extraglobs={"np": np, "tb": tb})
    assert outcome.attempted > 0
    assert outcome.failed == 0
