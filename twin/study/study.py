"""A scenario with its channel: the start of every job."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from twin.arrays import evenly
from twin.calibration.channel import fitted_scene
from twin.calibration.file import Calibration
from twin.channels.contract import Channel, WithSketch
from twin.demand.users import Users
from twin.errors import InputError
from twin.planning.objectives import OBJECTIVES, Objective
from twin.planning.problem import Problem
from twin.planning.search import greedy, swapped
from twin.planning.spending import grown
from twin.radio.budget import LinkBudget
from twin.radio.stations import Stations
from twin.scenes.grids import grid_lines
from twin.scenes.load import read_scene
from twin.study.beams import Simulation
from twin.study.request import Request, channel_of
from twin.study.scenario import Scenario
from twin.table.gain_table import GainTable, OnDemandTable
from twin.units import FloatArray, to_db

_MOST_SIMULATED = 40


@dataclass(frozen=True, eq=False)
class Study:
    """Makes gain tables and problems, through the cache and on a cluster if there is one."""

    scenario: Scenario
    channel: Channel
    calibration: Calibration | None = None
    cache: bool = True
    client: Any = field(default=None, repr=False)
    on_demand: bool = False  # a candidate is traced only once it is asked about

    @classmethod
    def of(
        cls, request: Request, cache: bool = True, client: Any = None, mapped: bool = False
    ) -> "Study":
        """Load the scene, and make the channel. If it is to be `mapped`, check that it can be."""
        settings = request.settings
        calibration = Calibration.load(settings.calibration) if settings.calibration else None
        scene = request.scene or read_scene(settings)
        if calibration and scene.digest == calibration.scene_digest:
            scene = fitted_scene(scene, calibration.best_for(settings.channel))
        scenario = Scenario.of(settings, scene)
        if mapped:
            grid_lines(scenario.area_m, settings.map_cell_m)
        channel = request.channel or channel_of(
            scenario.scene, settings, scenario.antenna, calibration
        )
        return cls(scenario, channel, calibration, cache, client)

    def gain(self, stations: Stations, users_m: FloatArray, label: str | None = None) -> FloatArray:
        """(N, K) gains of a few stations."""
        if not len(stations):
            return np.empty((0, len(users_m)), dtype=np.float32)
        table = GainTable(self.channel, stations, users_m, self.cache, self.client, label)
        return np.vstack([block for _, block in table.blocks()])

    def sketch(self, users_m: FloatArray) -> FloatArray:
        """(C, K) cheap gains of the candidates, which are 0 if the channel has no sketch."""
        stations = self.scenario.candidates.stations
        if not isinstance(self.channel, WithSketch):
            return np.zeros((len(stations), len(users_m)), dtype=np.float32)
        budget = LinkBudget((settings := self.scenario.settings).radio)
        snr = max(budget.least_snr, min(budget.sinr_for(settings.plan.threshold_mbps), 1)) / 2.5
        sketch = self.channel.sketch(float(np.clip(to_db(snr / budget.snr_per_gain), -249, 0)))
        return replace(self, channel=sketch).gain(stations, users_m, "Sketch")

    def among(self, indices: Sequence[float]) -> "Study":
        """The study of only some whole or fractional candidates."""
        searched = self._searched.among(indices, self.rows(self._searched, indices))
        scenario = replace(self.scenario, candidates=searched.candidates)
        other = replace(self, scenario=scenario, on_demand=False)
        vars(other).update(_searched=searched, _unseen_rows=self._unseen_rows)
        return other

    @cached_property
    def _unseen_rows(self) -> dict[bytes, FloatArray]:
        return {}

    def unseen_gain(self, stations: Stations) -> FloatArray:
        """(N, K) gains to the scenario's `unseen` points. Each station is traced once."""
        assert self.scenario.unseen
        points_m, rows = self.scenario.unseen.positions_m, self._unseen_rows
        keys = [row.tobytes() for row in np.hstack([stations.positions_m, stations.aim_deg])]
        new = [n for n, key in enumerate(keys) if key not in rows]
        rows.update(zip((keys[n] for n in new), self.gain(stations[new], points_m), strict=True))
        return np.reshape([rows[key] for key in keys], (len(keys), len(points_m)))

    @cached_property
    def budget(self) -> LinkBudget:
        """The link budget. What an array's beams leak is simulated on quick plans.

        The first has no interference, and the second has what the first one leaks.
        """
        scenario, plan = self.scenario, self.scenario.settings.plan
        budget, is_costed = LinkBudget(scenario.settings.radio), plan.target_percent or plan.budget
        alone = plan.sites + len(scenario.fixed) == 1 and not is_costed
        if scenario.antenna.elements == 1 or alone or not plan.interference:
            return budget
        if self.on_demand:  # a few stations anywhere have to do
            sites = evenly(len(scenario.candidates), max(plan.sites, 4)).tolist()
            return replace(budget, leak_db=self.simulate(sites).leak_db())
        for interference in (False, True):
            objective = replace(self._searched.objective, budget=budget)
            rough = replace(self._searched, objective=objective, interference=interference)
            if is_costed:
                most = plan.sites if plan.sites > 1 else _MOST_SIMULATED
                rough = replace(rough, sites=most, funds=plan.budget or np.inf, at_most=True)
                sites = grown(rough, enough=(plan.target_percent or np.inf) / 100)
            else:
                sites = swapped(rough, greedy(rough) or [], np.inf)
            if len(sites) + len(scenario.fixed) > 1:
                budget = replace(budget, leak_db=self.simulate(sites).leak_db())
        return budget

    def with_leak(self, leak_db: float) -> "Study":
        """The same study, and the table that it has traced, under another allowance for beams."""
        other = replace(self)
        vars(other).update(_searched=self._searched, budget=replace(self.budget, leak_db=leak_db))
        vars(other).update(_unseen_rows=self._unseen_rows, _simulated=self._simulated)
        return other

    def simulate(self, sites: Sequence[float]) -> Simulation:
        """Steer the beams of a plan and of the existing stations at the scenario's users."""
        scenario, problem, key = self.scenario, self._searched, (*sites,)
        if key not in self._simulated:
            stations = scenario.candidates.at(sites) + scenario.fixed
            gain = np.vstack([self.rows(problem, sites), problem.fixed_gain])
            made_of = self.channel, scenario.antenna, LinkBudget(scenario.settings.radio)
            self._simulated[key] = Simulation.of(*made_of, stations, scenario.users, gain)
        return self._simulated[key]

    def rows(self, problem: Problem, indices: Sequence[float]) -> FloatArray:
        """(N, K) direct traces to a problem's users. At a candidate, the table's row is that."""
        index = np.array(indices, dtype=float)
        between, gain = index % 1 > 0, np.empty((len(index), problem.table.shape[1]), np.float32)
        gain[~between] = problem.table.rows(index[~between].astype(int))
        gain[between] = self.gain(
            problem.candidates.at(index[between].tolist()), problem.users.positions_m
        )
        return gain

    @cached_property
    def _simulated(self) -> dict[tuple[float, ...], Simulation]:
        return {}

    def objective(self, users: Users, budget: LinkBudget | None = None) -> Objective:
        """The scenario's objective for these users."""
        plan, budget = self.scenario.settings.plan, budget or self.budget
        kind, goals = OBJECTIVES[plan.objective], (plan.threshold_mbps, plan.percentile)
        if kind.traffic and users.demand_mbps is None:
            raise InputError(
                f"the objective {plan.objective} needs traffic: a column demand_mbps in the users' "
                "file, or users.demand_mbps."
            )
        budget.check(plan.threshold_mbps)
        return Objective(kind, budget, users.weights, *goals, users.demand_mbps)

    def problem(self, users: Users | None = None) -> Problem:
        """The placement problem for the scenario's users, or for others."""
        problem = self._plain_problem(users) if users else self._searched
        return replace(problem, objective=self.objective(problem.users))

    @cached_property
    def _searched(self) -> Problem:
        return self._plain_problem(self.scenario.users)

    def _plain_problem(self, users: Users) -> Problem:
        """With no allowance for beams."""
        scenario, plan = self.scenario, self.scenario.settings.plan
        objective = self.objective(users, LinkBudget(scenario.settings.radio))
        kind = OnDemandTable if self.on_demand else GainTable
        stations = scenario.candidates.stations
        advice = " --agent screen traces a tenth of that." * isinstance(self.channel, WithSketch)
        return Problem(
            candidates=scenario.candidates,
            users=users,
            area_m=scenario.area_m,
            table=kind(
                self.channel,
                stations,
                users.positions_m,
                self.cache,
                self.client,
                "Gain table",
                advice,
            ),
            fixed_m=scenario.fixed.positions_m,
            fixed_gain=self.gain(scenario.fixed, users.positions_m),
            objective=objective,
            sites=plan.sites,
            interference=plan.interference,
            separation_m=plan.separation_m,
            time_limit_s=plan.time_limit_s,
            sectors=plan.sectors,
        )

    def redrawn(self, stream: int, drops: int) -> Problem:
        """The problem for fresh drops; see `Scenario.draw`."""
        return self.problem(self.scenario.draw(stream, drops))
