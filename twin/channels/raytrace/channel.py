"""The ray-traced channel. Sionna starts at its first trace, so a cached table needs none."""

import threading
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from twin.channels.base import SceneChannel
from twin.channels.contract import as_points
from twin.channels.raytrace import runtime
from twin.errors import InputError
from twin.radio.antenna import Antenna
from twin.radio.atmosphere import absorption_db_per_km
from twin.scenario.scenario import Stations
from twin.scenes.materials import at_frequency
from twin.scenes.scene import Scene
from twin.settings import Settings
from twin.units import FloatArray, IntArray, from_db

if TYPE_CHECKING:
    from twin.channels.raytrace.solver import BatchedSolver

# A trace already uses every core, and threads cannot share Dr.Jit's arrays.
_ONE_TRACE_AT_A_TIME = threading.RLock()


@dataclass(frozen=True)
class Paths:
    """The paths of many links."""

    site: IntArray  # (P,)
    receiver: IntArray  # (P,)
    gain: FloatArray  # (P,)
    points_m: FloatArray  # (P, max_depth + 2, 3), from the site; the receiver fills what is left

    def strongest(self, shape: tuple[int, int]) -> FloatArray:
        """(T, R) gain of each link's strongest path."""
        strongest = np.zeros(shape)
        np.maximum.at(strongest, (self.site, self.receiver), self.gain)
        return strongest


class RaytraceChannel(SceneChannel):
    """The sum of the powers of the traced paths."""

    name = "raytrace"

    def __init__(self, scene: Scene, settings: Settings, antenna: Antenna) -> None:
        super().__init__(scene, settings, antenna)
        try:
            self.materials = [at_frequency(m, self.frequency_hz) for m in scene.materials]
        except InputError as error:
            raise InputError(f"{scene.name}: {error}") from None
        if settings.raytrace.diffuse and settings.raytrace.solver != "sionna":
            raise InputError(
                'the batched solver has no diffuse scattering: set raytrace.solver = "sionna".'
            )
        if settings.raytrace.diffuse and not any(m.scattering for m in self.materials):
            raise InputError("diffuse scattering needs a scattering coefficient under [materials].")

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "_solver"}

    def _parameters(self) -> object:
        return self.settings.raytrace, version("sionna-rt")

    @cached_property
    def _solver(self) -> "BatchedSolver":
        runtime.start()
        from twin.channels.raytrace.field import element_pattern
        from twin.channels.raytrace.solver import BatchedSolver
        from twin.channels.raytrace.world import World

        tracing = self.settings.raytrace
        db_per_km = absorption_db_per_km(self.frequency_hz) if tracing.absorption else 0
        return BatchedSolver(
            World(self.scene, self.frequency_hz, tracing),
            element_pattern(self.antenna),
            float(from_db(self.antenna.table_db.max())),
            db_per_km / 1000 * np.log(10) / 10,
        )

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
            if self.settings.raytrace.solver == "sionna":
                from twin.channels.raytrace.reference import reference_gain

                gain = reference_gain(solver, *self._placed(stations), rx_m)
            else:
                gain = solver.gain(*self._placed(stations), rx_m)
        gain *= self.antenna.elements
        return gain

    def paths(self, tx_m: ArrayLike, rx_m: ArrayLike, aim_deg: ArrayLike | None = None) -> Paths:
        """The batched solver's paths, whose gains add up to its `gain`."""
        (sites_m, angles), rx_m = (
            self._placed(self._stations(tx_m, aim_deg)),
            as_points(rx_m, "rx_m"),
        )
        with _ONE_TRACE_AT_A_TIME:
            site, receiver, gain, corners_m = self._solver.paths(sites_m, angles, rx_m)
        ends_m = rx_m[receiver, None]
        points_m = [sites_m[site, None], np.where(np.isnan(corners_m), ends_m, corners_m), ends_m]
        return Paths(site, receiver, gain * self.antenna.elements, np.concatenate(points_m, axis=1))
