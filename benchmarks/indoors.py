"""The constructions' losses, an office's path loss, what a floor costs, and a large office."""

import sys
from pathlib import Path

import numpy as np
from common import command, heading, row, scratch, timed
from offices import write_office

import twin
from twin.scenes.constructions import CONSTRUCTIONS
from twin.units import free_space_gain_at_1m, to_db

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
import trials


def constructions(folder):
    heading("construction", "28 GHz, dB", "60 GHz", "the tracer's greatest error")
    for name in CONSTRUCTIONS:
        found = np.array([trials.construction_error_db(folder, name, hz) for hz in (28e9, 60e9)])
        row(name, *found[:, 0].round(1), found[:, 1].max().round(2))


def path_loss(_):
    """The close-in model on links within one storey of the preset, between isotropic antennas."""
    scenario = twin.Scenario.of(twin.configure("office", users={"storeys": 1}))
    tx_m, rx_m = scenario.candidates.stations.positions_m, scenario.users.positions_m
    gain = twin.make_channel("raytrace", scenario.scene).gain(tx_m, rx_m).ravel()
    ends_m = np.repeat(tx_m, len(rx_m), axis=0), np.tile(rx_m, (len(tx_m), 1))
    loss_db = to_db(free_space_gain_at_1m(28e9)) - to_db(gain)
    clear = scenario.scene.probe.sees(*ends_m)
    x = to_db(np.linalg.norm(ends_m[0] - ends_m[1], axis=1))
    heading("links", "count", "exponent", "spread, dB", "left out, over 178 dB")
    for name, own in (("clear", clear), ("shadowed", ~clear)):
        kept = own & (to_db(gain) > -178)
        exponent = x[kept] @ loss_db[kept] / (x[kept] @ x[kept])
        spread_db = np.sqrt(np.mean((loss_db - exponent * x)[kept] ** 2))
        row(name, int(kept.sum()), exponent, spread_db, f"{1 - kept.sum() / own.sum():.0%}")


def large(folder):
    path = write_office(folder / "office.ifc")
    triangles = [len(twin.load_scene(path, clutter=kept).faces) for kept in (True, False)]
    print(f"\n{triangles[0]:,} triangles, and {triangles[1]:,} without the furniture")
    scenario = twin.Scenario.of(twin.configure(scene=path, indoor=True))
    stations, gains_db = scenario.candidates.stations[10::36], []
    links = stations.positions_m, scenario.users.positions_m, stations.aim_deg
    heading("floor_db", "seconds a site", "95th percentile of the loss above it", "99th")
    for floor_db in (None, -101):
        options = {"antenna": scenario.settings.antenna, "floor_db": floor_db}
        channel = twin.make_channel("raytrace", scenario.scene, **options)
        gains_db.append(to_db(channel.gain(*links) + 1e-30))
        error_db = (gains_db[0] - gains_db[-1])[gains_db[0] > -101]
        seconds = timed(lambda own=channel: own.gain(*links)) / len(stations)
        row(str(floor_db), seconds, *np.percentile(error_db, [95, 99]))
    heading("95 % of it", "seconds", "peak GB", "stations", "checked")
    for flag in ("--no-render", "--render"):
        flags = "--scene", path, "--indoor", "--target-percent", 95, "--no-cache", flag
        taken = command("run", *flags, "--out", folder / flag)
        best = twin.Result.load(folder / flag).best
        row(flag, *taken, len(best.sites), f"{best.metrics.checked_coverage:.1%}")


if __name__ == "__main__":
    with scratch() as folder:
        for part in (constructions, path_loss, large):
            part(folder)
