"""What a run found, as it is saved: `result.json` and `arrays.npz`."""

from dataclasses import dataclass, field
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field

from twin.channels.contract import Channel
from twin.channels.registry import build_channel
from twin.errors import InputError
from twin.files import read_arrays, read_versioned, write_arrays, write_text
from twin.radio.antenna import Antenna
from twin.radio.fitted import Calibration, Record
from twin.radio.rates import LinkBudget, serve
from twin.scenario.scenario import Stations
from twin.scenes.materials import Material
from twin.scenes.scene import Scene
from twin.settings import Box, Settings, validated
from twin.study.folder import check_free, remove_stale
from twin.units import FloatArray, IntArray

FORMAT = 1


class Site(Record):
    """A station. Those on a wall say which, counted from 1, and where on it."""

    position_m: tuple[float, float, float]
    azimuth_deg: float  # bearing of the antenna, clockwise from +y
    tilt_deg: float
    wall: int | None = None
    facing_deg: float | None = None  # bearing of the wall's outward normal
    along_m: float | None = None  # from the left end, for someone who faces the wall
    height_m: float | None = None
    latitude: float | None = None
    longitude: float | None = None


class Metrics(Record):
    """Link rates give each user the whole band; throughput shares it."""

    min_mbps: float
    mean_mbps: float
    max_mbps: float
    jain: float
    coverage: float
    min_throughput_mbps: float
    mean_throughput_mbps: float


class Scored(Record):
    """A set of stations, traced where they stand."""

    sites: list[Site]
    score: float
    attained: float
    gap: float  # how far the score is below the upper bound, as a share of that bound
    metrics: Metrics


class Placement(Scored):
    """An agent's answer."""

    agent: str
    method: str
    seconds: float
    best_visited: Scored | None = None
    details: dict[str, Any] = Field(default_factory=dict)


class Optimality(Record):
    """The yardstick of every answer."""

    best_score: float
    bound: float
    proved: bool
    method: str
    hit_time_limit: bool
    random_score: float


class Target(Record):
    """The search for the fewest stations that cover a share of users."""

    percent: float
    reached: bool
    proved_fewest: bool
    reachable: float  # the share that some candidate could cover
    out_of_reach: list[int]  # rows of `users_m` that none could
    curve: list[tuple[int, float, float]]  # stations, coverage, upper bound


class Trial(Record):
    """Scores under one changed assumption: the recommendation's, then each alternative's."""

    change: str
    scores: list[float]


class Robustness(Record):
    """How the recommendation and the best distinct alternatives hold up."""

    alternatives: list[Scored]
    trials: list[Trial]


class SceneRecord(Record):
    """The scene, less its arrays."""

    name: str
    crs: str | None = None
    triangles: int
    materials: list[Material]  # as read
    substitutions: list[Material]  # as traced, where that differs


class Summary(Record):
    """The content of `result.json`."""

    format: int = FORMAT
    settings: dict[str, Any]
    versions: dict[str, str]
    scene: SceneRecord
    area_m: Box
    spacing_m: float
    notes: list[str]
    optimality: Optimality
    placements: list[Placement]
    fixed: list[Site] = Field(default_factory=list)
    target: Target | None = None
    robustness: Robustness | None = None
    calibration: Calibration | None = None


def stations_of(sites: list[Site]) -> Stations:
    """Positions and aims."""
    rows = np.reshape(
        [(*site.position_m, site.azimuth_deg, site.tilt_deg) for site in sites], (-1, 5)
    )
    return Stations(rows[:, :3], rows[:, 3:])


def best_of(placements: list[Placement]) -> int:
    """The exhaustive search's answer unless another clearly beats it, and else the best."""
    scores = np.array([placement.score for placement in placements])
    scores += [1e-6 * abs(p.score) + 1e-12 if p.agent == "exhaustive" else 0 for p in placements]
    return int(scores.argmax())


@dataclass(eq=False)
class Result:
    """A run's answers, with all that it takes to draw them."""

    summary: Summary
    arrays: dict[str, np.ndarray] = field(repr=False)
    folder: Path | None = None
    policy: Any = field(default=None, repr=False)

    @property
    def placements(self) -> list[Placement]:
        """Each agent's answer."""
        return self.summary.placements

    @property
    def best_index(self) -> int:
        """Which placement is recommended. Held-out scores never choose: that would be hindsight."""
        agents = [placement.agent for placement in self.placements]
        if self.settings.users.drops > 1 and "exhaustive" in agents:
            return agents.index("exhaustive")
        return best_of(self.placements)

    @property
    def best(self) -> Placement:
        """The recommended placement."""
        return self.placements[self.best_index]

    def index(self, agent: str | None) -> int:
        """An agent's place among the placements; the recommended one for None."""
        agents = [placement.agent for placement in self.placements]
        if agent is not None and agent not in agents:
            raise InputError(f'the result has no agent "{agent}", only {", ".join(agents)}.')
        return self.best_index if agent is None else agents.index(agent)

    @cached_property
    def settings(self) -> Settings:
        """The settings of the run."""
        return validated(Settings, self.summary.settings)

    @cached_property
    def scene(self) -> Scene:
        """The scene, from the saved arrays."""
        record, arrays = self.summary.scene, self.arrays
        geometry = arrays["scene_vertices_m"], arrays["scene_faces"], arrays["scene_face_material"]
        return Scene(record.name, *geometry, tuple(record.materials), record.crs)

    @cached_property
    def channel(self) -> Channel:
        """The channel for maps, made again without the files that it was made from."""
        antenna = self.settings.antenna
        saved = Antenna(
            antenna.pattern, antenna.rows * antenna.columns, self.arrays.get("antenna_dbi")
        )
        # PathSolver would take hours over a map.
        batched = self.settings.raytrace.model_copy(update={"solver": "batched", "diffuse": False})
        settings = self.settings.model_copy(update={"raytrace": batched})
        return build_channel(self.scene, settings, saved, self.summary.calibration)

    def stations(self, index: int) -> Stations:
        """A placement's stations, then the fixed ones."""
        return stations_of(self.placements[index].sites + self.summary.fixed)

    def service(self, gain: FloatArray) -> tuple[IntArray, FloatArray, FloatArray]:
        """Server, SINR and link rate at each of the points that (N, P) gains reach."""
        budget = LinkBudget.of(self.settings.radio)
        server, sinr = serve(
            gain.astype(float) * budget.snr_per_gain, self.settings.plan.interference
        )
        return server, sinr, budget.link_rate_mbps(sinr)

    def user_rates_mbps(self, agent: str | None = None) -> FloatArray:
        """(K,) link rates under an agent's placement."""
        return self.service(self.arrays[f"gain_{self.index(agent)}"])[2]

    def save(self, folder: str | Path, overwrite: bool = False) -> None:
        """Write `arrays.npz` and `result.json`, and a trained policy if there is one."""
        folder, written = Path(folder), {"arrays.npz", "result.json"}
        check_free(folder, overwrite)
        write_arrays(folder / "arrays.npz", self.arrays)
        write_text(
            folder / "result.json", self.summary.model_dump_json(indent=1, exclude_none=True) + "\n"
        )
        if self.policy:
            self.policy.save(folder / "policy.npz")
            written.add("policy.npz")
        remove_stale(folder, written)
        self.folder = folder

    @classmethod
    def load(cls, folder: str | Path) -> "Result":
        """Read a result from its folder."""
        folder = Path(folder).parent if Path(folder).name == "result.json" else Path(folder)
        path = folder / "result.json"
        summary = validated(Summary, read_versioned(path, FORMAT, "result"), path)
        return cls(summary, read_arrays(folder / "arrays.npz"), folder)

    def show(self, **options: Any) -> Any:
        """Open the 3D view, in a window or in Jupyter. Takes the options of `twin.view`."""
        return import_module("twin").view(self, **options)
