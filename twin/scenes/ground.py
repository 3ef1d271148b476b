"""A ground for buildings that come without one."""

import numpy as np
import shapely

from twin.scenes.formats.base import triangulate
from twin.scenes.formats.footprints import at_height
from twin.scenes.grouping import connected, extremes
from twin.units import FloatArray, IntArray

_MARGIN_M = 1000.0
_LEVEL_WITHIN_M = 1.0
_MAX_GRADIENT = 0.3


def ground_under(vertices_m: FloatArray, faces: IntArray) -> tuple[FloatArray, str]:
    """(F, 3, 3) ground triangles and a note: level, or a terrain through the buildings' bases."""
    low = np.floor(vertices_m[:, :2].min(axis=0)) - _MARGIN_M
    high = np.ceil(vertices_m[:, :2].max(axis=0)) + _MARGIN_M
    rim = np.array([low, [high[0], low[1]], high, [low[0], high[1]]])
    building, base_m = _buildings(vertices_m, faces)
    standing = np.isfinite(base_m)
    if np.ptp(base_m[standing]) < _LEVEL_WITHIN_M:
        z_m = float(np.round(np.percentile(base_m[standing], 50, method="lower"), 6))
        return triangulate([at_height(rim, z_m)]), f"A level ground was added at z = {z_m:g} m."

    from scipy.spatial import Delaunay

    order = np.argsort(building, kind="stable")
    hulls = shapely.convex_hull(shapely.multipoints(vertices_m[order, :2], indices=building[order]))
    # An apron, so that the ground is level where a building meets it.
    aprons = shapely.buffer(hulls[standing], 1.0, join_style="mitre", mitre_limit=1.5)
    xy_m, owner = shapely.get_coordinates(aprons, return_index=True)
    z_m = base_m[standing][owner]
    nearest = np.linalg.norm(xy_m - rim[:, None], axis=2).argmin(axis=1)
    points = np.column_stack([np.vstack([xy_m, rim]), np.concatenate([z_m, z_m[nearest]])])
    note = (
        f"A terrain was added through the bases of {standing.sum()} buildings, "
        f"from z = {z_m.min():.1f} to {z_m.max():.1f} m."
    )
    return points[Delaunay(points[:, :2] - low).simplices], note


def _buildings(vertices_m: FloatArray, faces: IntArray) -> tuple[IntArray, FloatArray]:
    """Each vertex's building, and each building's base; inf for one that hangs in the air."""
    from scipy.spatial import KDTree

    piece = connected(len(vertices_m), faces[:, :2].ravel(), faces[:, 1:].ravel())
    count = int(piece.max()) + 1
    (x0, x1), (y0, y1), (z0, _) = (extremes(piece, axis, count) for axis in vertices_m.T)
    if np.ptp(z0) < _LEVEL_WITHIN_M:
        return piece, z0
    # Roofs, storeys and windows take the base of the lowest piece that their middle is over.
    boxes, middles = shapely.box(x0, y0, x1, y1), np.column_stack([x0 + x1, y0 + y1]) / 2
    over, under = shapely.STRtree(boxes).query(
        shapely.buffer(shapely.points(middles), 0.5, quad_segs=1)
    )
    raised = extremes(over, z0[under], count)[0] < z0
    grounded = np.flatnonzero(~raised)
    _, near = KDTree(middles[grounded]).query(middles[grounded], k=[*range(1, 9)])
    near = grounded[np.minimum(near, len(grounded) - 1)]
    gap_m = shapely.distance(boxes[grounded, None], boxes[near])
    steep = z0[grounded, None] - z0[near] > _LEVEL_WITHIN_M + _MAX_GRADIENT * gap_m
    raised[grounded] = steep.any(axis=1)
    return piece, np.where(raised, np.inf, z0)
