"""The paper's rates and the hypotheses under which it proves them."""

from dataclasses import dataclass
from math import ceil, floor, log, log2

# How many derivatives each forward map gains: κ.
SMOOTHING = {"direct": 0, "darcy": 1, "schroedinger": 2, "subdiffusion": 2}
# The least Daubechies orders whose Hölder exponents exceed 1, 2, 3, …
_ORDERS_BY_REGULARITY = (3, 6, 9, 13, 17, 22, 26)


@dataclass(frozen=True)
class Rates:
    """The rescaling for N observations of a B^α_pp truth, with D = 2α + 2κ + d."""

    kind: str
    p: float
    alpha: float
    dimension: int

    @property
    def _denominator(self) -> float:
        return 2 * self.alpha + 2 * SMOOTHING[self.kind] + self.dimension

    @property
    def prediction_slope(self) -> float:
        """The exponent of N in ε_N, the rate of the state's L² error."""
        return -(self.alpha + SMOOTHING[self.kind]) / self._denominator

    @property
    def coefficient_slope(self) -> float | None:
        """The exponent that the theorems approach for the coefficient's L² error, if any."""
        kind, p, dimension = self.kind, self.p, self.dimension
        if self.alpha <= least_alpha(kind, p, dimension) or not _admits(kind, p):
            return None
        s = self.alpha + dimension / 2 - 2 * dimension / p
        if kind == "darcy":
            return self.prediction_slope * (s - 1) / (s + 1)
        if kind == "subdiffusion":
            whole = ceil(s) - 1
            return self.prediction_slope * whole / (whole + 2) if dimension == 1 else None
        return -self.alpha / self._denominator

    def risk_bound(self, count: int) -> float:
        """ε_N² log N, which bounds R(Q) up to a constant."""
        return count ** (2 * self.prediction_slope) * log(count)

    def scale(self, count: int) -> float:
        """ρ = N^(−d/(pD))."""
        return count ** (-self.dimension / (self.p * self._denominator))

    def truncation(self, count: int) -> int:
        """J = ⌈log₂ N / D⌉."""
        return ceil(log2(count) / self._denominator)


def _admits(kind: str, p: float) -> bool:
    """Whether the equation's theorem is stated for this p."""
    return kind == "direct" or (p == 2 if kind == "schroedinger" else p <= 2)


def least_alpha(kind: str, p: float, dimension: int) -> float:
    """The bound that α must exceed in the equation's theorem."""
    ratio = dimension / p
    return {"darcy": max(2 + 2 * ratio, 4 * ratio - 1), "subdiffusion": 2 + 2 * ratio}.get(
        kind, ratio
    )


def regular_wavelet(alpha: float) -> str:
    """A short Daubechies wavelet whose regularity S exceeds α, or the longest there is."""
    known = ceil(alpha) <= len(_ORDERS_BY_REGULARITY)
    return f"db{_ORDERS_BY_REGULARITY[max(ceil(alpha), 1) - 1]}" if known else "db38"


def regularity(wavelet: str) -> int:
    """A whole number that the wavelet's Hölder exponent reaches, judged as Daubechies' own."""
    order = int(wavelet.lstrip("abcdefghijklmnopqrstuvwxyz") or 1)
    return sum(order >= least for least in _ORDERS_BY_REGULARITY)


def default_alpha(kind: str, p: float, dimension: int) -> float:
    """The least multiple of ½ that the equation's theorem admits."""
    return floor(2 * least_alpha(kind, p, dimension) + 1) / 2


@dataclass(frozen=True)
class Setup:
    """What the theorems ask about a problem.

    Attributes:
        bounded_link: The link is logistic, or for Darcy softplus with a positive lower bound.
        classical: One experiment with no wells, offsets or core samples, and with the theorem's
            own boundary conditions.
        cut_off: χ vanishes on the domain's boundary.
    """

    kind: str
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
    kind, p, alpha, dimension = setup.kind, setup.p, setup.alpha, setup.dimension
    if kind not in SMOOTHING:
        return [
            "No theorem names this equation. Theorem 3.5 applies if it meets Conditions "
            "3.1 and 3.2."
        ]
    theorem = {
        "direct": "Theorem 3.9" if _truncates(setup) else "Theorem 3.5",
        "darcy": "Theorem 4.1",
        "schroedinger": "Remark 4.2",
        "subdiffusion": "Theorem 4.3",
    }[kind]
    lines = []
    if failed := [text for text, holds in _hypotheses(setup).items() if not holds]:
        lines += [f"{theorem} does not cover this set-up, which is usual in practice. It needs:"]
        lines += [f"  - {text}" for text in failed]
    elif alpha is not None:
        slope = Rates(kind, p, alpha, dimension).prediction_slope
        lines += [
            f"{theorem} covers this set-up, given {', '.join(_assumptions(setup))}, "
            f"and a truth in B^{alpha:g}_{p:g},{p:g} supported in K.",
            f"The state's error then falls like N^{slope:.3f}, up to a logarithm.",
        ]
    if alpha is not None and alpha <= dimension / p:
        lines += [
            f"alpha is at most d/p = {dimension / p:g}: finer levels have no smaller amplitude, "
            "so the prior depends on max_level and has no limit as that grows."
        ]
    return lines


def _truncates(setup: Setup) -> bool:
    """Whether the result that applies rests on Theorem 3.9, for the truncated prior."""
    beyond_rescaled = setup.p > 2 or (setup.p == 2 and setup.q not in (2, "free"))
    return setup.kind == "schroedinger" or (setup.kind == "direct" and beyond_rescaled)


def _hypotheses(setup: Setup) -> dict[str, bool]:
    """Those that the settings decide, each with whether it holds."""
    kind, p, q, alpha = setup.kind, setup.p, setup.q, setup.alpha or 0
    bound = least_alpha(kind, p, setup.dimension)
    wavelet = regular_wavelet(alpha if alpha > bound else default_alpha(kind, p, setup.dimension))
    most = len(_ORDERS_BY_REGULARITY)
    link = "a softplus link with lower > 0" if kind == "darcy" else "the logistic link"
    boundary = "zero" if kind == "darcy" else "positive"
    conditions = f" with {boundary} boundary values" * (kind != "direct")
    return {
        'scale = "theory"': setup.rescaled,
        'method = "meanfield" with shifts = 1': setup.paper_estimator,
        "p = 2" if kind == "schroedinger" else "p at most 2": _admits(kind, p),
        "q at least p": isinstance(q, str) or q >= p or not _truncates(setup),
        'q = p, or q = "free"': q in (p, "free") or _truncates(setup),
        f"alpha above {bound:g}": alpha > bound,
        f"a wavelet more regular than alpha, such as {wavelet}": alpha > most
        or (setup.alpha is not None and regularity(setup.wavelet or "haar") >= alpha),
        f"a wavelet more regular than alpha, which is known only up to {most}": alpha <= most,
        link: setup.bounded_link or kind == "direct",
        "one dimension and an order below 1": kind != "subdiffusion"
        or (setup.dimension == 1 and setup.order != 1),
        f"one experiment{conditions}, and no wells or offsets": setup.classical,
        "a region whose taper ends inside the mesh": setup.cut_off,
    }


def _assumptions(setup: Setup) -> list[str]:
    """The hypotheses that are left to the user."""
    applies = {
        "a smooth domain, smooth sources": setup.kind != "direct",
        "a positive source and initial state, a late enough time": setup.kind == "subdiffusion",
        "uniform random sensors, known noise": True,
        "a max_level that grows like log2(N) / (2 alpha + 2 kappa + d)": _truncates(setup),
    }
    return [text for text, needed in applies.items() if needed]
