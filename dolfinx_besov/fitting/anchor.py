"""Fits in other bases, which start from one fit's linearisation."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

from dolfinx_besov.app.inversion import Inversion
from dolfinx_besov.core.driver import Batch, Driver
from dolfinx_besov.core.ensemble import Ensemble
from dolfinx_besov.core.maps import Array, Map, Tangent
from dolfinx_besov.inference.correlated import Correlated, log_evidence
from dolfinx_besov.inference.fit import Fit, start_beside
from dolfinx_besov.inference.target import Hyperparameters, Target
from dolfinx_besov.wavelets.analysis import nearest_coefficients
from dolfinx_besov.wavelets.basis import Basis

# Fits that only guide a choice, or that are averaged with many others, may stop sooner.
LOOSE_TOLERANCE = 0.5
_ROUGH_TOLERANCE = 2.0
# The estimated seconds of one core that the translated fits may take together.
_BUDGET = 60.0

type Finish[R] = Callable[[int, Basis, Target, Fit], R]


@dataclass(frozen=True, eq=False)
class Anchor:
    """A correlated fit in one basis. Its factorisation and data directions serve the others."""

    inversion: Inversion
    basis: Basis
    scale_spread: float
    fit: Fit

    @cached_property
    def _tangent(self) -> Map:
        projection = self.inversion.forward.projection(self.basis, self.inversion.plan.has_constant)
        return Tangent(self.inversion.residuals, projection(self.fit.mean))

    @cached_property
    def _theta(self) -> Array:
        return self.inversion.summary_projection(self.basis)(self.fit.mean)

    @cached_property
    def evidence(self) -> float:
        """Collective."""
        target = self.inversion.target(self.basis, self.scale_spread)
        return log_evidence(target, self.fit, self.fit.precision(target))

    @property
    def affordable_fits(self) -> int:
        """How many fits like this one the budget allows."""
        (rank, size), solve = self.fit.sketch.rows.shape, self.inversion.solve_cost
        dense = 1e-9 * rank**2 * (size + rank + self.inversion.likelihood.scaled)
        sketches = rank * solve / 5
        return int(_BUDGET / (dense + sketches + 10 * solve))

    def target(self, basis: Basis, linearized: bool = False) -> Target:
        """The posterior in a basis, for one solve group to fit by itself."""
        residuals = self._tangent if linearized else None
        return replace(
            self.inversion.target(basis, self.scale_spread, residuals), ensemble=Ensemble()
        )

    def linearized_evidence(
        self, basis: Basis, hyper: Hyperparameters
    ) -> tuple[float, Hyperparameters]:
        """The log evidence and the best hyperparameters, roughly, for the model's tangent."""
        target = self.target(basis, linearized=True)
        start = self._start(target, basis, hyper)
        method = Correlated(target, start, self.inversion.hyperprior, _ROUGH_TOLERANCE)
        fit = Driver().run("", method)
        return log_evidence(target, fit, fit.precision(target)), fit.hyper

    def learned_in(
        self, driver: Driver, name: str, basis: Basis, hyper: Hyperparameters
    ) -> "Anchor":
        """The anchor in another basis. Collective."""
        # The tangent's factorisation would double the solver's memory.
        vars(self).pop("_tangent", None)
        start = partial(self._start, basis=basis, hyper=hyper)
        return learn(driver, name, self.inversion, basis, self.scale_spread, start)

    def _start(self, target: Target, basis: Basis, hyper: Hyperparameters) -> Fit:
        """The anchor's θ. From further off, precise data can throw a fit into a false optimum."""
        field = self.inversion.summary_projection(basis)
        mean = nearest_coefficients(field, self._theta, target.prior(hyper).variances)
        return start_beside(target, hyper, mean, self.fit)

    def each[R](
        self,
        driver: Driver,
        bases: Sequence[Basis],
        count: int,
        finish: Finish[R],
        stage: str = "averaging",
    ) -> tuple[R, ...]:
        """`finish(number, basis, target, fit)` for `count` members, which take the bases in turn.

        The first basis is the anchor's own. The members are spread over the ensemble. Collective.
        """

        def work(number: int) -> R:
            basis, fit = bases[number % len(bases)], self.fit
            target = self.target(basis)
            if number % len(bases):
                start = self._start(self.target(basis, linearized=True), basis, fit.hyper)
                fit = Driver().run(
                    "", Correlated(target, start, self.inversion.hyperprior, LOOSE_TOLERANCE)
                )
            return finish(number, basis, target, fit)

        return driver.run(stage, Batch(work, range(count), self.inversion.team.ensemble)).items


def learn(
    driver: Driver,
    name: str,
    inversion: Inversion,
    basis: Basis,
    spread: float,
    start: Callable[[Target], Fit],
) -> Anchor:
    """The correlated fit and its hyperparameters, as a stage. Collective."""
    target = inversion.target(basis, spread)
    # A start takes a sketch of the Jacobian, which a resumed stage does not need.
    first = driver.states.get(name) or start(target)
    fit = driver.run(name, Correlated(target, first, inversion.hyperprior, LOOSE_TOLERANCE))
    return Anchor(inversion, basis, spread, fit)
