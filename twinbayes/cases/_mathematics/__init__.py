"""Each family's model and derivation, as its reports show them.

A family has a module of its own name here, whose ``explain(data)`` turns a case's ``data`` into an
``Exposition`` of that case: with its prior, its options and its numbers.
"""

from collections.abc import Mapping
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from twinbayes.values.exposition import Exposition


def of_family(name: str, data: Mapping[str, Any]) -> Exposition | None:
    """None if the family has no module here."""
    module = f"{__name__}.{name}"
    if not name.isidentifier() or find_spec(module) is None:
        return None
    return import_module(module).explain(data)
