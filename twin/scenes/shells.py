"""Telling buildings that are only a shell from those whose inside is modelled."""

from dataclasses import dataclass

import numpy as np

from twin.arrays import connected, largest, unit
from twin.phrases import counted
from twin.scenes.planes import one_way
from twin.scenes.probe import UP, face_normals, is_upright
from twin.scenes.scene import Scene
from twin.scenes.solids import Solids
from twin.units import BoolArray, FloatArray, IntArray

ROOM_WIDTH_M = 1.5  # anything narrower is a duct, a column or the inside of a wall
_OFF_FACE_M = 0.3
_LEAST_HEIGHT_M, _STOREY_M = 2.0, 6.0
_CITY_BUILDINGS = 12  # among so many, an inner wall is where two buildings meet


@dataclass(frozen=True)
class Shells:
    """The faces of buildings that are only a shell, and how many there are of each kind."""

    is_shell: BoolArray  # (F,)
    has_entry_loss: BoolArray  # (F,) of a shell whose windows are not drawn
    is_roof: BoolArray  # (F,) of a shell: whatever is under it is indoors
    room_side: IntArray  # (F,) along `one_way` of the normal: 1 or -1, and 0 for both or neither
    blank: int
    glazed: int
    modelled: int

    def describe(self, mode: str) -> str:
        """What was found under the setting `raytrace.interiors`, in a sentence."""
        kinds = (
            (self.blank, "only a shell in {}, with a standard entry loss and interior loss"),
            (self.glazed, "only a shell with windows in {}, with a standard interior loss"),
            (self.modelled, "modelled in {}, and traced as drawn"),
        )
        found = "; ".join(text.format(counted(n, "structure")) for n, text in kinds if n)
        basis = "raytrace.interiors overrides this" if mode == "auto" else "as set"
        return f"Interiors: {found or 'no closed building was found'} ({basis})."


def find_shells(scene: Scene, facet: IntArray, solids: Solids, mode: str) -> Shells:
    """Look for a room on either side of each facet, and judge the facets under one roof together.

    A building is modelled if it has solid walls or partitions. `mode` is `auto`, or what
    all buildings are to be taken as.
    """
    areas = one_way(face_normals(scene.triangles_m))
    face_m2 = np.linalg.norm(areas, axis=1)
    main, area_m2 = largest(facet, face_m2), np.bincount(facet, face_m2)
    normal, middle_m = unit(areas[main]), scene.triangles_m[main].mean(axis=1)
    beside_m = np.stack([middle_m + way * _OFF_FACE_M * normal for way in (1, -1)])
    height_m = np.stack([_room_height(scene, points_m) for points_m in beside_m])
    room, wall = height_m > 0, is_upright(scene.triangles_m[main])
    room_below = np.where(normal[:, 2] > 0, room[1], room[0])
    bounding = np.where(wall, room.any(axis=0), room_below)
    building = _under_one_roof(scene, np.where(room[0, :, None], *beside_m), bounding)

    def area(which: BoolArray) -> np.ndarray:
        return np.bincount(building, area_m2 * (which & bounding))

    inner, storey = room.all(axis=0), height_m.max(axis=0) <= _STOREY_M
    has_walls = area(wall) > 0
    modelled = area(wall & (solids.side[main] != 0)) > 0.3 * area(wall)
    material = scene.face_material[main]
    if has_walls.sum() < _CITY_BUILDINGS:
        unlike_outer = ~np.isin(material, material[wall & bounding & ~inner])
        modelled |= area(wall & inner & (storey | unlike_outer)) > 0
    else:  # where most are shells, a solid wall is two buildings side by side
        modelled &= area(wall)[modelled].sum() > 0.5 * area(wall).sum()
    if (known := scene.interiors if mode == "auto" else mode) is not None:
        modelled[:] = known == "modelled"
    is_glass = np.array([m.itu == "glass" for m in scene.materials])[scene.face_material]
    glass_m2 = np.bincount(building[facet], face_m2 * (is_glass & (wall & bounding)[facet]))
    glazed = ~modelled & (glass_m2 > 0.02 * area(wall)) & (glass_m2 < 0.95 * area(wall))
    blank = ~modelled & ~glazed
    return Shells(
        (bounding & ~modelled[building])[facet],
        (bounding & blank[building])[facet],
        (bounding & ~wall & ~modelled[building])[facet],
        (room[0].astype(int) - room[1])[facet],
        *(int((has_walls & kind).sum()) for kind in (blank, glazed, modelled)),
    )


def _room_height(scene: Scene, points_m: FloatArray) -> FloatArray:
    """(N,) from floor to ceiling of the room that each point is in; 0 if it is in none."""
    inside = scene.probe.room_width(points_m) >= ROOM_WIDTH_M
    height_m = np.zeros(len(points_m))
    up_m, down_m = (scene.probe.cast(points_m[inside], way * UP)[0] for way in (1, -1))
    height_m[inside] = up_m + down_m
    return np.where(height_m >= _LEAST_HEIGHT_M, height_m, 0)


def _under_one_roof(scene: Scene, points_m: FloatArray, wanted: BoolArray) -> IntArray:
    """(N,) a label for the piece of the mesh that is topmost over each wanted point."""
    faces = scene.faces[~np.isin(scene.face_material, scene.ground)]
    piece = connected(len(scene.vertices_m), faces[:, :2].ravel(), faces[:, 1:].ravel())
    sky_m = points_m * (1 - UP) + UP * (scene.vertices_m[:, 2].max() + 1)
    roof = piece[scene.faces[scene.probe.cast(sky_m, -UP)[1], 0]]
    return np.unique(np.where(wanted, roof, -1), return_inverse=True)[1]
