"""The package as users install it."""

import os
import shutil
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest

import twinbayes as tb

ROOT = Path(__file__).parents[1]
SOURCES = ("twinbayes", "analytic", "models", "experiments")


def python(*arguments, **options):
    return subprocess.run([sys.executable, *arguments], capture_output=True, text=True, **options)


def test_every_public_name_loads():
    for namespace in (tb, tb.cases, tb.priors, tb.analytic, tb.models):
        assert all(getattr(namespace, name) is not None for name in namespace.__all__)


def test_a_closed_form_does_not_load_pymc():
    code = "import sys, twinbayes as tb; tb.cases.coin(6, 4).exact; print('pymc' in sys.modules)"
    assert python("-c", code).stdout == "False\n"


def test_exact_coin_does_not_load_scipy_stats():
    code = "import sys, twinbayes._cli as cli; cli.app(standalone_mode=False); print(*sys.modules)"
    loaded = python("-c", code, "exact", "coin", "--heads", "6", "--tails", "4").stdout.split()
    assert "scipy.special" in loaded
    assert "scipy.stats" not in loaded


def test_every_package_is_listed_for_the_wheel():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    folders = [
        p.parent.relative_to(ROOT) for s in SOURCES for p in ROOT.glob(f"{s}/**/__init__.py")
    ]
    names = {".".join(("twinbayes", *f.parts[f.parts[0] == "twinbayes" :])) for f in folders}
    assert names == set(listed)


@pytest.mark.slow
def test_the_wheel_has_one_name_and_runs_beside_a_models_py(tmp_path):
    source, site, work = (tmp_path / name for name in ("source", "site", "work"))
    for name in SOURCES:
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, source)
    python(
        "-c",
        "from setuptools import build_meta; build_meta.build_wheel('.')",
        cwd=source,
        check=True,
    )
    zipfile.ZipFile(next(source.glob("*.whl"))).extractall(site)
    assert [path.name for path in site.iterdir() if path.suffix != ".dist-info"] == ["twinbayes"]

    work.mkdir()
    (work / "models.py").write_text("raise ImportError('the user has a models.py')")
    code = "import twinbayes._cli as cli, twinbayes.models as m; print(m.__file__); cli.main()"
    done = python("-c", code, "run", "coin", cwd=work, env=os.environ | {"PYTHONPATH": str(site)})
    assert done.stdout.startswith(str(site))
    assert done.returncode == 0, done.stdout + done.stderr
    assert all(line.startswith("  coin: ") for line in done.stderr.splitlines()), done.stderr
    assert (work / "results" / "coin" / "report.html").exists()
