"""The words of the source."""

import ast
from collections import defaultdict
from pathlib import Path

ROOT = Path(__file__).parents[1]
SOURCES = ("twinbayes", "analytic", "models", "experiments")


def test_no_two_classes_share_a_name():
    places = defaultdict(list)
    for path in (path for source in SOURCES for path in ROOT.glob(f"{source}/**/*.py")):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.ClassDef):
                places[node.name.lstrip("_")].append(str(path.relative_to(ROOT)))
    assert "Reference" in places
    places["Target"].remove("twinbayes/testing/_target.py")  # public, and older than the engine's
    assert {name: paths for name, paths in places.items() if len(paths) > 1} == {}
