"""A PyMC model's own formulas, read off its graph.

PyMC's printer writes every expression as f(a, b), and gives a distribution's parameters in its
internal form without their names, so that Gamma(2, beta=10) reads Gamma(2, 0.1). This one writes
out the arithmetic and names the parameters. What it does not know, it too writes as f(a, b).
"""

import inspect
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.graph.traversal import ancestors

from twinbayes.cases._mathematics.notation import law, numbers, vector
from twinbayes.values.exposition import Step, as_latex

_MOST_LINES, _MOST_LISTED = 40, 4
_MOST_NODES = 60  # in one expression; a larger one would not be read
_GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta kappa lambda mu nu xi pi rho sigma tau phi chi "
    "psi omega Gamma Delta Theta Lambda Sigma Phi Psi Omega"
)
_SUM, _PRODUCT, _POWER, _ATOM = range(4)  # how tightly an expression binds
_FUNCTIONS = {
    "Abs": "abs", "Cos": "cos", "Erf": "erf", "Exp": "exp", "Expm1": "expm1", "Log": "log",
    "Log1p": "log1p", "Sigmoid": "logistic", "Sin": "sin", "Softplus": "softplus", "Tanh": "tanh",
    "Sign": "sign", "Softmax": "softmax", "Maximum": "max", "Minimum": "min",
}  # fmt: skip
_UNCHANGED = ("Identity", "ViewOp", "SpecifyShape", "Alloc", "Assert", "CheckParameterValue")


class _Term(NamedTuple):
    latex: str
    binding: int = _ATOM

    def within(self, binding: int) -> str:
        return self.latex if self.binding >= binding else f"({self.latex})"


def formulas_of(model: pm.Model) -> tuple[Step, ...]:
    """A line for each random variable, Deterministic and Potential, in the model's order."""
    named = {variable: name for name, variable in model.named_vars.items()}
    shown = [variable for variable in named if variable not in model.data_vars]
    steps = [_line(variable, named, model) for variable in shown[:_MOST_LINES]]
    if len(shown) > _MOST_LINES:
        steps.append(Step(r"\vdots", f"and {len(shown) - _MOST_LINES:,} more"))
    return tuple(steps)


def _line(variable: Any, named: dict[Any, str], model: pm.Model) -> Step:
    name, others = named[variable], {x: name for x, name in named.items() if x is not variable}
    dims = " × ".join(str(dim) for dim in model.named_vars_to_dims.get(name, ()) if dim is not None)
    words = ["observed"] * (variable in model.observed_RVs) + [f"by {dims}"] * bool(dims)
    if variable in model.basic_RVs:
        return Step(rf"{_symbol(name)} \sim {_distribution(variable, others)}", ", ".join(words))
    words += ["added to the log density"] * (variable in model.potentials)
    return Step(f"{_symbol(name)} = {_expression(variable, others)}", ", ".join(words))


def _symbol(name: str) -> str:
    """Greek letters by their names, and a short name's suffix as its subscript."""
    head, _, tail = name.partition("_")
    if head in _GREEK.split():
        letter = f"\\{head}"
    elif len(head) == 1 and head.isascii() and head.isalpha():
        letter = head
    else:
        return as_latex(name)
    return f"{letter}_{{{as_latex(tail)}}}" if tail else letter if head == name else as_latex(name)


def _distribution(variable: Any, named: dict[Any, str]) -> str:
    node, op = variable.owner, variable.owner.op
    if hasattr(op, "base_rv_op"):  # a Truncated: its last inputs are the parameters and the bounds
        *inputs, lower, upper = (x for x in node.inputs if isinstance(x.type, pt.TensorType))
        count = len(op.base_rv_op.ndims_params)
        whole = _applied(op.base_rv_op, [_expression(x, named) for x in inputs[-count:]])
        bounds = [_expression(x, named) for x in (lower, upper)]
        return _call("Truncated", [whole, *_labelled(["lower", "upper"], bounds)])
    try:
        values = [_expression(x, named) for x in op.dist_params(node)]
    except (AttributeError, TypeError, ValueError):  # it does not tell its parameters apart
        values = []
    return _applied(op, values or list(map(_symbol, _parents(variable, named))), bool(values))


def _applied(op: Any, values: list[str], in_order: bool = True) -> str:
    title, labels = _signatures().get(type(op), (type(op).__name__.removesuffix("RV"), []))
    title = "CustomDist" if title.startswith("Custom") else "".join(filter(str.isalnum, title))
    return _call(title, _labelled(labels, values) if in_order else values)


def _labelled(labels: list[str], values: list[str]) -> list[str]:
    if len(labels) != len(values):
        return values
    return [f"{as_latex(label)}{{=}}{x}" for label, x in zip(labels, values, strict=True)]


def _call(title: str, arguments: list[str]) -> str:
    return rf"\operatorname{{{title}}}(" + r", \qquad ".join(arguments) + ")"


@cache
def _signatures() -> dict[type, tuple[str, list[str]]]:
    """For each of PyMC's distributions, its name and those of the parameters of its density."""
    found: dict[type, tuple[str, list[str]]] = {}
    for name, kind in vars(pm.distributions).items():
        if isinstance(kind, type) and isinstance(rv := getattr(kind, "rv_type", None), type):
            logp = getattr(kind, "logp", None)
            labels = list(inspect.signature(logp).parameters)[1:] if logp else []
            found.setdefault(rv, (name, labels))
    return found


def _expression(variable: Any, named: dict[Any, str]) -> str:
    """Written out, unless it is too long to read."""
    budget = iter(range(_MOST_NODES))

    def term(x: Any) -> _Term:
        if next(budget, None) is None:
            raise OverflowError
        return _term(x, named, term)

    try:
        return term(variable).latex
    except OverflowError:
        return _opaque(variable, named).latex


def _term(x: Any, named: dict[Any, str], term: Callable[[Any], _Term]) -> _Term:
    if x in named:
        return _Term(_symbol(named[x]))
    if x.owner and _is_random(x):
        return _Term(_distribution(x, named))
    if not any(y in named or _is_random(y) for y in ancestors([x], blockers=named)):
        return _constant(x)
    op, inputs = x.owner.op, x.owner.inputs
    op = getattr(op, "core_op", op)
    kind = type(
        getattr(op, "scalar_op", op) if isinstance(op, pt.elemwise.Elemwise) else op
    ).__name__
    if kind == "DimShuffle":
        kept = [axis for axis in op.new_order if axis != "x"]
        if kept == sorted(kept):
            return term(inputs[0])
        return (
            _Term(rf"{{{term(inputs[0]).within(_ATOM)}}}^\top", _POWER)
            if kept == [1, 0]
            else _opaque(x, named)
        )
    if kind in _UNCHANGED or (kind == "Cast" and x.dtype.startswith("float")):
        return term(inputs[0])
    if kind == "Second":  # its second input, broadcast to the shape of its first
        return term(inputs[1])
    if kind in _FUNCTIONS:
        return _Term(law(_FUNCTIONS[kind], *(term(y).latex for y in inputs)))
    if kind in _OPERATORS:
        return _OPERATORS[kind](*map(term, inputs))
    if kind == "Sum" and x.ndim == 0:
        return _Term(rf"\sum {term(inputs[0]).within(_PRODUCT)}", _SUM)
    if "Subtensor" in kind and "Inc" not in kind:
        return _indexed(x, named, term)
    return _opaque(x, named)


def _indexed(x: Any, named: dict[Any, str], term: Callable[[Any], _Term]) -> _Term:
    """Such as a[county], or a[:, 0]."""
    whole, *given = x.owner.inputs
    if whole.owner and whole not in named and type(whole.owner.op).__name__ in _UNCHANGED:
        return _opaque(x, named)  # the indices are of a broadcast copy, which is not shown
    places = getattr(x.owner.op, "idx_list", [0])

    def index(place: Any) -> str:
        if isinstance(place, slice):
            ends = [place.start, place.stop, *[place.step] * (place.step is not None)]
            return "{:}".join("" if end is None else index(end) for end in ends)
        return term(given[place]).latex

    return _Term(f"{term(whole).within(_ATOM)}[{', '.join(map(index, places))}]")


# Each takes its operands' terms, and gives its own.
_OPERATORS: dict[str, Any] = {
    "Add": lambda *terms: _Term(" + ".join(x.latex for x in terms), _SUM),
    "Sub": lambda a, b: _Term(f"{a.latex} - {b.within(_PRODUCT)}", _SUM),
    "Neg": lambda a: _Term(f"-{a.within(_PRODUCT)}", _SUM),
    "Mul": lambda *terms: _Term(r" \cdot ".join(x.within(_PRODUCT) for x in terms), _PRODUCT),
    "Dot": lambda a, b: _Term(rf"{a.within(_POWER)} \, {b.within(_POWER)}", _PRODUCT),
    "TrueDiv": lambda a, b: _Term(rf"\frac{{{a.latex}}}{{{b.latex}}}", _POWER),
    "Reciprocal": lambda a: _Term(rf"\frac{{1}}{{{a.latex}}}", _POWER),
    "Pow": lambda a, b: _Term(f"{{{a.within(_ATOM)}}}^{{{b.latex}}}", _POWER),
    "Sqr": lambda a: _Term(f"{{{a.within(_ATOM)}}}^2", _POWER),
    "Sqrt": lambda a: _Term(rf"\sqrt{{{a.latex}}}", _POWER),
    "ScalarFromTensor": lambda a: a,
}


def _constant(x: Any) -> _Term:
    """A number, or the size of an array of them that has no name."""
    value = np.squeeze(x.data if hasattr(x, "data") else x.eval(mode="FAST_COMPILE"))
    size = r" \times ".join(map(str, value.shape))
    array = rf"\text{{data}}_{{{size}}}"
    array = vector(value) if value.ndim == 1 and value.size <= _MOST_LISTED else array
    latex = numbers(value, array) if value.dtype.kind in "biuf" else r"\text{data}"
    return _Term(latex, _SUM if latex.startswith("-") or "^" in latex else _ATOM)


def _opaque(x: Any, named: dict[Any, str]) -> _Term:
    return _Term(f"f({', '.join(map(_symbol, _parents(x, named)))})")


def _parents(x: Any, named: dict[Any, str]) -> list[str]:
    found = set(ancestors([x], blockers=named))
    return [name for variable, name in named.items() if variable in found]


def _is_random(x: Any) -> bool:
    return x.owner is not None and hasattr(x.owner.op, "dist_params")
