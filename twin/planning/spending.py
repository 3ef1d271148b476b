"""Local search among plans of any size that the funds allow."""

import time
from collections.abc import Sequence

import numpy as np

from twin.planning.problem import Problem
from twin.planning.search import best_of, swapped

_GAIN = 1e-6  # the least share of the score that counts as more


def grown(
    problem: Problem, start: Sequence[int] = (), enough: float = np.inf, barred: Sequence[int] = ()
) -> list[int]:
    """Add the station at the site that gives most for its cost, until none adds anything.

    With no station at all, one is added even for nothing, which shows how near it comes.
    """
    plan, score = [*start], problem.score(start)
    while len(plan) < problem.sites and score < enough:
        scores = problem.scores_adding(plan).copy()
        scores[[*barred]] = -np.inf
        rows = np.flatnonzero(scores > score + _GAIN * abs(score))
        if len(rows):
            bundle, value, cost = problem.tariff.bundles(rows, scores[rows] - score, plan)
            worth = (value / np.maximum(cost, 1e-30))[bundle]
            scores[np.setdiff1d(np.arange(len(scores)), rows[worth >= worth.max()])] = -np.inf
        elif plan or len(problem.fixed_gain):
            break
        candidate, score = best_of(problem, plan, scores)
        if not np.isfinite(score):
            break
        plan.append(candidate)
    return plan


def pruned(problem: Problem, plan: Sequence[int], enough: float | None = None) -> list[int]:
    """Less the sites and stations that its score can do without, or that `enough` can."""
    plan, score = [*plan], problem.score(plan)
    least = score - 2e-7 * abs(score) if enough is None else enough
    for group in [*_sites(problem, plan), *([candidate] for candidate in plan)]:
        rest = [candidate for candidate in plan if candidate not in group]
        if (rest or len(problem.fixed_gain)) and problem.score(rest) >= least:
            plan = rest
    return plan


def _sites(problem: Problem, plan: Sequence[int]) -> list[list[int]]:
    """The stations at each place, the dearest place first."""
    tariff, by_place = problem.tariff, dict[int, list[int]]()
    for candidate in sorted(plan, key=lambda candidate: -tariff.cost[candidate]):
        by_place.setdefault(tariff.place[candidate], []).append(candidate)
    return [*by_place.values()]


def improved(
    problem: Problem, plan: Sequence[int], deadline: float, enough: float = np.inf
) -> list[int]:
    """Move stations, and spend the cost of each site elsewhere, until nothing gains."""
    plan, before = grown(problem, plan), -np.inf
    while before < (score := problem.score(plan)) < enough and time.monotonic() < deadline:
        before, plan = score, grown(problem, pruned(problem, swapped(problem, plan, deadline)))
        for site in _sites(problem, plan):
            if (score := problem.score(plan)) >= enough or time.monotonic() > deadline:
                break
            trial = grown(problem, [c for c in plan if c not in site], barred=site)
            plan = trial if problem.score(trial) > score + _GAIN * abs(score) else plan
    return plan
