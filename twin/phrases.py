"""Numbers and names as they are printed. Rounding here never flatters a result."""

import math
from collections.abc import Sequence

SAME = 1e-6  # scores closer than this are equal, since the gain table is in single precision
_COMPASS = "north north-east east south-east south south-west west north-west"


def compass(bearing_deg: float) -> str:
    """The nearest of the eight points of the compass."""
    return _COMPASS.split()[round(bearing_deg / 45) % 8]


def position(point_m: tuple[float, ...]) -> str:
    """Coordinates to a decimetre."""
    return ", ".join(f"{round(value, 1) + 0.0:.1f}" for value in point_m)


def figure(value: float | None, decimals: int) -> str:
    """A number that rounding never turns into 0 or 1 unless it is that; "-" for none."""
    if value is None:
        return "-"
    shown, step = round(value, decimals) + 0.0, 10.0**-decimals
    if shown in (0, 1) and abs(value - shown) > SAME:
        shown += math.copysign(step, value - shown)
    return f"{shown:.{decimals}f}"


def percent(share: float) -> str:
    """A share that is achieved, rounded down to a tenth of a percent: 100% means all."""
    tenths = math.floor(1000 * share + 1e-6)
    return "<0.1%" if share > 0 and not tenths else f"{tenths / 10:g}%"


def shortfall(gap: float) -> str:
    """A gap, rounded away from 0 to a tenth of a percent: 0% means that the bound is met."""
    return f"{math.copysign(math.ceil(1000 * (abs(gap) - SAME)), gap) / 10 + 0.0:g}%"


def rate(mbps: float) -> str:
    """Whole Mbit/s, or three figures of a small rate."""
    return f"{mbps:,.0f}" if mbps >= 100 else f"{mbps:.3g}"


def counted(count: int, noun: str) -> str:
    """Such as "1 station" and "2 stations"."""
    return f"{count:,} {noun}{'s' * (count != 1)}"


def some_of(names: Sequence[str], most: int = 3) -> str:
    """The first few names, and how many more there are."""
    return ", ".join(names[:most]) + f" and {len(names) - most:,} more" * (len(names) > most)


def score_in(unit: str, score: float, is_bound: bool = False) -> str:
    """A score with its unit. One with none is a share: rounded down, or up if it `is_bound`."""
    if score < 0:
        return "0, with users in outage"
    return f"{rate(score)} {unit}" if unit else (shortfall if is_bound else percent)(score)
