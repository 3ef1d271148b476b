"""Validation: two channels on the same candidates and users."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from twin.arrays import evenly
from twin.calibration import validation as v
from twin.calibration.features import Features, every_link
from twin.channels.contract import Channel, OnScene, WithPaths, station_gain
from twin.files import write_arrays, write_text
from twin.folders import Folder
from twin.planning.optimum import find_optimum
from twin.planning.problem import Problem, attained
from twin.progress import log
from twin.radio.stations import Stations
from twin.results.maps import Cells
from twin.settings.sources import portable
from twin.study.cells import ground_cells
from twin.study.request import Request, ScenarioLike
from twin.study.study import Study
from twin.units import FloatArray

_MAX_LINKS_COMPARED, _MAP_CELLS = 2_000_000, 6000
_FADING_SITES, _FADING_USERS = 16, 200


def pair_of_requests(
    scenario: ScenarioLike,
    options: Mapping[str, Any],
    model: str | Channel,
    reference: str | Channel,
) -> tuple[Request, Request]:
    """The model's request and the reference's. A calibration is the model's.

    A channel that is passed as an object gives its scene, frequency and antenna to the other.
    """
    for channel in (model, reference):
        if isinstance(channel, OnScene):
            made = Request.of(scenario, {**options, "channel": channel}, calibrate=False).settings
            shared = {"frequency_hz": made.radio.frequency_hz, "antenna": made.antenna}
            options = {**shared, **options, "scene": channel.scene}
    tried = Request.of(scenario, {**options, "channel": model}, beside=reference)
    return tried, Request.of(
        scenario, {**options, "channel": reference}, calibrate=False, beside=model
    )


def pair_of_studies(
    tried: Request, trusted: Request, cache: bool, client: Any, mapped: bool = False
) -> tuple[Study, Study]:
    """The model's study and the reference's, on one scene."""
    first = Study.of(tried, cache, client, mapped)
    for note in (*first.scenario.scene.description, *first.scenario.notes):
        log.info(note)
    return first, Study.of(replace(trusted, scene=first.scenario.scene), cache, client)


def decide(model: Problem, reference: Problem) -> v.Decision:
    """Place by each channel, and score both placements on the reference."""
    chosen, optimum = find_optimum(model).sites, find_optimum(reference)
    positions_m, score = reference.positions_m, reference.score(chosen)
    apart_m = np.linalg.norm(positions_m[chosen, None] - positions_m[optimum.sites], axis=2)
    allowed, best = reference.allowed([]), max(optimum.score, score)
    return v.Decision(
        model_sites_m=positions_m[chosen].tolist(),
        reference_sites_m=positions_m[optimum.sites].tolist(),
        distance_m=apart_m.min(axis=1).mean(),
        rank_correlation=v.rank_correlation(
            model.single_scores[allowed], reference.single_scores[allowed]
        ),
        best_score=best,
        regret=best - score,
        attained=attained(score, best, reference.random_score),
    )


@dataclass(frozen=True, eq=False)
class Comparison:
    """Two studies, their decision, and their gains on the links that are compared."""

    model: Study
    reference: Study
    decision: v.Decision
    candidates_m: FloatArray
    links: Features
    model_gain: FloatArray  # (C, K)
    reference_gain: FloatArray

    @cached_property
    def validation(self) -> v.Validation:
        """The errors, the decision and the verdict, as they are saved."""
        scenario, channel = self.model.scenario, self.reference.channel
        errors = v.errors_by_state(
            self.model_gain.ravel(), self.reference_gain.ravel(), self.links.shadowed == 0
        )
        fading = None
        if isinstance(channel, WithPaths):
            stations = scenario.candidates.stations[evenly(len(scenario.candidates), _FADING_SITES)]
            users_m = scenario.users.positions_m[:_FADING_USERS]
            paths = channel.paths(stations.positions_m, users_m, stations.aim_deg)
            fading = v.Fading.of(paths, (len(stations), len(users_m)))
        name = ("calibrated " if self.model.calibration else "") + scenario.settings.channel
        return v.Validation(
            model=name,
            reference=self.reference.scenario.settings.channel,
            verdict=v.verdict(name, self.decision, errors["all"]),
            regret=self.decision.regret,
            bias_db=errors["all"].bias_db,
            rmse_db=errors["all"].rmse_db,
            decision=self.decision,
            errors=errors,
            fading=fading,
            settings=portable(scenario.settings),
        )

    def error_map(self) -> tuple[Stations, Cells, FloatArray]:
        """The reference's best site, cells on the ground, and the model's error there in dB."""
        scenario = self.reference.scenario
        cells = ground_cells(scenario.scene, scenario.settings, scenario.area, _MAP_CELLS)
        problem, site_m = self.reference.problem(), self.decision.reference_sites_m[0]
        aims = np.flatnonzero((problem.positions_m == site_m).all(axis=1))
        station = problem.candidates.stations[aims[[problem.single_scores[aims].argmax()]]]
        points_m = cells.points_m[cells.traced]
        gains = (
            station_gain(s.channel, station, points_m)[0] for s in (self.model, self.reference)
        )
        errors_db = np.full(len(cells.layer), np.nan)
        errors_db[cells.traced] = v.error_db(*gains)
        return station, cells, errors_db

    def save(self, folder: Folder) -> None:
        """Write `validation.json`, and the links in `arrays.npz`."""
        places = {
            "candidates_m": self.candidates_m,
            "users_m": self.model.scenario.users.positions_m,
        }
        gains = {"model_gain": self.model_gain, "reference_gain": self.reference_gain}
        with folder.writing(["arrays.npz", "report.html", "validation.json"]) as stage:
            write_arrays(stage / "arrays.npz", places | gains)
            write_text(stage / "validation.json", self.validation.model_dump_json(indent=1) + "\n")


def compare(model: Study, reference: Study) -> Comparison:
    """Trace both tables. On a very large one, errors are taken over evenly spread candidates."""
    scenario, problems = model.scenario, (model.problem(), reference.problem())
    users_m = scenario.users.positions_m
    rows = evenly(len(scenario.candidates), _MAX_LINKS_COMPARED // len(users_m))
    candidates_m = scenario.candidates.stations.positions_m[rows]
    tried, trusted = (np.array([problem.table.row(row) for row in rows]) for problem in problems)
    links = every_link(scenario.scene, candidates_m, users_m)
    return Comparison(model, reference, decide(*problems), candidates_m, links, tried, trusted)
