"""Choosing the few candidates that are worth tracing in full.

A sketch is a cheap table that lacks some kinds of path. What it lacks at a candidate is taken from
the nearest ones that have been traced. Plans on that estimate show which to trace next.
"""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from twin.arrays import evenly, nearness
from twin.planning.problem import Problem
from twin.planning.search import greedy, swapped
from twin.planning.spending import grown
from twin.radio.antenna import direction_of
from twin.table.table import HeldTable
from twin.units import BoolArray, FloatArray, IntArray

Sketch = Callable[[FloatArray], FloatArray]  # from (K, 3) users to (C, K) gains
_SHARE, _FEWEST, _FOR_A_STATION = 0.1, 12, 3
_SPREAD_SHARE, _ROUNDS, _WIDE_ROUNDS = 0.2, 6, 3
_RESTARTS, _RESTART_LINKS = 8, 20_000_000
_MOST_POINTS, _NEIGHBOURS, _TURN_M = 1200, 3, 10.0


def screened(problem: Problem, sketch: Sketch, enough: float = np.inf) -> IntArray:
    """The candidates at a tenth of the positions, or at `problem.evaluations`, traced on the way.

    With `problem.at_most`, plans grow while the funds last or until they score `enough`.
    """
    place, free = problem.candidates.place, problem.allowed([])
    places = len(np.unique(place[free]))
    points: IntArray = np.arange(problem.table.shape[1])
    rough = problem
    if problem.users.sampled:
        users = problem.users.pick(points := evenly(len(points), _MOST_POINTS))
        own = {"weights": users.weights, "demand_mbps": users.demand_mbps}
        rough = replace(
            problem,
            users=users,
            objective=replace(problem.objective, **own),  # type: ignore[arg-type]
            fixed_gain=problem.fixed_gain[:, points],
        )
    cheap = sketch(rough.users.positions_m).astype(np.float32, copy=False)
    plan = _plan(
        replace(rough, table=HeldTable(cheap)), [], enough, rng := np.random.default_rng(0)
    )
    most = problem.evaluations or max(round(_SHARE * places), _FEWEST, _FOR_A_STATION * len(plan))
    if most >= places:
        return np.flatnonzero(free)

    aim = direction_of(problem.candidates.stations.aim_deg)
    # The two sides of a wall, or two aims, are not neighbours.
    features = np.hstack([problem.positions_m, _TURN_M * aim, _TURN_M * problem.candidates.facing])
    spread = _spread(problem.positions_m, free, min(int(_SPREAD_SHARE * most), most - len(plan)))
    chosen = np.isin(place, place[[*plan[:most], *spread]]) & free
    for number in range(_ROUNDS):
        traced = np.flatnonzero(chosen)
        gain = _estimate(cheap, features, traced, problem.table.rows(traced)[:, points])
        plan = _plan(estimated := replace(rough, table=HeldTable(gain)), plan, enough, rng)
        left = most - len(np.unique(place[chosen]))
        count = -(-left // (_ROUNDS - number))
        picks = _promising(estimated, plan, free & ~chosen, count, number < _WIDE_ROUNDS, features)
        chosen |= np.isin(place, place[picks]) & free
    return np.flatnonzero(chosen)


def _plan(problem: Problem, start: list[int], enough: float, rng: np.random.Generator) -> list[int]:
    """The best of `start` and of some fresh starts, each improved by swaps."""
    if problem.at_most:
        return swapped(problem, grown(problem, start, enough), np.inf, 1)
    restarts = min(_RESTARTS, _RESTART_LINKS // (math.prod(problem.table.shape) * problem.sites))
    starts = problem.random_plans(restarts * (problem.sites > 1), rng).tolist()
    starts.insert(0, start or greedy(problem) or [])
    return max((swapped(problem, one, np.inf, 3) for one in starts), key=problem.score)


def _spread(points_m: FloatArray, free: BoolArray, count: int) -> list[int]:
    """Each is the free point farthest from those before it."""
    picks, apart_m = list[int](), np.where(free, np.inf, -1)
    for _ in range(count):
        picks.append(int(apart_m.argmax()))
        apart_m = np.minimum(apart_m, np.linalg.norm(points_m - points_m[picks[-1]], axis=1))
    return picks


def _estimate(
    cheap: FloatArray, features: FloatArray, traced: IntArray, gain: FloatArray
) -> FloatArray:
    """The sketch, plus a geometric mean of what it lacks at the nearest traced candidates."""
    lacking = np.log(np.maximum(gain - cheap[traced], 1e-20))
    ranks = [*range(1, min(_NEIGHBOURS, len(traced)) + 1)]
    apart_m, near = KDTree(features[traced]).query(features, ranks)
    weights = nearness(apart_m, 0.1)
    estimate = cheap + np.exp(sum(weights[:, [n]] * lacking[near[:, n]] for n in range(len(ranks))))
    estimate[traced] = gain
    return estimate


def _promising(
    problem: Problem,
    plan: list[int],
    open_: BoolArray,
    count: int,
    wide: bool,
    features: FloatArray,
) -> list[int]:
    """For each station in turn, the best open candidate in its place. If `wide`, no neighbours."""
    place, open_, picks = problem.candidates.place, open_.copy(), list[int]()
    # The plan's own stations come first, since it leans on their estimates.
    order = sorted(range(len(plan)), key=lambda n: not open_[plan[n]])[: max(count, 1)]
    others = [[*plan[:n], *plan[n + 1 :]] for n in order] or [[]]
    scores = [np.nan_to_num(problem.scores_adding(rest), neginf=-1e300) for rest in others]
    tree = KDTree(features[np.unique(place, return_index=True)[1]])
    for turn in range(count):
        if not open_.any():
            break
        picks.append(best := int(np.where(open_, scores[turn % len(scores)], -np.inf).argmax()))
        near = tree.query(features[best], _NEIGHBOURS)[1] if wide else []
        open_ &= ~np.isin(place, [place[best], *near])
    return picks
