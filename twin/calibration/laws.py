"""The laws that are fitted to a survey's links: a formula, or the ray tracer's physics."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np
import shapely

from twin.calibration.clutter import Clutter, exposure
from twin.calibration.features import Features
from twin.calibration.measurements import Survey
from twin.channels.raytrace.channel import RaytraceChannel
from twin.errors import InputError
from twin.radio.antenna import Antenna
from twin.scenes.load import with_heights
from twin.scenes.probe import face_normals, is_upright
from twin.scenes.scene import Scene
from twin.settings import RaytraceSettings
from twin.units import FloatArray, IntArray, free_space_gain_at_1m, from_db, to_db

Values = Mapping[str, float]
Place = tuple[int, int]  # into a transmitter's `places_m`
_WALL_MATERIALS = ("concrete", "brick", "glass", "metal")
_PATHS_KEPT, _LEAST_OF_FREE_SPACE = 6, 1e-7
_HEIGHT = "default_height_m"


class Prior(NamedTuple):
    """A quantity's usual value, how far it strays from that, and its limits."""

    usual: float
    spread: float
    low: float = -np.inf
    high: float = np.inf


@dataclass(frozen=True, eq=False)
class View:
    """The links of one mast from one place, and what ray tracing has found on them."""

    links: Features
    traced_db: FloatArray | None = None  # over free space
    departures: FloatArray | None = None  # (n, paths, 3) of the strongest paths
    shares: FloatArray | None = None  # (n, paths) of the power


class Law(Protocol):
    """Gains between isotropic antennas."""

    @property
    def priors(self) -> dict[str, Prior]:
        """What is fitted."""

    def view(self, mast: int, place: Place) -> View:
        """A mast's links, in the survey's order."""

    def gains(self, mast: int, place: Place, values: Values) -> tuple[FloatArray, FloatArray]:
        """Their gains over those of free space: along paths, and along the straight line."""


@dataclass(eq=False)
class Formula:
    """An exponent of distance, and a loss in shadow."""

    survey: Survey
    scene: Scene
    _views: dict[tuple[int, Place], View] = field(default_factory=dict)

    @property
    def priors(self) -> dict[str, Prior]:
        """They only keep what the data cannot tell from running away."""
        level = {"constant": Prior(0, 100)} if self.survey.absolute else {}
        return level | {"exponent": Prior(2, 5), "shadow_db": Prior(0, 50)}

    def view(self, mast: int, place: Place) -> View:
        """See `Law`."""
        if (mast, place) not in self._views:
            rx_m = self.survey.rx_m[self.survey.links_of(mast)]
            tx_m = np.tile(self.survey.site_on(mast).places_m[place], (len(rx_m), 1))
            self._views[mast, place] = View(Features(self.scene, tx_m, rx_m))
        return self._views[mast, place]

    def gains(self, mast: int, place: Place, values: Values) -> tuple[FloatArray, FloatArray]:
        """See `Law`."""
        links = self.view(mast, place).links
        gain_db = (2 - values["exponent"]) * links.log_distance + values.get("constant", 0)
        return np.zeros(len(gain_db)), from_db(gain_db + values["shadow_db"] * links.shadowed)


class Quantity(NamedTuple):
    """A setting that is fitted as a number of steps from its usual value.

    A step is about the spread of published values. It multiplies by `times`, or adds `plus`.
    """

    times: float = 1
    plus: float = 0

    def after(self, usual: float, steps: float) -> float:
        """The setting so many steps away."""
        return float(usual * self.times**steps + self.plus * steps)


QUANTITIES = {
    "roughness_factor": Quantity(times=1.5),
    "conductivity_factor": Quantity(times=2),
    "foliage_factor": Quantity(times=1.6),
    "entry_extra_db": Quantity(plus=4.4),  # TR 38.901, table 7.4.3-2
    "interior_db_per_m": Quantity(times=2),
    _HEIGHT: Quantity(times=1.5),
}
SHELL_LOSSES = "entry_extra_db", "interior_db_per_m"
_STEPS = (-2.0, -1.0, 0.0, 1.0, 2.0)


class Tracer:
    """Traces the links of masts under changed physics, and remembers what it has traced."""

    def __init__(self, formula: Formula, tracing: RaytraceSettings) -> None:
        self.formula, self.scene, self.tracing = formula, formula.scene, tracing
        walls = is_upright(self.scene.triangles_m)
        areas = np.linalg.norm(face_normals(self.scene.triangles_m[walls]), axis=1)
        main = np.bincount(self.scene.face_material[walls], areas, 1).argmax()
        self.wall = self.scene.materials[main]
        read = self.scene.read_with
        self.guessed = [
            building
            for building in self.scene.buildings
            if read and building.is_height_guessed
            if not {building.identifier, building.name} & read.scene.heights_m.keys()
        ]
        self.usual = tracing.model_dump() | {_HEIGHT: read.scene.default_height_m if read else 0}
        self._channels: dict[object, RaytraceChannel] = {}
        self._views: dict[object, View] = {}
        self._exposures: dict[object, FloatArray] = {}
        self._changes: dict[tuple[int, str], FloatArray] = {}
        self._owners: dict[int, IntArray] = {}

    @cached_property
    def materials(self) -> list[str | None]:
        """What the main wall material may be, besides None for what it is."""
        found: list[str | None] = [None]
        for itu in _WALL_MATERIALS if self.wall.itu and not self.wall.layers else ():
            with suppress(InputError):  # not defined at this frequency
                found += [itu] if itu != self.wall.itu and self.channel(itu, {}) else []
        return found

    def settings(self, steps: Values) -> dict[str, float]:
        """The `[raytrace]` settings that differ after these steps."""
        own = {name: n for name, n in steps.items() if name in QUANTITIES and name != _HEIGHT and n}
        return {name: QUANTITIES[name].after(self.usual[name], n) for name, n in own.items()}

    def heights(self, steps: Values) -> tuple[float, dict[str, float]] | None:
        """The default height and single buildings' after these steps, if they differ."""
        shared, after = steps.get(_HEIGHT, 0), QUANTITIES[_HEIGHT].after
        own = {
            name.removeprefix("building "): n
            for name, n in steps.items()
            if name.startswith("building ")
        }
        each_m = {
            name: round(after(self.usual[_HEIGHT], np.clip(shared + n, -2, 2)), 1)
            for name, n in own.items()
        }
        return (round(after(self.usual[_HEIGHT], shared), 1), each_m) if shared or own else None

    def channel(self, material: str | None, steps: Values) -> RaytraceChannel:
        """The tracer with that wall material, after these steps. Only the latest are kept."""
        if (key := (material, *steps.items())) not in self._channels:
            heights = self.heights(steps)
            scene = with_heights(self.scene, *heights) if heights else self.scene
            scene = scene.with_materials({self.wall.name: material}) if material else scene
            tracing = self.tracing.model_copy(update=self.settings(steps))
            self._channels = dict([*self._channels.items()][-4:])
            self._channels[key] = RaytraceChannel(
                scene, self.formula.survey.frequency_hz, Antenna(), tracing
            )
        return self._channels[key]

    def view(self, mast: int, place: Place, material: str | None, steps: Values) -> View:
        """A mast's links and their gains."""
        if (key := (mast, place, material, *steps.items())) not in self._views:
            links = self.formula.view(mast, place).links
            gain = self.channel(material, steps).gain(links.tx_m[:1], links.rx_m)[0]
            at_1m = free_space_gain_at_1m(self.formula.survey.frequency_hz)
            ratio = gain * from_db(2 * links.log_distance) / at_1m
            self._views[key] = View(links, to_db(ratio + _LEAST_OF_FREE_SPACE))
        return self._views[key]

    def with_paths(self, mast: int, place: Place, material: str | None, steps: Values) -> View:
        """The same with where each link's strongest paths leave the mast."""
        if (view := self.view(mast, place, material, steps)).shares is None:
            tx_m, rx_m = view.links.tx_m, view.links.rx_m
            paths = self.channel(material, steps).paths(tx_m[:1], rx_m)
            order = np.lexsort((-paths.gain, paths.receiver))
            link = paths.receiver[order]
            rank = np.arange(len(link)) - np.searchsorted(link, link)
            kept = order[rank < _PATHS_KEPT]
            at = (link[rank < _PATHS_KEPT], rank[rank < _PATHS_KEPT])
            departures = np.repeat((rx_m - tx_m)[:, None], _PATHS_KEPT, axis=1)
            gain = np.full(departures.shape[:2], 1e-40)
            departures[at] = paths.points_m[kept, 1] - paths.points_m[kept, 0]
            gain[at] = paths.gain[kept]
            view = replace(view, departures=departures, shares=gain / gain.sum(1, keepdims=True))
            self._views[mast, place, material, *steps.items()] = view
        return view

    def exposure(self, mast: int, place: Place, material: str | None, steps: Values) -> FloatArray:
        """Each link's `exposure` to what clutter scatters."""
        if (key := (mast, place, repr(heights := self.heights(steps)))) not in self._exposures:
            links = self.formula.view(mast, place).links
            scene = self.channel(material, steps).scene if heights else self.scene
            self._exposures[key] = exposure(scene.probe, links.tx_m[:1], links.rx_m)[0]
        return self._exposures[key]

    def changes_db(self, mast: int, place: Place, material: str | None, name: str) -> FloatArray:
        """(steps, n) how a mast's links change with one quantity, or (1, n) zeros if hardly.

        It only guides a fit, so it is traced once, from the first place that is asked for.
        """

        def traced_db(steps: float) -> FloatArray:
            found = self.view(mast, place, material, {name: steps} if steps else {}).traced_db
            assert found is not None
            return found

        if (mast, name) not in self._changes:
            is_felt = (np.abs(traced_db(_STEPS[-1]) - traced_db(0)) > 1).sum() >= 5
            tried = _STEPS if is_felt else [0]
            self._changes[mast, name] = np.array([*map(traced_db, tried)]) - traced_db(0)
        return self._changes[mast, name]

    def owners(self, mast: int) -> IntArray:
        """For each link, the building of unknown height that it crosses last, or comes nearest."""
        if mast not in self._owners:
            links = self.formula.view(mast, (0, 0)).links
            lines = shapely.linestrings(np.stack([links.tx_m[:, :2], links.rx_m[:, :2]], axis=1))
            outlines = np.array([building.outline for building in self.guessed])[:, None]
            end_m = shapely.distance(shapely.centroid(outlines), shapely.points(links.rx_m[:, :2]))
            self._owners[mast] = (shapely.distance(outlines, lines) + 1e-3 * end_m).argmin(axis=0)
        return self._owners[mast]


@dataclass(eq=False)
class Traced:
    """The tracer's gains and the clutter. It is exact at `steps`.

    For the `free` quantities, the change from there is interpolated between traces in which each
    was changed alone. A link's change with height is put down to one building.
    """

    tracer: Tracer
    material: str | None = None
    along_paths: bool = False  # whether views are to have them
    steps: Values = field(default_factory=dict)
    free: dict[str, Prior] = field(default_factory=dict)

    @property
    def priors(self) -> dict[str, Prior]:
        """No clutter, and the literature's physics."""
        level = {"constant": Prior(0, 5)} if self.tracer.formula.survey.absolute else {}
        clutter = {"clutter_db_per_m": Prior(0, 0.03, 0, 1), "clutter_scatter": Prior(0, 0.1, 0, 1)}
        return level | clutter | self.free

    def freed(self, places: Sequence[Place], but: Collection[str]) -> "Traced":
        """With every quantity free that changes some of the masts' links by 1 dB, `but` some."""
        free, step = dict[str, Prior](), Prior(0, 1, _STEPS[0], _STEPS[-1])
        but = {*but, *[_HEIGHT] * (not self.tracer.guessed)}
        for name in (name for name in QUANTITIES if name not in but):
            for mast, place in enumerate(places):
                change_db = self.tracer.changes_db(mast, place, self.material, name)[-1]
                free |= {name: step} if change_db.any() else {}
                if name == _HEIGHT:
                    felt = np.bincount(self.tracer.owners(mast), np.abs(change_db) > 1)
                    named = (self._buildings[n] for n in np.flatnonzero(felt >= 10))
                    free |= dict.fromkeys(filter(None, named), step)
        return replace(self, free=free)

    @cached_property
    def _buildings(self) -> list[str]:
        names = (building.identifier or building.name for building in self.tracer.guessed)
        return [name and f"building {name}" for name in names]

    def _changes_db(self, mast: int, place: Place, values: Values) -> FloatArray | float:
        total_db: FloatArray | float = 0.0
        for name in filter(self.free.__contains__, QUANTITIES):
            if len(table_db := self.tracer.changes_db(mast, place, self.material, name)) == 1:
                continue
            at, links = values.get(name, 0) - _STEPS[0], np.arange(table_db.shape[1])
            if name == _HEIGHT:
                own = np.array([values.get(building, 0) for building in self._buildings])
                at = (at + own)[self.tracer.owners(mast)]
            at = np.clip(at, 0, len(_STEPS) - 1.000001)
            below = np.floor(at).astype(int)
            low_db, high_db = table_db[below, links], table_db[below + 1, links]
            total_db = total_db + low_db + (high_db - low_db) * (at - below)
        return total_db

    def view(self, mast: int, place: Place) -> View:
        """See `Law`."""
        trace = self.tracer.with_paths if self.along_paths else self.tracer.view
        return trace(mast, place, self.material, self.steps)

    def gains(self, mast: int, place: Place, values: Values) -> tuple[FloatArray, FloatArray]:
        """See `Law`."""
        view, clutter = self.view(mast, place), clutter_of(values)
        assert view.traced_db is not None
        change_db = self._changes_db(mast, place, values) - self._changes_db(
            mast, place, self.steps
        )
        passed = clutter.passed(from_db(view.links.log_distance))
        exposed = self.tracer.exposure(mast, place, self.material, self.steps)
        return passed * from_db(
            view.traced_db + change_db
        ), passed * clutter.clutter_scatter * exposed


def clutter_of(values: Values) -> Clutter:
    """The clutter among fitted values."""
    return Clutter(values.get("constant", 0), values["clutter_db_per_m"], values["clutter_scatter"])
