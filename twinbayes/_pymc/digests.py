"""A SHA-256 of what an array, a graph or a user's function holds, the same in every process.

PyTensor's own equality will not do for that. It compares a function by its address, and an Op by
the attributes that its author listed, which seldom include the data.
"""

import dis
import hashlib
import inspect
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

import numpy as np
from pytensor.compile import SharedVariable, ViewOp
from pytensor.graph import Constant, Op, Type, Variable
from pytensor.graph.traversal import toposort
from scipy import sparse

from twinbayes._runtime.pymc_internals import RandomType, scalar

_PLAIN = (bool, int, float, complex, str, bytes, range, type(None), type(...))


def digest(value: Any) -> str:
    """Of any object."""
    return Digester({}).of(value)


def is_pymcs(op: Op) -> bool:
    """Whether PyMC or PyTensor defines this operation, and not a user or another package."""
    return type(op).__module__.partition(".")[0] in ("pymc", "pytensor")


class Digester:
    """Digests in which a variable that is among ``names`` counts only by its name.

    It remembers each object that it has met, which also ends a cycle.
    """

    def __init__(self, names: Mapping[Variable, str]) -> None:
        self._named = list(names)
        self._known = {id(x): (x, f"variable {name}") for x, name in names.items()}

    def of(self, value: Any) -> str:
        """The digest of any object."""
        if isinstance(value, _PLAIN):
            return repr(value)
        if isinstance(value, Variable) and value.owner and id(value) not in self._known:
            # Parents first, as a long graph is deeper than Python's stack.
            for node in toposort([value], blockers=self._named):
                for x in node.outputs:
                    self._remember(x)
        return self._remember(value)

    def _remember(self, value: Any) -> str:
        if id(value) not in self._known:
            self._known[id(value)] = (value, "cycle")
            self._known[id(value)] = (value, self._hash(value))
        return self._known[id(value)][1]

    def _hash(self, value: Any) -> str:
        if isinstance(value, Constant):
            return self.of(value.data)
        if isinstance(value, SharedVariable) and not isinstance(value.type, RandomType):
            return self.of(value.get_value(borrow=True))
        if isinstance(value, Variable) and value.owner and isinstance(value.owner.op, ViewOp):
            return self.of(value.owner.inputs[0])
        if isinstance(value, np.ndarray | np.generic) and value.dtype.kind != "O":
            return _of_array(np.asarray(value))
        return hashlib.sha256(repr([self.of(part) for part in _parts(value)]).encode()).hexdigest()


def _of_array(array: np.ndarray) -> str:
    """Equal numbers have one digest whatever their type, as far as a double holds them."""
    if array.dtype.kind in "bf" or (array.dtype.kind in "iu" and np.all(np.abs(array) < 2.0**53)):
        array = array.astype(float, copy=False)
    return hashlib.sha256(f"{array.dtype}{array.shape}".encode() + array.tobytes()).hexdigest()


def _parts(value: Any) -> list[Any]:
    """What an object consists of."""
    match value:
        case Variable(owner=None):  # an inner graph's inputs are numbered
            return ["input", getattr(value, "id", None)]
        case Variable():
            return [value.owner.op, value.index, *value.owner.inputs]
        case Type():
            return [getattr(value, "dtype", None), getattr(value, "ndim", None)]
        case Op():
            return [type(value), dict(_settings(value))]
        case tuple() | list():
            return list(value)
        case set() | frozenset():
            return sorted(map(digest, value))
        case Mapping():
            return list(value.items())
        case slice():
            return ["slice", value.start, value.stop, value.step]
        case np.ndarray():
            return [value.shape, value.tolist()]
        case partial():
            return [value.func, value.args, value.keywords]
        case ModuleType():
            return [value.__name__]
        case CodeType():
            return [value.co_code, value.co_names, value.co_consts]
        case type():
            methods = () if _is_installed(value) else inspect.getmembers(value, _is_own_function)
            return [value.__name__, *methods]
    return _parts_of_object(value)


def _settings(op: Op) -> Iterator[tuple[str, Any]]:
    """One of PyMC's lists its settings. Any other may read all that it holds."""
    if hasattr(op, "fgraph"):
        yield from {"inner graph": op.fgraph.outputs, "loop": repr(getattr(op, "info", ""))}.items()
    listed = hasattr(op, "__props__") or isinstance(op, scalar.ScalarOp)
    if hasattr(op, "fgraph") or (listed and is_pymcs(op)):
        props = getattr(op, "__props__", ())
        yield from ((name, getattr(op, name)) for name in props if name != "fgraph")
    else:  # but for the Op of its gradient, which many make on first use
        yield from ((name, x) for name, x in vars(op).items() if not isinstance(x, Op | None))


def _parts_of_object(value: Any) -> list[Any]:
    if inspect.isfunction(value):
        return list(_parts_of_function(value))
    if inspect.ismethod(value):
        return [value.__func__, value.__self__]
    if sparse.issparse(value):
        entries = sparse.coo_array(value)
        return [entries.shape, entries.coords, entries.data]
    if hasattr(value, "__array__"):
        return [np.asarray(value), [str(x) for x in getattr(value, "columns", ())]]
    if hasattr(value, "__wrapped__"):  # as by numba.njit or jax.jit
        return [value.__wrapped__]
    held = getattr(value, "__dict__", {})
    if _is_installed(type(value)):  # the rest of such an object is caches and random streams
        kept = (*_PLAIN, np.ndarray, np.generic, tuple, dict)
        held = {key: x for key, x in held.items() if isinstance(x, kept) and key[0] != "_"}
    return [type(value), getattr(value, "__name__", None), held]


def _parts_of_function(function: Any) -> Iterator[Any]:
    """Its code, and the values that it reads from the scopes around it."""
    if _is_installed(function):
        yield function.__qualname__
    else:
        yield from (function.__code__, function.__defaults__, function.__kwdefaults__)
        scope = function.__globals__
        yield [scope[name] for name in _globals_in(function.__code__) if name in scope]
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # a name that has no value yet
            yield cell.cell_contents


def _globals_in(code: CodeType) -> Iterator[str]:
    yield from (x.argval for x in dis.get_instructions(code) if x.opname == "LOAD_GLOBAL")
    for inner in filter(inspect.iscode, code.co_consts):
        yield from _globals_in(inner)


def _is_own_function(member: Any) -> bool:
    return inspect.isfunction(member) and not _is_installed(member)


def _is_installed(thing: Any) -> bool:
    """Whether a class or function is a library's, which no user edits: its name stands for it."""
    module = getattr(thing, "__module__", None) or ""
    folders = Path(getattr(sys.modules.get(module), "__file__", None) or "").parts
    standard = module.partition(".")[0] in sys.stdlib_module_names
    return standard or "site-packages" in folders or "dist-packages" in folders
