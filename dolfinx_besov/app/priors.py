"""The priors that a problem's settings describe, as far as they are known before any fit."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from dolfinx_besov.app.inputs import Inputs
from dolfinx_besov.app.resolution import build_lattice, build_region, cell_extents, mesh_levels
from dolfinx_besov.app.unknowns import build_unknowns
from dolfinx_besov.core.errors import InputError
from dolfinx_besov.core.maps import Array
from dolfinx_besov.inference.level import Level
from dolfinx_besov.priors import theory
from dolfinx_besov.priors.besov import Besov
from dolfinx_besov.priors.constants import Constant, Zones
from dolfinx_besov.priors.edges import Edges
from dolfinx_besov.priors.lattice import Lattice
from dolfinx_besov.priors.matern import Matern
from dolfinx_besov.priors.prior import Prior
from dolfinx_besov.priors.product import Product, Term
from dolfinx_besov.priors.unknown import COEFFICIENT, Unknown
from dolfinx_besov.wavelets.basis import Basis, size_bound
from dolfinx_besov.wavelets.region import Region

# The first is where the search starts. Long filters make very many functions in 3-D.
_WAVELETS = {False: ("sym4", "haar", "db2", "sym8"), True: ("db2", "haar", "sym4")}
_SHIFTS, _SHIFTS_AMONG_OTHERS = 8, 3
# The basis follows the cells' shape once they are this much longer than they are wide.
_THIN = 2.0
# A lattice has up to this many cells, or more if there are more readings to tell them apart.
_LATTICE_CELLS = (4096, 32768)
# The readings see less of a further field, such as the storage.
_SECOND_FIELD = 0.25


@dataclass(frozen=True, eq=False)
class Priors:
    """The coefficient's candidates, and the other terms that go with any of them.

    Attributes:
        readings: How many are fitted.
        sensors: Where the readings and the wells are.
        typical: The mean and the sd of θ, where it has the readings' units.
    """

    inputs: Inputs
    readings: int
    sensors: Array | None = None
    typical: tuple[float, float] | None = None

    @cached_property
    def names(self) -> list[str]:
        """The kinds of prior that the coefficient's field may have, if they are built in."""
        settings = self.inputs.settings
        given, method = settings.prior, settings.inference.method
        if settings.field.varies is not True or isinstance(given.kind, Prior):
            return []
        if given.kind == Edges.name and method != "correlated":
            raise InputError('prior.kind = "edges" is fitted by method = "correlated" alone.')
        if given.kind != "auto":
            return [given.kind]
        return [Besov.name] if given.besov_keys or method != "correlated" else list(_KINDS)

    @cached_property
    def kinds(self) -> list[Prior]:
        """The candidates for the leading term of the coefficient's θ."""
        given = self.inputs.settings.prior
        if self.names == [Besov.name] and (given.range or given.smoothness):
            raise InputError(
                'prior.range and prior.smoothness are not the Besov prior\'s. Set kind = "matern".'
            )
        if isinstance(given.kind, Prior) and self.inputs.settings.field.varies is True:
            return [given.kind]
        return [_KINDS[name](self) for name in self.names] or [self._terms(self._coefficient)[0]]

    @cached_property
    def first(self) -> Product:
        """The prior of the first fit."""
        lead = next((kind for kind in self.kinds if not kind.coupling), None) or self.matern
        terms = [Term(COEFFICIENT, lead)]
        for name, unknown in self._unknowns.items():
            priors = self._terms(unknown)
            if name == COEFFICIENT:
                terms += [Term(name, prior) for prior in priors[unknown.varies is not True :]]
            else:
                terms += [Term(name, prior, f"{name}: ") for prior in priors]
        return Product(tuple(terms))

    @property
    def left_to_data(self) -> list[str]:
        """The Besov prior's keys that a run chooses."""
        besov, given = self.besov, self.inputs.settings.prior
        is_open = {
            "wavelet": len(besov.wavelets) > 1,
            "alpha": besov.alpha is None,
            "max_level": given.max_level is None,
            "scale": besov.scale is None and besov.sd is None,
        }
        return [key for key in is_open if is_open[key]]

    def draw(self, random: np.random.Generator) -> Callable[[Array], Array]:
        """The coefficient's θ, from the Besov prior if that is a candidate, or else the first."""
        prior = self.first.led_by(self.besov) if Besov.name in self.names else self.first
        coordinates = prior.law(prior.first_guess).sample(random)
        return lambda points: prior.at(points)(coordinates)

    @property
    def size_bound(self) -> int:
        """The number of the largest candidate's coordinates, without building a basis."""
        if Besov.name not in self.names:
            return self.first.size
        besov = self.besov
        wavelets, level = besov.wavelets or [besov.basis.wavelet], besov.basis.max_level
        return max(size_bound(name, level, besov.basis.region) for name in wavelets)

    @cached_property
    def region(self) -> Region:
        return build_region(self.inputs.settings.prior, self.inputs.mesh)

    @cached_property
    def matern(self) -> Matern:
        given, dimension = self.inputs.settings.prior, self.inputs.mesh.dimension
        if given.range and len(given.range) not in (1, dimension):
            raise InputError(
                f"prior.range should be one length, or {dimension} as the mesh has axes."
            )
        ranges = given.range and given.range * (dimension // len(given.range))
        return Matern(self._lattice(), given.sd, ranges, given.smoothness, self._typical_sd)

    @cached_property
    def besov(self) -> Besov:
        settings, mesh, region = self.inputs.settings, self.inputs.mesh, self.region
        given, theorem = settings.prior, settings.pde.equation.theorem
        if given.scale == "theory":
            if not theorem:
                raise InputError('scale = "theory" needs a built-in equation, whose rate is known.')
            return self._rescaled(theorem)
        is_open = given.scale == "learn" and given.max_level is None
        extents = cell_extents(mesh, np.array([region.lower, region.upper]))
        if is_open and not region.is_ball and extents.max() > _THIN * extents.min():
            region = replace(region, stretch=extents.max() / extents)
        level, finest = mesh_levels(region, mesh)
        # Many more functions than readings are needed only if the readings are precise.
        while level and size_bound("haar", level, region) > max(4 * self.readings, 2**10):
            level -= 1
        if given.max_level is not None:
            level = finest = given.max_level
        wavelets = (given.wavelet,) if given.wavelet else _WAVELETS[mesh.dimension == 3]
        # Only the default method departs from the paper's single prior without being asked to.
        is_default = settings.inference.method == "correlated"
        shifts = given.shifts or (_SHIFTS if is_default else 1)
        if len(self.names) > 1:
            # Beside priors for smooth fields and for blocks, one middling basis does the rest.
            wavelets, finest, shifts = wavelets[:1], level, _SHIFTS_AMONG_OTHERS
        varies = is_default and shifts > 1 and given.scale == "learn"
        return Besov(
            Basis(wavelets[0], level, region),
            given.p,
            given.alpha,
            None if given.scale == "learn" else given.scale,
            given.sd,
            self._typical_sd,
            anisotropic=is_open and is_default,
            scale_spread=float(varies) if given.scale_spread is None else given.scale_spread,
            shifts=shifts,
            wavelets=wavelets,
            finest_level=finest,
        )

    def _rescaled(self, theorem: theory.Theorem) -> Besov:
        """The paper's prior, to the letter."""
        given, mesh = self.inputs.settings.prior, self.inputs.mesh
        alpha, level = given.alpha, given.max_level
        alpha = theory.default_alpha(theorem, given.p, mesh.dimension) if alpha is None else alpha
        rates = theory.Rates(theorem, given.p, alpha, mesh.dimension)
        if level is None:
            level = (
                mesh_levels(self.region, mesh)[0]
                if given.p <= 2
                else rates.truncation(self.readings)
            )
        return Besov(
            Basis(given.wavelet or theory.regular_wavelet(alpha), level, self.region),
            given.p,
            alpha,
            rates.scale(self.readings),
            literal=True,
            scale_spread=given.scale_spread or 0.0,
            shifts=given.shifts or 1,
        )

    def _terms(self, unknown: Unknown) -> list[Prior]:
        """Those of an unknown's θ, but for the coefficient's field."""
        terms: list[Prior] = []
        if unknown.varies == "zones":
            terms.append(Zones(self.inputs.mesh, unknown.spread))
        elif unknown.varies and unknown.name != COEFFICIENT:
            typical = 1.0 if unknown.link.is_positive else unknown.spread
            terms.append(Matern(self._lattice(_SECOND_FIELD), typical_sd=typical))
        if unknown.name != COEFFICIENT:
            return [*terms, Constant(unknown.spread)]
        settings = self.inputs.settings
        if settings.prior.scale == "theory" or not unknown.spread:
            return terms
        given = settings.field.model_fields_set
        if self.typical:
            centre, sd = self.typical
            return [
                *terms,
                Constant(unknown.spread if "background_spread" in given else sd, centre),
            ]
        return [
            *terms,
            Level(unknown.spread, 0.0, bool(given & {"background", "background_spread"})),
        ]

    @cached_property
    def _unknowns(self) -> dict[str, Unknown]:
        return build_unknowns(self.inputs)

    @property
    def _coefficient(self) -> Unknown:
        return self._unknowns[COEFFICIENT]

    @property
    def _typical_sd(self) -> float:
        return self.typical[1] if self.typical else 1.0

    def _lattice(self, share: float = 1.0) -> Lattice:
        sensors = (
            np.empty((0, self.inputs.mesh.dimension)) if self.sensors is None else self.sensors
        )
        most = np.clip(2 * self.readings, *_LATTICE_CELLS)
        return build_lattice(self.region, self.inputs.mesh, sensors, int(share * most))


_KINDS: dict[str, Callable[[Priors], Prior]] = {
    Matern.name: lambda priors: priors.matern,
    Besov.name: lambda priors: priors.besov,
    Edges.name: lambda priors: Edges(priors.matern.lattice),
}
