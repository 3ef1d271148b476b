"""Results as sentences, which the terminal and the report both show."""

from twin.phrases import (
    SAME,
    counted,
    figure,
    percent,
    position,
    rate,
    score_in,
    shortfall,
    some_of,
)
from twin.planning.objectives import OBJECTIVES
from twin.radio.antenna import Antenna
from twin.reports.cost_words import on_budget, on_target
from twin.results.records import Site
from twin.results.result import RunResult

_ROOMS_LISTED, _CLEARLY = 8, 0.001


def storey_words(result: RunResult, number: int) -> str:
    """A storey by its number, and by the name that the plan and the tables give it."""
    name = next(room.storey_name for room in result.summary.rooms or () if room.storey == number)
    return f"storey {number}" + f' ("{name}")' * (name != f"Storey {number}")


def where(result: RunResult, site: Site) -> str:
    """A site's mount in words, and its coordinates."""
    on_map = "" if site.latitude is None else f" ({site.latitude:.6f}, {site.longitude:.6f})"
    name = f" ({site.name})" if site.name else ""
    if site.room and site.storey is not None:
        name += f" in {site.room} on {storey_words(result, site.storey)}"
    place = site.description or ""
    place = place.replace("above the ground", "above the floor") if site.room else place
    return f"{place}{name}: at {position(site.position_m)} m{on_map}"


def recommendation(result: RunResult) -> list[str]:
    """Where to mount, what users get, and how sure that is."""
    parts = [
        _mounting,
        _service,
        _rooms,
        _other_stations,
        _beams,
        _optimality,
        on_target,
        on_budget,
        _policy,
        _robustness,
        _doubts,
    ]
    if result.best.metrics.coverage == 0:
        parts = [_no_service, _other_stations, on_target]
    return [line for part in parts for line in part(result)]


def sturdier(result: RunResult) -> tuple[int, float, float] | None:
    """The alternative with the best worst case, from 1, if that beats the recommendation's.

    After it come the recommendation's worst score, and its own.
    """
    if not (robustness := result.summary.robustness):
        return None
    worst = [*map(min, zip(*(trial.scores for trial in robustness.trials), strict=True))]
    number = worst.index(max(worst))
    is_clear = worst[number] - worst[0] > _CLEARLY * abs(worst[0])
    return (number, worst[0], worst[number]) if is_clear else None


def _robustness(result: RunResult) -> list[str]:
    if not (other := sturdier(result)) or not result.summary.robustness:
        return []
    number, own, theirs = other
    rival = result.summary.robustness.alternatives[number - 1]
    sites, dearer = rival.sites, f" It costs {rival.cost:,.10g}." * (rival.cost > result.best.cost)
    moved = [s for s in sites if s.position_m not in [o.position_m for o in result.best.sites]]
    return [
        f"Alternative {number}, with a station {where(result, (moved or sites)[0])}, is more "
        f"robust. Under the worst of the changed assumptions the {result.goal} is "
        f"{score_of(result, theirs)}, against {score_of(result, own)}.{dearer}"
    ]


def _doubts(result: RunResult) -> list[str]:
    lines = [*(result.summary.unmeasured or ())]
    if survey := result.summary.next_survey:
        lines.append(
            f"Under errors of {survey.error_db:.1f} dB, a station at ({position(survey.rival_m)}) "
            f"in place of that at ({position(survey.instead_of_m)}) scores more in "
            f"{percent(survey.rival_wins)} of the draws."
            + " The links that matter most are listed."
            * bool(survey.measurements)
        )
    return lines


def _no_service(result: RunResult) -> list[str]:
    best, context = result.best, result.summary.context
    service = f"{result.settings.plan.threshold_mbps:g} Mbit/s (plan.threshold_mbps)"
    lines = [f"No site is recommended: the best plan found gives no user {service}."]
    if context and context.reachable == 0:
        candidates = counted(len(result.candidates.scores), result.candidate_noun)
        lines = [f"No site serves anyone: none of the {candidates} gives any user {service}."]
    if best.metrics.max_mbps == 0:
        return [*lines, "No signal arrives. Check where the users are, and the scene's size."]
    lines += [f"The best plan found has a station {where(result, site)}." for site in best.sites]
    return [*lines, f"Its fastest user gets {rate(best.metrics.max_mbps)} Mbit/s."]


def _mounting(result: RunResult) -> list[str]:
    best, lines = result.best, []
    server, _, rates = result.service(result.traces[result.index()].gain)
    north = "true" if result.scene.crs else "from +y"
    for number, site in enumerate(best.sites, 1):
        name = f"station {number}" if len(best.sites) > 1 else "the station"
        aimed = ""
        if Antenna(result.settings.antenna).is_directional:
            bearing = round(site.azimuth_deg, 1) % 360
            aimed = f", aimed at a bearing of {bearing:g}° {north} and {site.tilt_deg:g}° down"
            aimed = ", facing down" if site.tilt_deg == 90 else aimed
        idle = "" if (server[rates > 0] == number - 1).any() else " It is no user's best server."
        first = [other.position_m for other in best.sites].index(site.position_m) + 1
        place = (
            where(result, site)
            if first == number
            else f"beside station {first}, as a further sector"
        )
        lines.append(f"Mount {name} {place}{aimed}.{idle}")
    return lines or ["Mount no new station."]


def _service(result: RunResult) -> list[str]:
    metrics, settings, users = result.best.metrics, result.settings, result.users
    service = f"{settings.plan.threshold_mbps:g} Mbit/s or more"
    service += ", with an uplink that closes" * bool(settings.radio.uplink_mbps)
    if users.sampled:
        lines = [
            f"{percent(metrics.coverage)} of the points that were searched get {service}. The mean "
            f"link rate is {rate(metrics.mean_mbps)} Mbit/s."
        ]
        if metrics.checked_coverage is not None:
            lines[0] = (
                f"{percent(metrics.checked_coverage)} of the area gets {service}, on points that "
                f"the search never saw ({percent(metrics.coverage)} on those that it did). The "
                f"mean link rate is {rate(metrics.mean_mbps)} Mbit/s."
            )
    else:
        cap_mbps = result.link_budget.most_throughput_mbps
        capped = f", and with no link over {rate(cap_mbps)} Mbit/s (radio.max_efficiency_bps_hz)"
        lines = [
            f"Users get a link rate of {rate(metrics.mean_mbps)} Mbit/s on average and "
            f"{rate(metrics.min_mbps)} at the least, and {percent(metrics.coverage)} get "
            f"{service}. Sharing their station's time equally"
            f"{capped * (metrics.max_mbps > cap_mbps)}, they get "
            f"{rate(metrics.mean_throughput_mbps or 0)} Mbit/s each on average."
        ]
    if (drops := settings.users.drops) > 1:
        lines.append(f"Figures are means over {drops} drops that were held out from the search.")
    elif metrics.checked_score is not None and not users.sampled:
        lines.append(
            f"The {result.goal} is {score_of(result, result.best.score)} for these users, and "
            f"{score_of(result, metrics.checked_score)} on fresh drops that the search never saw."
        )
    if metrics.served_mbps is not None and users.demand_mbps is not None:
        lines.append(
            f"Sharing their airtime, the stations serve {rate(metrics.served_mbps)} of the "
            f"{rate(users.demand_mbps.sum() / drops)} Mbit/s that are demanded."
        )
    return lines


def score_of(result: RunResult, score: float, is_bound: bool = False) -> str:
    """A score with its unit. A share is rounded down, or up if it `is_bound`."""
    return score_in(OBJECTIVES[result.settings.plan.objective].unit, score, is_bound)


def _rooms(result: RunResult) -> list[str]:
    known = [
        (r.coverage, r.name, r.storey) for r in result.summary.rooms or () if r.coverage is not None
    ]
    low = [
        f"{name} on storey {n} ({percent(share)})"
        for share, name, n in sorted(known)
        if share < 0.5
    ]
    return [f"Rooms that are less than half covered: {some_of(low, _ROOMS_LISTED)}."] if low else []


def _beams(result: RunResult) -> list[str]:
    context, budget = result.summary.context, result.link_budget
    if not context or context.simulated_sinr_db is None:
        return []
    line = (
        f"The median SINR within reach is {context.modelled_sinr_db:.1f} dB by the link budget, "
        f"and {context.simulated_sinr_db:.1f} dB with each beam simulated."
    )
    if result.settings.plan.interference and len(result.best.sites + result.summary.fixed) > 1:
        line += (
            f" An interferer counts {-budget.leak_db:g} dB down, as its beam points "
            f"elsewhere, and at a load of {budget.radio.load:.0%}."
        )
    return [line]


def _other_stations(result: RunResult) -> list[str]:
    best, fixed, context = result.best, result.summary.fixed, result.summary.context
    goal, lines = result.goal, []
    if fixed:
        places = "; ".join(position(site.position_m) for site in fixed)
        lines.append(
            f"These figures include {counted(len(fixed), 'existing station')}, at {places} m."
        )
        if best.sites and context and context.existing_score is not None:
            lines[-1] += (
                f" Without the new, the {goal} is {score_of(result, context.existing_score)}."
            )
    if len(best.sites) + len(fixed) > 1:
        lines.append(
            "The stations share one channel and interfere with each other."
            if result.settings.plan.interference
            else "The stations are taken not to interfere, as on channels of their own."
        )
    if context and context.fewer_sites is not None and context.fewer_score is not None:
        lines.append(
            f"Fewer stations would score more: with {counted(context.fewer_sites, 'new station')} "
            f"the {goal} is {score_of(result, context.fewer_score)}, against "
            f"{score_of(result, best.score)}."
        )
    return lines


def _optimality(result: RunResult) -> list[str]:
    best, optimality = result.best, result.summary.optimality
    goal = result.goal
    among = f"the {goal} among the {len(result.candidates.scores):,} candidates"
    among += " and the points that were searched" * result.users.sampled
    if not best.sites:
        return []
    if best.gap is None and optimality.untraced is None:
        return ["This costs more than the best plan found, which the agent exhaustive gives."]
    if best.gap is None:
        traced = len(result.candidates.scores)
        return [
            f"This is the best plan found with {traced:,} candidates traced in full and "
            f"{optimality.untraced:,} not. How far it is from the optimum is unknown: the agent "
            "exhaustive tells that."
        ]
    if search := result.summary.target or result.summary.budget:
        among += f", at a cost of up to {search.curve[-1][0]:,.10g}"
    elif len(best.sites) > 1:
        among += f", for {len(best.sites)} stations"
    if best.gap < -SAME:
        return [
            f"This stands between candidates, and is {shortfall(-best.gap)} above the bound on "
            f"{among}. Nothing is proved about such positions."
        ]
    if optimality.proved and best.gap <= SAME:
        tie = " A random plan scores as much." * (
            best.attained is None and optimality.random_score is not None
        )
        return [f"This is proved optimal for {among} ({optimality.method}).{tie}"]
    late = " The search reached its time limit (plan.time_limit_s)." * optimality.hit_time_limit
    bound = "the best plan" if optimality.proved else "an upper bound; optimality is not proved"
    return [
        f"For {among}, this is {shortfall(best.gap)} below {bound} ({optimality.method}).{late}"
    ]


def _policy(result: RunResult) -> list[str]:
    return [
        f"On {d['unseen_drops']} unseen drops the policy attains "
        f"{figure(d['policy']['attained'], 3)} "
        f"({percent(d['policy']['share_of_exhaustive'])} of the exhaustive score) in "
        f"{d['decision_ms']:.2f} ms a "
        f"decision; the best fixed site attains {figure(d['best_fixed_site']['attained'], 3)}."
        for d in (placement.details for placement in result.placements)
        if "unseen_drops" in d
    ]
