"""Regression on censored levels, and intervals from refits."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy import special

from twin.calibration.file import Estimate
from twin.units import BoolArray, FloatArray

_NEWTON_STEPS = 50


def tobit(x: FloatArray, y: FloatArray, censored: BoolArray) -> tuple[FloatArray, float]:
    """Coefficients and σ of y = x · b + noise, where a censored row is known only to be below y.

    Dropping such rows would flatten the slope. Newton's method runs on b / σ and 1 / σ, in which
    the likelihood is concave (Olsen). With nothing censored this is least squares.
    """
    start = np.linalg.lstsq(x, y)[0]
    sigma = max(rms(y - x @ start), 1e-6)
    if not censored.any():
        return start, sigma
    rows = np.column_stack([-x, y])
    theta = np.append(start, 1) / sigma
    seen = int((~censored).sum())
    for _ in range(_NEWTON_STEPS):
        z = rows @ theta
        slope, curvature = -z, np.ones(len(z))
        slope[censored] = np.sqrt(2 / np.pi) / special.erfcx(-z[censored] / np.sqrt(2))
        curvature[censored] = slope[censored] * (slope[censored] + z[censored])
        gradient, hessian = rows.T @ slope, (rows.T * curvature) @ rows
        gradient[-1] += seen / theta[-1]
        hessian[-1, -1] += seen / theta[-1] ** 2
        step = np.linalg.lstsq(hessian, gradient)[0]
        theta = theta + step * min(1, 0.5 * theta[-1] / max(-step[-1], 1e-300))  # keeps σ positive
        if step @ gradient < 1e-9:
            break
    return theta[:-1] / theta[-1], float(1 / theta[-1])


def rms(values: FloatArray) -> float:
    """Root mean square; 0 for no values."""
    return float(np.sqrt(np.mean(values**2))) if len(values) else 0.0


def jackknife(
    whole: Mapping[str, float], refits: Sequence[Mapping[str, float]], kept: float
) -> dict[str, Estimate]:
    """95 % intervals from fits that each `kept` a share of the links, which may be correlated."""
    estimates = {}
    for name, value in whole.items():
        values = np.array([refit.get(name, np.nan) for refit in refits])
        if name.endswith("azimuth_deg"):
            values = (values - value + 180) % 360
        half = special.stdtrit(len(values) - 1, 0.975) * np.sqrt(kept / (1 - kept)) * values.std()
        # None where a fold lacks the parameter, or where all picked the same of a few choices.
        interval = {"low": value - half, "high": value + half} if half > 0 else {}
        estimates[name] = Estimate(value=value, **interval)
    return estimates
