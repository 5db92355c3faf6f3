"""What the linear regressions share: the noise, the intercept, and the Gaussian integral."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from twinbayes.cases._mathematics.notation import law, number, plain_source, squared
from twinbayes.values.exposition import Exposition, Step


@dataclass(frozen=True)
class Setting:
    """All of a regression but the prior of its coefficients.

    ``noise`` is the known sd, or the (shape, scale) of its variance's prior: (0, 0) for Jeffreys'.
    An unknown sd is the unit of the other priors. ``intercept`` is "flat", (mean, sd) or None.
    """

    noise: Any
    intercept: Any
    rows: int

    @classmethod
    def of(cls, data: Mapping[str, Any]) -> "Setting":
        return cls(data["noise"], data["intercept"], row_count(data))

    @property
    def known(self) -> bool:
        """Whether the noise is."""
        return not isinstance(self.noise, tuple)

    @property
    def inverse_gamma(self) -> bool:
        """Whether the noise has a proper prior."""
        return not self.known and any(self.noise)

    @property
    def flat(self) -> bool:
        return self.intercept == "flat"

    def scale(self, latex: str) -> str:
        """A prior's scale, in the unit that it has."""
        return latex if self.known else rf"{latex} \, \sigma"

    def variance(self, sd: str) -> str:
        """The square of ``scale``."""
        return squared(sd) if self.known else rf"{squared(sd)} \, \sigma^2"

    def code(self, name: str) -> str:
        """``scale``, in Python."""
        return name if self.known else f"{name} * noise_sd"

    def exposition(
        self,
        prior: Sequence[Step],
        derivation: Sequence[Step],
        plain: Callable[..., Any],
        w: Sequence[str] = (),
    ) -> Exposition:
        """With the coefficients' ``prior``, and their lines ``w`` if ``plain`` has others."""
        mean = "X w" if self.intercept is None else r"\alpha + X w"
        noise = squared(number(self.noise)) if self.known else r"\sigma^2"
        likelihood = Step(
            rf"y \sim {law('Normal', mean, rf'{noise} I')}",
            "noise sd σ" if self.known else "the data",
        )
        model = (*self._priors(), *prior, likelihood, Step(f"n = {self.rows}", "rows"))
        changes = self._changes() | ({"w": w} if w else {})
        return Exposition(model, tuple(derivation), *plain_source(plain, **changes))

    def centring(self) -> list[Step]:
        """How a flat intercept is integrated out."""
        step = Step(
            r"\alpha \mid w, \sigma, y \sim "
            + law("Normal", r"\bar{y} - \bar{x}^\top w", r"\sigma^2 / n"),
            "The flat intercept integrates out, and leaves the same problem with X and y centred, "
            "as they are from here on.",
        )
        return [step] * self.flat

    def gaussian(self, precision: str, given: str = "") -> list[Step]:
        """The posterior and the evidence under a normal prior.

        ``precision`` defines its P, and ``given`` lists the unknowns on which that depends.
        """
        fixed = f"{given}, " * bool(given)
        column = " From here on w begins with the intercept, and X with a column of ones."
        column *= isinstance(self.intercept, tuple)
        return [
            *self.centring(),
            Step(
                rf"w \mid {fixed}\sigma \sim \operatorname{{Normal}}(m, \sigma^2 P^{{-1}})"
                + (rf", \qquad {precision}" if precision else ""),
                f"Write the prior with its precision in units of the noise.{column}",
            ),
            Step(
                rf"w \mid {fixed}\sigma, y \sim "
                r"\operatorname{Normal}(m_n, \sigma^2 P_n^{-1}), \qquad "
                r"P_n = P + X^\top X, \qquad m_n = P_n^{-1} (P m + X^\top y)",
                "Complete the square in w: the precisions add.",
            ),
            Step(
                r"R = \lVert y - X m_n \rVert^2 \qquad {} + (m_n - m)^\top P \, (m_n - m)",
                "What is left over is the penalised sum of squares.",
            ),
            *self._evidence(given),
        ]

    def _evidence(self, given: str) -> list[Step]:
        evidence, data = (rf"p(y \mid {given})", f"{given}, y") if given else ("p(y)", "y")
        count, root = ("(n - 1)", r"\sqrt{n}") if self.flat else ("n", "")
        ratio = r"\sqrt{\frac{|P|}{|P_n|}}"
        if self.known:
            below = rf"(2 \pi \sigma^2)^{{{count}/2}} {root}"
            formula = rf"{evidence} = {ratio} \, \frac{{e^{{-R / (2 \sigma^2)}}}}{{{below}}}"
            return [Step(formula, "The Gaussian integral over w is the evidence.")]
        proper = self.inverse_gamma
        a, b = ("a + ", "b + ") if proper else ("", "")
        prior = r"\frac{b^a}{\Gamma(a)} \," if proper else ""
        return [
            Step(
                rf"\sigma^2 \mid {data} \sim \operatorname{{InverseGamma}}(a_n, b_n), \qquad "
                rf"a_n = {a}{count}/2, \qquad b_n = {b}R/2",
                "Integrating over w leaves an inverse gamma, so each coefficient is a Student-t.",
            ),
            Step(
                rf"{evidence} = {ratio} \, {prior} \frac{{\Gamma(a_n)}}{{b_n^{{a_n}}}} \qquad "
                rf"{{}} \times \frac{{1}}{{(2 \pi)^{{{count}/2}} {root}}}",
                "Integrating over the variance too gives the evidence.",
            ),
        ]

    def _priors(self) -> list[Step]:
        steps = []
        if self.inverse_gamma:
            variance = law("InverseGamma", *self.noise)
            steps.append(Step(rf"\sigma^2 \sim {variance}", "the noise: shape a, scale b"))
        elif not self.known:
            steps.append(Step(r"p(\sigma^2) = 1 / \sigma^2", "Jeffreys' prior on the noise"))
        if self.flat:
            steps.append(Step(r"p(\alpha) = 1", "a flat intercept"))
        elif isinstance(self.intercept, tuple):
            mean, sd = self.intercept
            normal = law("Normal", mean, self.variance(number(sd)))
            steps.append(Step(rf"\alpha \sim {normal}", "the intercept"))
        return steps

    def _changes(self) -> dict[str, Sequence[str]]:
        """A ``plain`` regression has known noise and a flat intercept, which it makes first."""
        if self.known and self.flat:
            return {}
        lines = self.noise_lines()
        if self.intercept is None:
            likelihood = 'pm.Normal("y", mu=X @ w, sigma=noise_sd, observed=y, dims="row")'
            return {"intercept": lines, "y": [likelihood]}
        normal = f'pm.Normal("intercept", mu=intercept_mean, sigma={self.code("intercept_sd")})'
        intercept = 'pm.Flat("intercept")' if self.flat else normal
        return {"intercept": [*lines, f"intercept = {intercept}"]}

    def noise_lines(self) -> list[str]:
        """The lines of PyMC that make ``noise_sd``."""
        if self.known:
            return []
        if self.inverse_gamma:
            return [
                'variance = pm.InverseGamma("noise_variance", alpha=a, beta=b)',
                'noise_sd = pm.Deterministic("noise_sd", variance**0.5)',
            ]
        return [
            'log_variance = pm.Flat("log_noise_variance")',
            'noise_sd = pm.Deterministic("noise_sd", pm.math.exp(log_variance / 2))',
        ]


def averaged_over(symbol: str) -> Step:
    """The last step, where one scale of the prior is unknown."""
    return Step(
        rf"p(y) = \int p(y \mid {symbol}) \, p({symbol}) \, d{symbol}",
        "Quadrature averages over the one unknown that is left. The posterior is a mixture of "
        "those above, weighted by this integrand.",
    )


def row_count(data: Mapping[str, Any]) -> int:
    """Of a regression's table, whether it was given whole or in chunks."""
    return len(data["y"]) if "y" in data else data["n"]
