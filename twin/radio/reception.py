"""What users hear from several stations."""

import functools
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from twin.radio.budget import LinkBudget
from twin.units import FloatArray, IntArray


@dataclass(frozen=True)
class Reception:
    """What users hear from a set of stations, as SNRs of shape (..., K). All SINRs come from here.

    Each user attaches to its strongest station. Build one with `of`, or from `silence` with `plus`.
    """

    budget: LinkBudget
    best: FloatArray
    # The sum of the other stations where they interfere, or else the strongest of them, which
    # stands by. None where only the best matters.
    rest: FloatArray | None
    interference: bool
    server: IntArray | None = None  # counted in the order of adding; None where that is not kept
    stations: int = 0

    @classmethod
    def silence(
        cls, budget: LinkBudget, users: int, interference: bool, standby: bool, servers: bool
    ) -> "Reception":
        """No station yet. `standby` keeps the second-best SNR, and `servers` who serves whom."""
        zero, server = np.zeros(users, dtype=np.float32), np.zeros(users, dtype=np.intp)
        rest = zero if interference or standby else None
        return cls(budget, zero, rest, interference, server if servers else None)

    @classmethod
    def of(cls, budget: LinkBudget, snr: FloatArray, interference: bool) -> "Reception":
        """From the (N, K) SNRs of all stations, with the servers kept."""
        silence = cls.silence(budget, snr.shape[-1], interference, False, True)
        return functools.reduce(cls.plus, snr, silence)

    def __getitem__(self, index: IntArray | None) -> "Reception":
        rest = None if self.rest is None else self.rest[index]
        server = None if self.server is None else self.server[index]
        return replace(self, best=self.best[index], rest=rest, server=server)

    def plus(self, snr: FloatArray) -> "Reception":
        """With one more station, or with each of a stack of alternatives for it."""
        combine = np.add if self.interference else np.maximum
        rest = None if self.rest is None else combine(self.rest, np.minimum(self.best, snr))
        server = (
            None if self.server is None else np.where(snr > self.best, self.stations, self.server)
        )
        best = np.maximum(self.best, snr)
        return Reception(self.budget, best, rest, self.interference, server, self.stations + 1)

    @property
    def snr(self) -> FloatArray:
        """The SNR at the best server, or at the one that stands by."""
        return self.best if self.rest is None or self.interference else self.rest

    def _over_interference(self, snr: FloatArray) -> FloatArray:
        if self.rest is None or not self.interference:
            return snr
        return snr / (1 + (self.rest if self.budget.leak == 1 else self.budget.leak * self.rest))

    @property
    def downlink_sinr(self) -> FloatArray:
        """The SINR at that server."""
        return self._over_interference(self.snr)

    @property
    def sinr(self) -> FloatArray:
        """The same, but 0 where the uplink does not close. Objectives score this."""
        return self._over_interference(self.budget.usable(self.snr))


class Service(NamedTuple):
    """What each of P points gets from a set of stations."""

    server: IntArray  # (P,) the strongest station, from 0
    sinr: FloatArray  # (P,) linear, on the downlink
    link_rate_mbps: FloatArray  # (P,), and 0 where the uplink does not close

    @classmethod
    def of(cls, gain: FloatArray, budget: LinkBudget, interference: bool) -> "Service":
        """From the stations' (N, P) gains."""
        heard = Reception.of(budget, gain.astype(float) * budget.snr_per_gain, interference)
        assert heard.server is not None
        return cls(heard.server, heard.downlink_sinr, budget.link_rate_mbps(heard.sinr))


def served_mbps(rate_mbps: FloatArray, server: IntArray, demand_mbps: FloatArray) -> FloatArray:
    """(..., K) how much of its demand each user gets when stations share out their airtime.

    A station serves its fastest users first, which carries the most. So the outcome does not
    depend on how many points stand for a demand.
    """
    order = np.argsort(server + 1 / (2 + rate_mbps.astype(float)), axis=-1)
    rate, own, demand = (
        np.take_along_axis(np.broadcast_to(values, order.shape), order, -1)
        for values in (rate_mbps, server, demand_mbps)
    )
    airtime = np.minimum(demand / np.maximum(rate, 1e-9), 1)
    before = np.cumsum(airtime, axis=-1) - airtime
    before -= np.maximum.accumulate(before * (np.diff(own, axis=-1, prepend=-1) != 0), axis=-1)
    served = np.empty(order.shape)
    np.put_along_axis(served, order, np.clip(1 - before, 0, airtime) * rate, -1)
    return served


def jain_index(rates: FloatArray, weights: FloatArray) -> float:
    """From 1 / K when one user has everything to 1 when all have the same; 0 if none has any."""
    scaled = rates / (float(rates.max()) or 1)
    square = np.average(scaled**2, weights=weights)
    return float(np.average(scaled, weights=weights) ** 2 / square) if square else 0.0
