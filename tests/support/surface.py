"""The public surface as plain data: the listed names' arguments, and the commands' flags.

Run this file to print today's surface, which is how a release's file in ``tests/data`` is made.
"""

import dataclasses
import inspect
import json
import pkgutil
import tomllib
from pathlib import Path

import typer

from twinbayes._cli import app

LIST = Path(__file__).parents[2] / "tools" / "public.toml"
PUBLIC = tomllib.loads(LIST.read_text(encoding="utf-8"))
# Only twinbayes makes these, so their constructors are not promised.
RETURNED = ("Result", "Audit", "Calibration", "Curve", "Target")


def of_module(name):
    """Each of its listed names, described."""
    module = pkgutil.resolve_name(name)
    return {x: describe(getattr(module, x)) for x in PUBLIC.get(name, ())}


def describe(thing):
    """A callable's parameters, and a class's members too."""
    if inspect.isfunction(thing) or inspect.ismethod(thing):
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
    unbuilt = issubclass(thing, Exception) or getattr(thing, "_is_protocol", False)
    if unbuilt or thing.__name__ in RETURNED:
        return {"members": members}
    return {"members": members, "parameters": parameters(thing)}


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


def _default(parameter):
    if parameter.default is parameter.empty:
        return "required"
    plain = isinstance(parameter.default, int | float | str | tuple | None)
    return repr(parameter.default) if plain else "optional"


def _is_ours(cls):
    return cls.__module__.startswith("twinbayes")


if __name__ == "__main__":
    surface = {name: of_module(name) for name in PUBLIC}
    print(json.dumps({"modules": surface, "commands": commands()}, indent=1))
