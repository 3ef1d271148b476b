"""Validation: two channels on the same candidates and users."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from twin.agents.exhaustive import find_optimum
from twin.agents.problem import Problem, attained
from twin.calibration import validation as v
from twin.channels.base import SceneChannel
from twin.channels.calibrated import Features, every_link
from twin.channels.contract import Channel
from twin.channels.raytrace.channel import RaytraceChannel
from twin.files import write_arrays, write_text
from twin.scenario.configure import portable
from twin.settings import Settings
from twin.study.folder import remove_stale
from twin.study.study import Request, Study
from twin.units import FloatArray, IntArray

_MAX_LINKS_COMPARED = 2_000_000
_FADING_SITES, _FADING_USERS = 16, 200


def evenly(count: int, most: int) -> IntArray:
    """Up to `most` indices, spread over `count`."""
    return np.linspace(0, count - 1, min(count, max(most, 1))).round().astype(int)


def pair_of_studies(
    scenario: str | Path | Settings,
    options: dict[str, Any],
    model: str | Channel,
    reference: str | Channel,
    cache: bool,
    client: Any,
) -> tuple[Study, Study]:
    """The model's study and the reference's, on one scene. A calibration is the model's."""
    if isinstance(reference, SceneChannel):
        options = {"scene": reference.scene, "frequency_hz": reference.frequency_hz, **options}
    tried, trusted = (Request.of(scenario, options | {"channel": c}) for c in (model, reference))
    first = tried.start(cache, client)
    uncalibrated = trusted.settings.model_copy(update={"calibration": None})
    return first, Request(uncalibrated, first.scenario.scene, trusted.channel).start(cache, client)


def decide(model: Problem, reference: Problem) -> v.Decision:
    """Place by each channel, and score both placements on the reference."""
    chosen, optimum = find_optimum(model).sites, find_optimum(reference)
    positions_m, score = reference.scenario.candidates.stations.positions_m, reference.score(chosen)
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
        """The findings."""
        scenario, channel = self.model.scenario, self.reference.channel
        errors = v.errors_by_state(
            self.model_gain.ravel(), self.reference_gain.ravel(), self.links.shadowed == 0
        )
        fading = None
        if isinstance(channel, RaytraceChannel):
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

    def save(self, folder: Path) -> None:
        """Write `validation.json`, and the links in `arrays.npz`."""
        places = {
            "candidates_m": self.candidates_m,
            "users_m": self.model.scenario.users.positions_m,
        }
        write_arrays(
            folder / "arrays.npz",
            places | {"model_gain": self.model_gain, "reference_gain": self.reference_gain},
        )
        write_text(folder / "validation.json", self.validation.model_dump_json(indent=1) + "\n")
        remove_stale(folder, {"arrays.npz", "validation.json"})


def compare(model: Study, reference: Study) -> Comparison:
    """Trace both tables. On a very large one, errors are taken over evenly spread candidates."""
    scenario, problems = model.scenario, (model.problem(), reference.problem())
    users_m = scenario.users.positions_m
    rows = evenly(len(scenario.candidates), _MAX_LINKS_COMPARED // len(users_m))
    candidates_m = scenario.candidates.stations.positions_m[rows]
    tried, trusted = (np.array([problem.table.row(row) for row in rows]) for problem in problems)
    links = every_link(scenario.scene, candidates_m, users_m)
    return Comparison(model, reference, decide(*problems), candidates_m, links, tried, trusted)
