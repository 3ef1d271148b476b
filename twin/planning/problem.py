"""The placement problem over a gain table."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from twin.arrays import dot
from twin.demand.users import Users
from twin.errors import InputError
from twin.mounts.candidates import Candidates
from twin.planning.objectives import Objective
from twin.planning.tariff import SAME_COST, Tariff
from twin.radio.budget import LinkBudget
from twin.radio.reception import Reception
from twin.settings import Box
from twin.table.table import HeldTable, MeteredTable, Table
from twin.units import BoolArray, FloatArray, IntArray

CHUNK_LINKS = 1 << 17  # fits the processor's cache
_REDRAWS = 32
_RANDOM_PLANS, _RANDOM_LINKS = 2000, 20_000_000


@dataclass(frozen=True, eq=False)
class Problem:
    """Choose `sites` of C candidates, beside the fixed stations, to maximise the objective.

    A plan is a list of candidate indices. `len(problem)` is C, and K counts the users of all drops.

    Attributes:
        candidates: Their `stations`, `facing` (C, 3), `cost` (C,) and DDPG `partitions`.
        users: Their `positions_m` (K, 3) and `weights` (drops, users).
        area_m: The xmin, ymin, xmax and ymax within which the users are.
        table: The (C, K) linear gains.
        fixed_m: (F, 3) positions of the stations that exist already.
        fixed_gain: (F, K) their linear gains.
        objective: What is maximised.
        sites: The number of new stations.
        interference: Whether stations share a channel.
        separation_m: The least distance between any two stations.
        time_limit_s: How long the exact search may take.
        sectors: How many stations share one site's cost.
        funds: The most that a plan may cost.
        at_most: Whether a plan may have fewer than `sites` stations. For an agent it may not.
        evaluations: The most positions whose gains an agent may ask for; None for all. `score`,
            `scores_of` and `snr` ask for their own, and `scores_adding` and `single_scores` for
            all. `table.tried` (C,) and `table.evaluations_left` say where an agent stands.

    Examples:
        >>> problem = twin.make_problem("guc", sites=2, objective="coverage")
        >>> len(problem), problem.table.shape
        (190, (190, 60))
        >>> first = int(problem.single_scores.argmax())
        >>> second = int(problem.scores_adding([first]).argmax())
        >>> problem.score([first, second]) > problem.random_score
        True
    """

    candidates: Candidates
    users: Users
    area_m: Box
    table: Table
    fixed_m: FloatArray
    fixed_gain: FloatArray
    objective: Objective
    sites: int
    interference: bool
    separation_m: float
    time_limit_s: float
    sectors: int = 1
    funds: float = np.inf
    at_most: bool = False
    evaluations: int | None = None

    def __len__(self) -> int:
        return len(self.table)

    @property
    def positions_m(self) -> FloatArray:
        """(C, 3) positions of the candidates."""
        return self.candidates.stations.positions_m

    @property
    def budget(self) -> LinkBudget:
        """What turns a gain into an SNR, and an SINR into a rate."""
        return self.objective.budget

    @cached_property
    def tariff(self) -> Tariff:
        """What plans cost: `tariff.of(plan)`."""
        return Tariff(self.candidates.cost, self.candidates.place, self.sectors)

    @cached_property
    def purse(self) -> tuple[Tariff, float]:
        """What limits the size of a plan, as costs and the most of them: money, or a count."""
        if not self.at_most:
            return Tariff.by_count(len(self)), self.sites
        most = min(self.funds, self.sites * self.tariff.cost.max())
        return self.tariff, self.tariff.floor(most) * (1 + SAME_COST)

    @property
    def interferes(self) -> bool:
        """Whether one station can lower the score that the others give."""
        shared = self.interference and self.objective.kind.servers == 1
        return shared and self.sites + len(self.fixed_gain) > 1

    def to_snr(self, gain: FloatArray) -> FloatArray:
        """Linear signal-to-noise ratios of linear gains, in the precision of the table."""
        return gain.astype(np.float32, copy=False) * np.float32(self.budget.snr_per_gain)

    def snr(self, candidates: IntArray | Sequence[int]) -> FloatArray:
        """(..., K) linear SNRs that the users get from candidates with (...) indices."""
        return self.to_snr(self.table.rows(np.asarray(candidates, dtype=int)))

    def snr_chunks(self) -> Iterator[FloatArray]:
        """All candidates' SNRs, a few rows at a time."""
        rows = max(1, CHUNK_LINKS // self.table.shape[1])
        whole = self.table.in_memory
        for block in (gain for _, gain in self.table.blocks()) if whole is None else [whole]:
            for first in range(0, len(block), rows):
                yield self.to_snr(block[first : first + rows])

    def reception(self, snr: FloatArray) -> Reception:
        """What users hear from the fixed stations and from stations with (N, ..., K) SNRs."""
        kind, users = self.objective.kind, self.fixed_gain.shape[1]
        reception = Reception.silence(
            self.budget, users, self.interferes, kind.servers > 1, bool(kind.of_service)
        )
        for station in (*self.to_snr(self.fixed_gain), *snr):
            reception = reception.plus(station)
        return reception

    def score_snr(self, snr: FloatArray) -> FloatArray:
        """Scores (...) of plans whose stations have (N, ..., K) SNRs."""
        return self.objective.of(self.reception(snr))

    def score(self, sites: Sequence[int]) -> float:
        """The score of stations at these candidates, together with the fixed ones."""
        return float(self.score_snr(self.snr(sites)))

    def scores_adding(self, placed: Sequence[int]) -> FloatArray:
        """(C,) score with each candidate beside those placed; minus infinity where it cannot go."""
        return self._scores_beside(placed) if len(placed) else self.single_scores

    def _scores_beside(self, placed: Sequence[int]) -> FloatArray:
        heard = self.reception(self.snr(placed))
        scores = [self.objective.of(heard.plus(snr)) for snr in self.snr_chunks()]
        return np.where(self.allowed(placed), np.concatenate(scores), -np.inf)

    def scores_of(self, candidates: IntArray, placed: Sequence[int] = ()) -> FloatArray:
        """(N,) as `scores_adding`, for some candidates alone. They have to be `allowed`."""
        return self.objective.of(self.reception(self.snr(placed)).plus(self.snr(candidates)))

    def among(self, indices: Sequence[float], gain: FloatArray) -> "Problem":
        """The problem with only these whole or fractional candidates, and their (N, K) gains."""
        return replace(self, candidates=self.candidates.pick(indices), table=HeldTable(gain))

    def metered(self, limit: int | None, agent: str) -> "Problem":
        """The problem for one agent, whose table counts its evaluations and refuses too many."""
        table = MeteredTable(self.table, self.candidates.place, limit, agent)
        return replace(self, table=table, evaluations=limit)

    def too_close(self, first_m: FloatArray, second_m: FloatArray) -> BoolArray:
        """Whether stations at (..., 3) positions break the least separation. Sectors do not."""
        offset = first_m - second_m
        apart_m2 = dot(offset, offset)
        return (apart_m2 < self.separation_m**2 - 1e-9) & ((apart_m2 > 0) | (self.sectors == 1))

    def allowed(self, placed: Sequence[int]) -> BoolArray:
        """(C,) candidates that are free, affordable, and far enough from other stations."""
        positions_m, allowed = self.positions_m, np.ones(len(self), dtype=bool)
        if self.separation_m:
            taken_m = np.vstack([positions_m[list(placed)], self.fixed_m])
            allowed = self.too_close(positions_m[:, None], taken_m).sum(axis=1) == 0
        allowed[list(placed)] = False
        if self.funds < np.inf:
            extra = self.tariff.extra(placed)
            if not self.at_most and len(
                rest := np.sort(extra[allowed])[: self.sites - len(placed)]
            ):
                extra = rest[:-1].sum() + np.maximum(extra, rest[-1])  # to finish the plan
            allowed &= self.affords(self.tariff.of(placed) + extra)
        return allowed

    def affords(self, cost: FloatArray | float) -> BoolArray:
        """Whether a cost is within the funds."""
        return np.less_equal(cost, self.funds * (1 + SAME_COST))

    def fault(self, sites: Sequence[float]) -> str | None:
        """Why stations at these whole or fractional indices are no plan; None if they are one."""
        if len(sites) != self.sites or not all(0 <= site <= len(self) - 1 for site in sites):
            return f"it takes {self.sites} candidate indices from 0 to {len(self) - 1}"
        stations = self.candidates.at(sites)
        if len(np.unique(np.hstack([stations.positions_m, stations.aim_deg]), axis=0)) < len(sites):
            return "two of its stations are the same"
        all_m = np.vstack([stations.positions_m, self.fixed_m])
        if np.triu(self.too_close(stations.positions_m[:, None], all_m), 1).any():
            return f"its stations break plan.separation_m = {self.separation_m:g}"
        if not self.affords(cost := self.tariff.of(sites)):
            return f"it costs {cost:g}, and may cost {self.funds:g}"
        return None

    def no_room(self) -> InputError:
        """The message for stations that do not fit."""
        more = ", or raise --evaluations" * bool(self.evaluations)
        return InputError(
            f"no way was found to fit {self.sites} stations on {len(self)} candidates "
            f"{self.separation_m:g} m apart. Lower --sites or plan.separation_m{more}."
        )

    def random_plans(self, count: int, rng: np.random.Generator) -> IntArray:
        """Up to (count, sites) plans, each station drawn evenly from where it is allowed."""
        free = np.flatnonzero(self.allowed([]))
        positions_m = self.positions_m
        plans = np.empty((count, 0), dtype=int)
        cost, cheapest = self.tariff.cost, np.sort(self.tariff.cost[free])
        for to_come in reversed(range(self.sites)):
            added, clashing = np.empty(len(plans), dtype=int), np.arange(len(plans))
            for _ in range(_REDRAWS):
                added[clashing] = trial = rng.choice(free, len(clashing))
                placed = plans[clashing]
                close = self.too_close(positions_m[trial, None], positions_m[placed])
                spent = cost[placed].sum(axis=1) + cost[trial] + cheapest[:to_come].sum()
                clashes = (close | (placed == trial[:, None])).any(axis=1) | ~self.affords(spent)
                if not len(clashing := clashing[clashes]):
                    break
            plans = np.delete(np.column_stack([plans, added]), clashing, axis=0)
        return plans

    def best_random_plan(self, count: int, rng: np.random.Generator) -> list[int]:
        """The best of `count` random plans."""
        if not len(plans := self.random_plans(count, rng)):
            plans = np.argsort(self.tariff.cost, kind="stable")[None, : self.sites]
            if self.fault(plans[0].tolist()):
                raise self.no_room()
        return plans[self.score_plans(plans).argmax()].tolist()

    def score_plans(self, plans: IntArray) -> FloatArray:
        """(P,) scores of (P, sites) plans."""
        parts = np.array_split(plans, 1 + len(plans) * self.table.shape[1] // CHUNK_LINKS)
        return np.concatenate([self.score_snr(self.snr(part.T)) for part in parts if len(part)])

    @cached_property
    def single_scores(self) -> FloatArray:
        """(C,) score of each candidate as the only new station."""
        return self._scores_beside([])

    @cached_property
    def random_score(self) -> float:
        """The mean score of a plan picked at random: exact for one station, else sampled."""
        if not self.sites:
            return np.nan
        if self.sites == 1:
            return float(self.single_scores[np.isfinite(self.single_scores)].mean())
        count = np.clip(_RANDOM_LINKS // (self.sites * self.table.shape[1]), 20, _RANDOM_PLANS)
        plans = self.random_plans(int(count), np.random.default_rng(0))
        return float(self.score_plans(plans).mean()) if len(plans) else np.nan


def attained(score: float, best: float, random: float) -> float | None:
    """1 for the optimum and 0 for a random pick; None where that is unknown or just as good."""
    span = best - random
    return (score - random) / span if span > 1e-9 * max(abs(best), 1e-300) else None
