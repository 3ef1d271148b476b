"""An invented office: rooms on both sides of a corridor, and a stairwell through every floor."""

from collections import defaultdict

import numpy as np
import shapely

from twin.scenes.extrusion import at_height, polygons, prism, rings_of, upright_strips
from twin.scenes.formats.base import triangulate

BAY_M, DEPTH_M, CORRIDOR_M = 4.5, 6.0, 2.4
STOREY_M, SLAB_M, CEILING_M = 3.4, 0.25, 2.7
DOOR_M, DOOR_TOP_M, SILL_M, LINTEL_M = 0.9, 2.1, 0.9, 2.4


def office(bays: int = 7, storeys: int = 3) -> dict[str, list[np.ndarray]]:
    """Triangles by material. The first bay on the north side is the stairwell."""
    parts: dict[str, list[np.ndarray]] = defaultdict(list)
    length_m, south_m, north_m = bays * BAY_M, DEPTH_M, DEPTH_M + CORRIDOR_M
    width_m = north_m + DEPTH_M
    whole = shapely.box(0, 0, length_m, width_m)
    well = shapely.box(0, north_m + 1.5, BAY_M, width_m)

    def wall(material, start, end, low_m, high_m):
        parts[material].append(upright_strips(np.array([start]), np.array([end]), low_m, high_m))

    def pierced(material, filling, y_m, x_m, gap_m, z_m):
        """A wall along x, from x_m[0] to x_m[1], with an opening; z_m are its four heights."""
        left, right = (gap_m[0], y_m), (gap_m[1], y_m)
        wall(material, (x_m[0], y_m), left, z_m[0], z_m[3])
        wall(material, right, (x_m[1], y_m), z_m[0], z_m[3])
        for name, low_m, high_m in zip((material, filling, material), z_m, z_m[1:], strict=False):
            if high_m > low_m:
                wall(name, left, right, low_m, high_m)

    for storey in range(storeys):
        floor_m = storey * STOREY_M
        top_m, is_top = floor_m + STOREY_M - SLAB_M, storey == storeys - 1
        for part in polygons(whole if is_top else whole - well):
            parts["concrete slab"].append(prism(rings_of(part), top_m, top_m + SLAB_M))
        tiles = whole - shapely.box(0, north_m, BAY_M, width_m)
        parts["suspended ceiling"].append(
            triangulate([at_height(rings_of(tiles)[0], floor_m + CEILING_M)])
        )
        for x_m in (0, length_m):
            wall("concrete facade", (x_m, 0), (x_m, width_m), floor_m, floor_m + STOREY_M)
        for bay in range(bays):
            x_m = bay * BAY_M + np.array([0, BAY_M])
            for outer_m, inner_m in ((0, south_m), (width_m, north_m)):
                heights_m = floor_m + np.array([0, SILL_M, LINTEL_M, STOREY_M])
                pierced(
                    "concrete facade", "double glazing", outer_m, x_m, x_m + [0.6, -0.6], heights_m
                )
                if bay or not outer_m:  # the stairwell is open to the corridor
                    door_m = x_m[0] + np.array([0.4, 0.4 + DOOR_M])
                    heights_m = [floor_m, floor_m, floor_m + DOOR_TOP_M, top_m]
                    pierced("stud partition", "wooden door", inner_m, x_m, door_m, heights_m)
                if bay:
                    material = "concrete core" if bay in (1, bays // 2 + 1) else "stud partition"
                    wall(material, (x_m[0], outer_m), (x_m[0], inner_m), floor_m, top_m)
    return parts
