"""IFC building models, through IfcOpenShell."""

import os
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from twin.errors import InputError, import_extra
from twin.scenes import geo
from twin.scenes.formats import ifc_fabric
from twin.scenes.formats.base import SceneFile, plan_of, transformed
from twin.scenes.formats.features import Reading
from twin.scenes.landmarks import Room
from twin.units import FloatArray

_NOT_PHYSICAL = (
    *("IfcFeatureElementSubtraction", "IfcAnnotation", "IfcGrid", "IfcVirtualElement"),
    *("IfcSpatialZone", "IfcExternalSpatialElement"),
)
# What has many small faces and little effect, and what it is of if it is kept and names nothing.
_CLUTTER = {
    "IfcFurnishingElement": "wood",
    "IfcDistributionElement": "metal",
    "IfcRailing": "metal",
    "IfcReinforcingElement": "metal",
    "IfcDiscreteAccessory": "metal",
    "IfcFastener": "metal",
    "IfcMechanicalFastener": "metal",
}
_NEAR_DATUM_M = 1.5


def read_ifc(path: Path, reading: Reading) -> SceneFile:
    """Elements and rooms, in metres, and in map coordinates where the model gives them."""
    ifcopenshell = import_extra("ifcopenshell", "ifc")
    from ifcopenshell import geom

    with path.open("rb") as stream:
        stream.seek(max(0, path.stat().st_size - 4096))
        if b"END-ISO-10303-21" not in stream.read():
            raise InputError("it is truncated or not an IFC file.")
    model = ifcopenshell.open(str(path))
    settings = geom.settings()
    settings.set("use-world-coords", True)
    to_map, crs = _georeference(model)
    file = SceneFile(unit_m=1.0, up="z", crs=crs, interiors="modelled")
    if (level_m := _ground_floor_m(model)) is not None:
        file.ground_z = level_m + to_map[2, 3]
    drawn = [e for e in model.by_type("IfcProduct") if e.Representation]
    drawn = [element for element in drawn if not any(map(element.is_a, _NOT_PHYSICAL))]
    left_out = {e for e in drawn if any(map(e.is_a, _CLUTTER)) and not reading.settings.clutter}
    drawn, simplified = [element for element in drawn if element not in left_out], 0
    shapes = geom.iterate(settings, model, os.cpu_count() or 1, include=drawn) if drawn else ()
    for shape in sorted(shapes, key=lambda shape: shape.id):
        element, mesh = model.by_id(shape.id), shape.geometry
        vertices = transformed(np.reshape(mesh.verts, (-1, 3)), to_map)
        triangles = vertices[np.reshape(mesh.faces, (-1, 3))]
        clear = [i for i, style in enumerate(mesh.materials) if style.transparency > 0.3]
        is_glass = np.isin(mesh.material_ids, clear)
        if element.is_a("IfcSpace"):
            file.rooms += _room(element, triangles)
        elif sheet := ifc_fabric.opening_sheet(element, triangles, is_glass):
            name, triangles, file.materials[name] = sheet
            file.add(name, triangles)
            simplified += 1
        else:
            usual = next((itu for kind, itu in _CLUTTER.items() if element.is_a(kind)), None)
            name, material = ifc_fabric.material_of(element, usual)
            if element.is_a("IfcSite") or getattr(element, "PredefinedType", None) == "TERRAIN":
                file.terrain.add(name := name if name == element.is_a() else f"{name} (terrain)")
            file.materials |= {name: material} if material else {}
            file.add("glass", triangles[is_glass])
            file.add(name, triangles[~is_glass])
    if simplified:
        file.notes.append(
            f"{simplified:,} windows and doors are each one sheet of glazing or leaf."
        )
    if left_out:
        kinds = Counter(element.is_a() for element in left_out)
        listed = ", ".join(f"{count:,} {kind}" for kind, count in sorted(kinds.items()))
        file.notes.append(f"Left out as clutter (scene.clutter): {listed}.")
    return file


def _room(space: Any, triangles_m: FloatArray) -> list[Room]:
    from ifcopenshell.util import element as elements

    storey = elements.get_parent(space)
    while storey and not storey.is_a("IfcBuildingStorey"):
        storey = elements.get_parent(storey)
    inside = getattr(space, "InteriorOrExteriorSpace", None) or getattr(space, "PredefinedType", "")
    outline: shapely.Geometry = plan_of(triangles_m)
    if outline.is_empty or inside in ("EXTERNAL", "GFA"):
        return []
    floor_m = round(float(triangles_m[..., 2].min()), 4)
    name = " ".join(dict.fromkeys(filter(None, [space.Name, space.LongName]))) or space.GlobalId
    level = (storey.Name or storey.GlobalId) if storey else f"Storey at {floor_m:.0f} m"
    return [Room(name, level, floor_m, outline)]


def _ground_floor_m(model: Any) -> float | None:
    """The level of the entrance storey, else of that at elevation 0, else of the lowest door."""
    from ifcopenshell.util import element as elements
    from ifcopenshell.util import placement, unit

    scale_m, ranked = unit.calculate_unit_scale(model), []
    for storey in model.by_type("IfcBuildingStorey"):
        if not storey.ObjectPlacement:
            continue
        level_m = scale_m * placement.get_local_placement(storey.ObjectPlacement)[2, 3]
        off_datum_m = abs(level_m if storey.Elevation is None else scale_m * storey.Elevation)
        if elements.get_pset(storey, "Pset_BuildingStoreyCommon", "EntranceLevel"):
            ranked.append((0, level_m, level_m))
        elif off_datum_m < _NEAR_DATUM_M:
            ranked.append((1, off_datum_m, level_m))
        elif any(part.is_a("IfcDoor") for part in elements.get_decomposition(storey)):
            ranked.append((2, level_m, level_m))
    return float(min(ranked)[-1]) if ranked else None


def _georeference(model: Any) -> tuple[np.ndarray, str | None]:
    """The matrix to map coordinates and their system, from a map conversion."""
    from ifcopenshell.util import element as elements
    from ifcopenshell.util import unit

    matrix, given, system = np.eye(4), dict[str, Any](), dict[str, Any]()
    if model.schema == "IFC2X3":  # it has these as property sets
        for owner in (*model.by_type("IfcProject"), *model.by_type("IfcSite")):
            sets = {name.lower(): values for name, values in elements.get_psets(owner).items()}
            given = sets.get("epset_mapconversion", given)
            system = sets.get("epset_projectedcrs", system)
    elif conversions := model.by_type("IfcMapConversion"):
        given, system = conversions[0].get_info(), conversions[0].TargetCRS.get_info()
    if not given or "EPSG" not in (system.get("Name") or "").upper():
        return matrix, None
    crs = geo.named_crs(system["Name"])
    offset = np.array(
        [given.get(key) or 0 for key in ("Eastings", "Northings", "OrthogonalHeight")]
    )
    # With no unit of their own, files count in the map's or in the project's.
    crs_m, project_m = geo.unit_m(crs) or 1.0, unit.calculate_unit_scale(model)
    scale_m = project_m if geo.is_for(crs, offset[None, :2] * project_m / crs_m) else crs_m
    if geo.is_for(crs, offset[None, :2]):
        scale_m = crs_m
    if hasattr(map_unit := system.get("MapUnit"), "is_a"):
        scale_m = _metres_in(map_unit)
    abscissa = 1.0 if given.get("XAxisAbscissa") is None else given["XAxisAbscissa"]
    angle = np.arctan2(given.get("XAxisOrdinate") or 0.0, abscissa)
    matrix[:2, :2] = [[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]
    matrix[:3, 3] = scale_m * offset
    return matrix, crs


def _metres_in(length: Any) -> float:
    """By a unit's own factor, since its name does not tell a survey foot from another."""
    from ifcopenshell.util import unit

    if length.is_a("IfcConversionBasedUnit"):
        factor = length.ConversionFactor
        return float(factor.ValueComponent.wrappedValue) * _metres_in(factor.UnitComponent)
    return float(unit.get_prefix_multiplier(length.Prefix))
