"""The paper's rates, measured. This rewrites the tables and figures of docs/rates.md.

python -m benchmarks.rates
mpirun -n 4 python -m benchmarks.rates
"""

import re
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from mpi4py import MPI

from dolfinx_besov import Problem, study_rates
from dolfinx_besov.app.building import build_forward
from dolfinx_besov.app.inputs import read_inputs
from dolfinx_besov.app.priors import Priors
from dolfinx_besov.app.settings.problem_file import read_settings
from dolfinx_besov.core.expressions import Expression
from dolfinx_besov.core.maps import Array, Chain
from dolfinx_besov.core.ranks import Team, one_thread_per_rank
from dolfinx_besov.studies.outcome import RateStudy
from dolfinx_besov.studies.plot import draw_measured, draw_theory, label_axes, save
from dolfinx_besov.studies.trial import run_trial
from dolfinx_besov.studies.truth import Truth

ROOT = Path(__file__).parents[1]
SIZES = [10**power for power in range(2, 7)]
REPEATS = 10
# A cap (1 − r²)₊^γ is in B^s_pp just for s < γ + 1/p, so each γ is barely above α − 1/p.
LINE = "max(1 - ((x - 0.5) / 0.4)**2, 0)"
DISC = "max(1 - ((x - 0.5)**2 + (y - 0.5)**2) / 0.16, 0)"
TRUTHS = {
    "direct-p1": f"2 * {LINE}**0.25",
    "direct-p3": f"2 * {LINE}**0.7",
    "darcy-1d": f"{LINE}**3.55",
    "darcy-2d": f"{DISC}**4.4",
    "schroedinger": f"{DISC}**1.55",
    "subdiffusion": f"{LINE}**3.4",
}
GAP = "direct-p1"
ALPHAS = np.linspace(0, 2, 21)
SCALES = np.logspace(-2, 2, 161)


def problem_file(name: str) -> Path:
    return ROOT / "demos" / "rates" / f"{name}.toml"


def measure(name: str) -> RateStudy:
    return study_rates(Problem.from_file(problem_file(name)), TRUTHS[name], SIZES, REPEATS)


def gaussian_truth(alpha: float, scale: float) -> Truth:
    """The gap's problem with a Gaussian prior in the same basis, on this rank alone."""
    wavelet = Priors(read_inputs(read_settings(problem_file(GAP), [])), 1).besov.basis.wavelet
    prior = {"p": 2, "alpha": alpha, "scale": scale, "wavelet": wavelet}
    overrides = [f"prior.{key}={value}" for key, value in prior.items()]
    overrides += ["field.background_spread=0", "inference.method=meanfield", "data.outliers=false"]
    inputs = read_inputs(read_settings(problem_file(GAP), overrides))
    return Truth(inputs, build_forward(inputs, Team(MPI.COMM_SELF)), Expression(TRUTHS[GAP]))


def gaussian_errors(alpha: float) -> Array:
    """The expected E_Q‖θ − θ₀‖² for evenly spread readings, in closed form: (sizes, scales)."""
    truth = gaussian_truth(alpha, 1)
    prior = Priors(truth.inputs, 1).besov
    chain = Chain(prior.at(truth.forward.spaces["coefficient"].points), truth.state)
    design = chain.linearize(np.zeros(prior.size)).jvp(np.diag(prior.weights({})))
    exact = truth.state(truth.theta)
    vectors, singular, _ = np.linalg.svd(design, full_matrices=False)

    sizes = np.array(SIZES)[:, None]
    strength = (sizes * SCALES**2)[..., None]
    shrinkage = 1 - 1 / (1 + strength * singular**2)
    bias = exact @ exact - (shrinkage * (2 - shrinkage)) @ (exact @ vectors) ** 2
    spread = 1 - 1 / (1 + strength * np.sum(design**2, axis=0))
    return bias + np.sum(shrinkage**2 + spread, axis=-1) / sizes


def measure_tuned_gaussian(team: Team) -> RateStudy:
    """At each N, the fits with the α and scale that are best for this very truth."""
    errors = np.stack(team.ensemble.map(gaussian_errors, ALPHAS.tolist()), axis=1)
    frames = []
    for size, grid in zip(SIZES, errors, strict=True):
        row, column = np.unravel_index(grid.argmin(), grid.shape)
        best = {"alpha": float(ALPHAS[row]), "scale": float(SCALES[column])}
        trial = partial(run_trial, gaussian_truth(**best), 1.0, size)
        frames.append(pd.DataFrame(team.ensemble.map(trial, range(REPEATS))).assign(**best))
    return RateStudy(pd.concat(frames, ignore_index=True), None, [])


def slope_rows(studies: dict[str, RateStudy]) -> list[dict[str, str]]:
    return [
        {
            "Problem": f"`{name}`",
            "d": str(study.theory.dimension),
            "p": f"{study.theory.p:g}",
            "α": f"{study.theory.alpha:g}",
            "Prediction slope": str(study.slope()),
            "Theory": f"{study.theory_slope():.3f}",
            "Coefficient slope": str(study.slope("coefficient_error")),
            "Its theory": f"{study.theory_slope('coefficient_error'):.3f}",
            "Converged": f"{study.trials['converged'].sum()}/{len(study.trials)}",
        }
        for name, study in studies.items()
        if study.theory
    ]


def gap_rows(besov: RateStudy, gaussian: RateStudy) -> list[dict[str, str]]:
    tuned = gaussian.trials.groupby("size").first()
    errors = [study.table["prediction_error"] for study in (besov, gaussian)]
    rows = [
        (f"{size:,}", f"{first:.3g}", f"{second:.3g}", f"{alpha:.1f}", f"{scale:.2f}")
        for size, first, second, alpha, scale in zip(
            SIZES, *errors, tuned["alpha"], tuned["scale"], strict=True
        )
    ]
    rows.append(("Slope", str(besov.slope()), str(gaussian.slope()), "", ""))
    titles = ("N", "Error, p = 1", "Error, tuned p = 2", "Its α", "Its scale")
    return [dict(zip(titles, row, strict=True)) for row in rows]


def draw_errors(studies: dict[str, RateStudy]) -> Figure:
    figure = Figure(figsize=(12, 7.5), layout="constrained")
    for axes, (name, study) in zip(figure.subplots(2, 3).flat, studies.items(), strict=True):
        draw_measured(axes, study, "prediction_error", "prediction")
        draw_theory(axes, study, "prediction_error", "C0")
        if not name.startswith("direct"):
            draw_measured(axes, study, "coefficient_error", "coefficient", "C1")
            draw_theory(axes, study, "coefficient_error", "C1")
        axes.set(title=name, ylabel="error under Q")
        axes.set_ylim(top=2 * axes.get_ylim()[1])  # Room for the legend.
        axes.legend(loc="upper right", frameon=False, fontsize=9)
    return figure


def draw_gap(besov: RateStudy, gaussian: RateStudy) -> Figure:
    figure = Figure(figsize=(10, 4), layout="constrained")
    left, right = figure.subplots(1, 2, width_ratios=(2, 3))
    x = np.linspace(0, 1, 2001)
    left.plot(x, Expression(TRUTHS[GAP])(x[:, None]), color="0.2")
    left.set(title="The truth: smooth but for two points", xlabel="x", ylabel="θ₀")
    draw_measured(right, besov, "prediction_error", "p = 1, the paper's scale")
    draw_measured(right, gaussian, "prediction_error", "p = 2, tuned at each N", "C1")
    right.set(title="The polynomial gap", ylabel="error under Q")
    right.legend(frameon=False)
    return figure


def draw_risks(studies: dict[str, RateStudy]) -> Figure:
    figure = Figure(figsize=(8, 4), layout="constrained")
    axes = figure.subplots()
    for marker, (name, study) in zip("osD^v+", studies.items(), strict=True):
        ratio = study.table["risk"] / study.table["risk_bound"]
        axes.loglog(SIZES, ratio, marker=marker, fillstyle="none", linewidth=1, label=name)
    axes.set_ylabel(r"$R(Q)\ /\ (\varepsilon_N^2 \log N)$")
    axes.set_title("R(Q) over its bound, which the theorems keep below a constant")
    label_axes(axes)
    figure.legend(loc="outside right center", frameon=False)
    return figure


def publish(studies: dict[str, RateStudy], gaussian: RateStudy) -> None:
    page = ROOT / "docs" / "rates.md"
    text = page.read_text()
    tables = {"slopes": slope_rows(studies), "gap": gap_rows(studies[GAP], gaussian)}
    for name, rows in tables.items():
        lines = [rows[0], ["---"] * len(rows[0]), *(row.values() for row in rows)]
        table = "".join(f"| {' | '.join(line)} |\n" for line in lines)
        text = re.sub(rf"(?s)(<!-- {name} -->).*?(<!-- end -->)", rf"\1\n\n{table}\n\2", text)
        print(table)
    page.write_text(text)
    save(draw_errors(studies), page.parent / "images" / "rates.png")
    save(draw_gap(studies[GAP], gaussian), page.parent / "images" / "rates-gap.png")
    save(draw_risks(studies), page.parent / "images" / "rates-risk.png")


@one_thread_per_rank()
def main() -> None:
    team = Team(MPI.COMM_WORLD)
    studies = {name: measure(name) for name in TRUTHS}
    gaussian = measure_tuned_gaussian(team)
    team.on_leader(partial(publish, studies, gaussian))


if __name__ == "__main__":
    main()
