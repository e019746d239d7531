"""A finished rate study: its averages and slopes, in words and in files."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from dolfinx_besov.core.maps import Array
from dolfinx_besov.io.table_writer import write_table
from dolfinx_besov.priors.theory import Rates
from dolfinx_besov.studies.slopes import Slope, fit_slope, power_mean

# Each quantity's name in words, and the power that is averaged over the data sets.
QUANTITIES = {
    "prediction_error": ("Prediction error", 2),
    "coefficient_error": ("Coefficient error", 2),
    "risk": ("R(Q)", 1),
}


@dataclass(frozen=True, eq=False)
class RateStudy:
    """A `quantity` is "prediction_error", "coefficient_error" or "risk".

    Attributes:
        trials: A row for each data set, with the fields of `Trial`.
        theory: The paper's rates, if the equation is built in and α is not learned.
        coverage: Which theorem covers the set-up, or which hypotheses fail.
    """

    trials: pd.DataFrame
    theory: Rates | None
    coverage: list[str]

    @property
    def converged(self) -> bool:
        return bool(self.trials["converged"].all())

    @property
    def table(self) -> pd.DataFrame:
        """A row for each N, with root mean squares of the errors and the mean of R(Q)."""
        by_size = self.trials.groupby("size")["converged"]
        table = pd.DataFrame({"data_sets": by_size.size(), "converged": by_size.sum()})
        for quantity, (_, power) in QUANTITIES.items():
            means = {size: power_mean(v, power) for size, v in self._samples(quantity).items()}
            table[quantity] = pd.Series(means, dtype=float)
        table["risk_bound"] = table.index.map(self.theory.risk_bound) if self.theory else np.nan
        return table.reset_index()

    def slope(self, quantity: str = "prediction_error") -> Slope:
        return fit_slope(self._samples(quantity), QUANTITIES[quantity][1])

    def theory_slope(self, quantity: str = "prediction_error") -> float | None:
        """The exponent of N in the paper's bound, which has a logarithm besides."""
        if self.theory is None:
            return None
        return {
            "prediction_error": self.theory.prediction_slope,
            "coefficient_error": self.theory.coefficient_slope,
            "risk": 2 * self.theory.prediction_slope,
        }[quantity]

    def __str__(self) -> str:
        lines = [self.table.to_string(index=False, float_format="{:.4g}".format, na_rep="-"), ""]
        for quantity, (name, _) in QUANTITIES.items():
            proved = self.theory_slope(quantity)
            bound = f"theory {proved:.3f} up to a logarithm" if proved else "no rate in theory"
            lines += [f"{name}: slope {self.slope(quantity)}, {bound}."]
        lines += [f"{self.trials['converged'].sum()} of {len(self.trials)} fits converged."]
        if failed := self.trials["risk"].isna().sum():
            lines += [f"A solve failed in {failed} of them, which the averages leave out."]
        return "\n".join(lines + self.coverage)

    def write(self, folder: Path | str) -> None:
        """Replace trials.csv, rates.csv, slopes.csv and rates.png in the folder."""
        from dolfinx_besov.studies.plot import plot_study

        slopes = pd.DataFrame(
            [(name, *self.slope(name), self.theory_slope(name)) for name in QUANTITIES],
            columns=["quantity", "slope", "low", "high", "theory"],
        )
        for name, table in {"trials": self.trials, "rates": self.table, "slopes": slopes}.items():
            write_table(table, Path(folder) / f"{name}.csv")
        plot_study(self, Path(folder) / "rates.png")

    def _samples(self, quantity: str) -> dict[int, Array]:
        found = self.trials.dropna(subset=quantity)
        return {size: values.to_numpy() for size, values in found.groupby("size")[quantity]}
