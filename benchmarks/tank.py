"""The default's score on the Kuopio Tomography Challenge 2023 (doi:10.5281/zenodo.10986692).

    mpirun -n 2 python -m benchmarks.tank FOLDER [TARGET ...]

FOLDER holds problem.toml, a table of readings for each target, truths/TARGET.npz and the
challenge's metric as score.py. The two thresholds are chosen on the training targets alone.
"""

import runpy
import sys
import time
from pathlib import Path

import numpy as np

import dolfinx_besov as besov
from benchmarks.cases import say
from dolfinx_besov.geometry.locate import locate

THRESHOLDS = np.geomspace(0.2, 3, 16)


def image(result: besov.Result, mesh: besov.Mesh, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """θ less its median at the pixels, and 0 outside the mesh."""
    cells = locate(mesh, np.column_stack([x.ravel(), y.ravel()])).cells
    theta = result.fields["theta_mean"].values[cells]
    return np.where(cells < 0, 0, theta - np.median(theta[cells >= 0])).reshape(x.shape)


def main() -> None:
    folder = Path(sys.argv[1])
    metric = runpy.run_path(str(folder / "score.py"))
    truths = {path.stem: next(iter(np.load(path).values())) for path in folder.glob("truths/*.npz")}
    images, facts = {}, {}
    for name in sys.argv[2:] or sorted(truths):
        start = time.monotonic()
        problem = besov.Problem.from_file(folder / "problem.toml", [f"data.file={name}.csv"])
        result = problem.run(progress=False)
        facts[name] = time.monotonic() - start, result.summary["verdict"], result.summary["priors"]
        images[name] = image(result, problem.mesh, *metric["pixel_centres"]())

    def score(name: str, below: float, above: float) -> float:
        return metric["score"](truths[name], (images[name] < -below) + 2 * (images[name] > above))

    training = [name for name in images if name.startswith("training")]
    # The two classes are scored apart, so each threshold can be chosen by itself.
    below = max(THRESHOLDS, key=lambda a: sum(score(name, a, np.inf) for name in training))
    above = max(THRESHOLDS, key=lambda b: sum(score(name, np.inf, b) for name in training))
    scores = {name: score(name, below, above) for name in images}
    say("Target", "Score", "Seconds", "Verdict", "Priors")
    for name in images:
        say(name, scores[name], *facts[name])
    others = [name for name in images if name not in training]
    say("training", sum(map(scores.get, training)), "others", sum(map(scores.get, others)))
    say("thresholds", below, above)


if __name__ == "__main__":
    main()
