"""Discrete choices within one kind of prior, such as the wavelet, made by the evidence."""

from functools import partial

from dolfinx_besov.core.driver import Batch, Driver
from dolfinx_besov.core.maps import Map
from dolfinx_besov.inference.anchor import Anchor
from dolfinx_besov.inference.gauss_newton import ROUGH
from dolfinx_besov.priors.prior import Hyper, Prior

# At high contrast the tangent can promise a fit that the true model then misses by this much.
_DECISIVE = 60.0


def choose(driver: Driver, stage: str, anchor: Anchor) -> tuple[Anchor, list[list[tuple]]]:
    """The fit under the best of the prior's `rivals`, and each round's priors with their evidence.

    The first of a round's rivals is the anchor's own prior. Collective.
    """
    rounds: list[list[tuple]] = []
    while rivals := anchor.prior.lead.rivals():
        key, alone = f"{stage}-{len(rounds) + 1}", anchor.alone()
        score = partial(_evidence, alone, alone.inversion.tangent(anchor.prior, anchor.fit.mean))
        scores = driver.run(f"{key}/rivals", Batch(score, rivals, anchor.inversion.ensemble)).items
        # The tangent's factorisation would double the solver's memory.
        del score
        rounds.append([(rival, score[0]) for rival, score in zip(rivals, scores, strict=True)])
        best = max(range(len(rivals)), key=lambda n: scores[n][0] + rivals[n].log_odds)
        kept = Anchor(anchor.inversion, anchor.prior.led_by(rivals[0]), anchor.fit)
        rival = anchor.under(driver, key, rivals[best], scores[best][1]) if best else kept
        anchor = rival if not best or rival.evidence > anchor.evidence - _DECISIVE else kept
    return anchor, rounds


def _evidence(anchor: Anchor, tangent: Map, rival: Prior) -> tuple[float, Hyper]:
    """For the model's tangent, and translated if it will be, since edges along the mesh favour
    the untranslated basis."""
    typical = rival.translations()[:2][-1]
    fitted = anchor.under(Driver(), "", typical, None, tangent, ROUGH)
    return fitted.evidence, fitted.fit.hyper
