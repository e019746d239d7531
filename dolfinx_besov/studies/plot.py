"""A rate study's picture."""

from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from dolfinx_besov.io.atomic import replacing
from dolfinx_besov.studies.outcome import QUANTITIES, RateStudy


def plot_study(study: RateStudy, path: Path) -> None:
    figure = Figure(figsize=(12, 3.8), layout="constrained")
    for axes, (quantity, (name, _)) in zip(figure.subplots(1, 3), QUANTITIES.items(), strict=True):
        axes.set_title(name)
        if study.trials[quantity].notna().any():
            draw_measured(axes, study, quantity)
            draw_theory(axes, study, quantity)
            axes.legend(frameon=False)
    save(figure, path)


def draw_measured(
    axes: Axes, study: RateStudy, quantity: str, label: str = "measured", color: str = "C0"
) -> None:
    """Each data set as a dot, or a cross if its fit did not converge, and their average."""
    trials, table = study.trials, study.table
    good, bad = trials[trials["converged"]], trials[~trials["converged"]]
    axes.loglog(good["size"], good[quantity], ".", color=color, alpha=0.25)
    if len(bad):
        axes.loglog(bad["size"], bad[quantity], "x", color="C3", label="not converged")
    label = f"{label}: slope {study.slope(quantity).value:.3f}"
    axes.loglog(table["size"], table[quantity], "o-", color=color, markersize=4, label=label)
    label_axes(axes)


def draw_theory(axes: Axes, study: RateStudy, quantity: str, color: str = "0.2") -> None:
    """The bound. Its constant is unknown, so it is drawn through the first average."""
    if (slope := study.theory_slope(quantity)) is None:
        return
    table = study.table.dropna(subset=quantity)
    if quantity == "risk":
        bound, label = table["risk_bound"], r"theory: $C\,\varepsilon_N^2 \log N$"
    else:
        bound, label = table["size"] ** slope, f"theory: slope {slope:.3f}"
    constant = table[quantity].iloc[0] / bound.iloc[0]
    axes.plot(table["size"], constant * bound, "--", color=color, linewidth=1, label=label)


def label_axes(axes: Axes) -> None:
    """Plain numbers up the side, enough of them for errors that span only a decade."""
    axes.yaxis.set_major_locator(LogLocator(subs=(1, 3), numticks=20))
    axes.yaxis.set_major_formatter("{x:g}")
    axes.yaxis.set_minor_formatter(NullFormatter())
    axes.set_xlabel("readings N")
    axes.grid(visible=True, alpha=0.25)


def save(figure: Figure, path: Path) -> None:
    with replacing(path) as temporary:
        figure.savefig(temporary, dpi=110)
