"""A run's summary in plain words, for the terminal and for the top of the report."""

from dataclasses import dataclass
from math import sqrt
from typing import Any, Literal

type Summary = dict[str, Any]
type Tone = Literal["good", "plain", "caution"]


@dataclass(frozen=True)
class Finding:
    topic: str
    text: str
    tone: Tone = "plain"


def closing_lines(summary: Summary) -> list[str]:
    """What `run` prints at its end."""
    return [headline(summary).text, *(f"{f.topic}: {f.text}" for f in findings(summary))]


def headline(summary: Summary) -> Finding:
    if not summary["converged"]:
        return Finding("Verdict", "The fit did not converge. Do not rely on it.", "caution")
    if doubts := [f.topic.lower() for f in findings(summary) if f.tone == "caution"]:
        text = f"The fit converged, but take care with the {' and the '.join(doubts)}."
        return Finding("Verdict", text, "caution")
    return Finding("Verdict", "The fit converged, and its checks found nothing amiss.", "good")


def findings(summary: Summary) -> list[Finding]:
    judges = _convergence, _misfit, _intervals, _held_out, _average, _chosen
    return [finding for judge in judges if (finding := judge(summary))]


def number(value: Any) -> str:
    """Three digits, or whole thousands. The summary has None where a figure is not finite."""
    if value is None:
        return "unknown"
    if isinstance(value, str):
        return value
    return f"{value:,.0f}" if 999 < abs(value) < 1e9 else f"{value:.3g}"


def _convergence(summary: Summary) -> Finding | None:
    chains = (
        f"R-hat is {summary['r_hat']:.3f}, with {summary['ess'] or 0:,.0f} effective draws. "
        if summary["r_hat"]
        else ""
    )
    if summary["converged"]:
        return Finding("Convergence", f"{chains}The chains agree.", "good") if chains else None
    advice = (
        "Check the units, the boundary conditions and the signs of the rates. Then try a larger "
        "data.noise, a field.background nearer the truth, or a lower prior.max_level."
    )
    if summary["method"] == "mcmc":
        advice += " The sampler may also need more inference.chains."
    return Finding("Convergence", chains + advice, "caution")


def _misfit(summary: Summary) -> Finding:
    ratio, rms = summary["rms_standardized_residual"], summary["rms_residual"]
    text = f"The residuals' rms is {f'{number(rms)}, or ' if rms else ''}"
    text += f"{number(ratio)} times the noise. "
    if ratio is None or _exceeds_chance(ratio, summary["observations"]):
        advice = "That is too large: the model or the noise level is wrong. Look for outliers"
        learning = "" if "noise" in summary["chosen"] else ', or try data.noise = "learn"'
        return Finding("Misfit", f"{text}{advice}{learning}.", "caution")
    if "noise" in summary["chosen"]:
        return Finding(
            "Misfit",
            f"{text}A learned noise matches by construction, so ask whether your readings can be "
            "that far off.",
        )
    if ratio < 0.5:
        return Finding(
            "Misfit", f"{text}The noise may be overstated, or the readings too few to test the fit."
        )
    return Finding("Misfit", f"{text}The model explains the readings.", "good")


def _intervals(summary: Summary) -> Finding:
    sds = summary["departure_in_sds"]
    size = "an unknown number of" if sds is None else "under 0.01" if sds < 0.01 else f"{sds:.2f}"
    departure = f"The model departs from its linearisation by {size} posterior sds"
    tone: Tone
    match summary["method"], summary["correction"]:
        case "mcmc", _:
            tone, text = "good", "They come from sampling the true model, with no linearisation."
        case "map", _:
            tone = "plain"
            text = 'There are none: method = "map" gives one field. The default method has them.'
        case "meanfield", _:
            tone = "caution"
            text = (
                "Mean-field intervals are known to be too narrow; the default method gives "
                f"better ones. {departure}, and nothing was corrected."
            )
        case _, "sampling":
            tone = "good"
            text = f"{departure}, so the run went on to Hamiltonian Monte Carlo on the true model."
        case _, "refitting":
            tone, text = "good", f"{departure}, so each draw was fitted again with the true model."
        case _, "widening":
            tone = "caution"
            text = (
                f"{departure}, so the intervals were widened by the sampled effect. "
                'They are approximate; method = "mcmc" is slower and samples the true model.'
            )
        case _:
            tone, text = "good", f"{departure}, too little to need a correction."
    return Finding("Intervals", text, tone if summary["converged"] or tone != "good" else "plain")


def _held_out(summary: Summary) -> Finding | None:
    scores = summary["held_out"]
    count, ratio, rms = scores["count"], scores["rms_standardized_error"], scores["rms_error"]
    if not count:
        return None
    if ratio is None:
        outcome = f"have an rms error of {number(rms)}" if rms else "could not be scored"
        return Finding("Held-out readings", f"The {count:,} held out {outcome}.")
    text = (
        f"{scores['coverage_90']:.0%} of {count:,} lie in their 90% intervals. The errors' rms is "
        f"{f'{number(rms)}, or ' if rms else ''}{number(ratio)} times what was predicted."
    )
    if _exceeds_chance(ratio, count):
        return Finding("Held-out readings", f"{text} The predictions are overconfident.", "caution")
    return Finding("Held-out readings", text, "good")


def _average(summary: Summary) -> Finding | None:
    if summary["shifts"] == 1 or summary["priors"].get("besov") != 1:
        return None
    return Finding(
        "Averaging",
        f"The result is an average of {summary['shifts']} posteriors, each in a translated "
        "wavelet basis. It is not the posterior of a single prior.",
    )


def _chosen(summary: Summary) -> Finding | None:
    meanings = {
        "noise": " (a factor on sigma)" if summary["noise_is_factor"] else " (an sd)",
        "scale_spread": " (the prior sd of the scale's logarithm from place to place)"
        if summary["scale_spread"]
        else " (one scale everywhere)",
    }
    values = [f"{key} = {number(summary[key])}{meanings.get(key, '')}" for key in summary["chosen"]]
    return Finding("Chosen from the data", f"{', '.join(values)}.") if values else None


def _exceeds_chance(rms: float, count: int) -> bool:
    """Whether standardised errors are over a quarter, and three standard errors, too large."""
    return rms > 1 + max(0.25, 3 / sqrt(2 * count))
