"""A fit under one prior, from which fits under other priors and to other readings start."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg

from dolfinx_besov.core.driver import Driver
from dolfinx_besov.core.ensemble import Ensemble, random_signs
from dolfinx_besov.core.maps import Array, Map
from dolfinx_besov.inference.fit import Fit, start_at, start_from
from dolfinx_besov.inference.gauss_newton import LOOSE, Newton
from dolfinx_besov.inference.inversion import Inversion
from dolfinx_besov.inference.methods.correlated import Correlated, log_evidence
from dolfinx_besov.inference.methods.scale_mixture import ScaleMixture
from dolfinx_besov.inference.precision import Precision
from dolfinx_besov.inference.target import Target
from dolfinx_besov.priors.prior import Hyper, Prior
from dolfinx_besov.priors.product import Product
from dolfinx_besov.priors.unknown import COEFFICIENT

# A coordinate that moves θ by less than this share of its sd is not worth matching.
_NEGLIGIBLE = 1e-3
_ITERATIONS = 30


def gaussian_method(target: Target, start: Fit, tolerance: float, learns: bool) -> Newton:
    """The method that fits a Gaussian under the target's prior, and learns what is left open."""
    if target.prior.coupling:
        return ScaleMixture(target, start, tolerance)
    return Correlated(target, start, tolerance, learns)


@dataclass(frozen=True, eq=False)
class Anchor:
    """Its methods are collective."""

    inversion: Inversion
    prior: Product
    fit: Fit

    @cached_property
    def target(self) -> Target:
        return self.inversion.target(self.prior)

    @cached_property
    def precision(self) -> Precision:
        return self.fit.precision(self.target)

    @cached_property
    def evidence(self) -> float:
        return log_evidence(self.target, self.fit, self.precision)

    def at(self, fit: Fit) -> Anchor:
        """With another fit to the same target, which still holds its latest factorisation."""
        return _holding(self.target, replace(self, fit=fit))

    def alone(self) -> Anchor:
        """For one solve group to work on by itself."""
        return replace(self, inversion=replace(self.inversion, ensemble=Ensemble()))

    @staticmethod
    def learn(
        driver: Driver, stage: str, inversion: Inversion, prior: Product, mean: Array
    ) -> Anchor:
        """From the prior, at a `mean`. From so far off, a rough sketch would spoil its steps."""
        target = inversion.target(prior)
        start = driver.states.get(stage) or start_at(target, mean)
        method = Correlated(target, start, LOOSE)
        method.omitted_information = Newton.omitted_information
        return _holding(target, Anchor(inversion, prior, driver.run(stage, method)))

    def to(self, driver: Driver, stage: str, inversion: Inversion) -> Anchor:
        """The fit under the same prior to other readings."""
        target = inversion.target(self.prior)
        start = driver.states.get(stage) or start_from(target, self.fit)
        return _run(driver, stage, inversion, self.prior, target, start)

    def under(
        self,
        driver: Driver,
        stage: str,
        lead: Prior,
        hyper: Hyper | None = None,
        tangent: Map | None = None,
        tolerance: float = LOOSE,
        learns: bool = True,
    ) -> Anchor:
        """The fit under another prior for the field.

        It starts at this one's θ. From further off, precise data can throw it into a false optimum.
        """
        prior = self.prior.led_by(lead.following(self.prior.describe(self.fit.hyper)))
        target = self.inversion.target(prior, tangent)
        if not (start := driver.states.get(stage)):
            hyper = {**prior.first_guess, **self.fit.hyper, **(hyper or {})}
            mean = np.append(self._matching(prior, hyper), self.fit.mean[self.prior.runs[0].stop :])
            start = start_at(target, mean, hyper, self.fit.level, self.fit.sketch.directions)
        return _run(driver, stage, self.inversion, prior, target, start, tolerance, learns)

    def _matching(self, prior: Product, hyper: Hyper) -> Array:
        """The likeliest coordinates of another prior's field that give about this one's."""
        points, lead = self.inversion.points[COEFFICIENT], prior.lead
        theta, field = (
            self.prior.lead.at(points)(self.fit.mean[self.prior.runs[0]]),
            lead.at(points),
        )
        slack = theta.size * (_NEGLIGIBLE * (theta.std() or 1)) ** 2
        ridge = sparse.diags_array(slack / lead.law(prior.terms[0].own(hyper)).variances)
        if coupling := lead.coupling:
            ridge += _NEGLIGIBLE * coupling.matrix.T @ coupling.matrix

        def normal(x: Array) -> Array:
            return field.transpose(field.apply(x[:, None]))[:, 0] + ridge @ x

        signs = random_signs("diagonal", theta.size, 32)
        diagonal = np.mean(field.transpose(signs) ** 2, axis=1) + ridge.diagonal()
        matrix = LinearOperator(ridge.shape, normal, dtype=float)
        load = field.transpose(theta[:, None])[:, 0]
        return cg(matrix, load, maxiter=_ITERATIONS, M=sparse.diags_array(1 / diagonal))[0]


def _run(
    driver: Driver,
    stage: str,
    inversion: Inversion,
    prior: Product,
    target: Target,
    start: Fit,
    tolerance: float = LOOSE,
    learns: bool = True,
) -> Anchor:
    fit = driver.run(stage, gaussian_method(target, start, tolerance, learns))
    return _holding(target, Anchor(inversion, prior, fit))


def _holding(target: Target, anchor: Anchor) -> Anchor:
    vars(anchor)["target"] = target
    return anchor
