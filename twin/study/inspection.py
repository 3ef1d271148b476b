"""What a scene file holds, and what stands in the way of using it."""

from dataclasses import dataclass

import numpy as np
import shapely

from twin.errors import InputError
from twin.mounts.listed import read_sites
from twin.mounts.mount import Mount
from twin.mounts.registry import find_mounts
from twin.mounts.walls import Wall
from twin.phrases import counted, some_of
from twin.scenes.areas import Area, asked_area, default_area
from twin.scenes.load import read_scene
from twin.scenes.materials import BY_DEFAULT, Material, at_frequency
from twin.scenes.roughness import roughened
from twin.scenes.scene import Scene
from twin.settings import Box, Settings
from twin.units import FloatArray


@dataclass(frozen=True, eq=False)
class Inspection:
    """A scene as twin reads it.

    Attributes:
        settings: The settings that it was read with.
        scene: The scene.
        materials: Its materials as they would be traced.
        notes: How the file was read, and how walls and interiors would be traced.
        area: The Shapely polygon that a run would look at.
        mounts: The places that can carry a station.
        spacing_m: The distance between their candidates; None if there are none.
        problems: What would stop a run, or make it doubtful.
    """

    settings: Settings
    scene: Scene
    materials: list[Material]
    notes: list[str]
    area: Area
    mounts: list[Mount]
    spacing_m: float | None
    problems: list[str]

    @property
    def area_m(self) -> Box:
        """The xmin, ymin, xmax and ymax of `area`."""
        box: Box = self.area.bounds
        return box

    @property
    def walls(self) -> list[Wall]:
        """The mounts that are walls, in the order of their numbers."""
        return [mount for mount in self.mounts if isinstance(mount, Wall)]

    @property
    def candidates_m(self) -> FloatArray:
        """(C, 3) mounting points."""
        return np.vstack([np.empty((0, 3)), *(mount.points_m for mount in self.mounts)])


def inspect(settings: Settings) -> Inspection:
    """Read the scene and find its walls. What would stop a run is listed, not raised."""
    scene, problems, materials = read_scene(settings), [], []
    for material in scene.materials:
        try:
            materials.append(at_frequency(material, settings.radio.frequency_hz))
        except InputError as error:
            materials.append(material)
            problems.append(str(error))
    if settings.raytrace.diffuse:
        factor = settings.raytrace.roughness_factor
        materials = [roughened(m, settings.radio.frequency_hz, factor) for m in materials]
    if unknown := [f'"{m.name}"' for m in materials if m.basis == BY_DEFAULT]:
        problems.append(
            f"the file does not say what {some_of(unknown)} is made of, so that is taken as "
            f"{settings.scene.material}. Map it under [materials]."
        )
    mounts: list[Mount] = []
    spacing_m = area = None
    try:
        area = asked_area(scene, settings)
        mounts, spacing_m = find_mounts(scene, settings, area, read_sites(scene, settings).mounts)
    except InputError as error:
        problems.append(str(error))
    storeys = []
    if scene.has_interior(settings.raytrace.interiors):
        counts = np.bincount(scene.interior.storey)
        storeys = [
            f'Storey {n}, "{name}": {counted(int(counts[n]), "room")} at z = {z_m:g} m.'
            for n, (name, z_m) in enumerate(scene.interior.storeys.items())
        ]
    return Inspection(
        settings,
        scene,
        materials,
        [*scene.notes, *scene.fabric.describe(settings.raytrace), *storeys],
        area or shapely.box(*default_area(scene)),
        mounts,
        spacing_m,
        problems,
    )
