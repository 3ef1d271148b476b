"""Sites from the user's table, and the stations that exist already."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from twin.errors import InputError
from twin.mounts.mount import Mount
from twin.mounts.spots import ListedSite, all_around, away_from_walls
from twin.phrases import counted
from twin.radio.antenna import Antenna, bearing_deg
from twin.radio.stations import Stations
from twin.scenes import geo
from twin.scenes.interior import is_open_inside
from twin.scenes.places import (
    outside_error,
    positions_m,
    read_places,
    refuse_other_heights,
    used_columns,
)
from twin.scenes.probe import UP
from twin.scenes.scene import Scene
from twin.settings import Settings
from twin.sheets import Sheet
from twin.units import BoolArray, FloatArray

_COLUMNS = {
    "cost": ("price", "sitecost", "capex", *(f"cost{c}" for c in ("eur", "usd", "gbp", "egp"))),
    "azimuth": ("bearing", "az", "heading"),
    "tilt": ("downtilt",),
    "name": ("sitename",),
    "existing": ("exists", "status"),
}
_ROOM_HEIGHT_M = 2.2
_YES = {"1", "1.0", "true", "yes", "y", "x", "existing", "built"}
_NO = {"", "0", "0.0", "false", "no", "n", "-", "new", "planned", "candidate"}
_ON_A_WALL_M, _UNDER_A_CEILING_M = 1.0, 0.5


@dataclass(frozen=True, eq=False)
class Sites:
    """What the user has listed: new sites, and existing stations with their names."""

    existing: Stations
    names: list[str]
    mounts: list[Mount] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def read_sites(scene: Scene, settings: Settings) -> Sites:
    """The stations of `plan.fixed_m`, and the rows of `candidates`."""
    rows = np.reshape([(*row, np.nan, np.nan)[:5] for row in settings.plan.fixed_m], (-1, 5))
    points_m = scene.probe.off_surfaces(rows[:, :3])
    if shut_in_m := rows[_is_shut_in(scene, points_m, settings), :3].tolist():
        raise InputError(
            f"the fixed station at {shut_in_m[0]} is inside a solid or under the ground. "
            'Move it into open air, or set walls.side = "both" if it is in a room.'
        )
    fixed = Sites(_aimed(scene, points_m, rows[:, 3:], settings), [""] * len(rows))
    return (
        _with_table(fixed, settings.candidates, scene, settings) if settings.candidates else fixed
    )


def _is_shut_in(scene: Scene, points_m: FloatArray, settings: Settings) -> BoolArray:
    if settings.indoor:
        return ~scene.probe.is_outdoor(points_m) & ~is_open_inside(scene.probe, points_m)
    buried = points_m[:, 2] < scene.probe.ground_z(points_m[:, :2])
    return buried | (~scene.probe.is_outdoor(points_m) & (settings.walls.side == "outdoor"))


def _hangs(scene: Scene, points_m: FloatArray) -> BoolArray:
    """(N,) whether each point is just under a ceiling, and on no wall."""
    on_a_wall = (
        scene.probe.cast(points_m, -away_from_walls(scene, points_m))[0] < _UNDER_A_CEILING_M
    )
    return (scene.probe.cast(points_m, UP)[0] < _UNDER_A_CEILING_M) & ~on_a_wall


def _aimed(
    scene: Scene, points_m: FloatArray, given_deg: FloatArray, settings: Settings
) -> Stations:
    """By (N, 2) true azimuths and tilts, else down from a ceiling or away from the nearest wall."""
    antenna = settings.antenna
    turn_deg = [
        values[0] * (len(values) == 1) for values in (antenna.azimuth_deg, antenna.tilt_deg)
    ]
    usual_deg = np.outer(bearing_deg(away_from_walls(scene, points_m)), [1, 0]) + turn_deg
    usual_deg[_hangs(scene, points_m)] = 0, 90
    north_deg = geo.north_deg(points_m, scene.crs) if len(points_m) else np.empty(0)
    aim_deg = np.where(np.isnan(given_deg), usual_deg, given_deg + np.outer(north_deg, [1, 0]))
    return Stations(points_m, np.column_stack([aim_deg[:, 0] % 360, aim_deg[:, 1]]))


def _with_table(fixed: Sites, path: Path, scene: Scene, settings: Settings) -> Sites:
    sheet = read_places(path, _COLUMNS, texts=("name", "existing"))
    refuse_other_heights(sheet)
    for name in ("cost", "azimuth", "tilt", "existing"):
        sheet.refuse_lookalike(name)
    costly = [sheet.headings[n] for n in sheet.columns if "cost" in n or "price" in n]
    if costly and "cost" not in sheet:
        raise InputError(f'{path}: name the column "{costly[0]}" cost, or remove it.')
    points_m = np.round(
        positions_m(sheet, scene, _ROOM_HEIGHT_M if settings.indoor else settings.poles.height_m), 6
    )
    if (outside := np.isnan(points_m[:, 2])).any():
        raise outside_error(sheet, scene, outside)
    cost, exists = sheet.numbers("cost", 1.0), _flags(sheet)
    given_deg = np.column_stack([sheet.numbers("azimuth", np.nan), sheet.numbers("tilt", np.nan)])
    for fault, wrong in {
        "a cost cannot be negative.": cost < 0,
        "a tilt is from -90 to 90 degrees.": np.abs(given_deg[:, 1]) > 90,
        "this site is inside a building. Raise it over the roof or move it out, or set "
        'walls.side = "both" if it is in a room.': _is_shut_in(scene, points_m, settings),
    }.items():
        if wrong.any():
            raise sheet.fail(int(wrong.argmax()), fault)

    named_by = next((key for key in ("name", "site", "label", "siteid", "id") if key in sheet), "")
    names = sheet.columns.get(named_by, [""] * len(cost))
    stations = _aimed(scene, points_m, given_deg, settings)
    facing, antenna = away_from_walls(scene, points_m), Antenna(settings.antenna)
    hangs = _hangs(scene, points_m)
    on_a_wall = scene.probe.cast(points_m, -facing)[0] < _ON_A_WALL_M
    height_m, mounts = points_m[:, 2] - scene.probe.ground_z(points_m[:, :2]), list[Mount]()
    for n in np.flatnonzero(~exists):
        turns = antenna.turns_deg if on_a_wall[n] else all_around(settings)
        turns = [(0.0, 90.0)] if hangs[n] else turns
        own_deg = stations.aim_deg[n] - [bearing_deg(facing[n]), 0]
        kept = dict.fromkeys(map(tuple, np.where(np.isnan(given_deg[n]), turns, own_deg).tolist()))
        about = {"cost": cost[n], "name": names[n], "number": int(n) + 1, "turns_deg": [*kept]}
        mounts.append(ListedSite(points_m[[n]], facing[[n]], np.nan_to_num(height_m[n]), **about))

    notes = sheet.notes({*_COLUMNS, named_by, *used_columns(sheet, scene)})
    notes.append(f"{path.name}: {counted(len(mounts), 'new site')}, and {exists.sum():,} existing.")
    if unpriced := (np.isnan(sheet.numbers("cost", np.nan)) & ~exists).sum() * ("cost" in sheet):
        notes.append(f"{unpriced:,} of the new sites have no cost, and cost 1.")
    existing = np.flatnonzero(exists)
    return Sites(
        fixed.existing + stations[existing],
        fixed.names + [names[n] for n in existing],
        mounts,
        notes,
    )


def _flags(sheet: Sheet) -> BoolArray:
    cells = [cell.lower() for cell in sheet.columns.get("existing", [""] * len(sheet.lines))]
    for row, cell in enumerate(cells):
        if cell not in _YES | _NO:
            raise sheet.fail(row, f'existing is "{cell:.40}". Write yes or no.')
    return np.array([cell in _YES for cell in cells], dtype=bool)
