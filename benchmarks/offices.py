"""A large office in IFC: two storeys of 50 rooms, with solid walls, columns and furniture."""

from pathlib import Path

import ifcopenshell.api
import numpy as np
import trimesh

BAYS, BAY_M, DEPTH_M, CORRIDOR_M, STOREY_M, CLEAR_M = 25, 4.0, 5.5, 2.4, 3.4, 3.15
LAYERS_MM = {
    "partition": {"Plasterboard": 12.5, "Metal stud": 75, "Gypsum board": 12.5},
    "facade": {"Brick": 100, "Glass wool": 100, "Concrete block": 140},
    "slab": {"Screed": 50, "Concrete": 200},
}


def box(x0, y0, z0, x1, y1, z1):
    return trimesh.creation.box(bounds=[[x0, y0, z0], [x1, y1, z1]])


def write_office(path: Path) -> Path:
    def call(action, **arguments):
        return ifcopenshell.api.run(action, model, **arguments)

    def add(kind, mesh, storey, layers=None, **more):
        one = call("root.create_entity", ifc_class=kind, **more)
        call("geometry.edit_object_placement", product=one)
        shape = call(
            "geometry.add_mesh_representation",
            context=body,
            vertices=[mesh.vertices.tolist()],
            faces=[mesh.faces.tolist()],
        )
        call("geometry.assign_representation", product=one, representation=shape)
        if kind == "IfcSpace":
            call("aggregate.assign_object", products=[one], relating_object=storey)
        if layers:
            layered[layers].append(one)
        return one

    def pierced(layers, filling, x_m, y_m, z_m, gap, storey):
        """A wall along x with an opening at gap[:2] along it and gap[2:] up."""
        wall = add(
            "IfcWall", box(x_m, y_m[0], z_m, x_m + BAY_M, y_m[1], z_m + CLEAR_M), storey, layers
        )
        low, high, middle = (x_m + gap[0], z_m + gap[2]), (x_m + gap[1], z_m + gap[3]), np.mean(y_m)
        hole = add(
            "IfcOpeningElement",
            box(low[0], middle - 1, low[1], high[0], middle + 1, high[1]),
            storey,
        )
        call("feature.add_feature", feature=hole, element=wall)
        add(filling, box(low[0], middle - 0.02, low[1], high[0], middle + 0.02, high[1]), storey)

    model, layered = ifcopenshell.api.run("project.create_file"), {name: [] for name in LAYERS_MM}
    call("root.create_entity", ifc_class="IfcProject")
    call("unit.assign_unit")
    context = call("context.add_context", context_type="Model")
    body = call(
        "context.add_context",
        context_type="Model",
        context_identifier="Body",
        target_view="MODEL_VIEW",
        parent=context,
    )
    length_m, width_m = BAYS * BAY_M, 2 * DEPTH_M + CORRIDOR_M
    for level in range(2):
        z_m = level * STOREY_M
        storey = call("root.create_entity", ifc_class="IfcBuildingStorey", name=f"Level {level}")
        call(
            "geometry.edit_object_placement",
            product=storey,
            matrix=trimesh.transformations.translation_matrix([0, 0, z_m]),
        )
        for top_m in (0, STOREY_M) if not level else (2 * STOREY_M,):
            add(
                "IfcSlab",
                box(-0.34, -0.34, top_m - 0.25, length_m + 0.34, width_m + 0.34, top_m),
                storey,
                "slab",
            )
        for x_m in (-0.34, length_m):
            add(
                "IfcWall",
                box(x_m, -0.34, z_m, x_m + 0.34, width_m + 0.34, z_m + CLEAR_M),
                storey,
                "facade",
            )
        add(
            "IfcSpace",
            box(0, DEPTH_M + 0.1, z_m, length_m, width_m - DEPTH_M - 0.1, z_m + 2.7),
            storey,
            name="Corridor",
        )
        add(
            "IfcCovering",
            box(0, 0, z_m + 2.7, length_m, width_m, z_m + 2.715),
            storey,
            predefined_type="CEILING",
        )
        for bay, is_north in np.ndindex(BAYS, 2):
            x_m, y_m = bay * BAY_M, is_north * (DEPTH_M + CORRIDOR_M)
            outer = (width_m, width_m + 0.34) if is_north else (-0.34, 0)
            inner = (y_m - 0.1, y_m) if is_north else (DEPTH_M, DEPTH_M + 0.1)
            pierced("facade", "IfcWindow", x_m, outer, z_m, (0.6, 3.4, 0.9, 2.4), storey)
            pierced("partition", "IfcDoor", x_m, inner, z_m, (0.5, 1.4, 0, 2.1), storey)
            if bay:
                add(
                    "IfcWall",
                    box(x_m, y_m, z_m, x_m + 0.1, y_m + DEPTH_M, z_m + CLEAR_M),
                    storey,
                    "partition",
                )
            name = f"Office {level}.{2 * bay + is_north + 1:02}"
            add(
                "IfcSpace",
                box(x_m + 0.1, y_m, z_m, x_m + BAY_M, y_m + DEPTH_M, z_m + 2.7),
                storey,
                name=name,
            )
            column = trimesh.creation.cylinder(0.15, CLEAR_M, sections=24)
            add(
                "IfcColumn",
                column.apply_translation([x_m + 0.4, y_m + 2.7, z_m + CLEAR_M / 2]),
                storey,
            )
            chair = trimesh.creation.icosphere(2, 0.35).apply_translation(
                [x_m + 2, y_m + 2, z_m + 0.5]
            )
            add(
                "IfcFurniture",
                chair + box(x_m + 1.2, y_m + 2.5, z_m + 0.7, x_m + 2.8, y_m + 3.3, z_m + 0.74),
                storey,
            )
    for name, products in layered.items():
        stack = call("material.add_material_set", name=name, set_type="IfcMaterialLayerSet")
        for material, mm in LAYERS_MM[name].items():
            layer = call(
                "material.add_layer",
                layer_set=stack,
                material=call("material.add_material", name=material),
            )
            layer.LayerThickness = mm
        call(
            "material.assign_material",
            products=products,
            type="IfcMaterialLayerSet",
            material=stack,
        )
    model.write(str(path))
    return path
