"""How a recommendation holds when the assumptions behind it are off."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from twin.arrays import unit
from twin.channels.contract import Channel, WithMaterials, WithPaths, station_gain
from twin.demand.users import Users
from twin.errors import InputError
from twin.radio.stations import Stations
from twin.results.records import Robustness, Trial
from twin.scenes.probe import UP, is_upright
from twin.scenes.scene import Scene
from twin.study.scoring import Judge, rescored
from twin.units import FloatArray, from_db

_ALTERNATIVES, _DISTINCT_M = 3, 10.0
_DROPS, _DROP_STREAM = 20, 2
_MOUNTING_ERROR_M = 0.5
_BODY_LOSS_DB = 20.0
_WALL_MATERIALS = ("concrete", "brick", "marble")


def alternatives(judge: Judge, plan: Sequence[float]) -> list[list[float]]:
    """The best plans within the funds that move a station 10 m from each site proposed so far."""
    problem = replace(judge.problem, funds=judge.funds)
    positions_m = problem.positions_m
    indices = [round(site) for site in plan]
    scores = np.array(
        [problem.scores_adding(indices[:i] + indices[i + 1 :]) for i in range(len(plan))]
    )
    found, proposed = [], indices
    for _ in range(_ALTERNATIVES):
        distances_m = np.linalg.norm(positions_m[:, None] - positions_m[proposed], axis=2)
        scores[:, distances_m.min(axis=1) < _DISTINCT_M] = -np.inf
        if not np.isfinite(scores).any():
            break
        station, candidate = divmod(int(scores.argmax()), len(problem))
        found.append([*plan[:station], candidate, *plan[station + 1 :]])
        proposed = [candidate]
    return found


def assess(judge: Judge, plan: Sequence[float]) -> Robustness:
    """Score the plan and its alternatives under each change."""
    others = alternatives(judge, plan)
    by_plan = [dict(_trials(judge, sites)) for sites in (plan, *others)]
    trials = [
        Trial(change=change, scores=[one[change] for one in by_plan]) for change in by_plan[0]
    ]
    return Robustness(alternatives=[judge.judge(sites) for sites in others], trials=trials)


def _trials(judge: Judge, plan: Sequence[float]) -> Iterator[tuple[str, float]]:
    study, problem, users_m = judge.study, judge.problem, judge.problem.users.positions_m
    scenario, channel = study.scenario, study.channel
    stations = judge.stations(plan) + scenario.fixed
    gain = np.vstack([judge.gain(plan), problem.fixed_gain])

    def score(gain: FloatArray, users: Users = judge.problem.users) -> float:
        return rescored(study, problem, users, gain)[0]

    yield "as planned", score(gain)

    if scenario.surface and (unseen := scenario.unseen):
        yield (
            "points that the search never saw",
            score(study.unseen_gain(stations), unseen),
        )
    else:
        kind, by_drop = _other_drops(judge, stations, gain)
        scores = [score(*drop) for drop in by_drop]
        yield f"{_DROPS} {kind}: median", float(np.median(scores))
        yield f"{_DROPS} {kind}: worst", min(scores)

    moved = [
        score(np.vstack([station_gain(channel, s, users_m), problem.fixed_gain]))
        for s in _misplaced(judge, plan)
    ]
    yield f"mounted ±{_MOUNTING_ERROR_M:g} m off: worst", min(moved)

    strongest = gain
    if isinstance(channel, WithPaths):
        strongest = channel.paths(stations.positions_m, users_m, stations.aim_deg).strongest(
            gain.shape
        )
    if isinstance(channel, WithMaterials):
        for itu, other in _with_other_walls(channel, scenario.scene):
            yield f"walls of {itu}", score(station_gain(other, stations, users_m))
    # A person stands in each user's strongest path. Other stations' paths are left as they are.
    is_server = np.arange(len(gain))[:, None] == gain.argmax(axis=0)
    lost = np.minimum(strongest, gain) * is_server * (1 - from_db(-_BODY_LOSS_DB))
    yield f"strongest path blocked ({_BODY_LOSS_DB:g} dB)", score(gain - lost)


def _other_drops(
    judge: Judge, stations: Stations, gain: FloatArray
) -> tuple[str, list[tuple[FloatArray, Users]]]:
    """Fresh drops, or for users from a file, resamples of them."""
    scenario, users, kind = judge.study.scenario, judge.problem.users, "resamples of the users"
    count = users.weights.shape[1]
    if scenario.settings.users.file:
        drops = np.random.default_rng(scenario.settings.seed).integers(count, size=(_DROPS, count))
    else:
        users, kind = scenario.draw(_DROP_STREAM, _DROPS), "other user drops"
        drops = np.arange(_DROPS * count).reshape(_DROPS, count)
        gain = station_gain(judge.study.channel, stations, users.positions_m)
    return kind, [(gain[:, drop], users.pick(drop)) for drop in drops]


def _misplaced(judge: Judge, plan: Sequence[float]) -> Iterator[Stations]:
    """The stations shifted along and across their mounts, each as far as nothing is in its way."""
    scenario, stations = judge.study.scenario, judge.stations(plan)
    facing = scenario.candidates.facing[[int(site) for site in plan]]
    level = unit(np.cross(UP, facing) + [1e-9, 0, 0])  # any way along a ceiling
    for along, up in ((1, 0), (-1, 0), (0, 1), (0, -1), (1, 1), (1, -1), (-1, 1), (-1, -1)):
        shift = along * level + up * np.cross(facing, level)
        size = np.hypot(along, up)
        room_m = scenario.scene.probe.cast(stations.positions_m, shift / size)[0] - 0.05
        shift *= np.clip(room_m / size, 0, _MOUNTING_ERROR_M)[:, None]
        yield Stations(stations.positions_m + shift, stations.aim_deg)


def _with_other_walls(channel: WithMaterials, scene: Scene) -> Iterator[tuple[str, Channel]]:
    """The channel with all masonry of one kind, for each kind that is defined at its frequency."""
    upright = np.unique(scene.face_material[is_upright(scene.triangles_m)])
    masonry = [
        m for m in (channel.materials[index] for index in upright) if m.itu in _WALL_MATERIALS
    ]
    for itu in _WALL_MATERIALS:
        if any(material.itu != itu for material in masonry):
            with suppress(InputError):
                yield itu, channel.with_materials({material.name: itu for material in masonry})
