"""A run's summary in plain words, for the terminal and for the top of the report."""

from typing import Any

type Summary = dict[str, Any]

_HEADLINES = {
    "sound": "Verdict: sound. The fit converged, and its checks found nothing amiss.",
    "caution": "Verdict: caution. Read the findings before you use the result.",
    "unusable": "Verdict: unusable. Do not rely on this result.",
    None: "No verdict: this result is older than the checks. A run in a new folder gives one.",
}
_PRIORS = {"besov": "Besov", "matern": "Matérn"}


def closing_lines(summary: Summary) -> list[str]:
    """What `run` prints at its end."""
    return [
        headline(summary),
        *(f"! {each['name']}: {each['text']}" for each in summary.get("findings", ())),
        *(f"{topic}: {text}" for topic, text in facts(summary).items()),
        *summary["notes"],
    ]


def verdict_of(summary: Summary) -> str | None:
    """Format 1 has none, but it knows whether the fit converged."""
    return summary.get("verdict", None if summary["converged"] else "unusable")


def headline(summary: Summary) -> str:
    return _HEADLINES[verdict_of(summary)]


def facts(summary: Summary) -> dict[str, str]:
    """What is worth knowing of any run, sound or not, by topic."""
    topics = {
        "Misfit": _misfit,
        "Held-out readings": held_out,
        "Unknowns": _unknowns,
        "Intervals": _intervals,
        "Prior": _prior,
        "Chosen from the data": _chosen,
    }
    return {topic: text for topic, tell in topics.items() if (text := tell(summary))}


def number(value: Any) -> str:
    """Three digits, or whole thousands. The summary has None where a figure is not finite."""
    if value is None:
        return "unknown"
    if isinstance(value, str):
        return value
    if isinstance(value, list):
        return " × ".join(map(number, value))
    return f"{value:,.0f}" if 999 < abs(value) < 1e9 else f"{value:.3g}"


def estimate(figures: dict[str, Any]) -> str:
    """A median, with its 90% interval if it has one."""
    ends = f" (90%: {number(figures['q05'])} to {number(figures['q95'])})"
    return number(figures["median"]) + ends * (figures["q05"] is not None)


def prior_name(kind: str) -> str:
    return _PRIORS.get(kind, kind)


def held_out(summary: Summary) -> str:
    scores = summary["held_out"]
    count, ratio, rms = scores["count"], scores["rms_standardized_error"], scores["rms_error"]
    if not count:
        return ""
    if ratio is None:
        outcome = f"have an rms error of {number(rms)}" if rms else "could not be scored"
        return f"The {count:,} held out {outcome}."
    return (
        f"{scores['coverage_90']:.0%} of {count:,} lie in their 90% intervals. The errors' rms is "
        f"{f'{number(rms)}, or ' if rms else ''}{number(ratio)} times what was predicted."
    )


def _misfit(summary: Summary) -> str:
    ratio, rms = summary["rms_standardized_residual"], summary["rms_residual"]
    size = f"{f'{number(rms)}, or ' if rms else ''}{number(ratio)} times the noise"
    doubt = " The noise was learned, so ask whether your readings can be that far off."
    return f"The residuals' rms is {size}.{doubt * ('noise' in summary['chosen'])}"


def _unknowns(summary: Summary) -> str:
    return "; ".join(f"{name} = {estimate(each)}" for name, each in summary["unknowns"].items())


def _intervals(summary: Summary) -> str:
    match summary["method"], summary["correction"]:
        case "map", _:
            return 'There are none: method = "map" gives one field. The default method has them.'
        case "meanfield", _:
            return "They take the prior's coordinates to be independent."
        case ("mcmc", _) | (_, "sampling"):
            return (
                f"They come from sampling the true model. R-hat is {summary['r_hat'] or 0:.3f}, "
                f"with {summary['ess'] or 0:,.0f} effective draws."
            )
        case _, "refitting":
            return "The model is nonlinear here, so each draw was fitted again with the true model."
        case _, "widening":
            return "The model is nonlinear here, so they were widened, and are approximate."
    return "The model is nearly linear over the posterior, so they needed no correction."


def _prior(summary: Summary) -> str:
    weights = sorted(summary["priors"].items(), key=lambda pair: -pair[1])
    if len(weights) > 1:
        shares = ", ".join(f"{prior_name(kind)} {weight:.0%}" for kind, weight in weights)
        return f"{shares}, by how well each predicts readings that it has not seen."
    if (summary["shifts"] or 1) > 1:
        return f"An average of {summary['shifts']} posteriors, each in a translated wavelet basis."
    return ""


def _chosen(summary: Summary) -> str:
    meanings = {"noise": " (a factor on sigma)" if summary["noise_is_factor"] else " (an sd)"}
    keys = [key for key in summary["chosen"] if key == "noise" or summary["priors"].get("besov")]
    values = [f"{key} = {number(summary[key])}{meanings.get(key, '')}" for key in keys]
    return f"{', '.join(values)}." if values else ""
