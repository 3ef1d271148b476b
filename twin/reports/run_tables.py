"""Results as tables, which the terminal and the report both show."""

from pathlib import Path
from typing import Any

from twin.phrases import SAME, figure, percent, position, shortfall
from twin.radio.antenna import Antenna
from twin.reports.run_words import score_of
from twin.reports.table import Table
from twin.results.records import Scored
from twin.results.result import RunResult
from twin.units import to_db

_POSITIONS_LISTED = 10


def _positions(scored: Scored) -> str:
    if len(scored.sites) > _POSITIONS_LISTED:
        return f"{len(scored.sites)} stations"
    return "\n".join(position(site.position_m) for site in scored.sites)


def _row(name: str, scored: Scored, seconds: str = "", tried: str = "") -> dict[str, str | None]:
    metrics = scored.metrics
    return {
        "agent": name,
        "position (m)": _positions(scored),
        "cost": None if scored.cost == len(scored.sites) else f"{scored.cost:,.10g}",
        "min": f"{metrics.min_mbps:.1f}",
        "mean": f"{metrics.mean_mbps:.1f}",
        "max": f"{metrics.max_mbps:.1f}",
        "Jain": figure(metrics.jain, 3),
        "coverage": percent(metrics.coverage),
        "checked": None if metrics.checked_coverage is None else percent(metrics.checked_coverage),
        "attained": figure(scored.attained, 3),
        "gap": "-" if scored.gap is None else shortfall(scored.gap),
        "evaluations": tried,
        "seconds": seconds,
    }


def agents_table(result: RunResult) -> Table:
    """Each agent's answer; under a learner's, the best site that it visited if that differs."""
    rows = []
    for placement in result.placements:
        rows.append(
            _row(
                placement.agent,
                placement,
                f"{placement.seconds:.1f}",
                "-" if placement.evaluations is None else f"{placement.evaluations:,}",
            )
        )
        if placement.best_visited and placement.best_visited.sites != placement.sites:
            rows.append(_row(" best visited", placement.best_visited))
    headings = [name for name in rows[0] if any(row[name] is not None for row in rows)]
    count, settings = str(len(result.best.sites)), result.settings  # every agent places as many
    return Table(
        f"Plans for {settings.plan.objective} on the {settings.channel} channel, with link rates "
        "in Mbit/s",
        headings,
        [[count if (cell := row[name]) is None else cell for name in headings] for row in rows],
    )


def robustness_table(result: RunResult) -> Table | None:
    """Scores under changed assumptions."""
    if (robustness := result.summary.robustness) is None:
        return None
    plans = [result.best, *robustness.alternatives]
    headings = ["", "recommended", *(f"alternative {n}" for n in range(1, len(plans)))]
    rows = [["position (m)", *map(_positions, plans)]]
    if len({plan.cost for plan in plans}) > 1:
        rows.append(["cost", *(f"{plan.cost:,.10g}" for plan in plans)])
    rows += [
        [trial.change, *(score_of(result, score) for score in trial.scores)]
        for trial in robustness.trials
    ]
    return Table(f"The {result.goal} under changed assumptions", headings, rows)


def survey_table(result: RunResult) -> Table | None:
    """The links whose measurement would best settle the choice of plan."""
    if not (survey := result.summary.next_survey) or not survey.measurements:
        return None
    rows = [
        [
            position(link.station_m),
            position(link.user_m)
            + ("" if link.latitude is None else f" ({link.latitude}, {link.longitude})"),
            score_of(result, link.swing, is_bound=True),
        ]
        for link in survey.measurements
    ]
    headings = ["test transmitter at (m)", "measure around (m)", "an error there moves the lead by"]
    return Table("Where to measure next", headings, rows)


def cost_table(result: RunResult) -> Table | None:
    """What each amount of money buys, where a target or a budget was set."""
    if not (search := result.summary.target or result.summary.budget) or len(search.curve) < 2:
        return None
    rows: list[list[str]] = []
    for cost, score, bound in search.curve:
        most = "-" if bound is None else score_of(result, bound, bound - score > SAME * abs(score))
        figures = [score_of(result, score), most]
        if not rows or figures != rows[-1][1:] or cost == search.curve[-1][0]:
            rows.append([f"{cost:,.10g}", *figures])
    title = f"The {result.goal} against cost"
    title += ", at the points that were searched" * result.users.sampled
    return Table(title, ["cost", "best found", "upper bound"], rows)


def budget_table(result: RunResult) -> Table:
    """The link budget. Each column adds up to the greatest path loss on boresight."""
    budget, settings = result.link_budget, result.settings
    radio, peak_dbi = budget.radio, Antenna(settings.antenna, result.antenna_dbi).peak_dbi
    needed = budget.sinr_for(settings.plan.threshold_mbps), budget.uplink_snr or 1
    lines: dict[str, tuple[Any, ...]] = {
        "+ transmit power (dBm)": (radio.tx_power_dbm, radio.user_power_dbm),
        "+ station antenna on boresight (dBi)": (peak_dbi,) * 2,
        "+ user antenna (dBi)": (radio.user_gain_dbi,) * 2,
        "- user's losses (dB)": (radio.user_loss_db,) * 2,
        f"- fade margin for {radio.reliability_percent:g}% with an error of "
        f"{radio.model_error_db:g} dB": (budget.fade_margin_db,) * 2,
        "- noise (dBm)": (radio.noise_dbm, budget.uplink_noise_dbm),
        "- SINR needed (dB)": tuple(map(to_db, needed)),
    }
    total = [sum(float(f"{name[0]}1") * row[way] for name, row in lines.items()) for way in (0, 1)]
    rows = [
        ["rate needed (Mbit/s)", f"{settings.plan.threshold_mbps:g}", f"{radio.uplink_mbps:g}"],
        [
            "band (MHz)",
            *(f"{hz / 1e6:g}" for hz in (radio.bandwidth_hz, budget.uplink_bandwidth_hz)),
        ],
        ["share of the time", f"{radio.downlink_share:g}", f"{budget.uplink_share:g}"],
        *([name, *(f"{value:.1f}" for value in row)] for name, row in lines.items()),
        ["= greatest path loss (dB)", *(f"{value:.1f}" for value in total)],
    ]
    width = 3 if radio.uplink_mbps else 2
    title = f"Link budget of {Path(radio.equipment).name} at {radio.frequency_hz / 1e9:g} GHz"
    title += f", with rates by {radio.rate_model}"
    return Table(title, ["", "downlink", "uplink"][:width], [row[:width] for row in rows])


def tables(result: RunResult, with_budget: bool) -> list[Table]:
    """Every table that the result has figures for."""
    budget = budget_table(result) if with_budget else None
    found = budget, agents_table(result), cost_table(result), robustness_table(result)
    return [table for table in (*found, survey_table(result)) if table]


def rooms_table(result: RunResult) -> Table | None:
    """Coverage by room, for a plan for indoors."""
    served = [(site.storey, site.room) for site in result.best.sites]
    rows = [
        [
            r.storey_name,
            r.name,
            f"{r.area_m2:.0f}",
            str(served.count((r.storey, r.name))),
            percent(r.coverage),
        ]
        for r in sorted(result.summary.rooms or (), key=lambda room: (room.storey, room.name))
        if r.coverage is not None
    ]
    headings = ["storey", "room", "m²", "new stations", "covered"]
    return Table("Coverage by room", headings, rows) if rows else None
