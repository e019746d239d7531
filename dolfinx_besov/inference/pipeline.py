"""The stages of a run, in order: the prior is settled, and then a method gives its posterior."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from math import ceil

import numpy as np

from dolfinx_besov.core.driver import Batch, Driver
from dolfinx_besov.core.ensemble import keyed_random
from dolfinx_besov.inference.anchor import Anchor, gaussian_method
from dolfinx_besov.inference.approximation import DRAWS, Approximation
from dolfinx_besov.inference.families.base import SampledFamily
from dolfinx_besov.inference.fit import Fit
from dolfinx_besov.inference.gauss_newton import USUAL
from dolfinx_besov.inference.gaussian_draws import gaussian_approximation
from dolfinx_besov.inference.inversion import Inversion
from dolfinx_besov.inference.methods.elbo import Elbo, Estimate
from dolfinx_besov.inference.methods.mcmc import Chains, Effort, Sampler
from dolfinx_besov.inference.methods.mean_field import fit_mean_field, mean_field_approximation
from dolfinx_besov.inference.methods.mode import mode_approximation
from dolfinx_besov.inference.pilot import cross_check, screened_fit
from dolfinx_besov.inference.refit import Departure, measure_departure
from dolfinx_besov.inference.search import choose
from dolfinx_besov.inference.stacking import FEWEST_BATCHES, stack
from dolfinx_besov.observations.cross_check import CrossCheck
from dolfinx_besov.priors.prior import Prior
from dolfinx_besov.priors.product import Product
from dolfinx_besov.priors.unknown import COEFFICIENT

# The draws are refitted if the model departs from its tangent by more than either of these.
LARGE_DEPARTURE = Departure(in_noise=1.0, in_sds=0.25)
# Past this departure in the noise, each draw needs Jacobians of its own, and fewer are made.
_OWN_JACOBIANS = 4.0
_REFITTED_DRAWS = {False: 240, True: 48}
# Priors' weights are rounded to whole chains.
_CHAINS = 24
# Priors are told apart on a sample of this many readings, if there are twice as many.
_SAMPLE = 2000
_WATCHED_POINTS = 64


@dataclass(frozen=True, eq=False)
class Plan:
    """What a run is asked to do.

    Attributes:
        prior: That of the first fit, which must have independent coordinates.
        kinds: The priors for the field that the answer may mix. The first fit's need not be one.
        method: A key of `METHODS`.
        family: That of the mean-field fit.
    """

    prior: Product
    kinds: Sequence[Prior]
    method: str
    family: SampledFamily
    effort: Effort = Effort()  # noqa: RUF009


@dataclass(frozen=True, eq=False)
class Member:
    """One kind of prior, with its weight in the answer, and its fit."""

    anchor: Anchor
    weight: float
    rounds: Sequence[Sequence[tuple[Prior, float]]] = ()


@dataclass(frozen=True, eq=False)
class Answer:
    """The posterior, as a mixture.

    Attributes:
        departure: The largest among its Gaussian fits.
        chains: The sampler's last state, if a sampler made it.
    """

    parts: Sequence[tuple[Product, Approximation]]
    departure: Departure
    chains: Chains | None = None


@dataclass(frozen=True, eq=False)
class Outcome:
    """All that a run found.

    Attributes:
        reference: A fit to all the readings under independent coordinates: the weightiest member's,
            or else the first fit. The evidence, the bound and the `check` are of its prior.
        mean_field: The mean-field fit under that prior, and `elbo` its bound.
    """

    answer: Answer
    members: Sequence[Member]
    reference: Anchor
    check: CrossCheck
    mean_field: Fit
    elbo: Estimate


def fit_posterior(inversion: Inversion, plan: Plan, driver: Driver) -> Outcome:
    """Collective."""
    pilot, members = settle_priors(inversion, plan, driver)
    ranked = sorted((m for m in members if m.weight), key=lambda member: -member.weight)
    reference = next((m.anchor for m in ranked if not m.anchor.prior.coupling), pilot)
    is_answer, target = plan.method == "meanfield", reference.target
    mean_field = fit_mean_field(driver, target, plan.family, reference.fit, is_answer)
    accuracy, most_pairs = (
        (0.2, 2**23 // (inversion.forward.state_size + 4000)) if is_answer else (0.5, 8)
    )
    elbo = driver.run("elbo", Elbo(target, plan.family, mean_field, accuracy, max(most_pairs, 8)))
    answer = METHODS[plan.method](driver, plan, ranked, mean_field)
    return Outcome(answer, members, reference, cross_check(reference), mean_field, elbo)


def settle_priors(inversion: Inversion, plan: Plan, driver: Driver) -> tuple[Anchor, list[Member]]:
    """The first fit, and each kind of prior with all its choices made. Collective."""
    pilot = sample = screened_fit(driver, inversion, plan.prior)
    if len(plan.kinds) > 1 and np.unique(inversion.readings.batch).size < FEWEST_BATCHES:
        plan = replace(plan, kinds=plan.kinds[:1])
    inversion, lead = pilot.inversion, pilot.prior.lead
    is_open = len(plan.kinds) > 1 or any(kind.rivals() for kind in plan.kinds)
    if is_open and inversion.readings.states > 2 * _SAMPLE:
        left_out = keyed_random(0, "sample").permutation(inversion.readings.states)[_SAMPLE:]
        rows = np.setdiff1d(np.arange(len(inversion.readings)), left_out)
        sample = pilot.to(driver, "sample", inversion.keeping(rows))
    others = [kind for kind in plan.kinds if kind is not lead]
    if len(plan.kinds) > 1:
        trials = stack(driver, sample, others)
    else:
        trials = [(sample.under(driver, others[0].name, others[0]) if others else sample, 1.0)]
    chains = _apportion([weight for _, weight in trials])
    members = []
    for (anchor, _), share in zip(trials, chains / _CHAINS, strict=True):
        name, rounds = anchor.prior.lead.name, list[list[tuple]]()
        if share:
            if len(plan.kinds) > 1:
                is_pilot = anchor.prior.lead is lead
                anchor = sample if is_pilot else anchor.to(driver, name, sample.inversion)
            anchor, rounds = choose(driver, f"{name}/choice", anchor)
            if sample is not pilot:
                anchor = pilot if anchor is sample else anchor.to(driver, f"{name}/all", inversion)
            if not anchor.prior.coupling:
                method = gaussian_method(anchor.target, anchor.fit, USUAL, learns=False)
                fit = driver.run(f"{name}/correlated", method)
                status = replace(
                    fit.status, converged=fit.status.converged and anchor.fit.status.converged
                )
                anchor = anchor.at(replace(fit, status=status))
        members.append(Member(anchor, share, rounds))
    return pilot, members


def _apportion(weights: Sequence[float]) -> np.ndarray:
    """Whole chains, by the largest remainders."""
    shares = _CHAINS * np.array(weights)
    chains = np.floor(shares)
    chains[np.argsort(chains - shares)[: _CHAINS - int(chains.sum())]] += 1
    return chains


def _departure(anchor: Anchor) -> Departure:
    field = anchor.prior.fields(anchor.inversion.points)
    return measure_departure(anchor.target, anchor.fit, anchor.precision, field)


def _translated(
    driver: Driver,
    anchor: Anchor,
    count: int,
    finish: Callable[[Driver, Anchor, int], Approximation],
) -> list[tuple[Product, Approximation]]:
    """`finish` for the fit under each of the first `count` of the prior's translations."""
    leads, stage = anchor.prior.lead.translations()[:count], anchor.prior.lead.name
    if len(leads) == 1:
        return [(anchor.prior, finish(driver, anchor, 0))]
    alone = anchor.alone()

    def work(number: int) -> Approximation:
        return finish(
            Driver(),
            alone.under(Driver(), "", leads[number], learns=False) if number else alone,
            number,
        )

    batch = Batch(work, range(len(leads)), anchor.inversion.ensemble)
    parts = driver.run(f"{stage}/translations", batch).items
    return list(zip(map(anchor.prior.led_by, leads), parts, strict=True))


def _correlated(driver: Driver, plan: Plan, members: Sequence[Member], mean_field: Fit) -> Answer:
    departures = [_departure(member.anchor) for member in members]
    departure = Departure(max(d.in_noise for d in departures), max(d.in_sds for d in departures))
    refits = not (
        departure.in_noise <= LARGE_DEPARTURE.in_noise
        and departure.in_sds <= LARGE_DEPARTURE.in_sds
    )
    typical = sum(m.weight * d.in_noise for m, d in zip(members, departures, strict=True))
    total, parts = _REFITTED_DRAWS[typical > _OWN_JACOBIANS] if refits else DRAWS, []
    for member in members:
        lead = member.anchor.prior.lead
        chains = round(_CHAINS * member.weight) if len(members) > 1 else len(lead.translations())
        length = 2 * ceil(total * member.weight / chains / 2)
        count = min(chains, len(lead.translations()))

        def finish(
            driver: Driver,
            anchor: Anchor,
            number: int,
            shape: tuple[int, int, int] = (chains, count, length),
        ) -> Approximation:
            own = len(range(number, shape[0], shape[1])), shape[2]
            stage = f"{anchor.prior.lead.name}/draws-{number}"
            return gaussian_approximation(driver, stage, anchor, own, refits)

        parts += _translated(driver, member.anchor, count, finish)
    return Answer(parts, departure)


def _mean_field(driver: Driver, plan: Plan, members: Sequence[Member], first: Fit) -> Answer:
    anchor = members[0].anchor
    count = len(anchor.prior.lead.translations())

    def finish(driver: Driver, anchor: Anchor, number: int) -> Approximation:
        target = replace(anchor.target, seed=anchor.target.seed + number)
        fit = fit_mean_field(driver, target, plan.family, anchor.fit, True) if number else first
        field = anchor.prior.fields(anchor.inversion.points)
        return mean_field_approximation(target, fit, plan.family, field, ceil(DRAWS / count))

    return Answer(_translated(driver, anchor, count, finish), _departure(anchor))


def _mode(driver: Driver, plan: Plan, members: Sequence[Member], mean_field: Fit) -> Answer:
    anchor = members[0].anchor
    field = anchor.prior.fields(anchor.inversion.points)
    peak = mode_approximation(driver, anchor.target, mean_field, field)
    return Answer([(anchor.prior, peak)], _departure(anchor))


def _mcmc(driver: Driver, plan: Plan, members: Sequence[Member], mean_field: Fit) -> Answer:
    anchor = members[0].anchor
    points, random = anchor.inversion.points, np.random.default_rng(0)
    counts = {name: _WATCHED_POINTS // (1 if name == COEFFICIENT else 8) for name in points}
    watch = anchor.prior.fields({n: random.permutation(points[n])[: counts[n]] for n in points})
    chains = driver.run("mcmc", Sampler(anchor.target, anchor.fit, watch, plan.effort))
    levels, field = chains.trace[:, :: chains.thinning, :2], anchor.prior.fields(points)
    sample = Approximation.of_sample(
        anchor.target, chains.draws, levels, field, chains.status.converged
    )
    return Answer([(anchor.prior, sample)], _departure(anchor), chains)


METHODS = {"correlated": _correlated, "meanfield": _mean_field, "map": _mode, "mcmc": _mcmc}
