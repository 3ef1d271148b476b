"""Positions in a user's table, by x and y or by latitude and longitude."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from twin.errors import InputError
from twin.scenes import geo
from twin.scenes.scene import Scene
from twin.sheets import Sheet, Vocabulary, read_sheet
from twin.units import BoolArray, FloatArray

_PLACE_COLUMNS = {
    "x": ("easting", "east", "posx", "xpos"),
    "y": ("northing", "north", "posy", "ypos"),
    "z": ("posz", "zpos"),
    "latitude": ("lat",),
    "longitude": ("lon", "long", "lng"),
    "height": ("h", "heightagl", "antennaheight"),
}
_NEAR_SCENE_M = 1000.0


def read_places(
    path: Path,
    vocabulary: Vocabulary,
    is_header: Callable[[set[str]], bool] = bool,
    also_needs: str = "",
) -> Sheet:
    """A table with position columns, and those of `vocabulary`."""

    def has_places(names: set[str]) -> bool:
        return ({"x", "y"} <= names or {"latitude", "longitude"} <= names) and is_header(names)

    needs = f"columns x and y, or latitude and longitude{also_needs}"
    return read_sheet(path, {**_PLACE_COLUMNS, **vocabulary}, has_places, needs)


def is_near(scene: Scene, xy_m: FloatArray, margin_m: float = _NEAR_SCENE_M) -> BoolArray:
    """(N,) whether each position is within a margin of the scene's buildings."""
    low, high = scene.bounds_m[:, :2]
    return np.asarray(((xy_m >= low - margin_m) & (xy_m <= high + margin_m)).all(axis=1))


def level_positions_m(sheet: Sheet, scene: Scene) -> FloatArray:
    """(N, 2) scene coordinates of the rows."""
    if "x" in sheet and "y" in sheet:
        return np.column_stack([sheet.numbers("x"), sheet.numbers("y")])
    if scene.crs is None:
        raise InputError(
            f"{sheet.path}: it gives latitude and longitude, but {scene.name} is not "
            "georeferenced. Give x and y, or set scene.crs."
        )
    lon_lat = np.column_stack([sheet.numbers("longitude"), sheet.numbers("latitude")])
    xy_m = geo.from_lon_lat(lon_lat, scene.crs)
    swapped = is_near(scene, geo.from_lon_lat(lon_lat[:, ::-1], scene.crs)) & ~is_near(scene, xy_m)
    if swapped.any():
        raise sheet.fail(int(swapped.argmax()), "latitude and longitude are swapped.")
    return xy_m


def outside_error(sheet: Sheet, scene: Scene, outside: BoolArray) -> InputError:
    """The message for rows that lie outside the scene."""
    (x0, y0, _), (x1, y1, _) = scene.bounds_m
    return sheet.fail(
        int(outside.argmax()),
        f"this point is outside the scene ({outside.sum()} of {len(outside)} are). The buildings "
        "of "
        f"{scene.name} span x {x0:.0f} to {x1:.0f} m and y {y0:.0f} to {y1:.0f} m.",
    )


def positions_m(sheet: Sheet, scene: Scene, default_height_m: float) -> FloatArray:
    """(N, 3) positions: `z` as given, else `height` above the ground; NaN outside the scene."""
    xy_m = level_positions_m(sheet, scene)
    near = is_near(scene, xy_m)
    ground_m = np.full(len(xy_m), np.nan)
    ground_m[near] = scene.probe.ground_z(xy_m[near])
    z_m = np.where(near, sheet.numbers("z", np.nan), np.nan)
    z_m = np.where(np.isnan(z_m), ground_m + sheet.numbers("height", default_height_m), z_m)
    if (buried := z_m < ground_m - 0.01).any():
        row = int(buried.argmax())
        raise sheet.fail(
            row,
            f"z = {z_m[row]:g} m is below the ground, which is at {ground_m[row]:g} m there. "
            "A column named height is measured up from the ground.",
        )
    return np.column_stack([xy_m, z_m])
