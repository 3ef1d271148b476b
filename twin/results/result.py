"""A run's result in memory. It neither traces nor writes."""

import uuid
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import shapely

from twin.agents.policy import Policy
from twin.demand.users import Users
from twin.errors import InputError
from twin.planning.objectives import OBJECTIVES
from twin.radio.budget import LinkBudget
from twin.radio.reception import Service
from twin.radio.stations import Stations
from twin.results.maps import Maps
from twin.results.records import Placement, Summary
from twin.scenes.scene import Scene
from twin.settings import Box, Settings, validated
from twin.units import FloatArray, IntArray


def _lock(record: object) -> None:
    """Make the arrays of a frozen dataclass read-only, through views of its own."""
    for name in (each.name for each in fields(record)):  # type: ignore[arg-type]
        if isinstance(array := getattr(record, name), np.ndarray):
            object.__setattr__(record, name, np.broadcast_to(array, array.shape))


@dataclass(frozen=True, eq=False)
class ScoredCandidates:
    """The C candidates of a run.

    Attributes:
        positions_m: (C, 3) positions.
        aim_deg: (C, 2) bearings clockwise from +y, and downward tilts.
        facing: (C, 3) unit vectors out of their mounts.
        mount: (C,) the number of each one's mount, from 1.
        scores: (C,) the score of each as the only new station; minus infinity where none may go.
        kind: (C,) the kind of each one's mount. It and `swaps` are None in a result of format 1.
        swaps: (C, 5) for the recommended plan with one station moved there: that station from 0,
            the score, the mean and the least link rate in Mbit/s, and the share that is covered.
            It is the best of the three nearest stations to move. NaN where none may go.
    """

    positions_m: FloatArray
    aim_deg: FloatArray
    facing: FloatArray
    mount: IntArray
    scores: FloatArray
    kind: np.ndarray | None = None
    swaps: FloatArray | None = None

    def __post_init__(self) -> None:
        _lock(self)


@dataclass(frozen=True, eq=False)
class Trace:
    """The arrays of one placement.

    Attributes:
        gain: (N, K) linear gains to the users: from its stations, then from the existing ones.
        curves: Its learning curves by label, each (n, 2) of step and mean reward.
    """

    gain: FloatArray
    curves: Mapping[str, FloatArray]

    def __post_init__(self) -> None:
        _lock(self)


@dataclass(frozen=True, eq=False, repr=False)
class RunResult:
    """A run's answers, with all that it takes to draw them.

    Attributes:
        summary: The content of `result.json`.
        scene: The scene as it was read.
        candidates: Every candidate, with its score.
        users: The users that were scored: `positions_m` (K, 3) and `weights` (drops, users).
        traces: For each placement, its gains and learning curves.
        antenna_dbi: (2, 360) the cuts of the antenna's pattern file, if it has one.
        maps: Coverage maps, if the run was drawn.
        policy: The trained policy, if that agent ran.
        run_id: What ties the run's files together.
        folder: Where it was last saved or loaded from.
    """

    summary: Summary
    scene: Scene
    candidates: ScoredCandidates
    users: Users
    traces: tuple[Trace, ...]
    antenna_dbi: FloatArray | None = None
    maps: Maps | None = None
    policy: Policy | None = None
    run_id: str = field(default_factory=lambda: uuid.uuid4().hex)
    folder: Path | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "users", users := replace(self.users))
        _lock(users)

    def __repr__(self) -> str:
        best = self.best
        return f"<Result on {self.scene.name}: {best.agent} scores {best.score:.6g}>"

    @property
    def placements(self) -> list[Placement]:
        """Each agent's answer, in the order in which they were named."""
        return [*self.summary.placements]

    @property
    def best(self) -> Placement:
        """The recommended placement."""
        return self.placements[self.summary.recommended]

    def index(self, agent: str | None = None) -> int:
        """An agent's place among `placements` and `traces`; the recommended one's for None."""
        agents = [placement.agent for placement in self.placements]
        if agent is not None and agent not in agents:
            raise InputError(f'the result has no agent "{agent}", only {", ".join(agents)}.')
        return self.summary.recommended if agent is None else agents.index(agent)

    @cached_property
    def settings(self) -> Settings:
        """The settings of the run."""
        return validated(Settings, self.summary.settings)

    @property
    def candidate_noun(self) -> str:
        """What to call one of `candidates`, which are only those that were traced."""
        return "traced candidate" if self.summary.optimality.untraced else "candidate"

    @property
    def goal(self) -> str:
        """The objective's name in a sentence."""
        return OBJECTIVES[self.settings.plan.objective].named(self.users.sampled)

    @cached_property
    def frame_m(self) -> Box:
        """What a picture holds: the area's xmin, ymin, xmax and ymax, or indoors its rooms'."""
        rooms = shapely.union_all([one.room.outline for one in self.summary.rooms or ()])
        box: Box = ((rooms & self.summary.area).buffer(0.5) or self.summary.area).bounds
        return box

    @cached_property
    def link_budget(self) -> LinkBudget:
        """What turned the run's gains into rates."""
        return LinkBudget(self.settings.radio, self.summary.leak_db)

    def stations(self, index: int) -> Stations:
        """A placement's N stations and then the existing ones, as channels take them.

        Args:
            index: The placement's place in `placements`.

        Returns:
            Their `positions_m` (N, 3), and `aim_deg` (N, 2) with bearings from +y.
        """
        sites = self.placements[index].sites + self.summary.fixed
        aims = [
            (s.azimuth_deg if s.grid_azimuth_deg is None else s.grid_azimuth_deg, s.tilt_deg)
            for s in sites
        ]
        return Stations(np.array([site.position_m for site in sites]), np.array(aims))

    def service(self, gain: FloatArray) -> Service:
        """What P points get under the run's link budget.

        Args:
            gain: (N, P) linear gains from N stations.

        Returns:
            Each point's `server`, linear `sinr` and `link_rate_mbps`, all (P,).
        """
        return Service.of(gain, self.link_budget, self.settings.plan.interference)

    def user_rates_mbps(self, agent: str | None = None) -> FloatArray:
        """(K,) link rates under an agent's placement, or under the recommended one for None."""
        return self.service(self.traces[self.index(agent)].gain).link_rate_mbps
