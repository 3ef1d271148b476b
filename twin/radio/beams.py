"""Steered beams, simulated on paths."""

from typing import NamedTuple

import numpy as np

from twin.arrays import largest, sums
from twin.radio.antenna import Antenna, off_boresight_deg
from twin.units import FloatArray, IntArray

_BEAMS_A_STATION = 48


class Departures(NamedTuple):
    """P paths from N stations to K users."""

    station: IntArray
    user: IntArray
    gain: FloatArray  # as if the array were steered along each
    direction: FloatArray  # (P, 3)


def steered_gains(
    antenna: Antenna, aim_deg: FloatArray, paths: Departures, weights: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """(N, K) gains with the beam along that link's strongest path, and with it on others.

    The second is the mean over the beams of the station's own users: those with a weight in
    (K,) `weights` for whom it is the strongest. A station with none is silent.
    """
    shape = len(aim_deg), len(weights)
    left_deg, down_deg = off_boresight_deg(paths.direction, aim_deg[paths.station])
    element = paths.gain / antenna.scan_factor(left_deg, down_deg)
    link = paths.station * shape[1] + paths.user
    strongest = np.zeros(np.prod(shape), dtype=int)
    strongest[np.unique(link)] = largest(link, paths.gain)
    beams_deg = np.stack([left_deg[strongest], down_deg[strongest]])
    caught = element * antenna.array_factor(left_deg, down_deg, *beams_deg[:, link])
    wanted = sums(link, caught, len(strongest)).reshape(shape)

    stray, server = np.zeros(shape), wanted.argmax(axis=0)
    for n in range(shape[0]):
        share = np.cumsum(weights * (server == n) * (wanted[n] > 0))
        if share[-1]:
            even = (np.arange(_BEAMS_A_STATION) + 0.5) / _BEAMS_A_STATION * share[-1]
            beams = beams_deg[:, n * shape[1] + np.searchsorted(share, even)]
            own = paths.station == n
            factor = antenna.array_factor(left_deg[own, None], down_deg[own, None], *beams)
            stray[n] = sums(paths.user[own], element[own] * factor.mean(axis=1), shape[1])
    return wanted, stray
