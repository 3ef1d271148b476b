"""Positions in a user's table, by x and y or by latitude and longitude."""

from collections.abc import Callable, Collection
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
    "storey": ("floor", "story", "storeyname"),
}
_OTHER_HEIGHTS = {"altitude", "alt", "elevation", "elev", "ele"}
_NEAR_SCENE_M = 1000.0
_SAME_PLACE_M = 12.0  # degrees may be rounded to four decimals


def read_places(
    path: Path,
    vocabulary: Vocabulary,
    is_header: Callable[[set[str]], bool] = bool,
    also_needs: str = "",
    texts: Collection[str] = (),
) -> Sheet:
    """A table with position columns, and those of `vocabulary`."""

    def has_places(names: set[str]) -> bool:
        return ({"x", "y"} <= names or {"latitude", "longitude"} <= names) and is_header(names)

    needs = f"columns x and y, or latitude and longitude{also_needs}"
    return read_sheet(path, {**_PLACE_COLUMNS, **vocabulary}, has_places, needs, {"storey", *texts})


def is_near(scene: Scene, xy_m: FloatArray, margin_m: float = _NEAR_SCENE_M) -> BoolArray:
    """(N,) whether each position is within a margin of the scene's buildings."""
    low, high = scene.bounds_m[:, :2]
    return np.asarray(((xy_m >= low - margin_m) & (xy_m <= high + margin_m)).all(axis=1))


def used_columns(sheet: Sheet, scene: Scene) -> set[str]:
    """The columns that positions are read from."""
    used = {"x", "y"} if "x" in sheet and "y" in sheet else set()
    used |= {"latitude", "longitude"} if scene.crs else set()
    all_have_z = "z" in sheet and np.isfinite(sheet.numbers("z", np.nan)).all()
    return used | ({"z"} if all_have_z else {"z", "height", "storey"})


def refuse_other_heights(sheet: Sheet) -> None:
    """Refuse a table with neither z nor height, but a column that may be meant as one."""
    if "z" not in sheet and "height" not in sheet:
        if others := [sheet.headings[name] for name in sheet.columns if name in _OTHER_HEIGHTS]:
            raise InputError(
                f'{sheet.path}: the column "{others[0]}" could be above the ground or '
                "above the sea. Name it height (above the ground) or z (the scene's), or remove it."
            )
        sheet.refuse_lookalike("height")


def level_positions_m(sheet: Sheet, scene: Scene) -> FloatArray:
    """(N, 2) scene coordinates of the rows."""
    if "x" not in sheet or "y" not in sheet:
        return _from_degrees(sheet, scene, None)
    xy_m = np.column_stack([sheet.numbers("x"), sheet.numbers("y")])
    if _are_degrees(sheet, scene, xy_m):
        raise InputError(
            f"{sheet.path}: x and y seem to be degrees, and are read as metres. Name those columns "
            f"longitude and latitude{'' if scene.crs else ', and set scene.crs'}."
        )
    if scene.crs and "latitude" in sheet and "longitude" in sheet:
        apart_m = np.linalg.norm(_from_degrees(sheet, scene, np.nan) - xy_m, axis=1)
        if (differs := apart_m > _SAME_PLACE_M).any():
            row = int(differs.argmax())
            raise sheet.fail(
                row,
                f"x and y are {apart_m[row]:,.0f} m from the latitude and longitude. "
                "Remove the pair of columns that is wrong.",
            )
    return xy_m


def _are_degrees(sheet: Sheet, scene: Scene, xy: FloatArray) -> bool:
    marked = any(cell.endswith(("°", "deg")) for cell in sheet.columns["x"])
    if marked or sheet.units["x"].startswith("deg"):
        return True
    if np.abs(xy).max() > 180:
        return False
    if scene.crs is None:  # no one lists several places within a few centimetres
        return bool(0 < np.ptp(xy, axis=0).max() < 0.05)
    on_map = (geo.from_lon_lat(lon_lat, scene.crs) for lon_lat in (xy, xy[:, ::-1]))
    return any(is_near(scene, xy_m).mean() > 0.5 for xy_m in on_map)


def _from_degrees(sheet: Sheet, scene: Scene, blank: float | None) -> FloatArray:
    if scene.crs is None:
        raise InputError(
            f"{sheet.path}: it gives latitude and longitude, but {scene.name} is not "
            "georeferenced. Give x and y, or set scene.crs."
        )
    lon_lat = np.column_stack([sheet.numbers("longitude", blank), sheet.numbers("latitude", blank)])
    xy_m = geo.from_lon_lat(lon_lat, scene.crs)
    swapped = is_near(scene, geo.from_lon_lat(lon_lat[:, ::-1], scene.crs)) & ~is_near(scene, xy_m)
    if swapped.any():
        raise sheet.fail(int(swapped.argmax()), "latitude and longitude are swapped.")
    return np.where(np.isnan(lon_lat).any(axis=1, keepdims=True), np.nan, xy_m)


def outside_error(sheet: Sheet, scene: Scene, outside: BoolArray) -> InputError:
    """The message for rows that lie outside the scene."""
    (x0, y0, _), (x1, y1, _) = scene.bounds_m
    return sheet.fail(
        int(outside.argmax()),
        f"this point is outside the scene ({outside.sum()} of {len(outside)} are). The buildings "
        f"of {scene.name} span x {x0:.0f} to {x1:.0f} m and y {y0:.0f} to {y1:.0f} m.",
    )


def positions_m(sheet: Sheet, scene: Scene, default_height_m: float) -> FloatArray:
    """(N, 3) positions: `z` as given, else `height` above the ground or the `storey`'s floor.

    z is NaN outside the scene. A point on the ground, a floor or a wall is moved a centimetre off
    it, or no ray would reach it.
    """
    xy_m = level_positions_m(sheet, scene)
    near = is_near(scene, xy_m)
    ground_m = np.full(len(xy_m), np.nan)
    ground_m[near] = scene.probe.ground_z(xy_m[near])
    floor_m = ground_m.copy()
    for row, name in enumerate(sheet.columns.get("storey", ())):
        if name and near[row] and not (sheet.columns.get("z") or [""] * len(near))[row]:
            try:
                floor_m[row] = [*scene.interior.storeys.values()][
                    scene.interior.storey_called(name)
                ]
            except InputError as error:
                raise sheet.fail(row, str(error)) from None
    ground_m = np.fmin(ground_m, floor_m)  # a basement
    z_m = np.where(near, sheet.numbers("z", np.nan), np.nan)
    z_m = np.where(np.isnan(z_m), floor_m + sheet.numbers("height", default_height_m), z_m)
    if (buried := z_m < ground_m - 0.01).any():
        row = int(buried.argmax())
        raise sheet.fail(
            row,
            f"z = {z_m[row]:g} m is below the ground, which is at {ground_m[row]:g} m there. "
            "A column named height is measured up from the ground.",
        )
    points_m, known = np.column_stack([xy_m, np.fmax(z_m, ground_m + 0 * z_m)]), np.isfinite(z_m)
    points_m[known] = scene.probe.off_surfaces(points_m[known])
    return points_m
