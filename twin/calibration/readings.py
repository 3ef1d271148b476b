"""What a survey's receivers would read under a law, and the least-squares fit of both.

A reading also holds things that a new site will not share: the survey's antennas and powers, each
receiver's offset, its sensitivity, and the error in its position. They are fitted beside the law,
so that the law is left without them.
"""

from collections.abc import Callable, Collection, Hashable
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any, TypeVar

import numpy as np
from scipy import sparse, special
from scipy.optimize import least_squares
from scipy.spatial import KDTree

from twin.arrays import dot, group_rows
from twin.calibration.laws import Law, Place, Prior, Values, View
from twin.calibration.measurements import Survey
from twin.calibration.regression import rms
from twin.radio.antenna import off_boresight_deg, sector_gain_db
from twin.units import BoolArray, FloatArray, IntArray, free_space_gain_at_1m, from_db, to_db

T = TypeVar("T")
ANTENNA = {
    "azimuth_deg": Prior(0, 1e4),
    "tilt_deg": Prior(5, 15, -30, 60),
    "beam_width_deg": Prior(65, 60, 10, 360),
    "vertical_width_deg": Prior(25, 60, 4, 360),
    "front_to_back_db": Prior(20, 15, 0, 40),
}
_GIVEN_WITHIN_DEG = 5.0, 2.0, 5.0  # azimuth, tilt and beam width
_ALIKE_WITHIN_M = 50.0  # how far shadowing is correlated: TR 38.901, table 7.5-6, UMa
_NEIGHBOURS, _LEAST_SIGMA_DB = 48, 0.1


def pattern_db(offset_m: FloatArray, antenna: FloatArray) -> FloatArray:
    """A sector's gain under its peak in (..., 3) directions, for the values of `ANTENNA`."""
    return sector_gain_db(*off_boresight_deg(offset_m, antenna[:2]), *antenna[2:])


@cache
def _blur(survey: Survey, error_m: float) -> sparse.csr_array:
    """(N, N) the chance that a reading was taken at each other cell of its transmitter."""
    apart_m = np.column_stack([survey.rx_m * [1, 1, 10], 1e6 * survey.source])
    distance_m, other = KDTree(apart_m).query(apart_m, min(_NEIGHBOURS, len(apart_m)))
    weight = np.exp(-0.5 * (distance_m / error_m) ** 2) * (distance_m < 2.5 * error_m)
    weight /= weight.sum(axis=1, keepdims=True)
    own = np.nonzero(weight)
    return sparse.csr_array((weight[own], (own[0], other[own])), shape=(len(apart_m),) * 2)


@dataclass(frozen=True, eq=False)
class Readings:
    """A law, and the choices about a survey that are not numbers to fit."""

    survey: Survey
    law: Law
    directional: tuple[bool, ...]  # for each transmitter
    places: tuple[Place, ...]  # for each mast
    position_error_m: float = 0

    @cached_property
    def priors(self) -> dict[str, Prior]:
        """Every number that is fitted."""
        survey, priors = self.survey, dict(self.law.priors)
        for n, (site, panel) in enumerate(zip(survey.transmitters, survey.panels, strict=True)):
            own = dict(ANTENNA) if self.directional[n] else {}
            given = site.azimuth_deg, site.tilt_deg, site.beam_width_deg
            for name, value, within in zip([*own], given, _GIVEN_WITHIN_DEG, strict=False):
                if np.isfinite(value):
                    own[name] = Prior(value, within, 1 if "width" in name else -np.inf)
            priors |= {f"{panel}: {name}": prior for name, prior in own.items()}
            priors |= {} if survey.absolute else {f"{site.name}: offset_db": Prior(0, 1e4)}
        priors |= {f"device {name}: offset_db": Prior(0, 5) for name in survey.devices}
        return priors | ({"sensitivity": Prior(0, 1, 0, 10)} if survey.is_level else {})

    @cached_property
    def _of_law(self) -> list[str]:
        return [*self.law.priors]

    @cached_property
    def _links(self) -> list[tuple[IntArray, IntArray]]:
        """Each transmitter's links among all, and among its mast's."""
        source, mast = self.survey.source, self.survey.mast
        return [
            (np.flatnonzero(source == n), np.flatnonzero(source[mast[source] == own] == n))
            for n, own in enumerate(mast)
        ]

    @cached_property
    def _latest(self) -> dict[Hashable, tuple[list[float], Any]]:
        return {}

    def _kept(self, part: Hashable, given: list[float], work: Callable[[], T]) -> T:
        """A fit changes one value at a time, so most parts of a prediction stay as they were."""
        if part not in self._latest or self._latest[part][0] != given:
            self._latest[part] = given, work()
        return self._latest[part][1]

    def _pattern(self, n: int, view: View, values: Values) -> list[FloatArray]:
        """A transmitter's gain along each of its links' paths, and along the straight line."""
        own, antenna = self._links[n][1], [values[f"{self.survey.panels[n]}: {k}"] for k in ANTENNA]

        def angles_deg() -> list[tuple[FloatArray, FloatArray]]:
            ways = view.departures, view.links.rx_m - view.links.tx_m
            aim_deg = np.array(antenna[:2])
            return [off_boresight_deg(way[own], aim_deg) for way in ways if way is not None]

        def gains() -> list[FloatArray]:
            angles = self._kept(("angles", n), antenna[:2], angles_deg)
            *along, straight = (from_db(sector_gain_db(*deg, *antenna[2:])) for deg in angles)
            return [straight if view.shares is None else dot(view.shares[own], *along), straight]

        return self._kept(("pattern", n), antenna, gains)

    def predict(self, values: Values) -> tuple[FloatArray, FloatArray]:
        """Each reading in dB; and how far under its peak each antenna stays on all its links."""
        survey, count = self.survey, len(self.survey.source)
        ratio, level_db, under_peak_db = np.empty(count), np.empty(count), []
        gains = self._kept(
            "law",
            [values.get(name, 0) for name in self._of_law],
            lambda: [self.law.gains(*at, values) for at in enumerate(self.places)],
        )
        for n, (site, mast) in enumerate(zip(survey.transmitters, survey.mast, strict=True)):
            (among_all, own), view = self._links[n], self.law.view(mast, self.places[mast])
            pattern = self._pattern(n, view, values) if self.directional[n] else [np.ones(1)] * 2
            ratio[among_all] = sum(g[own] * p for g, p in zip(gains[mast], pattern, strict=True))
            offset_db = values.get(f"{site.name}: offset_db", 0)
            level_db[among_all] = offset_db - 2 * view.links.log_distance[own]
            under_peak_db.append(-to_db(pattern[1].max()))
        if self.position_error_m:
            ratio = _blur(survey, self.position_error_m) @ ratio
        level_db += to_db(ratio * free_space_gain_at_1m(survey.frequency_hz))
        if survey.devices:
            offsets_db = np.array([values[f"device {name}: offset_db"] for name in survey.devices])
            level_db += (offsets_db - offsets_db.mean()) @ np.array([*survey.devices.values()])
        return level_db, np.array(under_peak_db)


@dataclass(frozen=True, eq=False)
class Fit:
    """Values for some `readings`, on the marked rows of their survey."""

    readings: Readings
    rows: BoolArray
    values: dict[str, float]
    sigma_db: float = 6.0
    slopes: FloatArray | None = None  # of `_misfit` by each value that was fitted

    @cached_property
    def weakest_db(self) -> float:
        """The level that the sensitivity is a multiple of."""
        return float(np.percentile(self.readings.survey.level_db[self.rows], 5))

    @cached_property
    def independent(self) -> int:
        """How many of the rows count as independent, since neighbours err alike."""
        survey = self.readings.survey
        within_m = min(_ALIKE_WITHIN_M, np.ptp(survey.rx_m[:, :2], axis=0).max() / 10 + 1e-3)
        cells = np.column_stack([survey.mast[survey.source], survey.rx_m // within_m])
        return len(group_rows(cells[self.rows].astype(int))[1])

    @property
    def _noise_db(self) -> float:
        """The spread that independent rows would have, to tell as little as these."""
        return self.sigma_db * float(np.sqrt(self.rows.sum() / self.independent))

    def _heard(self, level_db: FloatArray, values: Values) -> FloatArray:
        """A weak signal is reported only when fading lifts it, so such readings level out."""
        share = values.get("sensitivity", 0)
        return to_db(from_db(level_db) + share * from_db(self.weakest_db)) if share else level_db

    @property
    def predicted_db(self) -> FloatArray:
        """Every reading of the survey."""
        return self._heard(self.readings.predict(self.values)[0], self.values)

    def _misfit(self, readings: Readings, values: Values) -> FloatArray:
        """In dB: each row's error, and how far the antennas' peaks are from any measured link."""
        survey, (level_db, under_peak_db) = readings.survey, readings.predict(values)
        error_db = (self._heard(level_db, values) - survey.level_db)[self.rows]
        if (censored := survey.censored[self.rows]).any():  # its square is the log-likelihood's
            below = special.log_ndtr(-error_db[censored] / self.sigma_db)
            error_db[censored] = self.sigma_db * np.sqrt(-2 * below)
        return np.append(error_db, self._noise_db * under_peak_db)

    def refined(self, held: Collection[str] = (), most_steps: int = 20) -> "Fit":
        """The most probable values from these on, with those named in `held` left as they are."""
        priors = {k: prior for k, prior in self.readings.priors.items() if k not in held}
        usual, spread, low, high = np.array([*priors.values()]).T
        scale = np.minimum(spread, 10)

        def named(x: FloatArray) -> dict[str, float]:
            return self.values | dict(zip(priors, (x * scale).tolist(), strict=True))

        def misfit(x: FloatArray) -> FloatArray:
            strays = self._noise_db * (x * scale - usual) / spread
            return np.append(self._misfit(self.readings, named(x)), strays)

        start = np.array([self.values.get(name, prior.usual) for name, prior in priors.items()])
        start = np.clip(start, low + 0.01 * scale, high - 0.01 * scale)
        found = least_squares(
            misfit,
            start / scale,
            bounds=(low / scale, high / scale),
            ftol=1e-3,
            max_nfev=most_steps,
        )
        seen = ~self.readings.survey.censored[self.rows]
        sigma_db = max(rms(found.fun[: len(seen)][seen]), _LEAST_SIGMA_DB)
        return replace(self, values=named(found.x), sigma_db=sigma_db, slopes=found.jac)

    def deviance(self, readings: Readings | None = None) -> float:
        """-2 log-likelihood plus a constant, under other choices and one step of refitting."""
        misfit = self._misfit(readings or self.readings, self.values)
        assert self.slopes is not None
        slope = misfit @ self.slopes[: len(misfit)]  # the rows after these are the priors'
        left = misfit @ misfit - slope @ np.linalg.solve(self._curvature, slope)
        return self.independent * float(np.log(left / self.rows.sum() + _LEAST_SIGMA_DB**2))

    @cached_property
    def _curvature(self) -> FloatArray:
        assert self.slopes is not None
        return self.slopes.T @ self.slopes
