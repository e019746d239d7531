"""Resuming from a checkpoint of format 1.

Its stages had other names and other hyperparameters, so each fit that still applies becomes the
start of the stage that replaced it. A sampler's draws are kept as they are.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from dolfinx_besov.core.driver import Status
from dolfinx_besov.inference.fit import Fit
from dolfinx_besov.inference.methods.mcmc import Chains
from dolfinx_besov.inference.sketch import sketch_jacobian
from dolfinx_besov.inference.target import Target

CHANGED_CLASSES = ("Fit", "Hyperparameters", "Member")
"""They are read as dictionaries."""


def migrated(states: dict[str, Any], target: Target, samples: bool) -> dict[str, Any]:
    """The first fit's stage, and the sampler's if the method `samples`. Collective."""
    prior, found = target.prior, dict[str, Any]()

    def levels(old: dict[str, Any]) -> tuple[float, dict[str, float]]:
        hyper = {name: old.get(name, value) for name, value in prior.first_guess.items()}
        if "log sd" in hyper:
            hyper["log sd"] += np.log(old["scale"] / prior.describe(hyper)["scale"])
        return old["noise"], hyper

    wavelets = "wavelet" in prior.describe(prior.first_guess)
    for state in states.values() if wavelets else ():
        if isinstance(state, dict) and state["mean"].size == prior.size:
            level, hyper = levels(state["hyper"])
            sketch = sketch_jacobian(target, target.linearize(state["mean"]), None)
            parts: dict[str, Any] = state | {
                "level": level,
                "hyper": hyper,
                "sketch": sketch,
                "status": Status(),
            }
            found["pilot-1"] = Fit(**parts)
        elif samples and isinstance(state, Chains) and state.positions.shape[1] == prior.size:
            # The trace now follows the hyperparameters too, where it followed only the scale.
            scale = np.log(state.trace[..., 1:2])[..., : int("log sd" in prior.beliefs)]
            trace = np.concatenate([state.trace[..., :2], scale, state.trace[..., 2:]], axis=2)
            hypers = tuple(levels(old) for old in state.hypers)  # type: ignore[arg-type]
            found["mcmc"] = replace(state, hypers=hypers, trace=trace)
    return found
