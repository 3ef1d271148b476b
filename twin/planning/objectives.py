"""What a placement maximises. Solvers go by an objective's traits, and never by its name."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from twin.radio.budget import LinkBudget
from twin.radio.reception import Reception, served_mbps
from twin.units import BoolArray, FloatArray, IntArray

_LOG_FLOOR_MBPS = 1e-3  # keeps one user in outage from deciding proportional fairness alone


@dataclass(frozen=True)
class Objective:
    """A score over the users of each drop, averaged over drops."""

    kind: "Kind"
    budget: LinkBudget
    weights: FloatArray  # (drops, users), positive
    threshold_mbps: float  # the link rate from which a user is covered
    percentile: float
    demand_mbps: FloatArray | None = None  # (drops, users)

    @cached_property
    def threshold_sinr(self) -> float:
        """The SINR from which a user is covered."""
        return self.budget.sinr_for(self.threshold_mbps)

    @cached_property
    def shares(self) -> FloatArray:
        """The weights, scaled to sum to 1 in each drop."""
        return self.weights / self.weights.sum(axis=-1, keepdims=True)

    def share_of(self, users: BoolArray) -> float:
        """The weighted share of the users that (K,) flags mark, averaged over drops."""
        return float(self.shares.ravel() @ users) / len(self.shares)

    def __call__(self, sinr: FloatArray, server: IntArray | None = None) -> FloatArray:
        """Scores (...) for SINRs (..., drops × users), and for who serves each user.

        With no `server`, every user has a station to itself, which is the best case.
        """
        kind, shape = self.kind, (*sinr.shape[:-1], *self.weights.shape)
        by_drop = sinr.reshape(shape)
        if kind.of_service:
            server = np.arange(sinr.shape[-1]) if server is None else server
            scores = kind.of_service(
                self, by_drop, np.broadcast_to(server, sinr.shape).reshape(shape)
            )
        elif kind.of_all:
            scores = kind.of_all(self, by_drop)
        else:
            assert kind.utility
            scores = kind.finished(_weighted_sum(kind.utility(self, by_drop), kind.weights(self)))
        return scores.mean(axis=-1, dtype=float)

    def of(self, reception: Reception) -> FloatArray:
        """Scores (...) for what users hear."""
        return self(reception.sinr, reception.server)


def _weighted_sum(values: FloatArray, weights: FloatArray) -> FloatArray:
    return np.einsum("...dk,dk->...d", values, weights)


def _rate(objective: Objective, sinr: FloatArray) -> FloatArray:
    return objective.budget.link_rate_mbps(sinr)


def _log_rate(objective: Objective, sinr: FloatArray) -> FloatArray:
    return np.log1p(_rate(objective, sinr) / _LOG_FLOOR_MBPS)


def _is_covered(objective: Objective, sinr: FloatArray) -> FloatArray:
    return (sinr >= objective.threshold_sinr).astype(np.float32)


def _from_log(mean_log: FloatArray) -> FloatArray:
    return np.expm1(mean_log) * _LOG_FLOOR_MBPS


def weighted_rates(objective: Objective, sinr: FloatArray) -> FloatArray:
    """Rates over relative weights, as weighted max-min fairness compares them."""
    relative = objective.shares * objective.shares.shape[-1]
    return _rate(objective, sinr) / relative.astype(np.float32)


def max_min_score(outages: FloatArray | int, least_served_mbps: FloatArray | float) -> FloatArray:
    """The least rate; with users in outage, a negative score that ranks fewer outages first."""
    least = np.asarray(least_served_mbps, dtype=float)
    return np.where(outages, least / (1 + least) - outages, least)


def _max_min(objective: Objective, sinr: FloatArray) -> FloatArray:
    rates = weighted_rates(objective, sinr)
    least = rates.min(axis=-1)
    if least.all():
        return least
    least = rates.min(axis=-1, where=rates > 0, initial=np.inf)
    return max_min_score((rates == 0).sum(axis=-1), np.where(np.isinf(least), 0, least))


def _percentile(objective: Objective, sinr: FloatArray) -> FloatArray:
    """The rate at a weighted percentile; where that is 0, minus the share of users in outage."""
    share, shares = objective.percentile / 100 - 1e-9, objective.shares
    if np.ptp(shares) == 0:
        rank = max(int(np.ceil(share * shares.shape[-1])) - 1, 0)
        low = np.sort(sinr, axis=-1)[..., rank]
    else:
        order = np.argsort(sinr, axis=-1)
        below = np.take_along_axis(np.broadcast_to(shares, sinr.shape), order, -1).cumsum(axis=-1)
        user = np.take_along_axis(order, (below < share).sum(axis=-1, keepdims=True), -1)
        low = np.take_along_axis(sinr, user, -1)[..., 0]
    rate = _rate(objective, low)
    return rate if rate.all() else np.where(rate > 0, rate, -_weighted_sum(sinr == 0, shares))


def _served(objective: Objective, sinr: FloatArray, server: IntArray) -> FloatArray:
    assert objective.demand_mbps is not None
    return served_mbps(_rate(objective, sinr), server, objective.demand_mbps).sum(axis=-1)


@dataclass(frozen=True)
class Kind:
    """A kind of objective. It has one of `utility`, `of_all` and `of_service`.

    Each takes the objective and (..., drops, users) SINRs.

    Attributes:
        description: Its name in a sentence.
        unit: The unit in which its score is printed. Nothing else depends on this.
        utility: Each user's utility. The score is their weighted sum, so the objective is additive.
        summed: Whether that sum takes the weights as given, and not as shares of 1.
        finish: A rising function of that sum, if the score is one.
        of_all: The (..., drops) scores, where they are no sum.
        of_service: The same, from the SINRs and each user's server.
        binary: Whether the utility is 0 or 1, so that the score is a share of the users.
        monotone: Whether no score falls when a user's SINR rises or its station has fewer users.
            Bounds rely on this. Without it, only problems that can be enumerated are solved.
        bottleneck: Whether the score is the least of `weighted_rates`, which bisection solves.
        servers: 1 or 2: whether the SINR scored is that of a user's best or second-best station.
        traffic: Whether it is the users' demand that is served, to which no station adds more than
            it would serve alone.
        for_an_area: Its name where the users are points that sample an area, if that differs.
    """

    description: str
    unit: str
    utility: Callable[[Objective, FloatArray], FloatArray] | None = None
    summed: bool = False
    finish: Callable[[FloatArray], FloatArray] | None = None
    of_all: Callable[[Objective, FloatArray], FloatArray] | None = None
    of_service: Callable[[Objective, FloatArray, IntArray], FloatArray] | None = None
    binary: bool = False
    monotone: bool = True
    bottleneck: bool = False
    servers: int = 1
    traffic: bool = False
    for_an_area: str | None = None

    @property
    def additive(self) -> bool:
        """Whether the score rises with a weighted sum of the users' utilities."""
        return self.utility is not None

    def named(self, is_area: bool) -> str:
        """Its name in a sentence about an area, or about users."""
        return (is_area and self.for_an_area) or self.description

    def weights(self, objective: Objective) -> FloatArray:
        """(drops, users) what multiplies each user's utility."""
        return objective.weights if self.summed else objective.shares

    def finished(self, total: FloatArray) -> FloatArray:
        """The score for a weighted sum of utilities."""
        return self.finish(total) if self.finish else total


OBJECTIVES = {
    "sum-rate": Kind(
        "sum of link rates", "Mbit/s", _rate, summed=True, for_an_area="mean link rate"
    ),
    "max-min": Kind("lowest link rate", "Mbit/s", of_all=_max_min, bottleneck=True),
    "proportional-fair": Kind("geometric mean link rate", "Mbit/s", _log_rate, finish=_from_log),
    "percentile": Kind("low-percentile link rate", "Mbit/s", of_all=_percentile),
    "coverage": Kind(
        "share of users covered",
        "",
        _is_covered,
        binary=True,
        for_an_area="share of the area covered",
    ),
    "redundancy": Kind(
        "share of users with a second server",
        "",
        _is_covered,
        binary=True,
        servers=2,
        for_an_area="share of the area with a second server",
    ),
    "capacity": Kind("traffic served", "Mbit/s", of_service=_served, traffic=True),
}
