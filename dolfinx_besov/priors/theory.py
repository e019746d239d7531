"""The paper's rates and the hypotheses under which it proves them."""

from collections.abc import Callable
from dataclasses import dataclass
from math import ceil, floor, inf, log, log2
from typing import Literal

# The least Daubechies orders whose Hölder exponents exceed 1, 2, 3, …
_ORDERS_BY_REGULARITY = (3, 6, 9, 13, 17, 22, 26)


@dataclass(frozen=True)
class Theorem:
    """What the paper proves for one equation.

    Attributes:
        title: The result's number, or "" where the general theorems apply as they stand.
        smoothing: κ, how many derivatives the forward map gains.
        alpha_bound: From d/p to the bound that α must exceed.
        stability: From α, s and d to the power of the state's error that bounds the coefficient's.
        p_range: The least and the largest p for which it is stated.
        link: The link that it needs, if any.
        boundary_sign: The sign of the boundary values that it needs, if there is a boundary.
        truncates: Whether it rests on Theorem 3.9, for the truncated prior, whatever p is.
        is_fractional: Whether it is for one dimension and an order below 1.
        assumptions: Its own hypotheses that are left to the user.
    """

    title: str
    smoothing: int
    alpha_bound: Callable[[float], float]
    stability: Callable[[float, float, int], float | None]
    p_range: tuple[float, float] = (1, 2)
    link: Literal["softplus", "logistic"] | None = "logistic"
    boundary_sign: int | None = 1
    truncates: bool = False
    is_fractional: bool = False
    assumptions: tuple[str, ...] = ("a smooth domain, smooth sources",)

    def admits(self, p: float) -> bool:
        return self.p_range[0] <= p <= self.p_range[1]


REGRESSION = Theorem(
    "",
    smoothing=0,
    alpha_bound=lambda ratio: ratio,
    stability=lambda alpha, s, dimension: 1,
    p_range=(1, inf),
    link=None,
    boundary_sign=None,
    assumptions=(),
)
DARCY = Theorem(
    "Theorem 4.1",
    smoothing=1,
    alpha_bound=lambda ratio: max(2 + 2 * ratio, 4 * ratio - 1),
    stability=lambda alpha, s, dimension: (s - 1) / (s + 1),
    link="softplus",
    boundary_sign=0,
)
SCHROEDINGER = Theorem(
    "Remark 4.2",
    smoothing=2,
    alpha_bound=lambda ratio: ratio,
    stability=lambda alpha, s, dimension: alpha / (alpha + 2),
    p_range=(2, 2),
    truncates=True,
)
SUBDIFFUSION = Theorem(
    "Theorem 4.3",
    smoothing=2,
    alpha_bound=lambda ratio: 2 + 2 * ratio,
    stability=lambda alpha, s, dimension: (ceil(s) - 1) / (ceil(s) + 1) if dimension == 1 else None,
    is_fractional=True,
    assumptions=(*DARCY.assumptions, "a positive source and initial state, a late enough time"),
)


@dataclass(frozen=True)
class Rates:
    """The rescaling for N observations of a B^α_pp truth, with D = 2α + 2κ + d."""

    theorem: Theorem
    p: float
    alpha: float
    dimension: int

    @property
    def _denominator(self) -> float:
        return 2 * self.alpha + 2 * self.theorem.smoothing + self.dimension

    @property
    def prediction_slope(self) -> float:
        """The exponent of N in ε_N, the rate of the state's L² error."""
        return -(self.alpha + self.theorem.smoothing) / self._denominator

    @property
    def coefficient_slope(self) -> float | None:
        """The exponent that the theorems approach for the coefficient's L² error, if any."""
        theorem, p, alpha, dimension = self.theorem, self.p, self.alpha, self.dimension
        if alpha <= least_alpha(theorem, p, dimension) or not theorem.admits(p):
            return None
        power = theorem.stability(alpha, alpha + dimension / 2 - 2 * dimension / p, dimension)
        return None if power is None else self.prediction_slope * power

    def risk_bound(self, count: int) -> float:
        """ε_N² log N, which bounds R(Q) up to a constant."""
        return count ** (2 * self.prediction_slope) * log(count)

    def scale(self, count: int) -> float:
        """ρ = N^(−d/(pD))."""
        return count ** (-self.dimension / (self.p * self._denominator))

    def truncation(self, count: int) -> int:
        """J = ⌈log₂ N / D⌉."""
        return ceil(log2(count) / self._denominator)


def least_alpha(theorem: Theorem, p: float, dimension: int) -> float:
    """The bound that α must exceed in the theorem."""
    return theorem.alpha_bound(dimension / p)


def regular_wavelet(alpha: float) -> str:
    """A short Daubechies wavelet whose regularity S exceeds α, or the longest there is."""
    known = ceil(alpha) <= len(_ORDERS_BY_REGULARITY)
    return f"db{_ORDERS_BY_REGULARITY[max(ceil(alpha), 1) - 1]}" if known else "db38"


def regularity(wavelet: str) -> int:
    """A whole number that the wavelet's Hölder exponent reaches, judged as Daubechies' own."""
    order = int(wavelet.lstrip("abcdefghijklmnopqrstuvwxyz") or 1)
    return sum(order >= least for least in _ORDERS_BY_REGULARITY)


def default_alpha(theorem: Theorem, p: float, dimension: int) -> float:
    """The least multiple of ½ that the equation's theorem admits."""
    return floor(2 * least_alpha(theorem, p, dimension) + 1) / 2


@dataclass(frozen=True)
class Setup:
    """What the theorems ask about a problem.

    Attributes:
        bounded_link: The link is the theorem's: logistic, or softplus with a positive lower bound.
        classical: One experiment with no wells, offsets or core samples, and with the theorem's
            own boundary conditions.
        cut_off: χ vanishes on the domain's boundary.
    """

    theorem: Theorem | None
    dimension: int
    p: float
    alpha: float | None
    wavelet: str | None
    q: float | str
    order: float | None
    rescaled: bool
    paper_estimator: bool
    bounded_link: bool
    classical: bool
    cut_off: bool


def coverage(setup: Setup) -> list[str]:
    """A few plain lines on which theorem covers the set-up, or on which hypotheses fail."""
    theorem, p, alpha, dimension = setup.theorem, setup.p, setup.alpha, setup.dimension
    if theorem is None:
        return [
            "No theorem names this equation. Theorem 3.5 applies if it meets Conditions "
            "3.1 and 3.2."
        ]
    title = theorem.title or ("Theorem 3.9" if _truncates(theorem, setup) else "Theorem 3.5")
    lines = []
    if failed := [text for text, holds in _hypotheses(theorem, setup).items() if not holds]:
        lines += [f"{title} does not cover this set-up, which is usual in practice. It needs:"]
        lines += [f"  - {text}" for text in failed]
    elif alpha is not None:
        slope = Rates(theorem, p, alpha, dimension).prediction_slope
        lines += [
            f"{title} covers this set-up, given {', '.join(_assumptions(theorem, setup))}, "
            f"and a truth in B^{alpha:g}_{p:g},{p:g} supported in K.",
            f"The state's error then falls like N^{slope:.3f}, up to a logarithm.",
        ]
    if alpha is not None and alpha <= dimension / p:
        lines += [
            f"alpha is at most d/p = {dimension / p:g}: finer levels have no smaller amplitude, "
            "so the prior depends on max_level and has no limit as that grows."
        ]
    return lines


def _truncates(theorem: Theorem, setup: Setup) -> bool:
    """Whether the result that applies rests on Theorem 3.9, for the truncated prior."""
    beyond_rescaled = setup.p > 2 or (setup.p == 2 and setup.q not in (2, "free"))
    return theorem.truncates or (not theorem.title and beyond_rescaled)


def _hypotheses(theorem: Theorem, setup: Setup) -> dict[str, bool]:
    """Those that the settings decide, each with whether it holds."""
    p, q, alpha = setup.p, setup.q, setup.alpha or 0
    bound = least_alpha(theorem, p, setup.dimension)
    wavelet = regular_wavelet(
        alpha if alpha > bound else default_alpha(theorem, p, setup.dimension)
    )
    most = len(_ORDERS_BY_REGULARITY)
    link = "a softplus link with lower > 0" if theorem.link == "softplus" else "the logistic link"
    boundary = "positive" if theorem.boundary_sign else "zero"
    conditions = f" with {boundary} boundary values" * (theorem.boundary_sign is not None)
    return {
        'scale = "theory"': setup.rescaled,
        'method = "meanfield" with shifts = 1': setup.paper_estimator,
        "p = 2" if theorem.p_range[0] == 2 else "p at most 2": theorem.admits(p),
        "q at least p": isinstance(q, str) or q >= p or not _truncates(theorem, setup),
        'q = p, or q = "free"': q in (p, "free") or _truncates(theorem, setup),
        f"alpha above {bound:g}": alpha > bound,
        f"a wavelet more regular than alpha, such as {wavelet}": alpha > most
        or (setup.alpha is not None and regularity(setup.wavelet or "haar") >= alpha),
        f"a wavelet more regular than alpha, which is known only up to {most}": alpha <= most,
        link: setup.bounded_link or theorem.link is None,
        "one dimension and an order below 1": not theorem.is_fractional
        or (setup.dimension == 1 and setup.order != 1),
        f"one experiment{conditions}, and no wells or offsets": setup.classical,
        "a region whose taper ends inside the mesh": setup.cut_off,
    }


def _assumptions(theorem: Theorem, setup: Setup) -> list[str]:
    """The hypotheses that are left to the user."""
    level = "a max_level that grows like log2(N) / (2 alpha + 2 kappa + d)"
    sensors = "uniform random sensors, known noise"
    return [*theorem.assumptions, sensors, *[level] * _truncates(theorem, setup)]
