"""The cells on which coverage is drawn: the ground, further heights, and the facades."""

from dataclasses import fields

import numpy as np

from twin.demand.drawn import outdoor_points
from twin.errors import InputError
from twin.mounts.walls import find_walls
from twin.results.maps import FACADES, GROUND, Cells, storey_layers
from twin.scenes.areas import Area, holds
from twin.scenes.grids import USUAL_CELLS, draped_quads, grid_lines, map_lines
from twin.scenes.interior import is_open_inside
from twin.scenes.scene import Scene
from twin.settings import Settings, WallSettings
from twin.units import FloatArray

_FACADE_ROWS = 10


def ground_cells(scene: Scene, settings: Settings, area: Area, cells: int = USUAL_CELLS) -> Cells:
    """Cells on the ground, traced outdoors at the users' height; or on the lowest storey."""
    if settings.indoor:
        return _floor_cells(scene, settings, area)[0]
    quads_m = draped_quads(scene, grid_lines(area.bounds, settings.map_cell_m, cells))
    quads_m = quads_m[holds(area, quads_m.mean(axis=1))]
    middles_m, height_m = quads_m.mean(axis=1), settings.users.height_m
    points_m = outdoor_points(scene, middles_m[:, :2], height_m)
    traced = np.isfinite(points_m[:, 2])
    points_m[~traced] = middles_m[~traced] + [0, 0, height_m]
    return Cells(quads_m, points_m, np.full(len(quads_m), GROUND), traced)


def wall_quads(
    points_m: FloatArray, normals: FloatArray, width_m: FloatArray | float, height_m: float
) -> FloatArray:
    """(N, 4, 3) upright rectangles centred on points."""
    along = np.column_stack([-normals[:, 1], normals[:, 0], np.zeros(len(normals))])
    along, up = along * np.reshape(width_m, (-1, 1)) / 2, np.array([0, 0, height_m / 2])
    return points_m[:, None] + np.stack([-along - up, along - up, along + up, up - along], axis=1)


def _facade_cells(scene: Scene, area: Area) -> list[Cells]:
    top_m = min(float(np.ptp(scene.bounds_m[:, 2])), 30.0)
    step_m = top_m / _FACADE_ROWS
    rows = WallSettings(
        height_m=(step_m / 2, top_m - step_m / 2),
        height_step_m=step_m * 1.001,
        standoff_m=0.1,
        forbid_materials=(),
    )
    try:
        walls, spacing_m = find_walls(scene, rows, area, usual_candidates=USUAL_CELLS // 2)
    except InputError:  # an indoor scene
        return []
    counts = [len(wall.points_m) for wall in walls]
    widths_m = [
        np.diff(w.along_m).mean() if len(w.along_m) > 1 else min(spacing_m, 2 * w.start_m)
        for w in walls
    ]
    points_m = np.vstack([w.points_m for w in walls])
    normals = np.vstack([w.facing for w in walls])
    quads_m = wall_quads(points_m, normals, np.repeat(widths_m, counts), step_m)
    return [Cells(quads_m, points_m, np.full(len(points_m), FACADES), np.ones(len(points_m), bool))]


def map_cells(scene: Scene, settings: Settings, area: Area) -> Cells:
    """The cells of every layer."""
    if settings.indoor:
        return _joined(_floor_cells(scene, settings, area))
    ground = ground_cells(scene, settings, area)
    parts = [ground, *_facade_cells(scene, area)]
    for layer, height_m in enumerate(settings.map_heights_m, 1):
        quads_m, everywhere = ground.quads_m + [0, 0, height_m], np.ones_like(ground.traced)
        parts.append(Cells(quads_m, quads_m.mean(axis=1), ground.layer + layer, everywhere))
    return _joined(parts)


def _floor_cells(scene: Scene, settings: Settings, area: Area) -> list[Cells]:
    """For each planned storey, cells on the floors of its rooms."""
    layers, interior, parts = storey_layers(scene, settings), scene.interior, []
    lines = map_lines(area.bounds, settings)
    xy_m = np.stack(np.meshgrid(*lines), axis=-1)
    flat_m = np.stack([xy_m[:-1, :-1], xy_m[:-1, 1:], xy_m[1:, 1:], xy_m[1:, :-1]], 2).reshape(
        -1, 4, 2
    )
    flat_m = flat_m[holds(area, flat_m.mean(axis=1))]
    for name, layer in layers.items():
        floor_m = np.full(len(flat_m), np.nan)
        for room in (room for room in interior.rooms if room.storey_name == name):
            floor_m[holds(room.outline, flat_m.mean(axis=1))] = room.floor_z_m
        quads_m = np.dstack([flat_m, np.tile(floor_m[:, None], 4)])[np.isfinite(floor_m)]
        points_m = quads_m.mean(axis=1) + [0, 0, settings.users.height_m]
        cells = Cells(quads_m, points_m, np.full(len(quads_m), layer), np.ones(len(quads_m), bool))
        parts.append(cells[is_open_inside(scene.probe, points_m)])
    return parts


def _joined(parts: list[Cells]) -> Cells:
    return Cells(
        *(np.concatenate([getattr(p, field.name) for p in parts]) for field in fields(Cells))
    )
