"""Absorption by the air."""

import functools


@functools.cache
def absorption_db_per_km(frequency_hz: float) -> float:
    """Oxygen and water vapour at 1013.25 hPa, 15 °C and 7.5 g/m³ (ITU-R P.676, annex 1)."""
    import numpy as np

    # Importing itur switches off NumPy's warnings for the whole process.
    with np.errstate():
        from itur.models.itu676 import gamma_exact

        return float(gamma_exact(frequency_hz / 1e9, 1013.25, 7.5, 288.15).value)
