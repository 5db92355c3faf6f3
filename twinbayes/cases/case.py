"""A pair of twins on one data set."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any

from twinbayes.cases import _mathematics
from twinbayes.values import Reference
from twinbayes.values.exposition import Exposition

if TYPE_CHECKING:
    import pymc as pm

    from twinbayes.values.model_record import ModelRecord


@dataclass(frozen=True, eq=False)
class Case:
    """One Bayesian problem, with a way to solve it exactly and a way to build it in PyMC.

    Attributes
    ----------
    name
        The family, such as ``"coin"``.
    build
        Returns the PyMC twin.
    reference
        Returns the sampler-free answer. None if there is none.
    data
        The data and the prior, as checked.
    description
        One sentence on the model and on what its evidence is the probability of.
    labels
        Names for the elements of a vector variable, or for the states of a discrete one.
    improper
        The variables with a flat prior, which the evidence counts as density 1.
    sampler
        The sampler that ``tb.check`` uses on the twin unless it is given one.
    explain
        Returns the mathematics for the case's report. The families in ``tb.cases`` need none.
    """

    name: str
    build: Callable[..., "pm.Model"] = field(repr=False)
    reference: Callable[[], Reference] | None = field(default=None, repr=False)
    data: Mapping[str, Any] = field(default_factory=dict, repr=False)
    description: str = ""
    labels: Mapping[str, Sequence[str]] = field(default_factory=dict, repr=False)
    improper: tuple[str, ...] = ()
    sampler: str | Callable[..., Any] | None = field(default=None, repr=False)
    explain: Callable[[], Exposition] | None = field(default=None, repr=False)

    @cached_property
    def exact(self) -> Reference:
        """The sampler-free answer, computed on first use."""
        if self.reference is None:
            raise AttributeError(f"The case {self.name!r} has no reference.")
        exact = self.reference()
        return replace(exact, model_record=exact.model_record or cache(self._model_record))

    @cached_property
    def model(self) -> "pm.Model":
        """The PyMC twin, built on first use."""
        return self.build()

    @cached_property
    def exposition(self) -> Exposition | None:
        """The model in mathematics and in plain PyMC, and the derivation of the exact answer."""
        if self.explain is not None:
            return self.explain()
        # A user's own case may share a family's name, but not its mathematics.
        ours = getattr(self.build, "__module__", "").startswith(f"{__package__}.")
        return _mathematics.of_family(self.name, self.data) if ours else None

    def _model_record(self) -> "ModelRecord":
        from twinbayes._pymc.conversion import as_pymc  # a closed form does not wait for PyMC
        from twinbayes._pymc.model_record import recorded

        given = self.build()  # anew, since the data of ``model`` may have been set to others
        return recorded(as_pymc(given)[0], given, self.labels)
