"""The cells on which coverage is drawn: the ground, further heights, and the facades."""

from dataclasses import dataclass, fields

import numpy as np

from twin.channels.contract import station_gain
from twin.errors import InputError, LimitError
from twin.progress import progress
from twin.scenario.users import outdoor_points
from twin.scenes.scene import Scene
from twin.scenes.walls import find_walls
from twin.settings import Box, Settings, WallSettings
from twin.study.result import Result
from twin.units import BoolArray, FloatArray, IntArray

GROUND, FACADES = 0, -1  # layers; 1, 2... are `map_heights_m`
_USUAL_CELLS, _FINEST_M, MAX_CELLS = 16_000, 0.25, 4_000_000
_FACADE_ROWS = 10
_PATHS_SHOWN = 6


@dataclass(frozen=True)
class Cells:
    """Each cell is drawn as a quadrilateral and traced at one point."""

    quads_m: FloatArray  # (G, 4, 3)
    points_m: FloatArray  # (G, 3)
    layer: IntArray  # (G,)
    traced: BoolArray  # (G,); false inside buildings on the ground layer

    def __getitem__(self, index: BoolArray) -> "Cells":
        return Cells(*(getattr(self, field.name)[index] for field in fields(self)))


def grid_lines(area_m: Box, cell_m: float | None, cells: int = _USUAL_CELLS) -> list[FloatArray]:
    """The x and the y of the lines between cells."""
    size_m = np.subtract(area_m[2:], area_m[:2])
    cell_m = cell_m or max(_FINEST_M, float(np.sqrt(size_m.prod() / cells)))
    counts = np.maximum(np.round(size_m / cell_m), 1)
    if counts.prod() > MAX_CELLS:
        raise LimitError(
            f"a map of {counts.prod():,.0f} cells is past the limit of {MAX_CELLS:,}. Raise "
            "map_cell_m."
        )
    return [np.linspace(area_m[axis], area_m[axis + 2], int(counts[axis]) + 1) for axis in (0, 1)]


def draped_quads(scene: Scene, lines: list[FloatArray]) -> FloatArray:
    """(G, 4, 3) grid cells that lie on the ground, where there is one."""
    xy_m = np.stack(np.meshgrid(*lines), axis=-1)
    corners = scene.probe.above_ground(xy_m.reshape(-1, 2), 0.0).reshape(*xy_m.shape[:2], 3)
    quads = np.stack(
        [corners[:-1, :-1], corners[:-1, 1:], corners[1:, 1:], corners[1:, :-1]], axis=2
    )
    return quads[np.isfinite(quads).all(axis=(2, 3))]


def ground_cells(scene: Scene, settings: Settings, area_m: Box, cells: int = _USUAL_CELLS) -> Cells:
    """Cells on the ground, traced outdoors at the users' height."""
    quads_m = draped_quads(scene, grid_lines(area_m, settings.map_cell_m, cells))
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


def _facade_cells(scene: Scene, area_m: Box) -> list[Cells]:
    top_m = min(float(np.ptp(scene.bounds_m[:, 2])), 30.0)
    step_m = top_m / _FACADE_ROWS
    rows = WallSettings(
        height_m=(step_m / 2, top_m - step_m / 2),
        height_step_m=step_m * 1.001,
        standoff_m=0.1,
        forbid_materials=(),
    )
    try:
        walls, spacing_m = find_walls(scene, rows, area_m, usual_candidates=_USUAL_CELLS // 2)
    except InputError:  # an indoor scene
        return []
    counts = [len(wall.points_m) for wall in walls]
    widths_m = [
        np.diff(w.along_m).mean() if len(w.along_m) > 1 else min(spacing_m, 2 * w.start_m)
        for w in walls
    ]
    points_m, normals = (
        np.vstack([w.points_m for w in walls]),
        np.vstack([w.normals for w in walls]),
    )
    quads_m = wall_quads(points_m, normals, np.repeat(widths_m, counts), step_m)
    return [Cells(quads_m, points_m, np.full(len(points_m), FACADES), np.ones(len(points_m), bool))]


def map_cells(result: Result) -> Cells:
    """All the cells of a result, which keeps them among its arrays."""
    names = [field.name for field in fields(Cells)]
    if "map_layer" not in result.arrays:
        scene, settings, area_m = result.scene, result.settings, result.summary.area_m
        ground = ground_cells(scene, settings, area_m)
        parts = [ground, *_facade_cells(scene, area_m)]
        for layer, height_m in enumerate(settings.map_heights_m, 1):
            quads_m = ground.quads_m + [0, 0, height_m]
            parts.append(
                Cells(
                    quads_m, quads_m.mean(axis=1), ground.layer + layer, np.ones_like(ground.traced)
                )
            )
        result.arrays |= {
            f"map_{n}": np.concatenate([getattr(part, n) for part in parts]) for n in names
        }
    return Cells(*(result.arrays[f"map_{name}"] for name in names))


def map_gain(result: Result, index: int) -> FloatArray:
    """(N, G) gains from a placement's stations to the cells, traced once and then kept."""
    if (key := f"map_gain_{index}") not in result.arrays:
        cells, stations = map_cells(result), result.stations(index)
        gain = np.zeros((len(stations), len(cells.layer)), dtype=np.float32)
        gain[:, cells.traced] = station_gain(result.channel, stations, cells.points_m[cells.traced])
        result.arrays[key] = gain
    return result.arrays[key]


def weakest_covered_user(result: Result, index: int) -> int:
    """The user whose paths are drawn unless another is chosen; the best one if none is covered."""
    rates = result.service(result.arrays[f"gain_{index}"])[2]
    least = min(result.settings.plan.threshold_mbps, rates.max())
    return int(np.where(rates >= least, rates, np.inf).argmin())


def strongest_paths(result: Result, index: int, user: int | None = None) -> FloatArray:
    """(P, points, 3) the strongest paths from a user's server; none unless they were traced."""
    user = weakest_covered_user(result, index) if user is None else user
    if user not in range(len(result.arrays["users_m"])):
        raise InputError(
            f"there is no user {user + 1}: the result has {len(result.arrays['users_m'])}."
        )
    if (key := f"paths_{index}_{user}") not in result.arrays:
        points_m = np.empty((0, 2, 3))
        if result.settings.channel == "raytrace" and hasattr(result.channel, "paths"):
            server = result.stations(index)[[int(result.arrays[f"gain_{index}"][:, user].argmax())]]
            paths = result.channel.paths(
                server.positions_m, result.arrays["users_m"][[user]], server.aim_deg
            )
            points_m = paths.points_m[np.argsort(-paths.gain)[:_PATHS_SHOWN]]
        result.arrays[key] = points_m
    return result.arrays[key]


def add_maps(result: Result) -> None:
    """Trace every placement's map and paths, so that viewing the saved result needs no tracer."""
    with progress("Coverage maps", len(result.placements)) as advance:
        first_with: dict[bytes, int] = {}
        for index in range(len(result.placements)):
            stations = result.stations(index)
            twin_of = first_with.setdefault(
                stations.positions_m.tobytes() + stations.aim_deg.tobytes(), index
            )
            result.arrays[f"map_gain_{index}"] = map_gain(result, twin_of)
            advance(1)
        strongest_paths(result, result.best_index)
