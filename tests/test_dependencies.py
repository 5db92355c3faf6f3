"""What the code imports is declared, and the libraries' private names come through one module."""

import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest

from twinbayes._runtime import pymc_internals

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
SHIPPED = ("twinbayes", "analytic", "models", "experiments")
DOCUMENTED = {
    "nutpie",
    "pymc",
    "pymc.distributions.transforms",
    "pymc.model.transform.conditioning",
    "pytensor",
    "pytensor.compile",
    "pytensor.gradient",
    "pytensor.graph",
    "pytensor.graph.rewriting.basic",
    "pytensor.graph.traversal",
    "pytensor.tensor",
}


def imports(folders, *, only_on_loading=False):
    """(file, module, name) for each absolute import. The name is "" for a whole module."""
    for path in sorted(path for folder in folders for path in (ROOT / folder).rglob("*.py")):
        tree, file = ast.parse(path.read_bytes()), str(path.relative_to(ROOT))
        for node in tree.body if only_on_loading else ast.walk(tree):
            if isinstance(node, ast.Import):
                yield from ((file, alias.name, "") for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                yield from ((file, node.module, alias.name) for alias in node.names)


def normalised(name):
    return re.sub(r"[-_.]+", "-", name).lower()


def declared(extras):
    """The distributions that an install with these extras asks for by name."""
    names = set()
    lists = [PROJECT["dependencies"], *(PROJECT["optional-dependencies"][x] for x in extras)]
    for requirement in (x for requirements in lists for x in requirements):
        name, its_extras = re.match(r"([\w.-]+)(?:\[(.*?)\])?", requirement).groups()
        names |= declared(its_extras.split(",")) if name == "twinbayes" else {normalised(name)}
    return names


def undeclared(found, extras):
    local = {x.stem for y in ("benchmarks", "tests/support", "tools") for x in (ROOT / y).glob("*")}
    free = {"twinbayes", *sys.stdlib_module_names, *local}
    allowed, providers = declared(extras), packages_distributions()
    return {
        (file, top)
        for file, module, _ in found
        if (top := module.partition(".")[0]) not in free
        and not allowed.intersection(map(normalised, providers.get(top, [top])))
    }


def test_the_package_loads_with_no_extra():
    assert undeclared(imports(SHIPPED, only_on_loading=True), []) == set()


def test_what_the_package_imports_later_is_in_an_extra():
    missing = undeclared(imports(SHIPPED), ["bambi", "cluster", "jax"])
    # twinbayes.testing makes tests for pytest, so its caller has that already.
    assert {top for _, top in missing} <= {"pytest"}, missing


@pytest.mark.parametrize(
    ("folder", "extras"), [("benchmarks", ["benchmarks"]), ("tests", ["test"]), ("tools", ["docs"])]
)
def test_a_folders_imports_are_in_its_extra(folder, extras):
    # The peers' script runs in an environment of their own, as they pin other versions.
    ours = (x for x in imports([folder]) if x[0] != "benchmarks/evidence_guests.py")
    assert undeclared(ours, extras) == set()


def test_an_undeclared_import_is_noticed():
    found = [("x.py", "mpmath", ""), ("x.py", "sklearn.linear_model", "Ridge")]
    assert undeclared(found, []) == {("x.py", "mpmath")}


def test_every_dependency_has_a_lower_bound_and_a_tested_version():
    assert [x for x in PROJECT["dependencies"] if ">=" not in x] == []
    pins = re.findall(r"^(.+)==", (ROOT / "constraints.txt").read_text(encoding="utf-8"), re.M)
    assert declared(["dev"]) - set(map(normalised, pins)) == set()


def test_private_names_come_through_pymc_internals_alone():
    direct = [
        (file, module, name)
        for file, module, name in imports([*SHIPPED, "benchmarks"])
        if module.partition(".")[0] in DOCUMENTED
        and f"{module}.{name}" not in DOCUMENTED
        and (module not in DOCUMENTED or name.startswith("_") or name in pymc_internals.SOURCES)
    ]
    assert direct == [], (
        "List these in twinbayes/_runtime/pymc_internals.py, and import from there."
    )


def test_every_name_asked_of_pymc_internals_is_listed():
    """mypy takes any name from a module that has ``__getattr__``."""
    found = imports([*SHIPPED, "benchmarks"])
    asked = {name for _, module, name in found if module == pymc_internals.__name__}
    assert asked - set(pymc_internals.SOURCES) == set()
