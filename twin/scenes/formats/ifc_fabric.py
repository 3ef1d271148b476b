"""What an IFC element is made of: its layers, or the glazing or leaf of a window or door."""

import re
from typing import Any

import numpy as np
import shapely

from twin.arrays import unit
from twin.scenes.constructions import COATING, CONSTRUCTIONS, layers
from twin.scenes.formats.base import triangulate
from twin.scenes.materials import ITU_BANDS_GHZ, itu_in
from twin.scenes.probe import face_normals
from twin.settings import MaterialSettings
from twin.units import BoolArray, FloatArray

# Layers that are mostly air, or too thin to matter; then what P.2040 has no name for.
_KINDS = {
    r"stud|ständer|furring|batten|joist|lumber|framing|truss|\bair\b|luft|cavity|void|gap\b|"
    r"insulat|dämm|"
    r"wool|wolle|fib(re|er)|foam|membran|barrier|vapou?r|folie|felt|carpet": "vacuum",
    r"ceiling|acoustic": "ceiling_board",
    r"block|screed|mortar|grout|estrich|render|stucco|kalksand": "concrete",
    r"ceramic|\btiles?\b|fliese": "concrete",
    r"sheathing|osb|plywood|flooring|parquet": "wood",
}
_MOST_LAYERS = 20
_SEALED_UNIT_M = 0.015  # a pane that is drawn thicker stands for a whole double unit


def _itu(name: str) -> str | None:
    if "brick" in (low := name.lower()) or "metal deck" in low:
        return itu_in(name)
    found = next((itu for words, itu in _KINDS.items() if re.search(words, low)), itu_in(name))
    return found if found in ITU_BANDS_GHZ else None


def material_of(element: Any, usual: str | None) -> tuple[str, MaterialSettings | None]:
    """A name for an element's material, and what it is where that name would not tell."""
    from ifcopenshell.util import element as elements
    from ifcopenshell.util import unit as units

    if element.is_a("IfcCovering") and elements.get_predefined_type(element) == "CEILING":
        usual = "ceiling_board"
    names = [material.Name for material in elements.get_materials(element) if material]
    assigned = elements.get_material(element, should_skip_usage=True)
    if not assigned or not assigned.is_a("IfcMaterialLayerSet") or len(assigned.MaterialLayers) < 2:
        name = " / ".join(filter(None, names)) or element.is_a()
        is_one = len(names) == 1 and itu_in(name) in (None, *ITU_BANDS_GHZ)
        # A beam or a column is of its material, whatever it is a part of.
        own = (
            itu_in(name)
            if re.search("stud|joist|lumber|framing|truss", name.lower())
            else _itu(name)
        )
        itu = (own if is_one else itu_in(name)) or usual
        name = name if names or not usual else f"{name} of {usual}"
        return name, MaterialSettings(itu=itu) if itu and itu != itu_in(name) else None

    scale_mm = 1e3 * units.calculate_unit_scale(element.file)
    stack = list[tuple[str, float]]()
    told = []
    for layer in assigned.MaterialLayers:
        name, mm = layer.Material.Name if layer.Material else "air", layer.LayerThickness * scale_mm
        itu = "vacuum" if layer.IsVentilated is True else _itu(name) or usual or "concrete"
        if mm > 0 and (stack or itu != "vacuum"):
            stack.append((itu, mm))
        told.append(f"{name} {mm:.4g} mm")
    if not stack:
        return " / ".join(told), MaterialSettings(itu="vacuum")
    return " / ".join(told), MaterialSettings(layers=layers(*stack[:_MOST_LAYERS]))


def opening_sheet(
    element: Any, triangles_m: FloatArray, is_glass: BoolArray
) -> tuple[str, FloatArray, MaterialSettings] | None:
    """A flat window or door as one sheet: its material's name, its triangles and its layers."""
    if not (element.is_a("IfcWindow") or element.is_a("IfcDoor")) or not len(triangles_m):
        return None
    areas = face_normals(triangles_m)
    size, normals = np.linalg.norm(areas, axis=1), unit(areas)
    normal = normals[size.argmax()]
    flat = np.abs(normals @ normal) > 0.999
    if (
        size[flat & is_glass].sum() < 0.5 * size[is_glass].sum()
        or size[flat].sum() < 0.2 * size.sum()
    ):
        return None  # curved, or a bay
    is_glazed = element.is_a("IfcWindow") or size[flat & is_glass].sum() > 0.35 * size[flat].sum()
    panel = flat & is_glass if is_glazed and is_glass.any() else flat
    across = unit(np.cross(normal, [0, 0, 1] if abs(normal[2]) < 0.9 else [1, 0, 0]))
    axes, first_m = np.array([across, np.cross(normal, across)]), triangles_m[0, 0]
    # The faces that a line through the middle of the largest one meets.
    seen = shapely.polygons((triangles_m[panel] - first_m) @ axes.T)
    met = shapely.intersects(seen, seen[size[panel].argmax()].centroid)
    depths_mm = np.unique(np.round(1e3 * triangles_m[panel][met, 0] @ normal))
    hull = shapely.multipoints((triangles_m.reshape(-1, 3) - first_m) @ axes.T).convex_hull
    middle_m = first_m + (depths_mm.mean() / 1e3 - first_m @ normal) * normal
    ring_m = shapely.get_coordinates(hull.simplify(0.03))[:-1] @ axes + middle_m
    drawn_mm = np.diff(depths_mm) if is_glass.any() or not is_glazed else np.empty(0)
    name, material = _glazing(element, drawn_mm) if is_glazed else _leaf(element, drawn_mm)
    return name, triangulate([ring_m]), material


def _glazing(element: Any, drawn_mm: FloatArray) -> tuple[str, MaterialSettings]:
    """By its properties, else as its panes are drawn, else a usual double unit."""
    from ifcopenshell.util import element as elements
    from ifcopenshell.util import unit as units

    given = elements.get_pset(element, "Pset_DoorWindowGlazingType") or {}
    scale_mm, stack_mm = 1e3 * units.calculate_unit_scale(element.file), [4.0, 16.0, 4.0]
    if count := min(int(given.get("GlassLayers") or 0), 3):
        panes_mm = (
            (given.get(f"GlassThickness{n + 1}") or 0) * scale_mm or 4 for n in range(count)
        )
        stack_mm = [mm for pane_mm in panes_mm for mm in (16.0, pane_mm)][1:]
    elif len(drawn_mm) in (3, 5) or (len(drawn_mm) == 1 and drawn_mm[0] < 1e3 * _SEALED_UNIT_M):
        stack_mm = drawn_mm.tolist()
    elif len(drawn_mm) == 1 and drawn_mm[0] <= 50:
        stack_mm[1] = drawn_mm[0] - 8
    stack = layers(*(("air" if n % 2 else "glass", mm) for n, mm in enumerate(stack_mm)))
    name = f"glazing {'-'.join(f'{mm:g}' for mm in stack_mm)} mm"
    if given.get("IsCoated"):
        return f"coated {name}", MaterialSettings(layers=(stack[0], COATING, *stack[1:]))
    return name, MaterialSettings(layers=stack)


def _leaf(element: Any, drawn_mm: FloatArray) -> tuple[str, MaterialSettings]:
    """Wood as thick as it is drawn, unless all that it names is metal."""
    from ifcopenshell.util import element as elements

    kinds = {
        itu_in(material.Name or "") for material in elements.get_materials(element) if material
    }
    if kinds == {"metal"}:
        return "steel door", MaterialSettings(layers=CONSTRUCTIONS["steel door"])
    mm = float(drawn_mm.sum()) if 20 <= drawn_mm.sum() <= 100 else 40.0
    return f"door leaf {mm:g} mm", MaterialSettings(layers=layers(("wood", mm)))
