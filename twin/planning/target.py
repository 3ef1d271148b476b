"""The cheapest plan that covers a share of the users, and the best that a budget buys."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from twin.errors import InputError
from twin.planning.bounds import ideal_snr, within_reach
from twin.planning.optimum import Optimum, find_optimum
from twin.planning.problem import Problem
from twin.planning.spending import grown, pruned
from twin.planning.tariff import SAME_COST
from twin.records import Record

_MOST_STATIONS = 100
_SLACK = 1e-6
_CURVE_POINTS, _CHECKS = 12, 4
_TIME_LIMITS = 3  # that the search for the least cost may take in all
# Cost, the best score found, and an upper bound unless only some candidates were traced.
Curve = list[tuple[int | float, float, float | None]]
Obstacle = Literal["reach", "uplink", "budget", "interference", "stations", "unseen points"]


class Target(Record):
    """The search for the cheapest plan that covers a share of the users."""

    percent: float
    reached: bool  # for an area, on points that the search never saw as well
    proved_fewest: bool  # no plan over the candidates meets it for less
    reachable: float  # the share that some candidate could cover
    out_of_reach: list[int]  # rows of `users_m` that none could
    curve: Curve
    least_cost: float | None = None  # no plan over the candidates meets it for less than this
    downlink_reachable: float | None = None  # as `reachable`, if the uplink did not count
    obstacle: Obstacle | None = None  # what keeps it from being reached


class Budget(Record):
    """The search for the best plan that costs no more than `limit`."""

    limit: float
    curve: Curve


def of_any_size(problem: Problem, funds: float | None) -> Problem:
    """The problem in which the funds or a target decide how many stations there are."""
    sites = problem.sites if problem.sites > 1 else _MOST_STATIONS
    return replace(problem, sites=sites, funds=funds or np.inf, at_most=True)


@dataclass
class _Trials:
    """The best plans for several amounts of money."""

    problem: Problem  # with the most that may be spent
    found: dict[float, Optimum] = field(default_factory=dict)

    @classmethod
    def of(cls, problem: Problem, funds: float | None) -> "_Trials":
        problem = of_any_size(problem, funds)
        if not len(problem.fixed_gain) and not problem.allowed([]).any():
            cheapest = problem.tariff.cost.min()
            raise InputError(
                f"the budget of {funds:g} buys no site: the cheapest costs {cheapest:g}."
            )
        return cls(problem)

    def best(
        self, funds: float, near: Sequence[int], enough: float | None = None, quick: bool = False
    ) -> Optimum:
        """The best plan within `funds`, searched from as much of a plan as they pay for."""
        limit_s = self.problem.time_limit_s / (16 if quick else 1)
        problem, start = replace(self.problem, funds=funds, time_limit_s=limit_s), [*near]
        place = problem.tariff.place
        while not problem.affords(problem.tariff.of(start)):
            rests = ([c for c in start if place[c] != gone] for gone in {*place[start]})
            start = max(rests, key=problem.score)
        self.found[funds] = find_optimum(problem, enough, start, enough is None and not quick)
        return self.found[funds]

    def curve(self, plan: Sequence[int], most: float) -> Curve:
        """Up to `most`, where the best plan is known already."""
        tariff, best = self.problem.tariff, self.found[most]
        first = 0 if len(self.problem.fixed_gain) else tariff.cost.min()
        even = np.linspace(first, most, _CURVE_POINTS)
        levels = {tariff.floor(level) for level in even} | {tariff.of(plan)}
        levels = {level for level in levels if level < most * (1 - _SLACK)}
        for level in sorted(levels - self.found.keys(), reverse=True):
            plan = self.best(level, plan, quick=True).sites
        known = [(tariff.of(one.sites), one.score) for one in self.found.values()]
        points: Curve = [
            (
                level,
                max(score for cost, score in known if cost <= level * (1 + SAME_COST)),
                min(one.bound for funds, one in self.found.items() if funds >= level),
            )
            for level in sorted(levels)
        ]
        points.append((most, best.score, best.bound))
        return [
            (int(cost) if cost % 1 == 0 else cost, score, bound) for cost, score, bound in points
        ]

    def cheapest(self, plan: list[int], share: float, floor: float) -> list[int]:
        """Lower the cost of a plan that has `share`, down to `floor`, by trials with less money."""
        problem, tariff = self.problem, self.problem.tariff
        deadline, bisect = time.monotonic() + _TIME_LIMITS * problem.time_limit_s, False
        while time.monotonic() < deadline:
            plan = pruned(problem, plan, share)
            if (less := tariff.of(plan) - tariff.step) < floor - tariff.step / 2:
                break
            # The plan at hand is often the cheapest already, so every other trial asks just that.
            funds = max(min(tariff.floor((floor + less) / 2), less), 0) if bisect else max(less, 0)
            trial, bisect = self.best(float(f"{funds:.12g}"), plan, share), not bisect
            if trial.score >= share:
                plan = trial.sites
            else:
                floor = funds + tariff.step
        return pruned(problem, plan, share)

    def for_agents(self, optimum: Optimum, funds: float) -> Problem:
        """The problem of placing as many stations for as much. Agents are not told of sectors."""
        funds = np.inf if self.problem.tariff.is_shared else funds
        return replace(self.problem, sites=len(optimum.sites), funds=funds, at_most=False)


def best_for_budget(problem: Problem, limit: float) -> tuple[Problem, Optimum, Budget]:
    """The best plan that costs no more, and the problem that agents are then given."""
    trials = _Trials.of(problem, limit)
    optimum = trials.best(limit, [])
    budget = Budget(limit=limit, curve=trials.curve(optimum.sites, limit))
    return trials.for_agents(optimum, limit), optimum, budget


def least_cost(
    problem: Problem,
    percent: float,
    limit: float | None = None,
    check: Callable[[Sequence[int]], float] | None = None,
) -> tuple[Problem, Optimum, Target]:
    """The cheapest plan that meets a target. If none does, a cheap one that comes nearest.

    Args:
        problem: With a binary objective.
        percent: The share of the users to cover.
        limit: The most that may be spent.
        check: Where the users sample an area: a plan's score on other points. It has to meet the
            target too, or else more is asked of the search.
    """
    trials, share = _Trials.of(problem, limit), percent / 100 - _SLACK
    problem, tariff, objective = trials.problem, trials.problem.tariff, problem.objective
    # Twice the standard error of a random sample, which an even one stays well within.
    doubt = 2 * np.sqrt(max(share * (1 - share), 1e-4) / problem.table.shape[1]) if check else 0
    in_reach = within_reach(problem, objective.kind.servers)
    reachable = objective.share_of(in_reach)

    plan, asked, floor, reached = list[int](), share, 0.0, False
    for _ in range(_CHECKS):
        goal = min(asked, reachable - _SLACK)
        if problem.score(plan := grown(problem, plan, goal)) < goal:
            plan = trials.best(problem.funds, plan, goal).sites
        if (score := problem.score(plan)) < share:
            goal = score - _SLACK - doubt / 2
        plan = trials.cheapest(plan, min(goal, score), floor)
        if not plan and not len(problem.fixed_gain):  # no one is in reach
            plan = grown(problem)
        optimum = trials.best(tariff.of(plan), plan, None if plan else share)
        plan, checked = optimum.sites, check(optimum.sites) if check else optimum.score
        if (reached := min(optimum.score, checked) >= share) or score < asked:
            break
        asked, floor = optimum.score + share - checked + _SLACK, tariff.of(plan)
    cost = tariff.of(plan)
    trials.found[cost] = optimum
    if check and reached and cost:  # whether less would do, beyond the sample's doubt
        trials.best(max(cost - tariff.step, 0), plan, share - doubt, quick=True)
    curve = trials.curve(plan, cost)

    too_little = [funds for funds, one in trials.found.items() if one.bound < share - doubt]
    least = max(too_little) + tariff.step if too_little else 0.0
    downlink = objective.share_of(
        ideal_snr(problem, objective.kind.servers) >= objective.threshold_sinr
    )
    target = Target(
        percent=percent,
        reached=reached,
        proved_fewest=reached and least >= cost - tariff.step / 2,
        reachable=reachable,
        out_of_reach=np.flatnonzero(~in_reach).tolist(),
        curve=curve,
        least_cost=float(f"{min(least, cost):.12g}") if reached else None,
        downlink_reachable=downlink,
        obstacle=None if reached else _obstacle(problem, share, downlink, reachable, score),
    )
    return trials.for_agents(optimum, cost), optimum, target


def _obstacle(
    problem: Problem, share: float, downlink: float, reachable: float, found: float
) -> Obstacle:
    """The first limit without which the target could be met."""

    def is_met(changed: Problem) -> bool:
        return changed.score(grown(changed, enough=share)) >= share

    if reachable < share:
        return "reach" if downlink < share else "uplink"
    if found >= share:
        return "unseen points"
    unlimited = replace(problem, funds=np.inf)
    if problem.funds < np.inf and is_met(unlimited):
        return "budget"
    if problem.interferes and is_met(replace(unlimited, interference=False)):
        return "interference"
    return "stations"
