"""A DXF floor plan, raised to one or several storeys."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from twin.arrays import dot, unit
from twin.errors import InputError, LimitError, import_extra
from twin.scenes.extrusion import polygons, prism, rings_of, upright_strips
from twin.scenes.formats.base import SceneFile
from twin.scenes.formats.features import Reading
from twin.scenes.formats.tags import UNITS_M
from twin.scenes.interior import DOOR_M, parted_at_doors
from twin.scenes.landmarks import Room
from twin.scenes.materials import itu_in
from twin.settings import MaterialSettings, SceneSettings
from twin.units import FloatArray

_INSUNITS = {1: "in", 2: "ft", 4: "mm", 5: "cm", 6: "m", 7: "km", 21: "ft"}
_CURVES = ("LINE", "LWPOLYLINE", "POLYLINE", "ARC", "CIRCLE", "ELLIPSE", "SPLINE")
_NOT_BUILT = (
    r"furn|möbel|dim|text|anno|iden|note|hatch|patt|grid|axis|axes|defpoints|title|frame|room|area|"
    r"space|plumb|sanit|elec|light|equip|eqpm|stair|strs|ceil|clng|tree|plant|door|tür"
)
# What a layer's name says that it holds, and what that is made of unless it names a material.
_BUILT = {
    r"glaz|glas|window|fenster|curtain": "double glazing",
    r"partition|prtn|drywall|stud": "stud partition",
    r"wall|wand|mur|col(umn)?s?\b|struct": None,
}
_SLAB_M, _WINDOW_DEPTH_M = 0.2, 0.4
_LEAST_M, _MOST_M, _MOST_ENTITIES = 2.5, 1000.0, 500_000


def read_dxf(path: Path, reading: Reading) -> SceneFile:
    """The lines of the model space as walls, between a floor and a ceiling of concrete."""
    document, settings = import_extra("ezdxf", "dxf").readfile(path), reading.settings
    entities = [*_expanded(document.modelspace(), "0", [0])]
    names = sorted({layer for layer, entity in entities if entity.dxftype() in _CURVES})
    built = _built(names, settings)
    lines = {name: _lines([e for layer, e in entities if layer == name]) for name in built}
    declared = _INSUNITS.get(document.header.get("$INSUNITS", 0))
    unit_m = _unit_m(np.concatenate([*lines.values()]), settings.units, declared)
    lines = {name: own * unit_m for name, own in lines.items()}

    file = SceneFile(interiors="modelled", is_scaled=True, ground_z=0.0)
    for name in lines:
        usual = next((m for words, m in _BUILT.items() if re.search(words, name.lower())), None)
        if usual and itu_in(name) in (None, "glass", "plasterboard"):
            file.materials[name] = MaterialSettings(itu=usual)
        if usual == "double glazing":
            lines[name] = _one_of_each(lines[name])
    walls = shapely.multilinestrings(np.concatenate([*lines.values()]))
    outline, rooms = _spaces(walls)
    labels = [
        (e.plain_text(), e.dxf.insert) for _, e in entities if e.dxftype() in ("TEXT", "MTEXT")
    ]
    for storey in range(settings.storeys):
        floor_m = storey * settings.storey_height_m
        top_m = floor_m + settings.storey_height_m
        for name, own in lines.items():
            file.add(name, upright_strips(own[:, 0], own[:, 1], floor_m, top_m - _SLAB_M))
        for part in polygons(outline):
            file.add("concrete slab", prism(rings_of(part), top_m - _SLAB_M, top_m))
        for n, room in enumerate(rooms, 1):
            inside = (
                text
                for text, at in labels
                if shapely.contains_xy(room, at.x * unit_m, at.y * unit_m)
            )
            name = " ".join(
                next((t for t in inside if re.search(r"[^\W\d_]{2}", t)), f"Room {n}").split()
            )
            file.rooms.append(Room(name, f"Storey {storey}", floor_m, room))
    file.notes.append(
        f"One unit is {unit_m:g} m ({'as set' if settings.units else 'declared by the file'}). The "
        f"layers {', '.join(built)} were raised to {settings.storeys} × "
        f"{settings.storey_height_m:g} m."
    )
    if others := [name for name in names if name not in built]:
        file.notes.append(f"Left out (scene.dxf_layers): the layers {', '.join(others)}.")
    return file


def _expanded(
    entities: Iterable[Any], inherited: str, count: list[int]
) -> Iterator[tuple[str, Any]]:
    """Each entity and its layer, with blocks opened. Layer 0 in a block is that of its insert."""
    for entity in entities:
        layer, count[0] = entity.dxf.get("layer", "0"), count[0] + 1
        layer = inherited if layer == "0" else layer
        if count[0] > _MOST_ENTITIES:
            raise LimitError(f"with its blocks opened, it has over {_MOST_ENTITIES:,} entities.")
        if entity.dxftype() == "INSERT" and entity.mcount > 1:
            yield from _expanded(entity.multi_insert(), layer, count)
        elif entity.dxftype() in ("INSERT", "MLINE"):
            yield from _expanded(entity.virtual_entities(), layer, count)
        else:
            yield layer, entity


def _built(names: list[str], settings: SceneSettings) -> list[str]:
    """The layers asked for; else those named for walls, glazing or a material; else all."""
    if asked := {name.casefold() for name in settings.dxf_layers}:
        if absent := sorted(asked - {name.casefold() for name in names}):
            known = ", ".join(names)
            raise InputError(f'it has no lines on a layer "{absent[0]}", only on {known}.')
        return [name for name in names if name.casefold() in asked]
    plausible = [name for name in names if not re.search(_NOT_BUILT, name.lower())]
    named = [
        name for name in plausible if itu_in(name) or re.search("|".join(_BUILT), name.lower())
    ]
    is_wall = any(not re.search(next(iter(_BUILT)), name.lower()) for name in named)
    if not plausible:
        raise InputError(
            f"it has no lines that look like walls. Its layers are: {', '.join(names) or 'none'}. "
            "Name those of the walls in scene.dxf_layers."
        )
    return named if is_wall else plausible


def _lines(entities: list[Any]) -> FloatArray:
    """(N, 2, 2) straight pieces, in the drawing's unit."""
    from ezdxf.path import make_path

    pieces = [np.empty((0, 2, 2))]
    for entity in entities:
        is_mesh = entity.dxftype() == "POLYLINE" and (
            entity.is_poly_face_mesh or entity.is_polygon_mesh
        )
        if entity.dxftype() in _CURVES and not is_mesh and len(curve := make_path(entity)):
            reach = np.ptp(np.array(curve.control_vertices()), axis=0).max()
            xy = np.array([*curve.flattening(reach / 100 or 1, segments=2)])[:, :2]
            pieces.append(np.stack([xy[:-1], xy[1:]], axis=1))
    found = np.concatenate(pieces)
    return found[(found[:, 0] != found[:, 1]).any(axis=1)]


def _unit_m(lines: FloatArray, given: str | None, declared: str | None) -> float:
    if not len(lines):
        raise InputError("its layers of walls hold no lines.")
    size, name = np.ptp(lines, axis=(0, 1)), given or declared
    if name and (given or _LEAST_M <= size.max() * UNITS_M[name] <= _MOST_M):
        # A small plan in centimetres fits as metres too, but its walls are then far too long.
        usual_m = np.median(np.linalg.norm(lines[:, 1] - lines[:, 0], axis=1)) * UNITS_M[name]
        if given or usual_m < 100:
            return UNITS_M[name]
    fits = [
        unit for unit, metres in UNITS_M.items() if _LEAST_M <= size.max() * metres <= _MOST_M / 3
    ]
    said = f"declares {declared}" if declared else "declares no unit"
    raise InputError(
        f"it {said}, and measures {size[0]:,.6g} × {size[1]:,.6g}. Say what unit it is in with "
        f"--units ({', '.join(fits or UNITS_M)})."
    )


def _one_of_each(lines_m: FloatArray) -> FloatArray:
    """A window is drawn as several lines, of which the longest stands for its glazing."""
    along_m = lines_m[:, 1] - lines_m[:, 0]
    order, shapes = np.argsort(-dot(along_m, along_m), kind="stable"), shapely.linestrings(lines_m)
    tree, is_kept = shapely.STRtree(shapes), np.ones(len(shapes), dtype=bool)
    for n in order:
        if is_kept[n]:
            beside = shapes[n].buffer(0.01).buffer(_WINDOW_DEPTH_M, join_style="mitre")
            near = tree.query(beside, "contains")
            reach_m = (lines_m[near].mean(axis=1) - lines_m[n, 0]) @ unit(along_m[n])
            alongside = (reach_m > -0.02) & (reach_m < np.hypot(*along_m[n]) + 0.02)
            is_kept[near[alongside & (near != n)]] = False
    return lines_m[is_kept]


def _spaces(walls: shapely.Geometry) -> tuple[shapely.Geometry, list[shapely.Polygon]]:
    """The outline of the building, and its rooms. A gap as wide as a door parts two of them."""
    square = {"join_style": "mitre", "cap_style": "square"}
    thick = shapely.union_all(shapely.buffer(shapely.get_parts(walls), DOOR_M, **square))
    outline = shapely.union_all([shapely.Polygon(part.exterior) for part in polygons(thick)])
    outline = outline.buffer(-DOOR_M, **square)
    free = outline - shapely.union_all(shapely.buffer(shapely.get_parts(walls), 0.005, **square))
    rooms = parted_at_doors(free)
    if not rooms:
        raise InputError("its walls enclose no room. Check --units and scene.dxf_layers.")
    return outline, sorted(rooms, key=lambda room: room.bounds)
