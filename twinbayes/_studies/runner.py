"""Find an experiment, run it and save its report."""

import importlib
import importlib.util
import inspect
import sys
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

from twinbayes._studies.catalogue import EXPERIMENTS
from twinbayes.values import InputError

if TYPE_CHECKING:
    from twinbayes.reports import Study
    from twinbayes.reports.document import Document


def folder_name(experiment: str) -> str:
    """The report's folder, for an experiment's name or the path of its file, which must exist."""
    name = experiment.replace("-", "_")
    if name in EXPERIMENTS:
        return name
    if not experiment.endswith(".py"):
        raise InputError(
            f"There is no experiment {experiment!r}; give one of {', '.join(EXPERIMENTS)}, "
            "or the path of a .py file."
        )
    if not Path(experiment).is_file():
        raise InputError(f"There is no file {experiment}.")
    return Path(experiment).stem


def options_of(experiment: str) -> set[str]:
    """The names of the options that its ``run`` takes."""
    return set(inspect.signature(load_module(experiment).run).parameters)


def conduct(experiment: str, study: "Study", **options: Any) -> "Document":
    """Run an experiment, with those of the options that its ``run`` takes."""
    from twinbayes._records.style import styled
    from twinbayes._runtime.quiet import quiet

    module = load_module(experiment)
    taken = options_of(experiment) if options else ()
    with quiet(), styled():
        module.run(study, **{name: value for name, value in options.items() if name in taken})
    title, _, lead = (inspect.getdoc(module) or folder_name(experiment)).partition("\n")
    return study.report(title.removesuffix("."), lead.strip())


def load_module(experiment: str) -> ModuleType:
    """One of ours by name, or anyone's by path."""
    name = folder_name(experiment)
    if not experiment.endswith(".py"):
        return importlib.import_module(f"twinbayes.experiments.{name}")
    path = Path(experiment).resolve()
    spec = importlib.util.spec_from_file_location(f"twinbayes_experiment_{name}", path)
    assert spec is not None
    assert spec.loader is not None
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    sys.path.append(str(path.parent))  # so that it can import the files beside it, as a script can
    spec.loader.exec_module(module)
    if not callable(getattr(module, "run", None)):
        raise InputError(f"{experiment} has no function run(study); define one.")
    return module
