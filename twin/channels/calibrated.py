"""Channels that follow a calibration, and the features of a link that its models are made of."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from twin.channels.analytic import AnalyticChannel, distances_m
from twin.channels.base import SceneChannel
from twin.channels.raytrace.channel import RaytraceChannel
from twin.errors import InputError
from twin.progress import log
from twin.radio.antenna import Antenna
from twin.radio.fitted import FREQUENCY_TOLERANCE, Calibration, Model
from twin.scenario.scenario import Stations
from twin.scenes.scene import Scene
from twin.settings import RaytraceSettings, Settings
from twin.units import FloatArray, free_space_gain_at_1m, from_db, to_db

_SCATTER_FLOOR = 1e-3  # of free space: real links keep some power that no traced path carries
TERMS = ("constant", "log_distance", "shadowed", "shadowed_log_distance", "traced_excess")


@dataclass(frozen=True)
class Features:
    """The `TERMS` of (N,) links, each worked out when a model first asks for it."""

    scene: Scene
    tx_m: FloatArray
    rx_m: FloatArray
    traced_over_free_space: FloatArray | None = None

    @cached_property
    def constant(self) -> FloatArray:
        """1."""
        return np.ones(len(self.rx_m))

    @cached_property
    def log_distance(self) -> FloatArray:
        """10 log10 of the distance in metres."""
        return to_db(np.maximum(np.linalg.norm(self.rx_m - self.tx_m, axis=1), 1e-3))

    @cached_property
    def shadowed(self) -> FloatArray:
        """1 with no line of sight, else 0."""
        return 1.0 - self.scene.probe.sees(self.tx_m, self.rx_m)

    @cached_property
    def shadowed_log_distance(self) -> FloatArray:
        """The product of the two."""
        return self.shadowed * self.log_distance

    @cached_property
    def traced_excess(self) -> FloatArray:
        """The traced gain over that of free space in dB, levelling out at -30."""
        assert self.traced_over_free_space is not None
        return to_db(self.traced_over_free_space + _SCATTER_FLOOR)

    @cached_property
    def heights_m(self) -> list[FloatArray]:
        """Each end's height above the ground, or above z = 0 where there is none."""
        ends = self.tx_m, self.rx_m
        return [end[:, 2] - np.nan_to_num(self.scene.probe.ground_z(end[:, :2])) for end in ends]

    def matrix(self, terms: list[str]) -> FloatArray:
        """(N, terms)."""
        return np.column_stack([getattr(self, term) for term in terms])


def every_link(scene: Scene, tx_m: FloatArray, rx_m: FloatArray) -> Features:
    """The features of (T × R,) links, in the order of a flattened table."""
    return Features(scene, np.repeat(tx_m, len(rx_m), axis=0), np.tile(rx_m, (len(tx_m), 1)))


def traced_over_free_space(
    tracer: RaytraceChannel, tx_m: FloatArray, rx_m: FloatArray
) -> FloatArray:
    """(T × R,) traced gains over those of free space."""
    free_space = free_space_gain_at_1m(tracer.frequency_hz) / distances_m(tx_m, rx_m) ** 2
    return (tracer.gain(tx_m, rx_m) / free_space).ravel()


class FittedChannel(AnalyticChannel):
    """A fitted model's gain, times the antenna's gain towards the receiver."""

    def __init__(self, scene: Scene, settings: Settings, antenna: Antenna, model: Model) -> None:
        super().__init__(scene, settings, antenna)
        self.name, self.model, self._tracer = settings.channel, model, None
        if "traced_excess" in model.terms:
            self._tracer = RaytraceChannel(
                scene.with_materials(model.materials), settings, Antenna("iso")
            )

    def _parameters(self) -> object:
        return self.model.terms, self.model.nearest_m, self._tracer and self._tracer.cache_key

    def _path_gain(self, stations: Stations, rx_m: FloatArray) -> FloatArray:
        tx_m = stations.positions_m
        features = every_link(self.scene, tx_m, rx_m)
        if self._tracer:
            ratio = traced_over_free_space(self._tracer, tx_m, rx_m)
            features = replace(features, traced_over_free_space=ratio)
        gain_db = features.matrix([*self.model.terms]) @ [*self.model.terms.values()]
        if self.model.nearest_m:
            nearer_db = np.maximum(to_db(self.model.nearest_m) - features.log_distance, 0)
            slope = self.model.terms.get("shadowed_log_distance", 0) * features.shadowed
            gain_db += nearer_db * (2 + slope + self.model.terms["log_distance"])
        return from_db(gain_db).reshape(len(tx_m), -1)


def calibrated(
    scene: Scene, settings: Settings, antenna: Antenna, calibration: Calibration
) -> SceneChannel:
    """The settings' channel under a calibration, which must be for this scene and frequency."""
    source, fitted_hz = settings.calibration or "the calibration", calibration.frequency_hz
    if abs(settings.radio.frequency_hz / fitted_hz - 1) > FREQUENCY_TOLERANCE:
        raise InputError(
            f"{source}: it was fitted at {fitted_hz / 1e9:g} GHz, and the scenario is at "
            f"{settings.radio.frequency_hz / 1e9:g} GHz. Calibrate again, or pass "
            f"--set radio.frequency_hz={fitted_hz:g}"
        )
    if calibration.scene_digest != scene.digest:
        raise InputError(
            f'{source}: it was fitted on "{calibration.scene}", and "{scene.name}" differs from '
            "that "
            "in shape or materials. Run twin calibrate on this scene."
        )
    model = calibration.best_for(settings.channel)
    if model is None:  # ray tracing was the reference, and needs no correction
        return RaytraceChannel(scene, settings, antenna)
    if unknown := model.terms.keys() - set(TERMS):
        raise InputError(f"{source}: its terms {sorted(unknown)} need a newer release of twin.")
    tracing = RaytraceSettings.model_validate(calibration.settings.get("raytrace", {}))
    if "traced_excess" in model.terms and settings.raytrace != tracing:
        raise InputError(
            f"{source}: it corrects a tracer with other [raytrace] settings: {tracing}."
        )
    if settings.analytic.model_dump(exclude_defaults=True) and settings.channel == "analytic":
        log.warning(f"The calibration's {model.name} model takes the place of [analytic].")
    return FittedChannel(scene, settings, antenna, model)
