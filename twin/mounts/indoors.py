"""Ceilings and inner walls, on every storey."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import shapely

from twin.errors import InputError, LimitError
from twin.mounts.mount import MAX_CANDIDATES, Mount
from twin.mounts.outlines import runs_at, stops_along, upright_near
from twin.mounts.permission import permission
from twin.mounts.walls import Wall, can_hang, joined_walls, mounting_heights, permitted_parts
from twin.scenes.areas import Area, holds
from twin.scenes.extrusion import at_height
from twin.scenes.interior import is_open_inside
from twin.scenes.landmarks import Room
from twin.scenes.probe import UP
from twin.scenes.scene import Scene
from twin.settings import Settings
from twin.units import FloatArray

_USUAL_COUNT, _LEAST_SPACING_M = 200, 2.0
_WALL_HEIGHT_M, _HEAD_M, _LOWEST_CEILING_M, _FROM_WALLS_M = 2.2, 1.7, 2.1, 0.3


def rooms_to_plan(scene: Scene, settings: Settings, named: bool = False) -> list[Room]:
    """The rooms of `users.storeys`; if `named`, only those of `users.rooms`."""
    if not scene.has_interior(settings.raytrace.interiors):
        raise InputError(
            f"{scene.name} has no interior: no rooms between walls of their own were found, only a "
            "shell or open ground. Leave out --indoor, or use a model or floor plan with inner "
            "walls. If it is one room, set raytrace.interiors=modelled."
        )
    return scene.interior.chosen(settings.users.storeys, settings.users.rooms * named)


@dataclass(frozen=True, eq=False)
class Ceiling(Mount):
    """A row of points under one ceiling, `height_m` above the floor."""

    kind, noun = "ceiling", "ceiling row"
    height_m: float

    def describe(self, u: float, number: int, north_deg: float) -> dict[str, Any]:
        """How high; see `Mount.describe`."""
        description = f"on the ceiling, {self.height_m:.2g} m above the floor"
        return {"description": description, "height_m": round(self.height_m, 3)}


def find_ceilings(scene: Scene, settings: Settings, area: Area | None) -> tuple[list[Mount], float]:
    """A grid in each room, under the first surface above a person's head; and its spacing."""
    own = settings.ceilings
    rooms = rooms_to_plan(scene, settings)
    permits = permission(scene, settings.walls)
    plans = [room.outline & area if area else room.outline for room in rooms]
    floor_m2 = float(shapely.area(plans).sum())
    spacing_m = own.spacing_m or max(_LEAST_SPACING_M, np.ceil(np.sqrt(floor_m2 / _USUAL_COUNT)))
    if floor_m2 / spacing_m**2 > MAX_CANDIDATES:
        raise LimitError(f"over {MAX_CANDIDATES:,} ceiling candidates. Raise ceilings.spacing_m.")
    mounts = list[Mount]()
    for room, plan in zip(rooms, plans, strict=True):
        if (inner := plan.buffer(-_FROM_WALLS_M)).is_empty:
            continue
        heads_m = at_height(_grid(inner, plan, spacing_m), room.floor_z_m + _HEAD_M)
        height_m = _HEAD_M + scene.probe.cast(heads_m, UP)[0]
        fits = (height_m >= _LOWEST_CEILING_M) & (height_m <= own.highest_m) & permits(heads_m)
        fits &= is_open_inside(scene.probe, heads_m)
        height_m = np.round(height_m[fits] - own.drop_m, 4)
        points_m = np.round(np.column_stack([heads_m[fits, :2], room.floor_z_m + height_m]), 6)
        inside = ~scene.probe.is_outdoor(points_m)  # a skylight may stand over the roof
        height_m, points_m = height_m[inside], points_m[inside]
        # A station may stand anywhere between two points of a row.
        goes_on = scene.probe.sees(points_m[:-1], points_m[1:]) & (np.abs(np.diff(height_m)) < 0.01)
        goes_on &= shapely.covers(
            plan, shapely.linestrings(np.stack([points_m[:-1], points_m[1:]], 1))
        )
        for row in np.split(np.arange(len(points_m)), np.flatnonzero(~goes_on) + 1):
            if len(row):
                down = np.tile(-UP, (len(row), 1)) + 0.0
                mounts.append(Ceiling(points_m[row], down, height_m[row[0]], cost=own.cost))
    if not mounts:
        raise InputError(
            f"{scene.name}: no ceiling can carry a station. Check [ceilings] and --area."
        )
    return mounts, float(spacing_m)


def _grid(inner: shapely.Geometry, plan: shapely.Geometry, spacing_m: float) -> FloatArray:
    """(N, 2) points in rows that run to and fro along a room; its middle, if it has no more."""
    first_m, second_m, _, last_m = shapely.get_coordinates(shapely.oriented_envelope(plan))[:4]
    sides_m = np.array([second_m - first_m, last_m - first_m])
    counts = np.maximum(np.round(np.linalg.norm(sides_m, axis=1) / spacing_m), 1).astype(int)
    row, place = np.indices(counts).reshape(2, -1)
    place = np.where(row % 2, counts[1] - 1 - place, place)
    xy_m = first_m + ((np.column_stack([row, place]) + 0.5) / counts) @ sides_m
    xy_m = xy_m[holds(inner, xy_m)]
    return xy_m if len(xy_m) else shapely.get_coordinates(inner.representative_point())


def find_inner_walls(
    scene: Scene, settings: Settings, area: Area | None, first_number: int
) -> tuple[list[Wall], float]:
    """The walls of the rooms, at their heights above each storey's floor; and the spacing."""
    own, rooms, walls = settings.walls, rooms_to_plan(scene, settings), list[Wall]()
    heights_m = mounting_heights(own) if own.height_m else [_WALL_HEIGHT_M]
    length_m = len(heights_m) * sum((r.outline & area if area else r.outline).length for r in rooms)
    spacing_m = own.spacing_m or float(np.clip(np.ceil(length_m / _USUAL_COUNT), 1, 8))
    if length_m / spacing_m > MAX_CANDIDATES:
        raise LimitError(f"over {MAX_CANDIDATES:,} wall candidates. Raise walls.spacing_m.")
    triangles_m = upright_near(scene, area, own.standoff_m)[0]
    for name, floor_m in scene.interior.storeys.items():
        floors = shapely.union_all([room.outline for room in rooms if room.storey_name == name])
        for height_m in heights_m if floors else ():
            stops = stops_along(
                runs_at(triangles_m, triangles_m[:, :, 2] - floor_m - height_m), spacing_m
            )
            xy_m = stops.xy_m + own.standoff_m * stops.outward[:, :2]
            points_m = np.round(at_height(xy_m, floor_m + height_m), 6)
            kept = np.flatnonzero(holds(floors & area if area else floors, points_m))
            fits = can_hang(scene, points_m[kept], stops.outward[kept], own)
            # Under the ceiling that a person there has overhead.
            fits &= scene.probe.sees(
                at_height(xy_m[kept], floor_m + min(_HEAD_M, height_m)), points_m[kept] + 0.03 * UP
            )
            kept = kept[fits & is_open_inside(scene.probe, points_m[kept])]
            walls += joined_walls(scene, stops, points_m, kept, height_m, own.cost)
    if not (walls := permitted_parts(walls, permission(scene, own), first_number)):
        raise InputError(
            f"{scene.name}: no inner wall can carry a station. Check [walls] and --area."
        )
    return walls, spacing_m
