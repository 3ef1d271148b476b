"""Agreement with PathSolver, one link a call, on outdoor links above -140 dB in either solver.

"Mended" is PathSolver's own paths with two of its faults undone (docs/ray-tracing.md): a path that
it lists twice counts once, and a short path's power comes from a call of that depth.
"""

import sys

import numpy as np
from common import EFFECTS, heading, place, row
from stock import Stock

import twin
from twin.units import to_db

SCENES = ("courtyard", "obstructed", "munich", "etoile", "florence")


def distinct_power(paths, power, keep):
    """The summed power of the paths whose number of interactions `keep` accepts, each once."""
    if not power.size:
        return 0.0
    kinds = paths.interactions.numpy()[:, 0, 0].T
    corners = (paths.vertices.numpy()[:, 0, 0].transpose(1, 0, 2) * (kinds > 0)[..., None]).reshape(
        len(kinds), -1
    )
    kept = keep((kinds > 0).sum(axis=1))
    kinds, corners = kinds[kept], corners[kept]
    same = (np.abs(corners[:, None] - corners).max(axis=-1) < 0.1) & (kinds[:, None] == kinds).all(
        axis=-1
    )
    return power.ravel()[kept][~np.tril(same, -1).any(axis=1)].sum()


def reference(stock, tx_m, rx_m):
    stock.put([tx_m], [rx_m])
    paths, power = stock.paths()
    if not stock.effects["diffraction"]:
        return power.sum(), distinct_power(paths, power, lambda count: count >= 0)
    short = distinct_power(*stock.paths(max_depth=2), lambda count: count >= 0)
    return power.sum(), short + distinct_power(paths, power, lambda count: count == 3)


def main(links):
    heading(
        "scene",
        "effects",
        "links",
        "within tolerance",
        "mended",
        "twin lower by more",
        "95th percentile, dB",
    )
    for name in SCENES:
        scene, sites_m, cells_m = place(name, 8)
        rng, cells_m = np.random.default_rng(7), cells_m[scene.probe.is_outdoor(cells_m)]
        site, rx_m = rng.integers(len(sites_m), size=links), rng.choice(cells_m, links)
        for (label, effects), tolerance_db in zip(EFFECTS.items(), (0.1, 0.5), strict=True):
            channel, stock = (
                twin.make_channel("raytrace", scene, absorption=False, **effects),
                Stock(scene, effects),
            )
            ours = channel.gain(sites_m, rx_m)[site, np.arange(links)]
            theirs = np.array(
                [reference(stock, *ends) for ends in zip(sites_m[site], rx_m, strict=True)]
            )
            strong = np.maximum(ours, theirs[:, 0]) > 1e-14
            raw, mended = (to_db(ours + 1e-30) - to_db(theirs.T + 1e-30))[:, strong]
            shares = (
                f"{share.mean():.1%}"
                for share in (
                    abs(raw) < tolerance_db,
                    abs(mended) < tolerance_db,
                    mended < -tolerance_db,
                )
            )
            row(name, label, int(strong.sum()), *shares, np.percentile(abs(mended), 95))


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 100)
