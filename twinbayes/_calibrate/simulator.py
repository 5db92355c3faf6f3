"""A PyMC model as a source of parameters and data, and as the model of those data."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pymc.distributions import transforms
from pytensor.compile import SharedVariable
from pytensor.graph import Variable
from pytensor.graph.traversal import ancestors

from twinbayes._calibrate.ranks import LOG_DENSITY_OF, LOG_LIKELIHOOD
from twinbayes._pymc import graphs
from twinbayes._pymc.generators import seeded
from twinbayes._runtime.pymc_internals import (
    CustomDistRV,
    FlatRV,
    HalfFlatRV,
    Shape,
    transformed_conditional_logp,
)
from twinbayes.values import Array, InputError, Point

_ATTEMPTS = 10_000  # to draw inside a cut prior: six ordered values take 720 on average
_TRIALS = 20  # of the simulator, before a model is taken to have none
_DECIMALS = 4  # of a variable's log density; single precision moves the later ones
_LEAST_SHARE = 1e-12  # of a simplex; NumPy's Dirichlet generator rounds those near 1e-16 to 0


class Simulator:
    """Nothing here compiles, and the fits of all its data sets share one compiled density."""

    def __init__(self, model: pm.Model) -> None:
        _require_generative(model)
        self.model = model
        self._draw = seeded([], model.basic_RVs)
        points = {rv: rv.type(name=rv.name) for rv in model.basic_RVs}
        inputs = list(points.values())
        with graphs.deriving():
            logps = transformed_conditional_logp(
                model.basic_RVs, rvs_to_values=points, rvs_to_transforms={}
            )
        logps = graphs.substitute(logps, points)  # a user's logp can close over other variables
        terms = [graphs.stabilise(logp.sum()) for logp in logps]
        self._terms = graphs.interpret(inputs, terms)
        self._unconstrain = graphs.interpret(inputs, graphs.forward_transforms(model, points))
        self._observed = np.array([rv in model.observed_RVs for rv in model.basic_RVs])
        self._children = {
            rv.name
            for rv, term in zip(model.basic_RVs, terms, strict=True)
            if {points[x] for x in model.free_RVs if x is not rv}.intersection(ancestors([term]))
        }
        self._simplexes = {
            rv.name
            for rv in model.free_RVs
            if isinstance(model.rvs_to_transforms[rv], type(transforms.simplex))
        }

    def simulate(self, rng: np.random.Generator) -> tuple[dict[str, Array], dict[str, Array]]:
        """Parameters and data. A prior that a transform cuts is drawn by rejection."""
        for _ in range(_ATTEMPTS):
            names = (rv.name for rv in self.model.basic_RVs)
            drawn = dict(zip(names, map(np.array, self._draw(rng)), strict=True))
            images = self._unconstrain(*self._resolved(drawn).values())
            _require_volume(self.model, drawn, images)
            if not any(np.isnan(x).any() for x in images):
                data = {rv.name: drawn.pop(rv.name) for rv in self.model.observed_RVs}
                return drawn, data
        raise InputError(f"None of {_ATTEMPTS:,} draws of the prior lies within its transforms.")

    def quantities(self, data: Point, points: Point) -> dict[str, Array]:
        """What is ranked, at each row of ``points``: they, the log likelihood, and its like.

        One variable's own log density shows what the sum hides: a small data set that is ignored
        beside a large one, or a dependence that only the prior makes.
        """
        points = self._resolved(points)
        rows = zip(*points.values(), strict=True)
        terms = np.array(
            [self._log_terms({**dict(zip(points, row, strict=True)), **data}) for row in rows]
        )
        found = points | {LOG_LIKELIHOOD: terms[:, self._observed].sum(axis=1)}
        for rv, term in zip(self.model.basic_RVs, terms.T, strict=True):
            if rv.name in data:
                informs = len(data) > 1
            else:
                informs = points[rv.name][0].size > 1 or rv.name in self._children
            if informs:
                # Rounding can put a draw off a prior's support, and moves a flat prior's value.
                finite = np.isfinite(term)
                found[LOG_DENSITY_OF + rv.name] = (
                    np.round(term[finite], _DECIMALS) if finite[0] else term[:1]
                )
        return found

    def digest(self) -> str:
        """Of what the model does at a fixed seed, which is the same in every process."""
        rng, failure = np.random.default_rng(0), None
        for _ in range(_TRIALS):
            try:
                parameters, data = self.simulate(rng)
            except InputError:
                raise
            except Exception as error:  # perhaps only at this draw of a vague prior
                failure = error
                continue
            values = parameters | data
            numbers = [*(np.sum(x) for x in values.values()), *self._log_terms(values)]
            text = " ".join([*values, *(f"{x:.6g}" for x in numbers)])
            return hashlib.sha256(text.encode()).hexdigest()[:16]
        first_line = str(failure).strip().partition("\n")[0]
        raise InputError(f"The model cannot simulate its data: {first_line}") from failure

    @contextmanager
    def observing(self, data: Point) -> Iterator[None]:
        """For the while, the model itself observes ``data``.

        A copy would not do: a user's ``logp`` or sampler may close over the model's own variables.
        """
        model, undo = self.model, []
        named = dict(model.named_vars)
        before = {rv: model.rvs_to_values[rv] for rv in model.observed_RVs}
        try:
            for rv, old in before.items():
                new = pytensor.shared(data[rv.name], name=old.name, shape=rv.type.shape)
                if (container := _own_container(model, rv)) is not None:
                    undo.append((container, container.get_value()))
                    container.set_value(data[rv.name].astype(container.dtype))
                    if container.name in named and container.dtype[0] != "f" == new.dtype[0]:
                        # Whole numbers were observed, but the simulated data need not be whole.
                        model.named_vars[container.name] = new
                _observe(model, rv, new)
            yield
        finally:
            for rv, old in before.items():
                _observe(model, rv, old)
            for container, value in undo:
                container.set_value(value)
                if container.name in named:
                    model.named_vars[container.name] = container

    def _resolved(self, values: Point) -> dict[str, Array]:
        """With each share of a simplex that is too small to be told from 0 raised to one size."""
        return {
            name: np.where(np.abs(x) < _LEAST_SHARE, _LEAST_SHARE, x)
            if name in self._simplexes
            else x
            for name, x in values.items()
        }

    def _log_terms(self, values: Point) -> list[Array]:
        return self._terms(*(np.asarray(values[rv.name], rv.dtype) for rv in self.model.basic_RVs))


def _observe(model: pm.Model, rv: Variable, value: Variable) -> None:
    model.values_to_rvs.pop(model.rvs_to_values[rv], None)
    model.rvs_to_values[rv], model.values_to_rvs[value], rv.tag.observations = value, rv, value


def _own_container(model: pm.Model, rv: Variable) -> SharedVariable | None:
    """The ``pm.Data`` that is observed, unless its values also serve elsewhere, as predictors."""
    value = model.rvs_to_values[rv]
    if value.owner and value.owner.op == pt.cast(value.owner.inputs[0], value.dtype).owner_op:
        value = value.owner.inputs[0]
    shapes = [x for x in ancestors(model.basic_RVs) if isinstance(x.owner_op, Shape)]
    own = isinstance(value, SharedVariable) and value not in ancestors(model.basic_RVs, shapes)
    return value if own else None


def _require_volume(model: pm.Model, drawn: Point, images: list[Array]) -> None:
    """A transform that confines independent elements to a surface leaves no draw to accept."""
    for rv, image in zip(model.free_RVs, images, strict=True):
        op = rv.owner.op
        independent = getattr(op, "ndim_supp", None) == 0 and not isinstance(op, CustomDistRV)
        if independent and image.size < drawn[rv.name].size:
            raise InputError(
                f"The transform of {rv.name} constrains it in a way that its draws do not keep to; "
                "use a distribution that has the constraint, such as ZeroSumNormal or Dirichlet."
            )


def _require_generative(model: pm.Model) -> None:
    if not model.observed_RVs or not model.free_RVs:
        lacking = "free" if model.observed_RVs else "observed"
        raise InputError(f"The model has no {lacking} variable, so there is no fit to calibrate.")
    if model.potentials:
        raise InputError(
            f"The model's Potential {model.potentials[0].name} has no part in its simulations, so "
            "they would not be of this model; write it as a distribution, such as a CustomDist."
        )
    for rv in model.basic_RVs:
        if isinstance(rv.owner.op, FlatRV | HalfFlatRV):
            raise InputError(
                f"The prior of {rv.name} is flat, and has no draws; give it a proper one."
            )
