"""What a plan takes on trust: links unlike the measured ones, and its lead over a rival."""

from collections.abc import Sequence

import numpy as np

from twin.arrays import group_rows, largest
from twin.calibration.features import Features
from twin.phrases import percent
from twin.results.records import Measurement, NextSurvey
from twin.scenes import geo
from twin.study.robustness import alternatives
from twin.study.scoring import Judge
from twin.units import FloatArray, from_db

_LEEWAY, _LEEWAY_M, _NOTABLE = 1.25, 0.5, 0.05
_ZONE_M, _ZONES_ACROSS, _DRAWS, _PLACES, _STREAM = 50.0, 8, 200, 6, 7


def unmeasured(judge: Judge, plan: Sequence[float]) -> list[str] | None:
    """A sentence for each range of the calibration that the links to best servers leave."""
    study, users = judge.study, judge.problem.users
    if not study.calibration or not study.calibration.best_for(study.scenario.settings.channel):
        return None
    if not (seen := study.calibration.measured):
        return ["The calibration does not say at which heights and distances it was fitted."]
    if not len(stations := judge.stations(plan) + study.scenario.fixed):
        return None
    server = np.vstack([judge.gain(plan), judge.problem.fixed_gain]).argmax(axis=0)
    links = Features(study.scenario.scene, stations.positions_m[server], users.positions_m)
    lines, weights = [], users.weights.ravel()
    for what, values_m, (low_m, high_m) in (
        ("station heights", links.heights_m[0], seen.station_height_m),
        ("user heights", links.heights_m[1], seen.user_height_m),
        ("distances", from_db(links.log_distance), seen.distance_m),
    ):
        beyond = (values_m < low_m / _LEEWAY - _LEEWAY_M) | (
            values_m > high_m * _LEEWAY + _LEEWAY_M
        )
        if (share := weights @ beyond / weights.sum()) > _NOTABLE:
            lines.append(
                f"The calibration has seen {what} of {_span(low_m, high_m)}. This plan has "
                f"{_span(values_m.min(), values_m.max())}, so its error is untested for "
                f"{percent(share)} of the demand."
            )
    return lines or None


def _span(low_m: float, high_m: float) -> str:
    return " to ".join(dict.fromkeys(f"{round(m, 1):g}" for m in (low_m, high_m))) + " m"


def next_survey(judge: Judge, plan: Sequence[float], error_db: float) -> NextSurvey | None:
    """Where errors of the model would most change the plan's lead over its closest rival.

    Each station's error is drawn anew for every zone of the demand, and is the same within one.
    """
    problem, users_m = judge.problem, judge.problem.users.positions_m
    if not error_db or not (rivals := alternatives(judge, plan)):
        return None
    zone_m = min(_ZONE_M, np.ptp(users_m[:, :2], axis=0).max() / _ZONES_ACROSS + 1e-3)
    zone, examples = group_rows(np.floor(users_m / [zone_m, zone_m, 3]).astype(int))
    moved = [int(np.not_equal(plan, rival).argmax()) for rival in rivals]
    sites = [*plan, *(rival[n] for rival, n in zip(rivals, moved, strict=True))]
    snr, own = problem.to_snr(judge.gain(sites)), np.arange(len(plan))

    def leads(errors_db: FloatArray, which: Sequence[int]) -> FloatArray:
        """The plan's score less some rivals', under (sites, zones) errors."""
        drawn = snr * from_db(errors_db).astype(np.float32)[:, zone]
        others = (np.where(own == moved[n], len(plan) + n, own) for n in which)
        return problem.score_snr(drawn[own]) - [problem.score_snr(drawn[rows]) for rows in others]

    rng = np.random.default_rng([judge.study.scenario.settings.seed, _STREAM])
    draws = rng.normal(0, error_db, (_DRAWS, len(sites), len(examples)))
    wins = np.mean([leads(draw, range(len(rivals))) < 0 for draw in draws], axis=0)
    closest = int(wins.argmax())
    pair, swings = [moved[closest], len(plan) + closest], np.zeros((2, len(examples)))
    for side, n in np.ndindex(swings.shape):
        errors_db = np.zeros(draws.shape[1:])
        errors_db[pair[side], n] = error_db
        swings[side, n] = abs(leads(errors_db, [closest]) - leads(-errors_db, [closest]))[0] / 2

    middles_m = np.column_stack([np.bincount(zone, m) / np.bincount(zone) for m in users_m.T])
    spots_m = users_m[largest(zone, -np.linalg.norm(users_m - middles_m[zone], axis=1))].round(1)
    stations_m = judge.stations([sites[n] for n in pair]).positions_m.round(2)
    crs, measurements = judge.study.scenario.scene.crs, []
    for index in np.argsort(-swings, axis=None, kind="stable")[: min(_PLACES, (swings > 0).sum())]:
        side, n = divmod(int(index), len(examples))
        lon_lat = geo.to_lon_lat(spots_m[[n]], crs)[0].round(6) if crs else (None, None)
        measurements.append(
            Measurement(
                station_m=stations_m[side].tolist(),
                user_m=spots_m[n].tolist(),
                longitude=lon_lat[0],
                latitude=lon_lat[1],
                swing=swings[side, n],
            )
        )
    return NextSurvey(
        instead_of_m=stations_m[0].tolist(),
        rival_m=stations_m[1].tolist(),
        rival_wins=wins[closest],
        error_db=error_db,
        measurements=measurements,
    )
