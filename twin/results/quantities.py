"""The quantities that a map can show."""

import numpy as np

from twin.errors import InputError
from twin.results.result import RunResult
from twin.units import FloatArray, to_db

QUANTITIES = {
    "rate": "Link rate (Mbit/s)",
    "snr": "SNR (dB)",
    "gain": "Path gain (dB)",
    "sinr": "SINR (dB)",
    "server": "Best server",
    "margin": "Margin over the threshold (dB)",
}
# Those of the serving station's paths, which have to be traced.
OF_PATHS = {"delay-spread": "RMS delay spread (ns)", "k-factor": "Rician K-factor (dB)"}
_NO_COVERAGE_DB = -10
# The quantities in exported files, by the names that they have there.
COLUMNS = {"link_rate_mbps": "rate", "sinr_db": "sinr", "path_gain_db": "gain", "server": "server"}


def no_coverage_db(result: RunResult) -> int:
    """The SNR under which a map shows nothing. No spot that meets the threshold is under it."""
    needed = result.link_budget.sinr_for(result.settings.plan.threshold_mbps)
    return min(_NO_COVERAGE_DB, int(np.ceil(to_db(needed))) - 1)


def measure(
    result: RunResult, gain: FloatArray, quantity: str, least_snr_db: float | None = None
) -> FloatArray:
    """(P,) a quantity where (N, P) gains reach; NaN where there is no coverage."""
    if quantity not in QUANTITIES:
        raise InputError(
            f'unknown quantity "{quantity}". The quantities are {", ".join(QUANTITIES | OF_PATHS)}.'
        )
    server, sinr, rate = result.service(gain)
    gain_db = to_db(gain.max(axis=0))
    snr_db = gain_db + to_db(result.link_budget.snr_per_gain)
    budget = result.link_budget
    margin_db = to_db(sinr / budget.sinr_for(result.settings.plan.threshold_mbps))
    if budget.least_snr:  # the uplink has to close too
        margin_db = np.minimum(margin_db, snr_db - to_db(budget.least_snr))
    values = {
        "margin": margin_db,
        "rate": rate,
        "snr": snr_db,
        "gain": gain_db,
        "sinr": to_db(sinr),
        "server": server + 1.0,
    }
    if least_snr_db is None:
        least_snr_db = -np.inf if quantity == "gain" else no_coverage_db(result)
    return np.where(snr_db > least_snr_db, values[quantity], np.nan)
