"""The ray-traced channel. Sionna starts at its first trace, so a cached table needs none."""

import threading
from collections.abc import Mapping
from functools import cached_property
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from twin.channels.base import SceneChannel
from twin.channels.contract import as_points
from twin.channels.paths import Paths, spelt
from twin.channels.raytrace import runtime
from twin.errors import InputError
from twin.radio.antenna import Antenna
from twin.radio.stations import Stations
from twin.scenes.materials import at_frequency
from twin.scenes.roughness import roughened
from twin.scenes.scene import Scene
from twin.settings import RaytraceSettings
from twin.units import FloatArray, from_db

if TYPE_CHECKING:
    from twin.channels.raytrace.solver import BatchedSolver

# A trace already uses every core, and threads cannot share Dr.Jit's arrays.
_ONE_TRACE_AT_A_TIME = threading.RLock()


class RaytraceChannel(SceneChannel):
    """The sum of the powers of the traced paths."""

    name = "raytrace"
    settings: RaytraceSettings

    def __init__(
        self, scene: Scene, frequency_hz: float, antenna: Antenna, settings: RaytraceSettings
    ) -> None:
        super().__init__(scene, frequency_hz, antenna, settings)
        try:
            self.materials = [at_frequency(m, self.frequency_hz) for m in scene.materials]
        except InputError as error:
            raise InputError(f"{scene.name}: {error}") from None
        if settings.diffuse:
            factor = settings.roughness_factor
            self.materials = [roughened(m, self.frequency_hz, factor) for m in self.materials]
        if settings.solver == "sionna" and (
            len(scene.foliage_m) or any(m.layers for m in self.materials)
        ):
            raise InputError('solver = "sionna" has no foliage and no layered walls. Leave it out.')

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "_solver"}

    def with_materials(self, itu_by_name: Mapping[str, str]) -> "RaytraceChannel":
        """The same tracer with other ITU materials for some of the scene's names."""
        scene = self.scene.with_materials(itu_by_name)
        return RaytraceChannel(scene, self.frequency_hz, self.antenna, self.settings)

    def sketch(self, floor_db: float) -> "RaytraceChannel":
        """The direct path and two reflections, off the planes that a site's rays meet."""
        cheap = {
            "max_depth": min(self.settings.max_depth, 2),
            "diffraction": False,
            "diffuse": False,
        }
        settings = self.settings.model_copy(
            update={**cheap, "solver": "batched", "floor_db": floor_db}
        )
        sketch = RaytraceChannel(self.scene, self.frequency_hz, self.antenna, settings)
        sketch.materials = self.materials  # as rough as they are, or mirrors would gain
        return sketch

    def _parameters(self) -> object:
        return self.settings, [m.scattering for m in self.materials], version("sionna-rt")

    @cached_property
    def _solver(self) -> "BatchedSolver":
        runtime.start()
        from twin.channels.raytrace.field import element_pattern
        from twin.channels.raytrace.solver import BatchedSolver
        from twin.channels.raytrace.world import World

        floor_db = self.settings.floor_db
        floor = 0 if floor_db in (None, -250) else from_db(floor_db) / self.antenna.elements
        world = World(
            self.scene.fabric, self.materials, self.frequency_hz, self.settings, float(floor)
        )
        peak_gain = float(from_db(self.antenna.table_db.max()))
        own = self.antenna.settings
        array = (
            (own.columns, own.rows) if own.beam == "single" and self.antenna.elements > 1 else None
        )
        return BatchedSolver(world, element_pattern(self.antenna), peak_gain, array)

    @property
    def sionna_scene(self) -> Any:
        """The `sionna.rt.Scene` that is traced. Its coordinates are relative to `origin_m`."""
        return self._solver.world.sionna

    @property
    def origin_m(self) -> FloatArray:
        """Where the Sionna scene's origin lies in the scene file's coordinates."""
        return self._solver.world.origin_m

    def _placed(self, stations: Stations) -> tuple[FloatArray, FloatArray]:
        """Positions clear of surfaces, and Sionna's three angles."""
        bearing, tilt = np.radians(stations.aim_deg).T
        angles = np.column_stack([np.pi / 2 - bearing, tilt, np.zeros(len(tilt))])
        return self.scene.probe.off_surfaces(stations.positions_m), angles

    def _gain(self, stations: Stations, rx_m: FloatArray) -> FloatArray:
        with _ONE_TRACE_AT_A_TIME:
            solver = self._solver
            if self.settings.solver == "sionna":
                from twin.channels.raytrace.path_solver import path_solver_gain

                gain = path_solver_gain(solver, *self._placed(stations), rx_m)
            else:
                gain = solver.gain(*self._placed(stations), rx_m)
        gain *= self.antenna.elements
        return gain

    def paths(self, tx_m: ArrayLike, rx_m: ArrayLike, aim_deg: ArrayLike | None = None) -> Paths:
        """The batched solver's paths, whose gains add up to its `gain`.

        With `antenna.beam = "single"` they add up to more, as each has the beam to itself.
        """
        sites_m, angles = self._placed(self._stations(tx_m, aim_deg))
        rx_m = as_points(rx_m, "rx_m")
        with _ONE_TRACE_AT_A_TIME:
            site, receiver, gain, phase_rad, met, corners_m = self._solver.paths(
                sites_m, angles, rx_m
            )
        ends_m = rx_m[receiver, None]
        points_m = [sites_m[site, None], np.where(np.isnan(corners_m), ends_m, corners_m), ends_m]
        gain *= self.antenna.elements
        return Paths(site, receiver, gain, np.concatenate(points_m, axis=1), phase_rad, spelt(met))
