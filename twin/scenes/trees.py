"""Trees and woods: those on a map, and those in a table or map of their own."""

import re
from pathlib import Path

import numpy as np
import shapely

from twin.arrays import group_rows
from twin.errors import InputError, LimitError
from twin.phrases import counted
from twin.scenes import geo
from twin.scenes.areas import on_scene
from twin.scenes.extrusion import polygons, prism, rings_of
from twin.scenes.foliage import crowns, facing_outwards
from twin.scenes.formats.features import Features, Reading
from twin.scenes.formats.footprints import is_vegetation
from twin.scenes.formats.registry import named_in_errors, parse_map
from twin.scenes.formats.tags import Tags, amount
from twin.scenes.places import is_near, level_positions_m, outside_error, read_places, used_columns
from twin.scenes.scene import Scene
from twin.settings import MAP_SUFFIXES
from twin.units import FloatArray

MAX_TREES = 50_000
_HEIGHT_M, _WIDTH_SHARE, _TRUNK_SHARE = 10.0, 0.6, 0.25  # of a tree that gives no sizes
_TALLEST_M, _NEAR_M = 120.0, 1000.0
# Each size, and what tables and OpenStreetMap call it.
_SIZES = {
    "height": ("h", "treeheight", "estheight"),
    "diameter": ("crown", "crowndiameter", "diametercrown", "crownwidth", "width", "spread"),
    "radius": ("r", "crownradius"),
    "base": ("crownbase", "trunk", "trunkheight", "minheight"),
}


def read_trees(path: Path, scene: Scene) -> tuple[FloatArray, list[str]]:
    """(N, 3, 3) triangles around the foliage in a file, and notes on the reading."""
    reader = _from_map if path.suffix.lower() in MAP_SUFFIXES else _from_table
    shapes, sizes_m, notes = reader(path, scene)
    with named_in_errors(path):
        if not len(shapes):
            raise InputError(f"none of its trees is near {scene.name}. Check its coordinates.")
        height_m, radius_m, base_m = _completed(shapes, sizes_m)
        if not (possible := _are_possible(shapes, sizes_m)).all():
            n = int(possible.argmin())
            raise InputError(
                f"tree {n + 1} would be {height_m[n]:g} m tall, with a crown "
                f"{2 * radius_m[n]:g} m wide from {base_m[n]:g} m up. Give its sizes in metres."
            )
        return _grown(shapes, sizes_m, scene, path.name, notes)


def mapped_trees(trees: Features, scene: Scene) -> tuple[FloatArray, list[str]]:
    """As `read_trees`, for the scene's own file. Sizes that no tree has are passed over."""
    shapes, sizes_m, notes = _nearby(*_single(trees), scene, [])
    if not len(shapes):
        return np.empty((0, 3, 3)), notes
    sizes_m[~_are_possible(shapes, sizes_m)] = np.nan
    return _grown(shapes, sizes_m, scene, "Foliage", notes)


def _completed(shapes: np.ndarray, sizes_m: FloatArray) -> tuple[FloatArray, ...]:
    """(N,) heights, radii and heights of the crowns' undersides, the usual ones where not given."""
    height_m, diameter_m, radius_m, base_m = sizes_m.T
    height_m = np.where(np.isnan(height_m), _HEIGHT_M, height_m)
    radius_m = np.fmax(radius_m, diameter_m / 2)
    radius_m = np.where(np.isnan(radius_m), _WIDTH_SHARE * height_m / 2, radius_m)
    trunk_m = _TRUNK_SHARE * height_m * (shapely.get_dimensions(shapes) < 2)
    return height_m, radius_m, np.where(np.isnan(base_m), trunk_m, base_m)


def _are_possible(shapes: np.ndarray, sizes_m: FloatArray) -> np.ndarray:
    height_m, radius_m, base_m = _completed(shapes, sizes_m)
    possible = (base_m >= 0) & (base_m < height_m) & (height_m <= _TALLEST_M)
    return possible & (radius_m > 0) & (radius_m <= _TALLEST_M / 2)


def _grown(
    shapes: np.ndarray, sizes_m: FloatArray, scene: Scene, title: str, notes: list[str]
) -> tuple[FloatArray, list[str]]:
    """A point is a tree, a line a row of trees and a polygon a wood."""
    if len(shapes) > MAX_TREES:
        raise LimitError(f"it has {len(shapes):,} trees, and the limit is {MAX_TREES:,}.")
    (height_m, radius_m, base_m), kind = _completed(shapes, sizes_m), shapely.get_dimensions(shapes)
    one = kind == 0
    xy_m, half_m = shapely.get_coordinates(shapes[one]), (height_m - base_m)[one] / 2
    centres_m = np.column_stack([xy_m, _ground_m(scene, xy_m) + base_m[one] + half_m])
    parts = [crowns(centres_m, np.column_stack([radius_m[one], radius_m[one], half_m]))]
    reach = shapely.box(*scene.bounds_m[:, :2].ravel()).buffer(_NEAR_M, join_style="mitre")
    for n in np.flatnonzero(~one):
        area = shapely.buffer(shapes[n], radius_m[n] * (kind[n] == 1), quad_segs=2) & reach
        parts += [_stand(scene, part, base_m[n], height_m[n]) for part in polygons(area)]
    notes.append(f"{title}: {counted(int(one.sum()), 'tree')}, and {(~one).sum():,} rows or woods.")
    if unknown := np.isnan(sizes_m[:, 0]).sum():
        notes.append(f"{unknown:,} of them give no height and were made {_HEIGHT_M:g} m tall.")
    return np.concatenate(parts), notes


def _ground_m(scene: Scene, xy_m: FloatArray) -> FloatArray:
    return np.nan_to_num(scene.probe.ground_z(xy_m), nan=scene.bounds_m[0, 2])


def _stand(scene: Scene, outline: shapely.Polygon, base_m: float, top_m: float) -> FloatArray:
    """A closed prism over an outline, which follows the ground."""
    if np.ptp(_ground_m(scene, shapely.get_coordinates(outline))) > 1:
        outline = outline.segmentize(20)
    corners_m = prism(rings_of(outline), base_m or -1.0, top_m).reshape(-1, 3)
    vertex, example = group_rows(np.round(corners_m * 1e4).astype(int))
    vertices_m = corners_m[example]
    vertices_m[:, 2] += _ground_m(scene, vertices_m[:, :2])
    return facing_outwards(vertices_m, vertex.reshape(-1, 3))


def _from_table(path: Path, scene: Scene) -> tuple[np.ndarray, FloatArray, list[str]]:
    sheet = read_places(path, _SIZES)
    for name in ("height", "diameter", "radius"):
        sheet.refuse_lookalike(name)
    if (outside := ~is_near(scene, xy_m := level_positions_m(sheet, scene))).all():
        raise outside_error(sheet, scene, outside)
    sizes_m = np.column_stack([sheet.numbers(name, np.nan) for name in _SIZES])
    notes = sheet.notes({*_SIZES, *used_columns(sheet, scene)} - {"z"})
    return _nearby(np.asarray(shapely.points(xy_m)), sizes_m, scene, notes)


def _sizes_m(given: Tags) -> list[float]:
    tags = {re.sub(r"_m$|_", "", key): value for key, value in given.items()}
    if "natural" in tags:
        tags.pop("diameter", None)  # OpenStreetMap's is the trunk's
    return [amount(tags, name, *others) or np.nan for name, others in _SIZES.items()]


def _single(trees: Features) -> tuple[np.ndarray, FloatArray]:
    """Each point, line and polygon on its own, with its sizes."""
    shapes, owner = shapely.get_parts(trees.shapes, return_index=True)
    return shapes, np.reshape([*map(_sizes_m, trees.tags)], (-1, len(_SIZES)))[owner]


def _from_map(path: Path, scene: Scene) -> tuple[np.ndarray, FloatArray, list[str]]:
    around = shapely.multipoints(scene.bounds_m[:, :2]).envelope.buffer(_NEAR_M / 2)
    known = (
        [shapely.transform(around, lambda xy: geo.to_lon_lat(xy, crs))]
        if (crs := scene.crs)
        else []
    )
    found = parse_map(path, Reading(areas_lon_lat=known))
    if (tagged := np.array([*map(is_vegetation, found.tags)], bool)).any() or found.is_osm:
        found = found[tagged]
    with named_in_errors(path):
        return _nearby(*_single(on_scene(found, scene)), scene, [])


def _nearby(
    shapes: np.ndarray, sizes_m: FloatArray, scene: Scene, notes: list[str]
) -> tuple[np.ndarray, FloatArray, list[str]]:
    """Less the trees that are far from the scene, as most of a city's register is."""
    near = shapely.dwithin(shapes, shapely.box(*scene.bounds_m[:, :2].ravel()), _NEAR_M)
    far = [f"{(~near).sum():,} trees are over 1 km from the scene and were left out."]
    return shapes[near], sizes_m[near], notes + far * (not near.all())
