"""Array types and unit conversions."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

FloatArray = NDArray[np.floating[Any]]
IntArray = NDArray[np.integer[Any]]
BoolArray = NDArray[np.bool_]

SPEED_OF_LIGHT_M_S = 299_792_458.0


def to_db(linear: ArrayLike) -> FloatArray:
    """Decibels of a power ratio; 0 gives minus infinity."""
    with np.errstate(divide="ignore"):
        return 10 * np.log10(np.asarray(linear, dtype=float))


def from_db(level_db: ArrayLike) -> FloatArray:
    """The power ratio of a level in decibels."""
    return 10 ** (np.asarray(level_db, dtype=float) / 10)


def free_space_gain_at_1m(frequency_hz: float) -> float:
    """Friis' gain between isotropic antennas one metre apart, (λ / 4π)²."""
    return (SPEED_OF_LIGHT_M_S / frequency_hz / (4 * np.pi)) ** 2
