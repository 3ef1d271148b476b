"""Absorption by the air."""

from pathlib import Path

import numpy as np

# `make docs` tabulates the itur package here, which is too large and slow to load for one number.
TABLE = Path(__file__).with_name("absorption.csv")


def absorption_db_per_km(frequency_hz: float) -> float:
    """Oxygen and water vapour at 1013.25 hPa, 15 °C and 7.5 g/m³ (ITU-R P.676, annex 1)."""
    log_ghz, log_db = np.log(np.loadtxt(TABLE, delimiter=",", unpack=True))
    return float(np.exp(np.interp(np.log(frequency_hz / 1e9), log_ghz, log_db)))
