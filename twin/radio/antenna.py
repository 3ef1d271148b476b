"""Station antennas: Sionna's patterns by name, vendors' MSI/Planet files, and steered arrays."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np

from twin.errors import InputError
from twin.radio.msi import read_msi
from twin.settings import AntennaSettings
from twin.units import FloatArray, from_db, to_db


def sector_gain_db(
    left_deg: FloatArray,
    down_deg: FloatArray,
    width_deg: float,
    height_deg: float,
    back_db: float = 30,
) -> FloatArray:
    """A sector's gain below its peak, given half-power beam widths (TR 38.901, table 7.3-1)."""
    return -np.minimum(12 * ((left_deg / width_deg) ** 2 + (down_deg / height_deg) ** 2), back_db)


def _half_wave_dipole_db(_: FloatArray, down_deg: FloatArray) -> FloatArray:
    down = np.radians(down_deg)
    return to_db(1.643 * (np.cos(np.pi / 2 * np.sin(down)) / np.maximum(np.cos(down), 1e-5)) ** 2)


# The analytic channel cannot import Sionna. A test holds these equal to its patterns.
NAMED_PATTERNS: dict[str, Callable[[FloatArray, FloatArray], FloatArray]] = {
    "iso": lambda left, _: np.zeros_like(left),
    "dipole": lambda _, down: to_db(1.5 * np.cos(np.radians(down)) ** 2),
    "hw_dipole": _half_wave_dipole_db,
    "tr38901": lambda left, down: 8 + sector_gain_db(left, down, 65, 65),
}


def off_boresight_deg(offset_m: FloatArray, aim_deg: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Degrees left of and below boresight of (..., 3) directions, for (..., 2) bearing and tilt."""
    bearing, tilt = np.radians(aim_deg[..., 0]), np.radians(aim_deg[..., 1])
    east, north, up = np.moveaxis(offset_m, -1, 0)
    level = east * np.sin(bearing) + north * np.cos(bearing)
    left = north * np.sin(bearing) - east * np.cos(bearing)
    ahead = level * np.cos(tilt) - up * np.sin(tilt)
    below = -level * np.sin(tilt) - up * np.cos(tilt)
    across = np.sqrt(ahead * ahead + left * left)
    return np.degrees(np.arctan2(left, ahead)), np.degrees(np.arctan2(below, across))


def bearing_deg(direction: FloatArray) -> FloatArray:
    """Degrees clockwise from +y of (..., 2) level directions."""
    return np.degrees(np.arctan2(direction[..., 0], direction[..., 1])) % 360


def direction_of(aim_deg: FloatArray) -> FloatArray:
    """(N, 3) unit vectors of (N, 2) bearings and downward tilts: the inverse of `aim_along`."""
    bearing, tilt = np.radians(aim_deg).T
    level = np.cos(tilt)
    return np.column_stack([level * np.sin(bearing), level * np.cos(bearing), -np.sin(tilt)])


def aim_along(facing: FloatArray) -> FloatArray:
    """(N, 2) bearing and downward tilt in degrees of (N, 3) unit directions."""
    return np.column_stack([bearing_deg(facing), 0.0 - np.degrees(np.arcsin(facing[:, 2]))])


@dataclass(frozen=True, eq=False)
class Antenna:
    """One element's pattern, and the array that is steered; isotropic unless set otherwise."""

    settings: AntennaSettings = field(default_factory=AntennaSettings)
    # For a file: dBi at each whole degree, clockwise in the horizontal cut and downwards from
    # the front horizon in the vertical one.
    cuts_dbi: FloatArray | None = None

    @classmethod
    def of(cls, settings: AntennaSettings) -> "Antenna":
        """The antenna that the settings describe, with its pattern file read."""
        if (pattern := settings.pattern) in NAMED_PATTERNS:
            return cls(settings)
        if not Path(pattern).exists():
            raise InputError(
                f'antenna.pattern "{pattern}" is no file, nor one of {", ".join(NAMED_PATTERNS)}.'
            )
        return cls(settings, read_msi(Path(pattern)))

    @property
    def pattern(self) -> str:
        """The pattern's name, or its file."""
        return self.settings.pattern

    @property
    def elements(self) -> int:
        """The number of elements, which is also the array's gain."""
        return self.settings.rows * self.settings.columns

    @property
    def turns_deg(self) -> list[tuple[float, float]]:
        """Each azimuth and tilt to search, from the mount's facing. The first is the usual one."""
        return list(itertools.product(self.settings.azimuth_deg, self.settings.tilt_deg))

    @property
    def is_directional(self) -> bool:
        """Whether it matters where the antenna is aimed."""
        return self.pattern != "iso" or self.is_scan_limited

    @property
    def is_scan_limited(self) -> bool:
        """Whether there are directions that the array's beam cannot be turned to."""
        sideways_deg, upright_deg = self.settings.scan_deg
        return self.elements > 1 and (sideways_deg < 180 or upright_deg < 90)

    @property
    def peak_dbi(self) -> float:
        """The gain of the whole array on its best direction."""
        return float(self.table_db.max() + to_db(self.elements))

    @property
    def key(self) -> object:
        """All that shapes its gain."""
        array = (
            self.settings.rows,
            self.settings.columns,
            self.settings.scan_deg,
            self.settings.beam,
        )
        return array, self.pattern if self.cuts_dbi is None else self.cuts_dbi.tolist()

    def element_db(self, left_deg: FloatArray, down_deg: FloatArray) -> FloatArray:
        """One element's gain in dBi."""
        if self.cuts_dbi is None:
            return NAMED_PATTERNS[self.pattern](left_deg, down_deg)
        level, upright = self.cuts_dbi
        horizontal, front, back = (
            np.interp(angle, np.arange(360), cut, period=360)
            for angle, cut in ((-left_deg, level), (down_deg, upright), (180 - down_deg, upright))
        )
        # The vertical cut's front and back halves are blended by azimuth. Each is taken relative
        # to the horizontal cut at that end, so that both cuts come out as the file gives them.
        behind = np.abs(left_deg) / 180
        relative = (1 - behind) * (front - level[0]) + behind * (back - level[180])
        return np.minimum(horizontal + relative, self.cuts_dbi.max())

    def _off_beam(
        self, left_deg: FloatArray, down_deg: FloatArray, *beam_deg: FloatArray
    ) -> list[tuple[int, FloatArray]]:
        """For columns and for rows: their number, and half the phase step that the beam leaves."""
        limits_deg = self.settings.scan_deg
        beam = (np.clip(a, -most, most) for a, most in zip(beam_deg, limits_deg, strict=True))
        left, down, beam_left, beam_down = map(np.radians, (left_deg, down_deg, *beam))
        across = np.sin(left) * np.cos(down) - np.sin(beam_left) * np.cos(beam_down)
        upright = np.sin(down) - np.sin(beam_down)
        return [
            (self.settings.columns, np.pi / 2 * across),
            (self.settings.rows, np.pi / 2 * upright),
        ]

    def array_factor(
        self, left_deg: FloatArray, down_deg: FloatArray, *beam_deg: FloatArray
    ) -> FloatArray:
        """The array's gain over its peak, with the beam as near to (left, down) as it turns."""
        across, upright = (_comb(*axis) for axis in self._off_beam(left_deg, down_deg, *beam_deg))
        return across * upright

    def scan_factor(self, left_deg: FloatArray, down_deg: FloatArray) -> FloatArray:
        """The same towards the beam's own aim: 1 within the scan limits, and smooth beyond."""
        axes = self._off_beam(left_deg, down_deg, left_deg, down_deg)
        across, upright = (_comb(*axis, smooth=True) for axis in axes)
        return across * upright

    def steered_db(self, left_deg: FloatArray, down_deg: FloatArray) -> FloatArray:
        """One element's gain in dBi, less what the array loses beyond its scan limits."""
        element_db = self.element_db(left_deg, down_deg)
        return (
            element_db + to_db(self.scan_factor(left_deg, down_deg))
            if self.is_scan_limited
            else element_db
        )

    @cached_property
    def table_db(self) -> FloatArray:
        """(181, 361) `steered_db` at whole degrees: zenith to nadir, and -180 to 180 leftwards."""
        left, down = np.meshgrid(np.arange(-180.0, 181), np.arange(-90.0, 91))
        return self.steered_db(left, down)

    def gain(self, offset_m: FloatArray, aim_deg: FloatArray) -> FloatArray:
        """Linear gain in (..., 3) directions, with the array steered there."""
        return self.elements * from_db(self.steered_db(*off_boresight_deg(offset_m, aim_deg)))


def _comb(count: int, phase: FloatArray, smooth: bool = False) -> FloatArray:
    """The power pattern of a row of elements over its peak: (sin Nφ / N sin φ)².

    If `smooth`, its side lobes are no lower than their mean.
    """
    sine, ripple = np.sin(phase), np.sin(count * phase) ** 2
    if smooth and count > 1:
        ripple = np.maximum(ripple, 0.5 * (count * np.abs(np.arcsin(sine)) > np.pi / 2))
    is_peak = np.abs(sine) < 1e-9
    return np.where(is_peak, 1, ripple / (count * (sine + is_peak)) ** 2)
