"""Crowns and woods as closed volumes, whose triangles face outwards."""

import numpy as np

from twin.arrays import connected, dot, group_rows, unit
from twin.scenes.planes import face_edges
from twin.scenes.probe import Probe, face_normals
from twin.units import BoolArray, FloatArray, IntArray

_CLUMP_M = 0.5  # leaves in neighbouring cubes of this size belong to one crown
_LEAST_HEIGHT_M = 0.3  # anything flatter is a lawn


def crowns(centres_m: FloatArray, radii_m: FloatArray) -> FloatArray:
    """(80 N, 3, 3) triangles of N ellipsoids with (N, 3) centres and semi-axes."""
    import trimesh

    ball = trimesh.creation.icosphere(1)
    unit_m = ball.triangles * (4 * np.pi / 3 / ball.volume) ** (1 / 3)  # a sphere's volume
    return (centres_m[:, None, None] + radii_m[:, None, None] * unit_m).reshape(-1, 3, 3)


def facing_outwards(vertices_m: FloatArray, faces: IntArray) -> FloatArray:
    """(F, 3, 3) the triangles of one closed surface, whatever their winding was."""
    used, faces = np.unique(faces, return_inverse=True)
    probe, triangles_m = Probe(vertices_m[used], faces), vertices_m[used][faces]
    # From a face that points outwards, a line crosses the surface an even number of times.
    normals = unit(face_normals(triangles_m))
    points_m, inwards = triangles_m.mean(axis=1), np.zeros(len(normals), dtype=bool)
    heading, going = unit(normals + [0.011, 0.017, 0.013]), np.arange(len(normals))
    while len(going):
        points_m[going] += 1e-3 * heading[going]
        distance_m = probe.cast(points_m[going], heading[going])[0]
        going, distance_m = going[np.isfinite(distance_m)], distance_m[np.isfinite(distance_m)]
        points_m[going] += distance_m[:, None] * heading[going]
        inwards[going] ^= True
    return _turned(triangles_m, inwards)


def _turned(triangles_m: FloatArray, which: BoolArray) -> FloatArray:
    return np.where(which[:, None, None], triangles_m[:, ::-1], triangles_m)


def _hull(points_m: FloatArray) -> FloatArray:
    """The convex hull's triangles; none if the points are flat."""
    from scipy.spatial import ConvexHull, QhullError

    try:
        hull = ConvexHull(points_m - points_m[0])
    except QhullError:
        return np.empty((0, 3, 3))
    triangles_m = points_m[hull.simplices]
    return _turned(triangles_m, dot(face_normals(triangles_m), hull.equations[:, :3]) < 0)


def volumes(vertices_m: FloatArray, faces: IntArray) -> tuple[FloatArray, BoolArray]:
    """The volumes that faces of foliage stand for, and (F,) which faces are a lawn and none.

    A closed surface is taken as it is. Loose leaves and open shapes that touch get their hull.
    """
    from scipy.spatial import KDTree

    piece = connected(len(vertices_m), faces[:, :2].ravel(), faces[:, 1:].ravel())[faces[:, 0]]
    edge = group_rows(face_edges(faces))[0]
    is_open = np.bincount(np.repeat(piece, 3), np.bincount(edge)[edge] != 2)[piece] > 0
    triangles_m = vertices_m[faces]
    upright = np.abs(unit(face_normals(triangles_m))[:, 2]) < 0.8
    # Open ground cover may span a hill, but has no steep face.
    is_lawn = (np.bincount(piece, upright)[piece] == 0) & (
        np.ptp(triangles_m, axis=1).max(axis=1) > 2
    )
    is_lawn = np.bincount(piece, is_lawn)[piece] > 0

    loose = np.flatnonzero(is_open & ~is_lawn)
    cube, example = group_rows(
        cubes := np.floor(triangles_m[loose].mean(axis=1) / _CLUMP_M).astype(int)
    )
    near = KDTree(cubes[example]).query_pairs(1.8, output_type="ndarray")
    pieces = piece.max() + 1
    first = np.append(piece[loose], pieces + near[:, 0])
    second = pieces + np.append(cube, near[:, 1])
    clump = connected(pieces + len(example), first, second)[piece]

    found: list[FloatArray] = [np.empty((0, 3, 3))]
    order = np.flatnonzero(~is_lawn)[np.argsort(clump[~is_lawn], kind="stable")]
    for own in np.split(order, np.flatnonzero(np.diff(clump[order])) + 1) if len(order) else ():
        if np.ptp(triangles_m[own, :, 2]) < _LEAST_HEIGHT_M:
            is_lawn[own] = np.ptp(triangles_m[own], axis=(0, 1)).max() > 2
        elif is_open[own[0]]:
            found.append(_hull(vertices_m[np.unique(faces[own])]))
        else:
            found.append(facing_outwards(vertices_m, faces[own]))
    return np.concatenate(found), is_lawn
