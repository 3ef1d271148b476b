"""Plans of least cost and plans for a budget, against brute force."""

import itertools
from collections import Counter
from dataclasses import replace
from unittest import mock

import numpy as np
import paper
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from shapes import QUICK
from test_planning import Given

import twin
from twin.planning import optimum
from twin.planning.objectives import OBJECTIVES
from twin.planning.target import best_for_budget, least_cost
from twin.radio.budget import LinkBudget
from twin.reports.run_words import recommendation
from twin.settings import RadioSettings
from twin.table.gain_table import GainTable

USERS, CANDIDATES = 14, 9


@pytest.fixture(scope="module")
def small():
    return paper.make_problem(walls={"spacing_m": 20}, users={"count": USERS}, fading="none")


def costed(base, seed, name):
    """Random gains, costs and weights; sometimes sectors, an uplink, a leak and a fixed station."""
    rng, shape = np.random.default_rng(seed), (CANDIDATES + 1, USERS)
    gain = (10 ** rng.uniform(-12.5, -10, shape) * (rng.random(shape) < 0.35)).astype(np.float32)
    place = np.sort(rng.integers(0, 5, CANDIDATES)) if rng.random() < 0.5 else np.arange(CANDIDATES)
    prices = [np.ones(CANDIDATES), rng.integers(0, 6, CANDIDATES), rng.uniform(1, 4, CANDIDATES)]
    candidates = replace(base.candidates, cost=1.0 * prices[rng.integers(3)][place], place=place)
    radio = RadioSettings(uplink_mbps=rng.choice([0, 5]), downlink_share=0.7)
    objective = replace(
        base.objective,
        kind=OBJECTIVES[name],
        budget=LinkBudget(radio, rng.choice([0, -10])),
        weights=rng.uniform(0.5, 3, (1, USERS)) if rng.random() < 0.5 else np.ones((1, USERS)),
        demand_mbps=rng.uniform(1, 30, (1, USERS)),
    )
    return replace(
        base,
        candidates=candidates,
        table=GainTable(Given(gain[1:]), candidates.stations, base.users.positions_m),
        fixed_gain=gain[: rng.integers(2)],
        objective=objective,
        interference=bool(rng.integers(2)),
        sectors=int(rng.integers(1, 4)),
    )


def every_plan(problem):
    """(2^C, 2) costs and scores, worked out without the planner's tariff or reception."""
    budget, found, own = problem.budget, [], problem.candidates
    price = dict(zip(own.place, own.cost, strict=True))
    for flags in itertools.product([False, True], repeat=CANDIDATES):
        gain = np.vstack(
            [np.zeros((2, USERS)), problem.fixed_gain, problem.table.in_memory[[*flags]]]
        )
        *others, best = np.sort(gain * budget.snr_per_gain, axis=0)
        snr = others[-1] if problem.objective.kind.servers == 2 else best
        noise = 1 + problem.interference * (snr is best) * budget.leak * sum(others)
        score = problem.objective((snr >= budget.least_snr) * snr / noise, gain.argmax(axis=0))
        sites = Counter(own.place[[*flags]])
        found.append([sum(price[p] * -(-n // problem.sectors) for p, n in sites.items()), score])
    return np.array(found)


def check_curve(curve, plans):
    for cost, score, bound in curve:
        best = plans[plans[:, 0] <= cost * (1 + 1e-9), 1].max()
        assert score - 1e-5 * abs(best) <= best <= bound + 1e-5 * abs(best)


@pytest.mark.parametrize("name", OBJECTIVES)
@settings(max_examples=12)
@given(seed=st.integers(0, 10_000), limit=st.floats(5, 9))
def test_the_best_for_a_budget_is_that_of_brute_force(small, name, seed, limit):
    problem = costed(small, seed, name)
    plans = every_plan(problem)
    _, found, budget = best_for_budget(problem, limit)
    assert found.proved and problem.tariff.of(found.sites) <= limit * (1 + 1e-9)
    assert found.score == pytest.approx(plans[plans[:, 0] <= limit, 1].max(), rel=1e-5)
    check_curve(budget.curve, plans)
    with mock.patch.object(optimum, "BRANCHED_LINKS_A_SECOND", 0):  # the other bounds alone
        check_curve(best_for_budget(problem, limit)[2].curve, plans)


@pytest.mark.parametrize("name", ["coverage", "redundancy"])
@settings(max_examples=40)
@given(seed=st.integers(0, 10_000), percent=st.floats(5, 85))
def test_the_least_cost_is_that_of_brute_force(small, name, seed, percent):
    problem = costed(small, seed, name)
    plans = every_plan(problem)
    _, found, target = least_cost(problem, percent)
    enough = plans[plans[:, 1] >= percent / 100 - 1e-6, 0]
    assert target.reached == bool(len(enough)) == (target.obstacle is None)
    if target.reached:
        assert problem.tariff.of(found.sites) == pytest.approx(enough.min())
        assert target.proved_fewest and target.least_cost <= enough.min() + 1e-9
    check_curve(target.curve, plans)


def sites_file(path, *rows):
    path.write_text("\n".join(["name,x,y,height,cost,existing,azimuth,tilt", *rows]))
    return path


def test_every_agent_keeps_to_the_budget(tmp_path):
    rows = (
        f"s{x},{x},{y},5,{1 + (x + y) % 7},,," for x in range(-25, 26, 10) for y in (-40, -15, 10)
    )
    path = sites_file(tmp_path / "sites.csv", *rows)
    agents = ["exhaustive", "dqn", "corners", "random"]
    result = paper.run(
        candidates=path, budget=6, interference=False, threshold_mbps=40, agents=agents
    )
    assert {site.mount for site in result.best.sites} == {"listed"}
    for placement in result.placements:
        assert sum(site.cost for site in placement.sites) == placement.cost <= 6
        assert placement.gap >= 0
    with pytest.raises(twin.InputError, match="buys no site"):
        paper.run(candidates=path, budget=0.5, **QUICK)


def test_sectors_share_a_sites_cost(tmp_path):
    path = sites_file(tmp_path / "sites.csv", "mast,0,-15,3,700,,,")
    options = {
        "candidates": path,
        "radio": "nr-fr2",
        "threshold_mbps": 1770,
        "interference": False,
        "target_percent": 85,
    }
    shared = twin.run(**options, **QUICK)
    assert [site.cost for site in shared.best.sites] == [700] + [0] * (len(shared.best.sites) - 1)
    assert len(shared.best.sites) > 1 and "as a further sector" in recommendation(shared)[1]
    assert twin.run(**options, plan={"sectors": 1}, **QUICK).best.cost >= 1400


def test_of_plans_that_cover_as_much_the_one_with_more_margin_is_taken():
    options = {"objective": "coverage", "threshold_mbps": 1e-3, "fading": "none"}
    weakest = paper.make_problem(**options).table.in_memory.min(axis=1)
    result = paper.run(**options, **QUICK)
    assert result.best.attained is None  # every candidate covers everyone
    assert result.traces[0].gain.min() > 0.85 * weakest.max() > 1.5 * np.median(weakest)


@pytest.mark.parametrize(
    ("obstacle", "options"),
    [
        ("reach", {"threshold_mbps": 90}),
        ("uplink", {"radio": {"uplink_mbps": 2, "downlink_share": 0.7, "user_power_dbm": -5}}),
        ("budget", {"budget": 1, "interference": False, "threshold_mbps": 30}),
        ("interference", {"threshold_mbps": 45, "radio": {"tx_power_dbm": 25}}),
        ("stations", {"sites": 2, "interference": False, "threshold_mbps": 36}),
    ],
)
def test_an_impossible_target_says_what_limits_it(obstacle, options):
    result = paper.run(target_percent=90, walls={"spacing_m": 5}, **options, **QUICK)
    assert (result.summary.target.reached, result.summary.target.obstacle) == (False, obstacle)
    assert any(
        line.startswith("The limit is") and obstacle in line for line in recommendation(result)
    )


def test_a_plan_over_the_budget_has_no_gap_and_is_no_alternative(tmp_path):
    from twin.reports.run_facts import facts
    from twin.reports.run_tables import cost_table

    rows = "x,y,height,cost\n-28,-45,5,1200.5\n0,14,6,900\n28,-10,5,1500\n28,-45,5,1400"
    (sites := tmp_path / "sites.csv").write_text(rows)

    def dear(problem, rng):
        return twin.Answer(np.argsort(-problem.tariff.cost, kind="stable")[: 2 * problem.sites : 2])

    asked = {"candidates": sites, "radio": "nr-fr2", "budget": 1450, "threshold_mbps": 300}
    asked |= {"interference": False, "plan": {"sectors": 4}, "sites": 3, "channel": "analytic"}
    result = twin.run("guc-obstructed", **asked, robustness=True, agents=["exhaustive", dear])
    other = result.placements[1]
    assert other.cost > 1450 >= result.best.cost and other.gap is None and other.attained is None
    assert all(plan.cost <= 1450 for plan in result.summary.robustness.alternatives)
    assert cost_table(result).rows[-1][1] == cost_table(result).rows[-1][2]
    alone = twin.run("guc-obstructed", **asked, agents=[dear])
    assert "costs more than the best plan" in " ".join(recommendation(alone))
    assert facts(alone)["From the optimum"][0] == "unknown"


@pytest.mark.parametrize("objective", ["coverage", "redundancy"])
@pytest.mark.parametrize("asked", [{"target_percent": 90}, {"budget": 3}])
def test_a_threshold_that_no_one_meets_is_not_blamed_on_a_lack_of_signal(objective, asked):
    result = paper.run(objective=objective, threshold_mbps=900, **asked, **QUICK)
    said = " ".join(recommendation(result))
    assert "No site serves anyone" in said and "Its fastest user gets" in said
    assert len(result.best.sites) == 1 and result.best.metrics.jain > 0
