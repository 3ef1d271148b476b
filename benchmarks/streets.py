"""Street-level path loss at 28 GHz in three cities, fitted by the close-in model.

Forty wall sites, 10 m up, each to 3,000 outdoor points 1.5 m up, at 10 to 200 m. Links that lose
over 178 dB are left out, as they were beyond the sounder of Rappaport et al. (2015).
"""

import numpy as np
from common import heading, row, scene_file

import twin
from twin.units import free_space_gain_at_1m, to_db

AREA_M, MOST_LOSS_DB = (-200, -200, 200, 200), 178


def close_in(distance_m, loss_db):
    """The exponent, and the spread about it in dB."""
    x, excess_db = to_db(distance_m), loss_db + to_db(free_space_gain_at_1m(28e9))
    exponent = x @ excess_db / (x @ x)
    return f"{exponent:.2f}", f"{np.std(excess_db - exponent * x):.1f}"


heading(
    "city",
    "clear: links",
    "exponent",
    "spread",
    "shadowed: links",
    "exponent",
    "spread",
    "left out",
)
for name in ("munich", "etoile", "florence"):
    found = twin.inspect(scene_file(name), area=AREA_M, walls={"height_m": 10, "spacing_m": 10})
    rng, probe = np.random.default_rng(0), found.scene.probe
    tx_m = rng.choice(found.candidates_m, 40)
    rx_m = probe.above_ground(rng.uniform(-200, 200, (20_000, 2)), 1.5)
    rx_m = rx_m[probe.is_outdoor(rx_m)][:3000]
    loss_db = -to_db(twin.make_channel("raytrace", found.scene).gain(tx_m, rx_m)).ravel()
    ends_m = np.repeat(tx_m, len(rx_m), axis=0), np.tile(rx_m, (len(tx_m), 1))
    distance_m, clear = np.linalg.norm(np.subtract(*ends_m), axis=1), probe.sees(*ends_m)
    near, heard = (distance_m > 10) & (distance_m < 200), loss_db < MOST_LOSS_DB
    kinds = near & heard & clear, near & heard & ~clear
    fits = (v for own in kinds for v in (int(own.sum()), *close_in(distance_m[own], loss_db[own])))
    row(name, *fits, f"{(~heard)[near & ~clear].mean():.0%}")
