"""The public surface as plain data: names, their arguments, and the commands' flags.

Run this file to print today's surface, which is how a release's file in ``tests/data`` is made.
"""

import dataclasses
import importlib
import inspect
import json
from types import ModuleType

import typer

from twinbayes._cli import app

PACKAGES = ("", ".analytic", ".models", ".cases", ".priors", ".reports", ".tables", ".evidence")
WITH_ALL = (".sampling", ".testing", ".values")


def of_module(module):
    """Every public name that the module lists, or else defines."""
    listed = getattr(module, "__all__", None)
    names = listed or [name for name in vars(module) if _defines(module, name)]
    return {name: describe(getattr(module, name)) for name in sorted(names)}


def describe(thing):
    """A callable's parameters, and a class's members too."""
    if inspect.isfunction(thing):
        return {"parameters": parameters(thing)}
    if not inspect.isclass(thing):
        return {}
    own = {name for base in thing.__mro__ if _is_ours(base) for name in vars(base)}
    fields = {x.name for x in dataclasses.fields(thing)} if dataclasses.is_dataclass(thing) else ()
    members = {
        name: describe(getattr(thing, name, None))
        for name in sorted(own.union(fields))
        if not name.startswith("_")
    }
    built = not issubclass(thing, Exception) and not getattr(thing, "_is_protocol", False)
    return {"members": members} | ({"parameters": parameters(thing)} if built else {})


def parameters(function):
    """Each as "name kind default"; a default that is no plain value is only marked."""
    return [
        f"{x.name} {x.kind.name} {_default(x)}"
        for x in inspect.signature(function).parameters.values()
        if not x.name.startswith("_")
    ]


def commands(command=None, path="twinbayes"):
    """Each command's flags and arguments, with their defaults."""
    command = command or typer.main.get_command(app)
    found = {
        path: {
            flag: "required" if x.required else repr(x.default)
            for x in command.params
            for flag in [*x.opts, *x.secondary_opts]
        }
    }
    for name, child in getattr(command, "commands", {}).items():
        found |= commands(child, f"{path} {name}")
    return found


def modules():
    """The public packages, the modules that they list, and the experiments."""
    from twinbayes._studies.catalogue import EXPERIMENTS

    names = [*PACKAGES, *WITH_ALL, *(f".experiments.{name}" for name in EXPERIMENTS)]
    packages = [importlib.import_module(f"twinbayes{name}") for name in names]
    listed = [getattr(x, name) for x in packages for name in getattr(x, "__all__", ())]
    return {x.__name__: x for x in packages + listed if isinstance(x, ModuleType)}


def _default(parameter):
    if parameter.default is parameter.empty:
        return "required"
    plain = isinstance(parameter.default, int | float | str | tuple | None)
    return repr(parameter.default) if plain else "optional"


def _defines(module, name):
    value = getattr(module, name)
    if name.startswith("_") or isinstance(value, ModuleType):
        return False
    if name.isupper():
        return f"\n{name} " in inspect.getsource(module)
    return getattr(value, "__module__", None) == module.__name__


def _is_ours(cls):
    return cls.__module__.startswith("twinbayes")


if __name__ == "__main__":
    surface = {name: of_module(module) for name, module in sorted(modules().items())}
    print(json.dumps({"modules": surface, "commands": commands()}, indent=1))
