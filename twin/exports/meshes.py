"""Scene and coverage as VTK and glTF."""

from pathlib import Path

import numpy as np

from twin.results.quantities import COLUMNS, measure
from twin.study.maps import Mapper
from twin.units import FloatArray
from twin.viz.layers import Layer
from twin.viz.show import Choice


def write_vtk(mapper: Mapper, folder: Path, index: int) -> None:
    """One PolyData file for each kind of thing, in the scene's own coordinates."""
    from twin.viz.render import save_vtp

    def measured(gain: FloatArray) -> dict[str, np.ndarray]:
        return {
            name: measure(result, gain, quantity, -np.inf) for name, quantity in COLUMNS.items()
        }

    result, cells = mapper.result, mapper.cells
    about_cells = {"layer": cells.layer, "traced": cells.traced.astype(np.uint8)}
    things: dict[str, tuple[FloatArray, dict[str, np.ndarray]]] = {
        "scene": (result.scene.triangles_m, {"material": result.scene.face_material}),
        "coverage": (cells.quads_m, about_cells | measured(mapper.gain(index))),
        "users": (result.users.positions_m[:, None], measured(result.traces[index].gain)),
        "candidates": (result.candidates.positions_m[:, None], {"score": result.candidates.scores}),
        "stations": (result.stations(index).positions_m[:, None], {}),
    }
    for name, (corners_m, values) in things.items():
        save_vtp(folder / f"{name}.vtp", Layer(name, corners_m), values)


def write_gltf(mapper: Mapper, folder: Path, index: int) -> None:
    """The picture with its colours baked in, y up, about an origin that the root node holds."""
    import matplotlib
    import trimesh

    from twin.viz.render import to_mesh

    picture = Choice(mapper.result.placements[index].agent, "rate", "ground", None).picture(mapper)
    scene = trimesh.Scene()
    assert picture.scale
    to_y_up = np.array([[1.0, 0, 0, 0], [0, 0, 1, 0], [0, -1, 0, 0], [0, 0, 0, 1]])
    placed = to_y_up @ trimesh.transformations.translation_matrix(picture.origin_m)
    for layer in picture.backdrop + picture.overlay:
        if not len(layer.corners_m) or layer.name == "edges":
            continue
        mesh = to_mesh(layer, picture.origin_m).triangulate()
        colours = np.tile(matplotlib.colors.to_rgba(layer.colour or "white"), (mesh.n_cells, 1))
        if layer.values is not None:
            colours = picture.scale.colour_map()(
                np.interp(mesh["value"], [picture.scale.low, picture.scale.high], [0, 1])
            )
        colours[:, :3] **= 2.2  # glTF's vertex colours are linear
        # Both windings, since the scene's own means nothing and viewers cull back faces.
        corners = mesh.points[mesh.regular_faces.ravel()]
        faces = np.arange(3 * mesh.n_cells).reshape(-1, 3)
        part = trimesh.Trimesh(
            corners,
            np.vstack([faces, faces[:, ::-1]]),
            vertex_colors=np.repeat(colours, 3, axis=0),
            process=False,
        )
        scene.add_geometry(part, node_name=layer.name, geom_name=layer.name, transform=placed)
    scene.export(folder / "coverage.glb")
