"""From a scene file to a `Scene`."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from twin.arrays import group_rows
from twin.errors import InputError
from twin.files import check_readable
from twin.scenes import geo
from twin.scenes.areas import areas_lon_lat
from twin.scenes.foliage import volumes
from twin.scenes.formats.base import SceneFile
from twin.scenes.formats.features import Reading
from twin.scenes.formats.registry import MAX_INDEXED_BYTES, blamed_on, named_in_errors, parse
from twin.scenes.formats.tags import UNITS_M
from twin.scenes.ground import ground_under, level_ground
from twin.scenes.materials import FOLIAGE, map_materials
from twin.scenes.plausibility import check_units, check_up_axis
from twin.scenes.probe import Probe, face_normals
from twin.scenes.scene import Scene
from twin.scenes.trees import mapped_trees, read_trees
from twin.settings import MaterialSettings, SceneSettings, Settings
from twin.units import FloatArray, IntArray

if TYPE_CHECKING:
    from twin.scenes.terrain import Terrain

ADDED_GROUND = "added ground"
_TO_Z_UP = {
    "z": np.eye(3),
    "y": np.array([[1.0, 0, 0], [0, 0, -1], [0, 1, 0]]),
    "x": np.array([[0.0, -1, 0], [0, 0, -1], [1, 0, 0]]),
}
_WELD_M = 1e-4


def read_scene(settings: Settings) -> Scene:
    """Read `scene.file`, bring it to metres with z up, weld it, and give it a ground and trees."""
    own = settings.scene
    if (path := own.file) is None:
        raise InputError("the scenario names no scene. Set scene.file, or pass --scene FILE.")
    file = parse(path, Reading(own, settings.area_m, areas_lon_lat(settings.area)))
    with named_in_errors(path):
        triangles_m, notes = _in_metres_z_up(file, own)
        crs = file.crs if file.is_map else (own.crs and geo.named_crs(own.crs)) or file.crs
        corners_m = triangles_m[:, :, :2].reshape(-1, 2)
        if crs and not file.is_map and not geo.is_true(crs, corners_m / (geo.unit_m(crs) or 1)):
            raise InputError(
                f"{crs} is not a projected system with true lengths. Use one such as UTM."
            )
    terrain = None
    if own.terrain:
        from twin.scenes.terrain import read_terrain

        check_readable(own.terrain, MAX_INDEXED_BYTES)
        with blamed_on(own.terrain):
            terrain = read_terrain(own.terrain, crs, corners_m)
    with named_in_errors(path):
        scene = _assemble(replace(file, crs=crs), triangles_m, notes, terrain, settings)
        found = [mapped_trees(file.trees, scene)] if file.trees and own.vegetation else []
    found += [read_trees(own.trees, scene)] if own.trees else []
    for trees_m, said in found:
        foliage_m = np.vstack([scene.foliage_m, trees_m])
        scene = replace(scene, foliage_m=foliage_m, notes=(*scene.notes, *said))
    return replace(scene, read_with=settings)


def with_heights(scene: Scene, default_m: float, heights_m: Mapping[str, float]) -> Scene:
    """A map read again, with other heights for the buildings that give none."""
    if (settings := scene.read_with) is None:
        raise InputError(f"{scene.name}: its buildings' heights need the scene's file. Load that.")
    changes = {
        "default_height_m": default_m,
        "heights_m": {**heights_m, **settings.scene.heights_m},
    }
    return read_scene(
        settings.model_copy(update={"scene": settings.scene.model_copy(update=changes)})
    )


def _assemble(
    file: SceneFile,
    triangles_m: FloatArray,
    notes: list[str],
    terrain: "Terrain | None",
    asked: Settings,
) -> Scene:
    settings, overrides, sizes = asked.scene, asked.materials, [len(t) for _, t in file.parts]
    names = list(dict.fromkeys(material for material, _ in file.parts))
    index = {material: i for i, material in enumerate(names)}
    material = np.repeat([index[m] for m, _ in file.parts], sizes)
    is_extruded = file.stands_on[0] is not None
    if terrain and is_extruded:
        triangles_m[:, :, 2] += np.repeat(terrain.lowest_m(np.array(file.stands_on)), sizes)[
            :, None
        ]
    elif terrain and (is_own := np.isin(material, [index.get(m, -1) for m in file.terrain])).any():
        triangles_m, material = triangles_m[~is_own], material[~is_own]
        notes.append("The file's own ground gave way to the terrain.")
    vertices_m, faces, kept = _weld(triangles_m)
    material = material[kept]
    if (dropped := len(triangles_m) - len(faces)) and not is_extruded:
        notes.append(f"{dropped:,} faces of zero area or given twice were left out.")
    declared = {**file.materials, ADDED_GROUND: MaterialSettings(itu="concrete")}
    *materials, of_ground = map_materials(
        [*names, ADDED_GROUND], declared, overrides, settings.material
    )

    foliage_m: FloatArray = np.empty((0, 3, 3))
    leafy = [n for n, one in enumerate(materials) if one.itu == FOLIAGE]
    if (is_volume := np.isin(material, leafy)).any():
        foliage_m, is_lawn = volumes(vertices_m, faces[is_volume])
        is_volume[is_volume] = ~is_lawn
        vertices_m, faces, _ = _weld(vertices_m[faces[~is_volume]])
        material, listed = material[~is_volume], ", ".join(f'"{names[n]}"' for n in leafy)
        notes.append(f"{is_volume.sum():,} faces of {listed} were taken as volumes of foliage.")
    for n in leafy:
        materials[n] = replace(
            materials[n], itu="medium_dry_ground", basis="foliage; this is for any that is flat"
        )
    if not len(faces) and not len(foliage_m):
        raise InputError("all of its faces have zero area.")

    if terrain and not is_extruded:
        if not file.is_map and Probe(vertices_m, faces).has_ground:
            raise InputError("it has a ground of its own. Take that out, or leave out --terrain.")
        vertices_m = terrain.footed(vertices_m, faces)
    if terrain:
        added: tuple[FloatArray, str] | None = terrain.triangles_m, terrain.note
    elif is_extruded and settings.ground_z_m is None:
        added = level_ground(vertices_m, 0.0)
    else:
        added = _ground(file, settings, vertices_m, faces, foliage_m)
    if added:
        ground_vertices_m, ground_faces, _ = _weld(added[0])
        faces = np.vstack([faces, ground_faces + len(vertices_m)])
        vertices_m = np.vstack([vertices_m, ground_vertices_m])
        material = np.concatenate([material, np.full(len(ground_faces), len(names))])
        materials.append(replace(of_ground, basis=of_ground.basis.replace("declared", "assumed")))
        notes.append(added[1])
    if file.poles:
        notes.append(f"{len(file.poles):,} street lamps, poles and masts are mapped.")
    return Scene(
        settings.title or Path(settings.file or "").name,
        vertices_m,
        faces,
        material,
        tuple(materials),
        file.crs,
        notes=(*notes, *file.notes),
        source=str(settings.file),
        ground=tuple(n for n, m in enumerate(materials) if m.name in {ADDED_GROUND, *file.terrain}),
        foliage_m=foliage_m if settings.vegetation else foliage_m[:0],
        interiors=file.interiors,
        buildings=(*file.buildings,),
        poles=(*file.poles,),
        rooms=(*file.rooms,),
    )


def _ground(
    file: SceneFile,
    settings: SceneSettings,
    vertices_m: FloatArray,
    faces: IntArray,
    foliage_m: FloatArray,
) -> tuple[FloatArray, str] | None:
    """The ground to add and a note about it; None where the file has its own."""
    if not len(faces):  # only trees
        z_m = (
            min(foliage_m[:, :, 2].min(), 0) if settings.ground_z_m is None else settings.ground_z_m
        )
        return level_ground(foliage_m.reshape(-1, 3), z_m)
    if settings.ground_z_m is not None:
        return level_ground(vertices_m, settings.ground_z_m, ", as set")
    if file.complete or (probe := Probe(vertices_m, faces)).has_ground:
        return None
    if file.ground_z is not None:
        return level_ground(vertices_m, round(file.ground_z, 6), ", the ground floor's level")
    return ground_under(probe, vertices_m, faces, has_datum=file.crs is None)


def _in_metres_z_up(file: SceneFile, settings: SceneSettings) -> tuple[FloatArray, list[str]]:
    triangles = np.concatenate([part for _, part in file.parts])
    if not np.isfinite(triangles).all():
        raise InputError("some of its vertices are NaN or infinite. Export it again.")
    if file.is_scaled:
        return triangles, []
    unit_m = UNITS_M[settings.units] if settings.units else file.unit_m or 1.0
    up = settings.up or file.up or "z"
    triangles_m = (triangles.reshape(-1, 3) @ _TO_Z_UP[up].T * unit_m).reshape(-1, 3, 3)

    if not settings.up and not file.up:
        check_up_axis(triangles_m)
    if not settings.units and not file.crs and not file.complete:
        check_units(triangles_m, declared=file.unit_m is not None)

    if (unit_m, up) != (1, "z"):
        file.rooms.clear()  # they are found anew
    if file.is_map and (unit_m, up) != (1, "z"):
        if file.crs or up != "z":
            raise InputError(
                "--units and --up are for meshes. A map takes scene.crs and scene.height_unit."
            )
        file.rescale_landmarks(unit_m)

    def basis(given: object, declared: object) -> str:
        return "as set" if given else "declared by the file" if declared else "assumed"

    return triangles_m, [
        f"One unit is {unit_m:g} m ({basis(settings.units, file.unit_m)}); "
        f"{up} is up ({basis(settings.up, file.up)})."
    ]


def _weld(triangles_m: FloatArray) -> tuple[FloatArray, IntArray, IntArray]:
    """Shared vertices, the distinct faces that have an area, and which triangles those were."""
    solid = np.flatnonzero(np.linalg.norm(face_normals(triangles_m), axis=1) > _WELD_M**2)
    corners = triangles_m[solid].reshape(-1, 3)
    vertex, example = group_rows(np.round(corners / _WELD_M).astype(np.int64))
    faces = vertex.reshape(-1, 3)
    ordered = np.sort(faces, axis=1)
    distinct = np.sort(group_rows(ordered)[1])
    distinct = distinct[(np.diff(ordered[distinct], axis=1) > 0).all(axis=1)]
    return corners[example], faces[distinct], solid[distinct]
