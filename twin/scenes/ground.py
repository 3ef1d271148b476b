"""A ground for buildings that come without one."""

import numpy as np
import shapely

from twin.arrays import connected, extremes, unit
from twin.phrases import counted
from twin.scenes.extrusion import at_height
from twin.scenes.formats.base import triangulate
from twin.scenes.probe import UP, Probe, is_upright
from twin.units import BoolArray, FloatArray, IntArray

_MARGIN_M = 1000.0
_LEVEL_WITHIN_M = 1.0
_MAX_GRADIENT = 0.3  # between neighbouring buildings
_MAX_FOOT_GRADIENT = 0.6  # along the foot of one wall
_STOREY_M, _DEEPEST_BASEMENT_M = 2.0, 30.0


def _rim(vertices_m: FloatArray) -> FloatArray:
    """(4, 2) corners of a rectangle that reaches far beyond the vertices."""
    x0, y0 = np.floor(vertices_m[:, :2].min(axis=0)) - _MARGIN_M
    x1, y1 = np.ceil(vertices_m[:, :2].max(axis=0)) + _MARGIN_M
    return np.array([[x0, y0], [x1, y0], [x1, y1], [x0, y1]])


def level_ground(vertices_m: FloatArray, z_m: float, reason: str = "") -> tuple[FloatArray, str]:
    """(F, 3, 3) triangles of a level ground under and around the vertices, and a note."""
    triangles_m = triangulate([at_height(_rim(vertices_m), z_m)])
    return triangles_m, f"A level ground was added at z = {z_m:g} m{reason}."


def standing_pieces(
    vertices_m: FloatArray, faces: IntArray
) -> tuple[IntArray, FloatArray, np.ndarray, BoolArray]:
    """Each vertex's piece of the mesh; and each piece's lowest z, hull and whether it stands."""
    piece = connected(len(vertices_m), faces[:, :2].ravel(), faces[:, 1:].ravel())
    base_m, top_m = extremes(piece, vertices_m[:, 2], int(piece.max()) + 1)
    order = np.argsort(piece, kind="stable")
    hulls = shapely.convex_hull(shapely.multipoints(vertices_m[order, :2], indices=piece[order]))
    return piece, base_m, hulls, _standing(hulls, base_m, top_m)


def ground_under(
    probe: Probe, vertices_m: FloatArray, faces: IntArray, has_datum: bool
) -> tuple[FloatArray, str]:
    """(F, 3, 3) ground triangles and a note: level, or a terrain through the feet of the walls.

    `has_datum` says that z = 0 may be the ground floor, as in a drawing, and not the sea's level.
    """
    piece, base_m, hulls, standing = standing_pieces(vertices_m, faces)
    feet = np.flatnonzero(_feet(probe, vertices_m, faces, base_m[piece]) & standing[piece])
    rise_m = extremes(piece[feet], vertices_m[feet, 2], len(base_m))[1] - base_m
    sloping = rise_m > _LEVEL_WITHIN_M / 4
    if not sloping[standing].any() or np.ptp(vertices_m[feet, 2]) < _LEVEL_WITHIN_M / 2:
        bases_m = base_m[standing]
        if has_datum and _has_basements(bases_m, vertices_m[:, 2].max()):
            reason = f", above basements or footings down to {bases_m.min():g} m (scene.ground_z_m)"
            return level_ground(vertices_m, 0.0, reason)
        if np.ptp(bases_m) < _LEVEL_WITHIN_M:
            usual_m = float(np.percentile(bases_m, 50, method="lower"))
            return level_ground(vertices_m, round(usual_m, 6))

    # An apron, so that the ground is level where a building meets it.
    aprons = shapely.buffer(hulls[standing], 1.0, join_style="mitre", mitre_limit=1.5)
    xy_m, owner = shapely.get_coordinates(aprons, return_index=True)
    owner = np.flatnonzero(standing)[owner]
    points_m = np.column_stack([xy_m, base_m[owner]])
    feet_m = vertices_m[feet[sloping[piece[feet]]]]
    points_m[sloping[owner]] = _beside(xy_m[sloping[owner]], feet_m)
    rim_m = _rim(vertices_m)
    if len(feet_m):  # a rim parallel to the walls carries their slope straight outwards
        outline = shapely.convex_hull(shapely.multipoints(xy_m))
        rim_m = shapely.get_coordinates(shapely.buffer(outline, _MARGIN_M, quad_segs=2))[1:]
    points_m = np.vstack([points_m, feet_m])
    return on_to_a_rim(points_m, rim_m), (
        f"A terrain was added through the feet of the walls of "
        f"{counted(int(standing.sum()), 'building')}, from z = {points_m[:, 2].min():.1f} to "
        f"{points_m[:, 2].max():.1f} m."
    )


def _has_basements(bases_m: FloatArray, top_m: float) -> bool:
    """Whether the buildings go on under z = 0, and were not just centred on the origin."""
    lowest_m = bases_m.min()
    straddle = -_DEEPEST_BASEMENT_M < lowest_m < -1e-3 and top_m > _STOREY_M
    agree = np.ptp(bases_m) < _LEVEL_WITHIN_M or np.mean(np.abs(bases_m) < 1e-3) >= 0.5
    centred = abs(top_m + lowest_m) < 1e-3 * top_m
    return bool(straddle and agree and bases_m.max() < _LEVEL_WITHIN_M and not centred)


def _beside(xy_m: FloatArray, known_m: FloatArray) -> FloatArray:
    """(N, 3) points at the height of the nearest known point."""
    from scipy.spatial import KDTree

    return np.column_stack([xy_m, known_m[KDTree(known_m[:, :2]).query(xy_m)[1], 2]])


def on_to_a_rim(points_m: FloatArray, rim_m: FloatArray | None = None) -> FloatArray:
    """(F, 3, 3) triangles through (N, 3) points, and on to (M, 2) corners far beyond them."""
    from scipy.spatial import Delaunay

    rim_m = _rim(points_m) if rim_m is None else rim_m
    points_m = np.vstack([points_m, _beside(rim_m, points_m)])
    return points_m[Delaunay(points_m[:, :2] - rim_m[0]).simplices]


def _feet(probe: Probe, vertices_m: FloatArray, faces: IntArray, base_m: FloatArray) -> BoolArray:
    """(V,) the vertices that the lower edges of walls join to their piece's lowest point."""
    walls = faces[is_upright(vertices_m[faces])]
    a, b, apex = (np.roll(walls, -corner, axis=1).ravel() for corner in range(3))
    edge_m, to_apex_m = vertices_m[b] - vertices_m[a], vertices_m[apex] - vertices_m[a]
    run_m2 = (edge_m[:, :2] ** 2).sum(axis=1)
    gentle = edge_m[:, 2] ** 2 < _MAX_FOOT_GRADIENT**2 * run_m2
    wall_above = to_apex_m[:, 2] * run_m2 > edge_m[:, 2] * (edge_m * to_apex_m)[:, :2].sum(axis=1)
    lower = gentle & wall_above
    # The diagonal of a long, low wall slopes as a foot may, but has more wall under it.
    sloping = np.flatnonzero(lower & (edge_m[:, 2] != 0))
    across = unit(np.cross(edge_m[sloping], to_apex_m[sloping]))
    starts_m = vertices_m[a[sloping]] + edge_m[sloping] / 2 + 0.02 * (across - UP)
    lower[sloping] = probe.cast(starts_m, -across)[0] > 0.04
    chain = connected(len(vertices_m), a[lower], b[lower])
    return np.isin(chain, chain[vertices_m[:, 2] == base_m])


def _standing(hulls: np.ndarray, base_m: FloatArray, top_m: FloatArray) -> BoolArray:
    """Which pieces of a mesh are buildings on the ground, and not roofs, signs or canopies."""
    from scipy.spatial import KDTree

    if np.ptp(base_m) < _LEVEL_WITHIN_M / 2:
        return np.ones(len(hulls), dtype=bool)
    # Roofs, storeys and windows are over a lower piece.
    boxes = shapely.envelope(hulls)
    middles_m = shapely.get_coordinates(shapely.centroid(boxes))
    tree = shapely.STRtree(boxes)
    over, under = tree.query(shapely.buffer(shapely.points(middles_m), 0.5, quad_segs=1))
    standing = extremes(over, base_m[under], len(hulls))[0] >= base_m
    # A thin or low piece on its own is a plate. One that touches others may be a building's wall.
    plate = (top_m - base_m < _STOREY_M) | (shapely.area(hulls) < shapely.length(hulls) / 3)
    plate |= shapely.area(hulls) == 0
    lone = np.flatnonzero(standing & plate)
    lone = lone[np.bincount(tree.query(boxes[lone])[0], minlength=len(lone)) == 1]
    standing[lone] = False
    standing[base_m.argmin()] |= not standing.any()

    grounded = np.flatnonzero(standing)
    _, near = KDTree(middles_m[grounded]).query(middles_m[grounded], k=[*range(1, 9)])
    near = grounded[np.minimum(near, len(grounded) - 1)]
    gap_m = shapely.distance(boxes[grounded, None], boxes[near])
    steep = base_m[grounded, None] - base_m[near] > _LEVEL_WITHIN_M + _MAX_GRADIENT * gap_m
    standing[grounded] = ~steep.any(axis=1) | (np.abs(base_m[grounded]) < 1e-3)
    return standing
