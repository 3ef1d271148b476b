"""Results as sentences and tables, which the terminal and the report both show."""

from dataclasses import dataclass

from twin.radio.objectives import OBJECTIVES
from twin.study.result import Result, Scored, Site

_COMPASS = (
    "north",
    "north-east",
    "east",
    "south-east",
    "south",
    "south-west",
    "west",
    "north-west",
)
_USERS_LISTED = 12


@dataclass(frozen=True)
class Table:
    """Text in rows and columns."""

    title: str
    headings: list[str]
    rows: list[list[str]]


def position(point_m: tuple[float, ...]) -> str:
    """Coordinates to a decimetre."""
    return ", ".join(f"{round(value, 1) + 0.0:.1f}" for value in point_m)


def where(site: Site) -> str:
    """Which wall, how far along it and how high."""
    assert site.facing_deg is not None
    facing = _COMPASS[round(site.facing_deg / 45) % 8]
    place = f" ({site.latitude:.6f}, {site.longitude:.6f})" if site.latitude is not None else ""
    return (
        f"on wall {site.wall}, which faces {facing}, {site.along_m:.1f} m from its left end as you "
        f"face it and {site.height_m:g} m above the ground: at {position(site.position_m)} m{place}"
    )


def recommendation(result: Result) -> list[str]:
    """Where to mount, what users get, and how sure that is."""
    best, summary, settings = result.best, result.summary, result.settings
    lines = []
    for number, site in enumerate(best.sites, 1):
        name = f"station {number}" if len(best.sites) > 1 else "the station"
        aimed = f", aimed at a bearing of {site.azimuth_deg:.0f}° and {site.tilt_deg:g}° down"
        lines.append(
            f"Mount {name} {where(site)}{aimed if settings.antenna.pattern != 'iso' else ''}."
        )
    metrics, threshold = best.metrics, settings.plan.threshold_mbps
    lines.append(
        f"Users get a link rate of {metrics.mean_mbps:,.0f} Mbit/s on average and "
        f"{metrics.min_mbps:,.0f} at "
        f"the least, and {metrics.coverage:.0%} get {threshold:g} or more. Sharing the band, they "
        "get "
        f"{metrics.mean_throughput_mbps:.3g} Mbit/s each on average."
    )
    optimality, goal = summary.optimality, OBJECTIVES[settings.plan.objective].description
    among = f"the {goal} among the {len(result.arrays['candidates_m']):,} candidates"
    if optimality.proved and best.gap < 1e-5:
        lines.append(f"This is proved optimal for {among} ({optimality.method}).")
    else:
        late = (
            " The search reached its time limit (plan.time_limit_s)."
            if optimality.hit_time_limit
            else ""
        )
        proof = (
            "the proved optimum"
            if optimality.proved
            else "an upper bound; optimality is not proved"
        )
        lines.append(
            f"For {among}, this is {best.gap:.1%} below {proof} ({optimality.method}).{late}"
        )
    if settings.users.drops > 1:
        lines.append(
            f"Figures are for {settings.users.drops} drops that were held out from the search."
        )
    return lines + _target(result) + _policy(result)


def _target(result: Result) -> list[str]:
    if (target := result.summary.target) is None:
        return []
    goal = f"{target.percent:g}% of users at {result.settings.plan.threshold_mbps:g} Mbit/s"
    count = len(result.best.sites)
    if target.reached:
        sure = (
            "proved to be the fewest"
            if target.proved_fewest
            else "the fewest found; fewer are not ruled out"
        )
        return [f"The target of {goal} takes {count} station{'s' * (count > 1)}, {sure}."]
    lines = [
        f"The target of {goal} is not reached. The best found is "
        f"{max(row[1] for row in target.curve):.1%}, with "
        f"{count}; no number of stations could pass {target.reachable:.1%}."
    ]
    if lost := [str(user + 1) for user in target.out_of_reach]:
        more = ", ... (all are in result.json)" if len(lost) > _USERS_LISTED else ""
        lines.append(
            f"Out of every candidate's reach: users {', '.join(lost[:_USERS_LISTED])}{more}."
        )
    return lines


def _policy(result: Result) -> list[str]:
    return [
        f"On {d['unseen_drops']} unseen drops the policy attains {d['policy']['attained']:.3f} "
        f"({d['policy']['share_of_exhaustive']:.1%} of the exhaustive score) in "
        f"{d['decision_ms']:.2f} ms a "
        f"decision; the best fixed site attains {d['best_fixed_site']['attained']:.3f}."
        for d in (placement.details for placement in result.placements)
        if "unseen_drops" in d
    ]


def _row(name: str, scored: Scored, seconds: str) -> list[str]:
    metrics = scored.metrics
    rates = [f"{rate:.1f}" for rate in (metrics.min_mbps, metrics.mean_mbps, metrics.max_mbps)]
    judged = [
        f"{metrics.jain:.3f}",
        f"{metrics.coverage:.0%}",
        f"{scored.attained:.3f}",
        f"{round(scored.gap, 3) + 0.0:.1%}",
    ]
    return [
        name,
        "\n".join(position(site.position_m) for site in scored.sites),
        *rates,
        *judged,
        seconds,
    ]


def agents_table(result: Result) -> Table:
    """Each agent's answer; under a learner's, the best site that it visited if that differs."""
    rows = []
    for placement in result.placements:
        rows.append(_row(placement.agent, placement, f"{placement.seconds:.1f}"))
        if placement.best_visited and placement.best_visited.sites != placement.sites:
            rows.append(_row(" best visited", placement.best_visited, ""))
    headings = [
        "agent",
        "position (m)",
        "min",
        "mean",
        "max",
        "Jain",
        "coverage",
        "attained",
        "gap",
        "seconds",
    ]
    settings = result.settings
    return Table(
        f"{settings.plan.objective} on the {settings.channel} channel; link rates in Mbit/s",
        headings,
        rows,
    )


def robustness_table(result: Result) -> Table | None:
    """Scores under changed assumptions."""
    if (robustness := result.summary.robustness) is None:
        return None
    plans = [result.best, *robustness.alternatives]
    headings = ["", "recommended", *(f"alternative {n}" for n in range(1, len(plans)))]
    rows = [
        [
            "position (m)",
            *("\n".join(position(site.position_m) for site in plan.sites) for plan in plans),
        ]
    ]
    rows += [
        [trial.change, *(f"{score:,.5g}" for score in trial.scores)] for trial in robustness.trials
    ]
    return Table(
        f"The {OBJECTIVES[result.settings.plan.objective].description} under changed assumptions",
        headings,
        rows,
    )
