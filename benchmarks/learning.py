"""The agents: `python benchmarks/learning.py [seeds] [evaluations] [policy]`."""

import sys
from itertools import product
from pathlib import Path

import numpy as np
import optuna
from common import AREAS_M, heading, row, scene_file, scratch

import twin
from twin.agents.baselines import best_at
from twin.viz import charts, figures

SEEDS = 20
IMAGES = Path(__file__).parents[1] / "docs" / "images"
# DDPG was tuned on the C-building and the obstructed scene, and on neither of the others.
PLACES = {
    "C-building": {"scenario": "guc"},
    "city block": {
        "scene": scene_file("florence"),
        "area": AREAS_M["florence"],
        "radio": "paper",
        "users.count": 200,
        "walls.spacing_m": 2,
    },
    "office": {"scenario": "office", "objective": "sum-rate", "users.count": 200},
}


def bayesian(problem, rng):
    """Optuna's tree-structured Parzen estimator, over each station's index along the mounts."""
    sampler = optuna.samplers.TPESampler(n_startup_trials=5, seed=int(rng.integers(2**31)))
    study = optuna.create_study(sampler=sampler, direction="maximize")
    place = problem.candidates.place
    for _ in range(2 * problem.evaluations):
        trial = study.ask()
        plan = [trial.suggest_int(str(n), 0, len(problem) - 1) for n in range(problem.sites)]
        if len(set(place[plan][~problem.table.tried[plan]])) > problem.table.evaluations_left:
            break
        study.tell(trial, problem.score(plan))
    return twin.Answer(best_at(problem, place[problem.table.tried]))


def evaluations():
    """Attained at a twentieth, a tenth and a fifth of the positions, and its 95 % interval."""
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    agents = ["random", "grid", "dqn", "ddpg", "screen", bayesian]
    heading("place", "stations", "evaluations", *agents[:-1], "bayesian")
    for (name, options), sites in product(PLACES.items(), (1, 3)):
        found = twin.benchmark(**options, agents=agents, sites=sites, seeds=SEEDS).intervals()
        for limit in found["random"]:
            cells = (own[limit] for own in found.values())
            row(name, sites, limit, *(f"{mean:.2f} ± {high - mean:.2f}" for mean, _, high in cells))
        if (name, sites) == ("city block", 1):
            figures.save(charts.bands(found, "Evaluations", "Attained"), IMAGES / "attained.png")


def seeds():
    """Default runs, in which the seed draws the users too."""
    heading("scene", "objective", "DQN: seeds at 0.95", "worst", "DDPG: seeds at 0.95", "worst")
    for scenario, objective in product(("guc", "guc-obstructed"), ("sum-rate", "max-min")):
        asked = {"objective": objective, "agents": ["dqn", "ddpg"]}
        results = [twin.run(scenario, **asked, seed=seed) for seed in range(SEEDS)]
        attained = np.array([[p.attained for p in result.placements] for result in results])
        counts = ((f"{(own >= 0.95).sum()} of {SEEDS}", f"{own.min():.2f}") for own in attained.T)
        row(scenario, objective, *(text for pair in counts for text in pair))


def policy():
    heading("scene", "channel", "objective", "seed", "attained", "of exhaustive", "fixed", "ms")
    cases = [*product(["guc"], ("analytic", "raytrace"), ("sum-rate", "max-min"), [0])]
    cases += [("guc-obstructed", "raytrace", "sum-rate", 0)]
    cases += [("guc-obstructed", "raytrace", "max-min", seed) for seed in range(3)]
    for scenario, channel, objective, seed in cases:
        asked = {"channel": channel, "objective": objective, "seed": seed}
        found = twin.run(scenario, **asked, agents="policy").best.details
        own, fixed = found["policy"], found["best_fixed_site"]["attained"]
        shares = own["attained"], f"{own['share_of_exhaustive']:.1%}"
        row(scenario, *asked.values(), *shares, fixed, found["decision_ms"])


if __name__ == "__main__":
    with scratch():
        for part in (seeds, evaluations, policy):
            if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
                part()
