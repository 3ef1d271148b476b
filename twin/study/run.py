"""A run: trace the table, let each agent place its stations, and judge the answers."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from twin.agents.contract import Answer, name_of
from twin.agents.registry import AGENTS, Entry, Toolkit, ask_all
from twin.channels.contract import WithMaterials
from twin.errors import InputError
from twin.planning.objectives import OBJECTIVES
from twin.planning.optimum import find_optimum
from twin.planning.problem import Problem
from twin.planning.search import smaller_plans
from twin.progress import log
from twin.results.records import Placement, SceneRecord, Summary
from twin.results.result import RunResult, ScoredCandidates, Trace
from twin.results.versions import versions
from twin.scenes.materials import Material, describe_all
from twin.settings.sources import portable
from twin.study.doubts import next_survey, unmeasured
from twin.study.partial import Answered, answer_on_demand
from twin.study.request import Request, ScenarioLike
from twin.study.robustness import assess
from twin.study.scoring import Judge, describe_sites, room_records
from twin.study.search import search
from twin.study.study import Study
from twin.study.swaps import swaps
from twin.workers import Crew


def _named(given: Any) -> tuple[Any, dict[str, Entry]]:
    """The agents as names, and the entries of those that were objects, under names of their own."""
    if given is None or isinstance(given, str):
        return given, {}
    names, own = list(given) if isinstance(given, Sequence) else [given], dict[str, Entry]()
    for place, agent in enumerate(names):
        if not isinstance(agent, str):
            numbered = (
                f"{name_of(agent)} {n}" if n > 1 else name_of(agent) for n in itertools.count(1)
            )
            names[place] = next(name for name in numbered if name not in AGENTS | own)
            own[names[place]] = Entry.of(agent)
    return names, own


def prepare(scenario: ScenarioLike, options: Mapping[str, Any]) -> tuple[Request, dict[str, Entry]]:
    """The checked request, and its agents by name."""
    options = dict(options)
    names, own = _named(options.pop("agents", None) or options.pop("agent", None))
    request = Request.of(scenario, {**options, "agents": names}).for_planning()
    plan, known = request.settings.plan, AGENTS | own
    kind, has_target = OBJECTIVES[plan.objective], plan.target_percent is not None
    if has_target and not kind.binary:
        shares = " or ".join(name for name, kind in OBJECTIVES.items() if kind.binary)
        raise InputError(f"a target needs the objective {shares}, not {plan.objective}.")
    people, is_costed = request.settings.users, has_target or plan.budget is not None
    if unknown := [name for name in request.settings.agents if name not in known]:
        raise InputError(f'unknown agent "{unknown[0]}". The agents are {", ".join(AGENTS)}.')
    agents = {name: known[name] for name in request.settings.agents}
    stations = plan.sites + len(plan.fixed_m)
    if stations < kind.servers and not is_costed:
        raise InputError(
            f"the objective {plan.objective} needs at least two stations: pass --sites 2."
        )
    if plan.evaluations and plan.evaluations < plan.sites and not is_costed:
        raise InputError(f"{plan.sites} stations need at least as many --evaluations.")
    is_searched = _needs_table(agents, plan.evaluations) or any(e.screens for e in agents.values())
    if is_costed and not is_searched:
        raise InputError(
            "a target or a budget needs a search for the number of stations. With --evaluations, "
            "add the agent screen or exhaustive."
        )
    for name, entry in agents.items():
        if entry.makes_policy and plan.evaluations:
            raise InputError(f"the {name} agent learns from every candidate: drop --evaluations.")
        if entry.makes_policy and (people.file or people.are_an_area or stations > 1 or is_costed):
            raise InputError(
                f"the {name} agent places one station, for users that are drawn (users.count)."
            )
    return request, agents


def run(study: Study, agents: Mapping[str, Entry]) -> RunResult:
    """Everything but saving and drawing."""
    scenario, settings = study.scenario, study.scenario.settings
    for note in _notes(study):
        log.info(note)
    with Crew() as crew:
        kit = toolkit(study, crew)
        kit.warm_up(agents)
        if _needs_table(agents, settings.plan.evaluations):
            found = search(study)
            kit = replace(kit, optimum=found.optimum, redrawn=found.study.redrawn)
            answered = Answered(found, ask_all(agents, kit, found.problem))
        else:
            answered = answer_on_demand(study, agents, kit)
    (study, problem, optimum, outcome), answers, untraced = answered
    funds = outcome["target"].curve[-1][0] if "target" in outcome else settings.plan.budget
    judge = Judge(study, problem, optimum, untraced, np.inf if funds is None else funds)
    if scenario.held_out:
        unseen = replace(study.problem(scenario.held_out), sites=problem.sites, funds=problem.funds)
        hindsight = find_optimum(replace(unseen, funds=judge.funds, at_most=bool(outcome)))
        judge = replace(judge, problem=unseen, optimum=hindsight)
    yardsticks = [entry.is_yardstick for entry in agents.values()]
    return _result(
        judge, _summary(judge, problem, answers, yardsticks, outcome), [*answers.values()]
    )


def toolkit(study: Study, crew: Crew) -> Toolkit:
    """What a study offers to agents, before any search."""
    own = study.scenario.settings
    return Toolkit(
        own.seed, own.dqn, own.ddpg, crew, None, study.redrawn, study.sketch, own.plan.evaluations
    )


def _needs_table(agents: Mapping[str, Entry], evaluations: int | None) -> bool:
    return any(e.needs_table or not (evaluations or e.screens) for e in agents.values())


def _traced_materials(study: Study) -> Sequence[Material]:
    return study.channel.materials if isinstance(study.channel, WithMaterials) else ()


def _notes(study: Study) -> list[str]:
    """How the input was read, with every default and substitution."""
    notes, settings = study.scenario.scene.description, study.scenario.settings
    notes += describe_all(_traced_materials(study))
    if settings.channel == "raytrace" and settings.raytrace.solver == "sionna":
        notes.append(
            "Scores are PathSolver's, with its own diffraction, hollow buildings and one slab "
            "for each face. Maps come from the batched solver."
        )
    elif settings.channel == "raytrace":
        notes += study.scenario.scene.fabric.describe(settings.raytrace)
        if (floor_db := settings.raytrace.floor_db) not in (None, -250):
            notes.append(f"Gains under {floor_db:g} dB may be too low (raytrace.floor_db).")
    if study.calibration:
        model = study.calibration.best_for(settings.channel)
        unchanged = "The calibration was fitted to ray tracing, which it leaves as it is."
        notes.append(
            f"Calibrated by the {model.name} model, whose held-out error is up to "
            f"{model.error_db:.1f} dB."
            if model
            else unchanged
        )
    return notes + list(study.scenario.notes)


def _recommended(judge: Judge, placements: list[Placement], yardsticks: list[bool]) -> int:
    """The best placement; the yardstick's unless another clearly beats it within the funds.

    Held-out scores never choose against the yardstick, since that would be hindsight.
    """
    scores = np.array([placement.score for placement in placements])
    lead = np.inf if judge.study.scenario.held_out else 1e-6 * np.abs(scores) + 1e-12
    too_dear = np.array([judge.is_too_dear(placement.cost) for placement in placements])
    return int(np.lexsort((-np.where(yardsticks, scores + lead, scores), too_dear))[0])


def _summary(
    judge: Judge,
    searched: Problem,
    answers: dict[str, Answer],
    yardsticks: list[bool],
    outcome: dict[str, Any],
) -> Summary:
    scenario, scene = judge.study.scenario, judge.study.scenario.scene
    placements = [
        Placement(
            **dict(judge.judge(answer.sites)),
            agent=name,
            method=answer.method,
            seconds=answer.seconds or 0.0,
            evaluations=answer.evaluations,
            best_visited=judge.judge(answer.best_visited) if answer.best_visited else None,
            details=answer.details,
        )
        for name, answer in answers.items()
    ]
    index = _recommended(judge, placements, yardsticks)
    plan = answers[placements[index].agent].sites
    fewer = smaller_plans(searched, [*map(round, plan)]) if searched.interferes else ()
    radio, fit = scenario.settings.radio, judge.study.calibration
    is_weighed = scenario.settings.plan.robustness or (fit and fit.against == "measurements")
    return Summary(
        settings=portable(scenario.settings),
        versions=versions(),
        scene=SceneRecord(
            name=scene.name,
            crs=scene.crs,
            ground=scene.ground or None,
            interiors=scene.interiors,
            triangles=len(scene.faces),
            materials=list(scene.materials),
            substitutions=[
                m
                for m, own in zip(_traced_materials(judge.study), scene.materials, strict=False)
                if replace(m, scattering=own.scattering) != own
            ],
        ),
        area_m=scenario.area_m,
        area_wkt=None if scenario.area.equals(scenario.area.envelope) else scenario.area.wkt,
        spacing_m=scenario.spacing_m,
        notes=_notes(judge.study),
        optimality=judge.optimality,
        placements=placements,
        recommended=index,
        fixed=describe_sites(
            scenario.fixed, scenario, lambda n, _: {"name": scenario.fixed_names[n] or None}
        ),
        context=judge.context(placements[index], plan, fewer),
        rooms=room_records(judge.study, searched, plan) if scenario.settings.indoor else None,
        leak_db=searched.budget.leak_db,
        **outcome,
        robustness=assess(judge, plan) if scenario.settings.plan.robustness and plan else None,
        calibration=judge.study.calibration,
        unmeasured=unmeasured(judge, plan),
        next_survey=next_survey(judge, plan, radio.model_error_db) if is_weighed and plan else None,
    )


def _result(judge: Judge, summary: Summary, answers: list[Answer]) -> RunResult:
    problem, scenario, offered = judge.problem, judge.study.scenario, judge.problem.candidates
    candidates = ScoredCandidates(
        problem.positions_m,
        offered.stations.aim_deg,
        offered.facing,
        np.array([m.number or n for n, m in enumerate(offered.mounts, 1)])[offered.mount],
        problem.single_scores,
        np.array([mount.kind for mount in offered.mounts])[offered.mount],
        swaps(judge, answers[summary.recommended].sites),
    )
    traces = tuple(
        Trace(np.vstack([judge.gain(answer.sites), problem.fixed_gain]), dict(answer.curves))
        for answer in answers
    )
    policy = next((answer.policy for answer in answers if answer.policy), None)
    return RunResult(
        summary,
        scenario.scene,
        candidates,
        problem.users,
        traces,
        scenario.antenna.cuts_dbi,
        policy=policy,
    )
