"""The records in `result.json`."""

from collections.abc import Callable
from typing import Any, Self

import shapely
from pydantic import Field, model_serializer

from twin.calibration.file import Calibration
from twin.planning.target import Budget, Target
from twin.records import Record
from twin.scenes.landmarks import Room
from twin.scenes.materials import Material
from twin.settings import Box

FORMAT = 2


class Site(Record):
    """A station. Bearings run clockwise from true north, or from +y in a scene that is on no map.

    Attributes:
        position_m: Its x, y and z.
        azimuth_deg: The bearing of its antenna.
        tilt_deg: The antenna's downward tilt.
        mount: The kind of place that it is on; None for an existing station.
        name: That of its building, pole or listed site, where there is one.
        storey: In a plan for indoors, its storey, from 0.
        room: The name of the room that it is in.
        cost: What it adds to the plan's cost: 0 for a further sector of a site.
        description: That place in words.
        wall: The number of its wall, from 1.
        facing_deg: The bearing in which the wall faces.
        along_m: Its distance from the wall's left end, for someone who faces the wall.
        height_m: Its height above the local ground, or above its room's floor.
        latitude: In degrees, in a georeferenced scene.
        longitude: Likewise.
        grid_azimuth_deg: There, the antenna's bearing from +y, which is what channels take.
    """

    position_m: tuple[float, float, float]
    azimuth_deg: float
    tilt_deg: float
    mount: str | None = None
    name: str | None = None
    storey: int | None = None
    room: str | None = None
    cost: float | None = None
    description: str | None = None
    wall: int | None = None
    facing_deg: float | None = None
    along_m: float | None = None
    height_m: float | None = None
    latitude: float | None = None
    longitude: float | None = None
    grid_azimuth_deg: float | None = None


def azimuths(grid_deg: float, north_deg: float | None) -> dict[str, float]:
    """A site's azimuth fields, from its bearing and true north's, both clockwise from +y."""
    if north_deg is None:
        return {"azimuth_deg": grid_deg}
    return {"azimuth_deg": round(grid_deg - north_deg, 4) % 360, "grid_azimuth_deg": grid_deg}


class Metrics(Record):
    """What users get, averaged over drops.

    Attributes:
        min_mbps: The lowest link rate, which gives a user the whole band.
        mean_mbps: The weighted mean link rate.
        max_mbps: The highest link rate.
        jain: Jain's fairness index of the link rates, up to 1.
        coverage: The weighted share of users at `plan.threshold_mbps` or more.
        min_throughput_mbps: The lowest rate once capped, and shared among a station's users. None
            for an area, whose points are not users.
        mean_throughput_mbps: The weighted mean of those rates.
        checked_coverage: `coverage` among points that the search never saw; None for listed users.
        checked_score: The score among those points.
        median_sinr_db: The weighted median SINR; None where half the users have no signal.
        served_mbps: The traffic that is served, where users have a demand.
    """

    min_mbps: float
    mean_mbps: float
    max_mbps: float
    jain: float
    coverage: float
    min_throughput_mbps: float | None = None
    mean_throughput_mbps: float | None = None
    checked_coverage: float | None = None
    checked_score: float | None = None
    median_sinr_db: float | None = None
    served_mbps: float | None = None


class Scored(Record):
    """A set of stations, traced where they stand.

    Attributes:
        sites: The new stations.
        score: The objective's score, in Mbit/s or as a share of the users.
        attained: 1 for the best known plan and 0 for a random one; None where that is undefined.
        gap: How far the score is below the upper bound, as a share of that bound. It and
            `attained` are None where only some candidates were traced, and for a plan that costs
            more than the budget, or than the cheapest that was found for the target.
        metrics: What users get.
        cost: The cost of the new sites.
    """

    sites: list[Site]
    score: float
    attained: float | None
    gap: float | None
    metrics: Metrics
    cost: float

    @model_serializer(mode="wrap")
    def _with_null(self, dump: Callable[[Self], dict[str, Any]], info: Any) -> dict[str, Any]:
        fields = dump(self)
        return fields if info.include else fields | {"attained": self.attained, "gap": self.gap}


class Placement(Scored):
    """An agent's answer, once it is scored.

    Attributes:
        agent: The agent's name.
        method: How it found its sites.
        seconds: Its working time, summed over its processes.
        evaluations: The distinct positions that it tried; None in a result of format 1.
        best_visited: For a learner, the best plan that it met in training.
        details: Whatever else the agent reported.
    """

    agent: str
    method: str
    seconds: float
    evaluations: int | None = None
    best_visited: Scored | None = None
    details: dict[str, Any] = Field(default_factory=dict)


class Optimality(Record):
    """The best score known, a bound on any plan over the candidates, and a random plan's score."""

    best_score: float
    bound: float | None = None
    proved: bool
    method: str
    hit_time_limit: bool
    random_score: float | None = None
    untraced: int | None = None  # candidates that were never traced, and so leave no bound


class Context(Record):
    """What the recommended plan has to be read beside."""

    reachable: float  # the share of users that some candidate or existing station could cover
    existing_score: float | None = None  # of the existing stations alone
    fewer_sites: int | None = None  # a smaller number of new stations that scores more
    fewer_score: float | None = None
    # For an array: the median SINR of the users in reach, by the link budget and with every beam
    # of this plan simulated.
    modelled_sinr_db: float | None = None
    simulated_sinr_db: float | None = None


class Trial(Record):
    """Scores under one changed assumption: the recommendation's, then each alternative's."""

    change: str
    scores: list[float]


class Robustness(Record):
    """How the recommendation and the best distinct alternatives hold up."""

    alternatives: list[Scored]
    trials: list[Trial]


class Measurement(Record):
    """A link that is worth measuring, and how far an error there moves one plan against another."""

    station_m: tuple[float, float, float]
    user_m: tuple[float, float, float]
    latitude: float | None = None  # of the user
    longitude: float | None = None
    swing: float  # in the score's unit, for an error of one standard deviation


class NextSurvey(Record):
    """The plan that most often beats the recommendation under the model's error, and the test."""

    instead_of_m: tuple[float, float, float]  # the station that the rival moves
    rival_m: tuple[float, float, float]
    rival_wins: float  # the share of the draws
    error_db: float
    measurements: list[Measurement]


class RoomRecord(Record):
    """A room of a plan for indoors."""

    name: str
    storey: int
    storey_name: str
    floor_z_m: float
    outline_wkt: str
    area_m2: float
    coverage: float | None = None  # of its demand under the recommended plan; None if it has none

    @property
    def room(self) -> Room:
        """The room as a scene has it."""
        return Room(self.name, self.storey_name, self.floor_z_m, shapely.from_wkt(self.outline_wkt))


class SceneRecord(Record):
    """The scene, less its arrays."""

    name: str
    crs: str | None = None
    triangles: int
    materials: list[Material]  # as read
    substitutions: list[Material]  # as traced, where that differs
    ground: tuple[int, ...] | None = None  # the materials that are known to be the ground
    interiors: str | None = None  # what the file's format says of its buildings


class Summary(Record):
    """The content of `result.json`."""

    format: int = FORMAT
    settings: dict[str, Any]
    versions: dict[str, str]
    scene: SceneRecord
    area_m: Box
    area_wkt: str | None = None  # the area within that box, unless it is all of it
    spacing_m: float
    notes: list[str]
    optimality: Optimality
    placements: list[Placement]
    recommended: int  # into `placements`
    fixed: list[Site] = Field(default_factory=list)
    rooms: list[RoomRecord] | None = None
    context: Context | None = None
    target: Target | None = None
    budget: Budget | None = None
    leak_db: float = 0.0  # of the link budget
    robustness: Robustness | None = None
    calibration: Calibration | None = None
    unmeasured: list[str] | None = None  # how the plan leaves what the calibration has seen
    next_survey: NextSurvey | None = None

    @property
    def area(self) -> shapely.Geometry:
        """The polygon that users and maps keep to."""
        return shapely.from_wkt(self.area_wkt) if self.area_wkt else shapely.box(*self.area_m)
