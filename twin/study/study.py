"""A scenario with its channel: the start of every job."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from twin.agents.problem import Problem
from twin.channels.base import SceneChannel
from twin.channels.contract import Channel
from twin.channels.registry import build_channel, check_name
from twin.errors import InputError
from twin.radio.fitted import Calibration
from twin.radio.objectives import Objective
from twin.radio.rates import LinkBudget
from twin.scenario.configure import configure, shipped_name
from twin.scenario.scenario import Scenario, Stations, build_scenario
from twin.scenario.users import Users
from twin.scenes.scene import Scene
from twin.settings import Settings
from twin.table.gain_table import GainTable
from twin.units import FloatArray


@dataclass(frozen=True, eq=False)
class Request:
    """Settings, and the objects that a caller passed in place of names."""

    settings: Settings
    scene: Scene | None = None
    channel: Channel | None = None

    @classmethod
    def of(cls, scenario: str | Path | Settings, options: dict[str, Any]) -> "Request":
        """Sort a call's options into settings and objects, and check what is cheap to check."""
        options, channel = dict(options), None
        if not isinstance(options.get("channel") or "", str):
            channel = options["channel"]
            if not isinstance(channel, Channel):
                raise InputError(f"channel must be a name or have a gain method, not {channel!r}.")
            options["channel"] = getattr(channel, "name", type(channel).__name__)
        if isinstance(channel, SceneChannel):  # what it was made with is what the result records
            own = {
                name: getattr(channel.settings, name)
                for name in ("antenna", "analytic", "raytrace")
            }
            made_with = {
                "frequency_hz": channel.frequency_hz,
                "calibration": channel.settings.calibration,
            }
            options |= own | made_with | {"scene": channel.scene}
        scene = options["scene"] if isinstance(options.get("scene"), Scene) else None
        if scene:
            options["scene"] = shipped_name(scene.source or scene.name, "scenes")
        settings = configure(scenario, **options)
        if scene and options.keys() & {"units", "up", "material", "materials"}:
            raise InputError(
                "the scene is loaded already: give units, up and materials to load_scene."
            )
        if channel is None:
            check_name(settings.channel)
        if settings.radio.fading is None:
            fading = "rayleigh" if settings.channel == "analytic" else "none"
            settings = settings.model_copy(
                update={"radio": settings.radio.model_copy(update={"fading": fading})}
            )
        return cls(settings, scene, channel)

    def start(self, cache: bool = True, client: Any = None) -> "Study":
        """Load the scene, and make the channel."""
        settings = self.settings
        calibration = Calibration.load(settings.calibration) if settings.calibration else None
        scenario = build_scenario(settings, self.scene)
        channel = self.channel or build_channel(
            scenario.scene, settings, scenario.antenna, calibration
        )
        return Study(scenario, channel, calibration, cache, client)


@dataclass(frozen=True, eq=False)
class Study:
    """Makes gain tables and problems."""

    scenario: Scenario
    channel: Channel
    calibration: Calibration | None = None
    cache: bool = True
    client: Any = field(default=None, repr=False)

    def gain(self, stations: Stations, users_m: FloatArray, label: str | None = None) -> FloatArray:
        """(N, K) gains of a few stations, through the cache."""
        if not len(stations):
            return np.empty((0, len(users_m)), dtype=np.float32)
        table = GainTable(self.channel, stations, users_m, self.cache, self.client, label)
        return np.vstack([block for _, block in table.blocks()])

    def objective(self, users: Users) -> Objective:
        """The scenario's objective for these users."""
        settings = self.scenario.settings
        return Objective(settings.plan, LinkBudget.of(settings.radio), users.weights)

    def problem(self, users: Users | None = None) -> Problem:
        """The placement problem for the scenario's users, or for others."""
        users = users or self.scenario.users
        fixed = self.gain(self.scenario.fixed, users.positions_m)
        stations, objective = self.scenario.candidates.stations, self.objective(users)
        table = GainTable(
            self.channel, stations, users.positions_m, self.cache, self.client, "Gain table"
        )
        return Problem(self.scenario, table, fixed, objective, objective.plan.sites)
