"""Judging answers: each is traced where it stands, and set beside the optimum."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import shapely

from twin.arrays import quantile, sums
from twin.demand.users import Users
from twin.planning.bounds import within_reach
from twin.planning.optimum import Optimum
from twin.planning.problem import Problem, attained
from twin.planning.tariff import SAME_COST
from twin.radio.reception import Service, jain_index, served_mbps
from twin.radio.stations import Stations
from twin.results.records import Context, Metrics, Optimality, RoomRecord, Scored, Site, azimuths
from twin.scenes import geo
from twin.study.scenario import Scenario
from twin.study.study import Study
from twin.units import FloatArray, to_db

_ON_A_BUILDING_M = 1.0


def describe_sites(
    stations: Stations, scenario: Scenario, own: Callable[[int, float], dict[str, Any]]
) -> list[Site]:
    """Stations as they are saved. `own` gives the fields of each, from its place and true north."""
    scene, points_m = scenario.scene, stations.positions_m
    sites, crs = [], scene.crs
    heights_m = points_m[:, 2] - scene.probe.ground_z(points_m[:, :2])
    outlines = [building.outline for building in scene.buildings]
    for n, north_deg in enumerate(geo.north_deg(points_m, crs).tolist()):
        site = {"position_m": points_m[n].tolist(), "tilt_deg": stations.aim_deg[n, 1]}
        site |= azimuths(stations.aim_deg[n, 0], north_deg if crs else None)
        if crs:
            site["longitude"], site["latitude"] = geo.to_lon_lat(points_m[[n]], crs)[0]
        if np.isfinite(heights_m[n]):
            site["height_m"] = round(heights_m[n], 3)
        inside = _room_of(scenario, points_m[n]) if scenario.settings.indoor else {}
        site |= inside | own(n, north_deg)
        apart_m = shapely.distance(outlines, shapely.Point(points_m[n, :2]))
        if not site["name"] and apart_m.min(initial=np.inf) < _ON_A_BUILDING_M:
            building = scene.buildings[apart_m.argmin()]
            site["name"] = building.name or building.identifier or None
        sites.append(Site(**site))
    return sites


def _room_of(scenario: Scenario, point_m: FloatArray) -> dict[str, Any]:
    scene, interior = scenario.scene, scenario.scene.interior
    if scene.probe.is_outdoor(point_m[None])[0] or (n := interior.room_at(point_m[None])[0]) < 0:
        return {}
    room = interior.rooms[n]
    height_m = round(point_m[2] - room.floor_z_m, 3)
    return {"storey": interior.storey[n], "room": room.name, "height_m": height_m}


def room_records(study: Study, problem: Problem, indices: Sequence[float]) -> list[RoomRecord]:
    """Every room, with its coverage on the points that the search never saw if there are any."""
    scenario, interior = study.scenario, study.scenario.scene.interior
    users = scenario.unseen or scenario.users
    stations = problem.candidates.at(indices) + scenario.fixed
    gain = (
        study.unseen_gain(stations) if scenario.unseen else study.gain(stations, users.positions_m)
    )
    _, sinr, rate = Service.of(gain, problem.budget, problem.interference)
    is_covered = (sinr >= problem.objective.threshold_sinr) & (rate > 0)
    room, weights = interior.room_at(users.positions_m) + 1, users.weights.ravel()
    covered, total = (
        sums(room, w, len(interior.rooms) + 1)[1:] for w in (weights * is_covered, weights)
    )
    return [
        RoomRecord(
            name=one.name,
            storey=interior.storey[n],
            storey_name=one.storey_name,
            floor_z_m=one.floor_z_m,
            outline_wkt=shapely.to_wkt(one.outline, 4),
            area_m2=round(one.outline.area, 2),
            coverage=covered[n] / total[n] if total[n] else None,
        )
        for n, one in enumerate(interior.rooms)
    ]


def metrics(problem: Problem, gain: FloatArray) -> Metrics:
    """What users get from stations with (N, K) gains, averaged over drops."""
    budget, users, by_drop = problem.budget, problem.users, []
    service = Service.of(gain, budget, problem.interference)
    parts = (part.reshape(users.weights.shape) for part in service)
    for drop, (server, sinr, rate, weight) in enumerate(zip(*parts, users.weights, strict=True)):
        is_covered = (sinr >= problem.objective.threshold_sinr) & (rate > 0)
        found = {
            "min_mbps": rate.min(),
            "mean_mbps": np.average(rate, weights=weight),
            "max_mbps": rate.max(),
            "jain": jain_index(rate, weight),
            "coverage": np.average(is_covered, weights=weight),
        }
        if not users.sampled:
            throughput = budget.throughput_mbps(rate, server)
            found["min_throughput_mbps"] = throughput.min()
            found["mean_throughput_mbps"] = np.average(throughput, weights=weight)
        if users.demand_mbps is not None:
            found["served_mbps"] = served_mbps(rate, server, users.demand_mbps[drop]).sum()
        by_drop.append(found)
    median = quantile(service.sinr, users.weights.ravel())
    means = {name: np.mean([drop[name] for drop in by_drop]) for name in by_drop[0]}
    return Metrics(**means, median_sinr_db=float(to_db(median)) if median else None)


def rescored(study: Study, problem: Problem, users: Users, gain: FloatArray) -> tuple[float, float]:
    """The score and the coverage of other users, given their (N, K) gains from every station."""
    objective = study.objective(users)
    heard = replace(problem, fixed_gain=gain[:0], sites=len(gain))
    reception = heard.reception(heard.to_snr(gain))
    other = replace(problem, users=users, objective=objective)
    return float(objective.of(reception)), metrics(other, gain).coverage


def checked(study: Study, problem: Problem, indices: Sequence[float]) -> tuple[float, float] | None:
    """`rescored` on the points that no search saw, with the plan's stations traced to them."""
    scenario = study.scenario
    if scenario.unseen is None or scenario.settings.raytrace.solver == "sionna":  # too slow
        return None
    stations = problem.candidates.at(indices) + scenario.fixed
    return rescored(study, problem, scenario.unseen, study.unseen_gain(stations))


@dataclass(frozen=True)
class Judge:
    """Scores on the users that count, which are the held-out ones if there are any."""

    study: Study
    problem: Problem
    optimum: Optimum
    untraced: int | None = None  # without a full table, how many candidates `problem` lacks
    funds: float = np.inf  # the most that the optimum and its bound may cost

    @property
    def optimality(self) -> Optimality:
        """The best score and its bound, as they are saved."""
        optimum = self.optimum
        if self.untraced is not None:
            return Optimality(
                best_score=optimum.score,
                proved=False,
                method="only some candidates were traced",
                hit_time_limit=optimum.hit_time_limit,
                untraced=self.untraced,
            )
        random = self.problem.random_score
        return Optimality(
            best_score=optimum.score,
            bound=optimum.bound,
            proved=optimum.proved,
            method=optimum.method,
            hit_time_limit=optimum.hit_time_limit,
            random_score=None if np.isnan(random) else random,
        )

    def is_too_dear(self, cost: float) -> bool:
        """Whether a plan costs more than `funds`, so that the bound says nothing of it."""
        return cost > self.funds * (1 + SAME_COST)

    def stations(self, indices: Sequence[float]) -> Stations:
        """The stations at whole or fractional candidate indices."""
        return self.problem.candidates.at(indices)

    def gain(self, indices: Sequence[float]) -> FloatArray:
        """(N, K) direct traces."""
        return self.study.rows(self.problem, indices)

    def judge(self, indices: Sequence[float]) -> Scored:
        """The score, and how near it is to the best."""
        problem, gain, bound = self.problem, self.gain(indices), self.optimum.bound
        score = float(problem.score_snr(problem.to_snr(gain)))
        costs = problem.tariff.each(indices)
        found = metrics(problem, np.vstack([gain, problem.fixed_gain]))
        if unseen := checked(self.study, problem, indices):
            found = found.model_copy(
                update={"checked_score": unseen[0], "checked_coverage": unseen[1]}
            )

        def own(n: int, north_deg: float) -> dict[str, Any]:
            return problem.candidates.describe(indices[n], north_deg) | {"cost": costs[n]}

        cost = problem.tariff.of(indices)
        compares = self.untraced is None and not self.is_too_dear(cost)
        return Scored(
            sites=describe_sites(self.stations(indices), self.study.scenario, own),
            score=score,
            attained=attained(score, self.optimum.score, problem.random_score)
            if compares
            else None,
            gap=(bound - score) / (abs(bound) or 1) if compares else None,
            metrics=found,
            cost=cost,
        )

    def context(
        self, best: Scored, plan: Sequence[float], fewer: Iterable[Sequence[int]]
    ) -> Context:
        """What the existing stations give alone, and whether one of `fewer` beats `best`."""
        problem, found = self.problem, dict[str, Any]()
        if len(problem.fixed_gain):
            found["existing_score"] = problem.score([])
        score, sites = max(
            (
                (problem.score(plan), -len(plan))
                for plan in fewer
                if problem.tariff.of(plan) <= best.cost
            ),
            default=(-np.inf, 0),
        )
        if score > best.score + 1e-5 * abs(best.score):
            found |= {"fewer_sites": -sites, "fewer_score": score}
        scenario = self.study.scenario
        if scenario.antenna.elements > 1:
            beams = self.study.simulate(plan)
            if beams.weights.any():
                found["simulated_sinr_db"] = beams.median_db(None, problem.interference)
                found["modelled_sinr_db"] = beams.median_db(
                    problem.budget.leak_db, problem.interference
                )
        return Context(reachable=problem.objective.share_of(within_reach(problem, 1)), **found)
