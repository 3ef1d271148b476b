"""Agents compared by what they attain for a number of evaluations."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cache, partial
from itertools import product
from typing import Any

import numpy as np

from twin.agents.registry import Entry, ask_all
from twin.errors import InputError
from twin.planning.problem import attained
from twin.progress import progress, quietly
from twin.study.run import toolkit
from twin.study.search import search
from twin.study.study import Study
from twin.workers import MAX_WORKERS, Crew

_SHARES = (0.05, 0.1, 0.2)  # of the positions


def trials(
    study: Study, agents: Mapping[str, Entry], limits: Sequence[int] | None, seeds: int
) -> list[dict[str, Any]]:
    """A row for each agent, limit and seed. All get one problem, whose optimum is the yardstick."""
    settings = study.scenario.settings
    if settings.plan.target_percent or settings.plan.budget or study.scenario.held_out:
        raise InputError("a benchmark is for a number of sites, and one drop of users.")
    if name := next((name for name, entry in agents.items() if entry.needs_table), None):
        raise InputError(f"the agent {name} tries every candidate, so it has no place here.")
    places = study.scenario.candidates.place.max() + 1
    usual = [max(round(share * places), settings.plan.sites) for share in _SHARES]
    limits = [*(limits or [])] or (
        [settings.plan.evaluations] if settings.plan.evaluations else usual
    )
    if seeds < 1 or min(limits) < settings.plan.sites:
        raise InputError("a benchmark needs a seed, and at least one evaluation for each station.")
    cases, rows = [*product(dict.fromkeys(limits), range(seeds))], []
    with Crew() as crew, ThreadPoolExecutor(MAX_WORKERS) as threads:
        kit = toolkit(study, crew)
        kit.warm_up(agents)
        study, problem, optimum, _ = search(study)

        @cache
        def tried(name: str, limit: int, seed: int) -> dict[str, Any]:
            own = replace(kit, evaluations=limit, seed=seed)
            answer = ask_all({name: agents[name]}, own, problem)[name]
            score = float(problem.score_snr(problem.to_snr(study.rows(problem, answer.sites))))
            share = attained(score, optimum.score, problem.random_score)
            found = {"score": score, "attained": np.nan if share is None else share}
            return found | {"evaluations": answer.evaluations, "seconds": answer.seconds}

        def row(name: str, limit: int, seed: int) -> dict[str, Any]:
            return tried(name, limit, seed * agents[name].draws)

        with progress("Benchmark", len(agents) * len(cases)) as advance, quietly():
            for name, entry in agents.items():
                # Only agents that train in workers run side by side: others may seed globally.
                each = threads.map if entry.waits else map
                found = each(partial(row, name), *zip(*cases, strict=True))
                for (limit, seed), one in zip(cases, found, strict=True):
                    rows.append({"agent": name, "limit": int(limit), "seed": seed} | one)
                    advance(1)
    return rows
