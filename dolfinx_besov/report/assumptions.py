"""What a run took for granted, in plain words."""

from typing import Any

from dolfinx_besov.report.stored import Stored
from dolfinx_besov.report.wording import number, prior_name

_LOOKS = {
    "matern": "Gradual changes, alike everywhere",
    "besov": "Mostly calm, with sharp features in places",
    "edges": "Nearly uniform bodies with sharp borders",
    "zones": "One value in each zone",
    "uniform": "One value everywhere",
}
_CONDITIONS = {
    "value": "the state is {}",
    "flux": "the inward flux is {}",
    "transfer": "the conductance is {}",
    "floating": "one unknown level",
}


def assumption_rows(run: Stored) -> list[tuple[str, str]]:
    pde, field, summary = run.settings["pde"], run.settings.get("field", {}), run.summary
    rows = [("Equation", pde["kind"] + ", in time" * (pde.get("storage") is not None))]
    for key in "source", "storage", "base", "anisotropy":
        if pde.get(key) not in (None, 0, "0"):
            rows.append((key.capitalize(), plain_text(pde[key])))
    if not run.is_direct:
        conditions = pde.get("boundary") or {"all": {"value": 0}}
        rows += [(f"Boundary “{group}”", _condition(keys)) for group, keys in conditions.items()]
        if "all" not in conditions:
            rows.append(("Any other boundary", "nothing flows through it"))
        rows.append(("First guess at the coefficient", plain_text(field.get("background", 1))))
    if own := list(pde.get("experiments", ())):
        rows.append(("Experiments with their own data", ", ".join(own[:8]) + " …" * (len(own) > 8)))
    if (sds := run.tree["observed_data/sd"].values[run.is_counted & ~run.is_core]).size:
        size = " to ".join(dict.fromkeys(map(number, (sds.min(), sds.max()))))
        origin = (
            "learned from the readings" if "noise" in summary["chosen"] else "from the stated noise"
        )
        rows.append(
            ("The readings' errors", f"an sd of {size} {run.unit('state')}".strip() + f", {origin}")
        )
    return rows


def prior_rows(run: Stored) -> list[tuple[str, str, float]]:
    """Each kind's name, how its fields look, and its weight in the answer."""
    weights = sorted(run.summary["priors"].items(), key=lambda pair: -pair[1])
    return [(prior_name(kind), _LOOKS.get(kind, "Your own"), weight) for kind, weight in weights]


def _condition(keys: dict[str, Any]) -> str:
    given = {key: each for key, each in keys.items() if each is not None and each is not False}
    phrases = _CONDITIONS | ({"value": "the level outside is {}"} if "transfer" in given else {})
    return ", and ".join(phrases[key].format(plain_text(each)) for key, each in given.items())


def plain_text(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(map(plain_text, value))
    return f"{value:.9g}" if isinstance(value, float) else str(value)
