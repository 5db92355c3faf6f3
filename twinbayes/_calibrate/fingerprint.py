"""A name for a sampler that changes when it is edited, so that no checkpoint outlives it."""

import hashlib
import inspect
from contextlib import suppress
from tokenize import TokenError
from typing import Any

import numpy as np

from twinbayes import sampling


def name_of(sampler: str | sampling.Sampler | None) -> str:
    """A function's name has a digest of its source and settings, so that an edit is noticed."""
    if not callable(sampler):
        return sampler or "nutpie"
    function = getattr(sampler, "func", sampler)
    held = [*getattr(sampler, "args", ()), *getattr(sampler, "keywords", {}).values()]
    held += vars(function).values() if hasattr(function, "__dict__") else ()
    text = repr(_plain(held)) + _text_of(function, set())
    name = getattr(function, "__name__", type(function).__name__)
    return f"{name} ({hashlib.sha256(text.encode()).hexdigest()[:8]})"


def _text_of(function: Any, seen: set[int]) -> str:
    """Its code and the constants that it reads; and so for those of its file that it calls."""
    if not inspect.isroutine(function):
        function = type(function).__call__
    if id(function) in seen or not hasattr(function, "__code__"):
        return ""
    seen.add(id(function))
    code, own = function.__code__, function.__globals__
    held = [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]
    held += [*code.co_consts, *(own[name] for name in code.co_names if name in own)]
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # a name that has no value yet
            held.append(cell.cell_contents)
    try:
        source = inspect.getsource(function)
    except (OSError, TokenError):  # typed at a prompt, or run from a page of text
        source = code.co_code.hex() + " ".join(code.co_names)
    called = (_text_of(x, seen) for x in held if inspect.isfunction(x) and x.__globals__ is own)
    return source + repr(_plain(held)) + "".join(called)


def _plain(values: list[Any]) -> list[Any]:
    """The numbers, strings and arrays of numbers, as they are the same in every process."""
    arrays = [x for x in values if isinstance(x, np.ndarray) and x.dtype.kind in "biuf"]
    scalars = [x for x in values if isinstance(x, str | float | int | None)]
    return scalars + [hashlib.sha256(x.tobytes()).hexdigest() for x in arrays]
