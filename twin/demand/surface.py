"""Demand that is spread over the ground: a whole area, weighted polygons, or a raster."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import shapely

from twin.arrays import sums
from twin.demand.drawn import outdoor_points
from twin.demand.listed import COLUMNS
from twin.demand.users import Users
from twin.errors import InputError
from twin.files import check_readable
from twin.scenes.areas import Area, described, holds, on_scene
from twin.scenes.extrusion import at_height, polygons
from twin.scenes.formats.features import Reading
from twin.scenes.formats.registry import MAX_INDEXED_BYTES, blamed_on, named_in_errors, parse_map
from twin.scenes.formats.tags import Tags
from twin.scenes.interior import is_open_inside
from twin.scenes.landmarks import Room
from twin.scenes.rasters import sample_raster
from twin.scenes.scene import Scene
from twin.settings import RASTER_SUFFIXES, UserSettings
from twin.units import FloatArray

_LATTICE = 60_000  # the points that a sample is picked from
# A sample has a point for each 4 m² (2 indoors), or for each 64 m² of a large area.
_FEWEST, _USUAL, _MOST, _FINE_M2, _COARSE_M2 = 500, 2500, 10_000, 4.0, 64.0
# From (N, 2) outdoor points to (N,) weights and Mbit/s.
Density = Callable[[FloatArray], tuple[FloatArray, FloatArray]]


@dataclass(frozen=True, eq=False)
class Surface:
    """The outdoor ground of an area, or its floors, with a weight and a traffic at each point."""

    scene: Scene
    area: Area
    settings: UserSettings
    density: Density
    rooms: Sequence[Room] = ()  # in place of the ground

    @classmethod
    def of(cls, scene: Scene, settings: UserSettings, area: Area) -> "Surface":
        """The demand of `users.file` within an area, or else all of that area evenly."""
        if (path := settings.file) is None:
            return cls(scene, area, settings, lambda xy_m: (np.ones(len(xy_m)), 0 * xy_m[:, 0]))
        if path.suffix.lower() in RASTER_SUFFIXES:
            return cls(scene, area, settings, _raster(path, scene, area))
        with named_in_errors(path):
            zones, density = _zones(path, scene)
            if not (zones & area).area:
                raise InputError(f"none of its polygons lies in the area, {described(area)}.")
        return cls(scene, zones & area, settings, density)

    def _lattice(self, rng: np.random.Generator, count: int) -> tuple[FloatArray, float]:
        """(N, 3) open points, one anywhere in each of about `count` cells, and a cell's area."""
        floors: dict[float | None, Area] = {} if self.rooms else {None: self.area}
        for room in self.rooms:  # spaces may overlap
            level_m = round(room.floor_z_m, 2)
            floors[level_m] = floors.get(level_m, shapely.Polygon()) | (room.outline & self.area)
        cell_m = np.sqrt(max(sum(floor.area for floor in floors.values()), 1e-6) / count)
        parts: list[FloatArray] = [np.empty((0, 3))]
        for floor_m, floor in floors.items():
            for part in polygons(floor):
                low_m, high_m = np.reshape(part.bounds, (2, 2))
                cells = np.indices(np.ceil((high_m - low_m) / cell_m).astype(int)).reshape(2, -1).T
                xy_m = low_m + cell_m * (cells + rng.random(cells.shape))
                parts.append(
                    at_height(xy_m[holds(part, xy_m)], (floor_m or 0) + self.settings.height_m)
                )
        points_m = np.vstack(parts)
        if self.rooms:
            return points_m[is_open_inside(self.scene.probe, points_m)], float(cell_m**2)
        points_m = outdoor_points(self.scene, points_m[:, :2], self.settings.height_m)
        return points_m[np.isfinite(points_m[:, 2])], float(cell_m**2)

    def drawn(self, rng: np.random.Generator, drops: int) -> Users:
        """Drops of `users.count` users, anywhere on it."""
        points_m, weights = self._lattice(rng, _LATTICE)[0], np.ones((drops, self.settings.count))
        mbps = self.settings.demand_mbps
        return Users(rng.choice(points_m, weights.size), weights, mbps * weights if mbps else None)

    @cached_property
    def open_m2(self) -> float:
        """The ground or floor that a person can stand on, to a few percent."""
        points_m, cell_m2 = self._lattice(np.random.default_rng(0), 4000)
        return len(points_m) * cell_m2

    @property
    def usual_count(self) -> int:
        """The points that a search is given."""
        fine = self.open_m2 / (_FINE_M2 / (2 if self.rooms else 1))
        coarse = self.open_m2 / _COARSE_M2
        usual = max(np.clip(fine, _FEWEST, _USUAL), min(coarse, _MOST))
        return self.settings.points or int(round(usual, -2))

    def sample(self, rng: np.random.Generator, count: int) -> Users:
        """Up to `count` points, evenly spread and as dense as the demand.

        A fine lattice is walked in strips, to and fro, and a point taken at equal steps of demand.
        """
        points_m, cell_m2 = self._lattice(rng, max(min(_LATTICE, 20 * count), 5 * count))
        weight, mbps = self.density(points_m[:, :2])
        if not weight.any():
            raise InputError(
                f"{self.scene.name}: no {'floor' if self.rooms else 'outdoor ground'} has demand "
                f"in the area, {described(self.area)}. Change --area, or list users with --users."
            )
        weight = weight / weight.sum()
        if not mbps.any() and self.settings.demand_mbps:
            mbps = weight * self.settings.demand_mbps
        mass = (weight + mbps / mbps.sum()) / 2 if mbps.any() else weight
        width_m = np.sqrt(np.count_nonzero(mass) * cell_m2 / count)
        strip = np.floor(points_m[:, 1] / width_m + rng.random())
        order = np.lexsort(
            (np.where(strip % 2, 1, -1) * points_m[:, 0], strip, points_m[:, 2] * bool(self.rooms))
        )
        total = np.cumsum(mass[order])
        steps = (np.arange(count) + rng.random()) / count * total[-1]
        taken, times = np.unique(order[np.searchsorted(total, steps)], return_counts=True)

        def carried(values: FloatArray) -> FloatArray:
            own = np.round(times * values[taken] / mass[taken], 9)
            return (own / own.sum() * values.sum())[None]

        weights = np.maximum(carried(weight), 1e-12)
        return Users(points_m[taken], weights, carried(mbps) if mbps.any() else None, sampled=True)


def _number(tags: Tags, column: str, default: float) -> float:
    plain = {key.replace("_", ""): value for key, value in tags.items()}
    names = [column, *COLUMNS[column], *["demandmbp"] * (column == "mbps")]  # a Shapefile's
    value = next((plain[name] for name in names if name in plain), default)
    try:
        if 0 <= (number := float(str(value).replace(",", "."))) < np.inf:
            return number
    except ValueError:
        pass
    raise InputError(f'a polygon has "{value!s:.40}" where a {column} of 0 or more belongs.')


def _zones(path: Path, scene: Scene) -> tuple[Area, Density]:
    """A polygon's weight holds for each of its square metres, and its traffic is its total."""
    found = on_scene(parse_map(path, Reading()), scene)
    found = found[shapely.get_dimensions(found.shapes) == 2]
    if not found.tags:
        raise InputError("it holds no polygons. List single users in a table.")
    shapes = shapely.make_valid(shapely.force_2d(found.shapes))
    weight = np.array([_number(tags, "weight", 1) for tags in found.tags])
    mbps = np.array([_number(tags, "mbps", 0) for tags in found.tags])
    tree = shapely.STRtree(shapes)

    def density(xy_m: FloatArray) -> tuple[FloatArray, FloatArray]:
        point, zone = tree.query(shapely.points(xy_m), "intersects")
        each_mbps = mbps[zone] / np.bincount(zone, minlength=len(shapes))[zone]
        return sums(point, weight[zone], len(xy_m)), sums(point, each_mbps, len(xy_m))

    return shapely.union_all(shapes), density


def _raster(path: Path, scene: Scene, area: Area) -> Density:
    check_readable(path, MAX_INDEXED_BYTES)
    low_m, high_m = np.reshape(area.bounds, (2, 2))
    cell_m = float(np.sqrt((high_m - low_m).prod() / 1e6))
    columns, rows = np.ceil((high_m - low_m) / cell_m).astype(int) + 1
    with blamed_on(path):
        grid = sample_raster(path, scene.crs, low_m, cell_m, (rows, columns), smooth=False).values
        if (grid < 0).any():
            raise InputError("it has weights below 0. Declare its value for no data.")

    def density(xy_m: FloatArray) -> tuple[FloatArray, FloatArray]:
        column, row = np.round((xy_m - low_m) / cell_m).astype(int).T
        return np.nan_to_num(grid[row, column]), np.zeros(len(xy_m))

    return density
