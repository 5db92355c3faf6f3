"""The answer that a sampler is held to."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np

from twinbayes._errors import InputError
from twinbayes._records import store
from twinbayes._records.blocks import Block
from twinbayes._records.record import Record
from twinbayes.values import display, reference_file, validate
from twinbayes.values.arrays import Array, Point, Seed
from twinbayes.values.estimate import Estimate
from twinbayes.values.fingerprint import ModelPart
from twinbayes.values.marginals import Marginal
from twinbayes.values.resampling import as_chain

if TYPE_CHECKING:
    import xarray as xr

    from twinbayes.values.model_record import ModelRecord


@dataclass(frozen=True, eq=False, repr=False)
class Reference(Record):
    """A posterior and its evidence, computed without MCMC. Print it for a summary.

    Attributes
    ----------
    marginals
        One for each variable.
    log_evidence
        With its error. NaN if the model has a flat prior that was not declared.
    log_density
        The normalised joint log posterior at a batch of points. A simplex counts its first K − 1
        elements and a symmetric matrix its lower triangle, as in SciPy and PyMC.
    sample
        ``sample(size, rng)`` gives independent joint draws; ``draw`` is its friendlier form.
    cdf_error
        Standard error of the marginal CDFs, at its largest. 0 for a closed form.
    mle, map
        Point estimates, or None where there is no single one.
    predictive
        The distribution of new data. Its arguments depend on the family.
    posterior
        The family's own record of the posterior. In a conjugate family it can be the next prior.
    source
        ``"twin"`` if it was worked out apart from the PyMC model, and so can find a wrong model.
        ``"density"`` if it integrates that model's own density, and so judges only the sampler.
    doubts
        Why the posterior cannot be relied on; empty if it can. None leaves that to the evidence.
    effective_draws
        How many independent draws the points that ``sample`` chooses from are worth.
    log_weight
        At a batch of points, the log of the posterior density over that of the importance
        proposal. A large value marks a region that the reference seldom or never visited.
    derived
        The marginals that are functions of the others; ``log_density`` is a density of the rest.
    landmarks
        A few points, and the model's log joint density at them. They tell whether another model
        is the one that a reference from a density was made from.
    content
        The parts of that model, by name. None for a twin, and in a file of format version 1.
    model_record
        Returns what ``to_datatree`` needs of the model: its coords, Deterministics and data.
    lacks_a_mode
        Whether a search that starts at a batch of points finds a mode that was not weighed.
    """

    _KIND, _FORMAT_VERSION = "reference", reference_file.FORMAT_VERSION

    marginals: Mapping[str, Marginal]
    log_evidence: Estimate
    log_density: Callable[[Point], Array] | None = None
    sample: Callable[[int, np.random.Generator], Point] | None = None
    cdf_error: float = 0.0
    mle: Point | None = None
    map: Point | None = None
    predictive: Callable[..., Any] | None = None
    posterior: Any = None
    source: Literal["twin", "density"] = "twin"
    doubts: tuple[str, ...] | None = None
    effective_draws: float = np.inf
    log_weight: Callable[[Point], Array] | None = None
    derived: tuple[str, ...] = ()
    landmarks: tuple[Point, Array] | None = None
    content: Mapping[str, ModelPart] | None = None
    model_record: "Callable[[], ModelRecord] | None" = None
    lacks_a_mode: Callable[[Point], bool] | None = None

    @property
    def reliable(self) -> bool:
        """Whether the posterior can be relied on. If not, nothing can pass against it."""
        return self.log_evidence.reliable if self.doubts is None else not self.doubts

    @property
    def mean(self) -> dict[str, Array]:
        """Each variable's posterior mean."""
        return {name: np.asarray(marginal.mean()) for name, marginal in self.marginals.items()}

    def interval(self, probability: float = 0.95) -> dict[str, tuple[Array, Array]]:
        """Each variable's equal-tailed credible interval."""
        if not 0 < probability < 1:
            raise InputError(f"probability is {probability!r}; give a number between 0 and 1.")
        tail = (1 - probability) / 2
        return {
            name: (np.asarray(marginal.ppf(tail)), np.asarray(marginal.ppf(1 - tail)))
            for name, marginal in self.marginals.items()
        }

    def draw(self, size: int | tuple[int, ...], seed: Seed = None) -> dict[str, Array]:
        """Independent draws, with leading axes ``size``: ``(4, 1000)`` suits ``tb.compare``."""
        if self.sample is None:
            raise InputError("This reference cannot draw; give it a `sample` function.")
        shape = tuple(np.atleast_1d(size))
        draws = self.sample(int(np.prod(shape)), np.random.default_rng(seed))
        return {name: np.reshape(x, shape + np.shape(x)[1:]) for name, x in draws.items()}

    def to_datatree(self, draws: int = 1000, chains: int = 4, seed: Seed = None) -> "xr.DataTree":
        """Right draws, in the form of a fit: ArviZ, PyMC and Bambi take them in place of one.

        The tree has the model's coords, Deterministics and data. For a Bambi model it has the
        variables that ``fit()`` reports, under their names. A twin's draws are independent. Others
        are resampled from weighted points, and the copies of a point stand together, so that
        ArviZ's ESS and Monte Carlo errors say what the draws are worth. Do not shuffle them.

        Parameters
        ----------
        draws, chains
            The draws in each chain, and the number of chains.
        seed
            Fixes the draws.

        Raises
        ------
        InputError
            If the reference is not reliable.

        Examples
        --------
        >>> tree = tb.cases.coin(65, 35).exact.to_datatree(seed=1)
        >>> tree.posterior["theta"].shape, int(tree.observed_data["heads"])
        ((4, 1000), 65)
        """
        from twinbayes.values.model_record import ModelRecord  # xarray is slow to import

        draws, chains = validate.whole("draws", draws, 1), validate.whole("chains", chains, 1)
        rng = validate.generator(seed)
        if not self.reliable:
            doubts = " ".join(self.doubts or self.log_evidence.warnings)
            raise InputError(f"The reference is not reliable, so its draws may be wrong. {doubts}")
        record = self.model_record() if self.model_record else ModelRecord()
        worth = min(self.effective_draws, record.worth)
        chain = as_chain(record.sample or self.draw, draws * chains, worth, rng)
        return record.tree(chain, chains, rng)

    def _blocks(self) -> list[Block]:
        return display.blocks(self)

    def _contents(self) -> store.Contents:
        return reference_file.encode(self)

    @classmethod
    def _restored(cls, saved: store.Saved) -> Self:
        return cls(**reference_file.decode(saved.header, saved.arrays))
