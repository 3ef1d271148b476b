"""What learning has to beat."""

import numpy as np

from twin.agents.learners import training_steps, turns
from twin.agents.problem import Answer, Problem


def corners(problem: Problem, rng: np.random.Generator) -> Answer:
    """The best of the walls' ends, the paper's "vertex points", one station after another."""
    row = problem.scenario.candidates.row
    is_end = (np.diff(row, prepend=-1) != 0) | (np.diff(row, append=-1) != 0)
    placed: list[int] = []
    for _ in range(problem.sites):
        scores = problem.scores_adding(placed)
        if not np.isfinite(scores).any():
            raise problem.no_room()
        at_ends = np.where(is_end, scores, -np.inf)
        placed.append(int((at_ends if np.isfinite(at_ends).any() else scores).argmax()))
    return Answer(placed, "best wall end")


def random(problem: Problem, rng: np.random.Generator) -> Answer:
    """The best of as many random plans as DQN takes steps."""
    budget = training_steps(problem.scenario.settings.dqn, len(problem)) * len(turns(problem.sites))
    if not len(plans := problem.random_plans(budget, rng)):
        raise problem.no_room()
    plans = np.unique(np.sort(plans, axis=1), axis=0)
    best = plans[problem.score_plans(plans).argmax()]
    return Answer(best.tolist(), f"best of {budget:,} random plans", details={"steps": budget})
