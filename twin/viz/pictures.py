"""The pictures: coverage, the wall heat map, a scene's candidates, and a model's error."""

from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from twin.errors import InputError
from twin.phrases import figure, percent
from twin.planning.objectives import OBJECTIVES
from twin.planning.problem import attained
from twin.radio.antenna import direction_of
from twin.radio.stations import Stations
from twin.results.maps import FACADES, GROUND, Cells, storey_layers
from twin.results.quantities import OF_PATHS, QUANTITIES, no_coverage_db
from twin.results.result import RunResult
from twin.scenes.areas import default_area
from twin.scenes.probe import UP
from twin.study.cells import wall_quads
from twin.study.inspection import Inspection
from twin.study.maps import Mapper
from twin.units import BoolArray, FloatArray
from twin.viz.layers import INK, Camera, Layer, Picture, Scale
from twin.viz.stage import Stage

STATION, NEAR_OPTIMAL, PATH = "#e3242b", "#00b3a4", "#ff8c1a"
NO_COVERAGE, INTERIOR = "#dfe2e8", "#85817a"
NEAR_OPTIMAL_ATTAINED = 0.95
_MAX_USERS_DRAWN, _MOST_RIMS = 2000, 300


def scale_for(quantity: str, values: FloatArray, stations: int) -> Scale:
    """The colour bar of a quantity."""
    if quantity == "server":
        return Scale(
            QUANTITIES[quantity],
            0.5,
            stations + 0.5,
            "tab10" if stations <= 10 else "tab20",
            stations,
        )
    return Scale.spanning((QUANTITIES | OF_PATHS)[quantity], values)


def layer_names(result: RunResult) -> dict[str, int]:
    """Where coverage can be shown."""
    if storeys := storey_layers(result.scene, result.settings):
        return storeys
    heights = {f"{height_m:g} m": n for n, height_m in enumerate(result.settings.map_heights_m, 1)}
    return {"ground": GROUND, "facades": FACADES, **heights}


def layer_number(result: RunResult, name: str) -> int:
    """A layer by its name."""
    names = layer_names(result)
    if result.settings.indoor and name not in names:  # the lowest storey, or one by its number
        interior = result.scene.interior
        name = (
            next(iter(names))
            if name == "ground"
            else [*interior.storeys][interior.storey_called(name)]
        )
    if name not in names:
        raise InputError(f'unknown layer "{name}". The layers are {", ".join(names)}.')
    return names[name]


def stage_of(
    result: RunResult, layer: int = GROUND, camera: Camera | None = None, **limits: Any
) -> Stage:
    """The scene around a result's area; for indoors, cut away at the storey of a layer."""
    stage = Stage(result.scene, result.frame_m)
    for name, own in storey_layers(result.scene, result.settings).items():
        if own == layer:
            stage = Stage.cut_away(result.scene, result.frame_m, name)
    return replace(stage, camera=camera, **limits)


def cells_shown(cells: Cells, layer: int) -> BoolArray:
    """(G,) the cells drawn for a layer. The facades come with the ground that they stand on."""
    return (cells.layer == layer) | ((cells.layer == GROUND) & (layer == FACADES))


def station_layers(stage: Stage, stations: Stations) -> list[Layer]:
    """A ball with an arrow for its direction, under a pin that shows over the roofs."""
    shown = np.flatnonzero(stage.shows(stations.positions_m))
    stations, numbers = stations[shown], (shown + 1)[: len(shown) * (len(stations) > 1)].tolist()
    points_m, radius_m = stations.positions_m, stage.size_m / 80
    aim = direction_of(stations.aim_deg)
    right = direction_of(stations.aim_deg * [1, 0] + [90, 0])
    neck_m, tip_m = points_m + 4 * radius_m * aim, points_m + 6.5 * radius_m * aim
    up = np.cross(right, aim)
    rim = [
        neck_m + radius_m * (np.cos(a) * right + np.sin(a) * up)
        for a in np.linspace(0, 2 * np.pi, 13)
    ]
    head = np.concatenate([np.stack([a, b, tip_m], axis=1) for a, b in pairwise(rim)])
    rods = np.concatenate(
        [np.stack([points_m, end], axis=1) for end in (neck_m, points_m + 9 * radius_m * UP)]
    )
    return [
        Layer("stations", points_m[:, None], STATION, radius_m=radius_m, numbers=numbers),
        Layer("station rods", rods, STATION, radius_m=radius_m / 4),
        Layer("station directions", head, STATION),
    ]


@dataclass(frozen=True)
class Coverage:
    """Stations, and their gains to cells and to users."""

    mapper: Mapper
    stations: Stations
    cells: Cells
    cell_gain: FloatArray
    user_gain: FloatArray
    paths_m: FloatArray
    caption: str

    @classmethod
    def of(
        cls, mapper: Mapper, index: int, layer: int = GROUND, user: int | None = None
    ) -> "Coverage":
        """A placement's coverage on one layer, with the paths to one user."""
        result, cells, placement = mapper.result, mapper.cells, mapper.result.placements[index]
        shown, metrics = cells_shown(cells, layer), placement.metrics
        coverage = (result.users.sampled and metrics.checked_coverage) or metrics.coverage
        caption = (
            f"{placement.agent} on {result.settings.channel}, "
            f"{result.settings.radio.frequency_hz / 1e9:g} GHz: "
            f"mean {metrics.mean_mbps:.0f} Mbit/s, {percent(coverage)} covered"
        )
        caption += f", attained {figure(placement.attained, 2)}" * (placement.attained is not None)
        storeys = storey_layers(result.scene, result.settings)
        caption = "".join(f"{name}. " for name in storeys if storeys[name] == layer) + caption
        gains = mapper.gain(index)[:, shown], result.traces[index].gain
        return cls(
            mapper,
            result.stations(index),
            cells[shown],
            *gains,
            mapper.paths_m(index, user),
            caption,
        )


def cell_layers(stage: Stage, cells: Cells, values: FloatArray) -> list[Layer]:
    """Cells by value, with those that have none and those inside buildings in plain colours."""
    quads_m = (
        cells.quads_m
        + UP * stage.lift_m * ((cells.layer <= GROUND) & (cells.layer != FACADES))[:, None, None]
    )
    known = np.isfinite(values)
    return [
        Layer("coverage", quads_m[known], values=values[known], lit=False),
        Layer("no coverage", quads_m[~known & cells.traced], NO_COVERAGE, lit=False),
        Layer("indoors", quads_m[~cells.traced], INTERIOR, lit=False),
    ]


def coverage_overlay(
    result: RunResult, stage: Stage, coverage: Coverage, quantity: str
) -> tuple[list[Layer], Scale]:
    """The map, the users, the stations and the paths."""
    measure = partial(coverage.mapper.measure, coverage.stations, quantity=quantity)
    values = measure(coverage.cells.points_m, coverage.cell_gain)
    drawn = 0 if result.users.sampled else _MAX_USERS_DRAWN  # the map itself shows an area
    shown = np.flatnonzero(stage.shows(result.users.positions_m))[:drawn]
    users_m = result.users.positions_m[shown]
    at_users = measure(users_m, coverage.user_gain[:, shown])
    served = np.isfinite(at_users)
    radius_m = stage.size_m / 110 * min(1, (100 / max(len(users_m), 1)) ** 0.45)
    legs_m = np.stack([coverage.paths_m[:, :-1], coverage.paths_m[:, 1:]], axis=2).reshape(-1, 2, 3)
    balls_m = users_m + UP * max(0, radius_m + stage.lift_m - result.settings.users.height_m)
    stems_m = np.stack([balls_m, users_m - UP * result.settings.users.height_m], axis=1)
    turns = np.linspace(0, 2 * np.pi, 12, endpoint=False)
    ring_m = 1.35 * radius_m * np.column_stack([np.cos(turns), np.sin(turns), 0 * turns])
    discs_m = balls_m[:, None] + ring_m  # so that a user shows on ground of its own colour
    few = slice(None if len(users_m) <= _MOST_RIMS else 0)  # more would hide the map
    layers = [
        *cell_layers(stage, coverage.cells, values),
        Layer("users", balls_m[served, None], values=at_users[served], radius_m=radius_m),
        Layer("users without coverage", balls_m[~served, None], INK, radius_m=radius_m),
        Layer("user rims", discs_m[few], "white", lit=False),
        Layer("user stems", stems_m[few], "white", radius_m=radius_m / 4),
        Layer(
            "paths",
            legs_m[np.ptp(legs_m, axis=1).any(axis=1) & (stage.storey_m is None)],
            PATH,
            radius_m=stage.size_m / 900,
            lit=False,
        ),
        *station_layers(stage, coverage.stations),
    ]
    return layers, scale_for(quantity, np.concatenate([values, at_users]), len(coverage.stations))


def coverage_picture(
    result: RunResult, stage: Stage, coverage: Coverage, quantity: str = "rate"
) -> Picture:
    """Coverage on the ground, with the users."""
    overlay, scale = coverage_overlay(result, stage, coverage, quantity)
    present = {layer.name for layer in overlay if len(layer.corners_m)}
    too_weak = f"no coverage: SNR under {no_coverage_db(result)} dB"
    meanings = {
        "stations": (STATION, "station and its direction"),
        "paths": (PATH, "strongest paths to one user"),
        "no coverage": (NO_COVERAGE, "no path" if quantity == "gain" else too_weak),
        "indoors": (INTERIOR, "indoors, not traced"),
        "users without coverage": (INK, "user without coverage"),
    }
    key = [meaning for name, meaning in meanings.items() if name in present]
    title = f"{result.scene.name}\n{coverage.caption}"
    open_m = coverage.cells.points_m[coverage.cells.traced]
    sites_m = coverage.stations.positions_m
    return stage.picture(overlay, scale, title, key, sites_m[stage.shows(sites_m)], open_m)


def wall_scores(result: RunResult) -> tuple[np.ndarray, FloatArray, BoolArray]:
    """For each mounting point: its candidate with the best aim, the score, and if near-optimal."""
    scores, positions_m = result.candidates.scores, result.candidates.positions_m
    order = np.argsort(-scores, kind="stable")[: np.isfinite(scores).sum()]
    best = order[np.unique(positions_m[order], axis=0, return_index=True)[1]]
    mean = scores[order].mean() if len(order) else np.nan
    if result.summary.optimality.untraced or attained(mean, scores.max(), mean) is None:
        return best, scores[best], np.zeros(len(best), dtype=bool)
    return (
        best,
        scores[best],
        scores[best] >= mean + NEAR_OPTIMAL_ATTAINED * (scores.max() - mean) - 1e-9 * abs(mean),
    )


def walls_picture(result: RunResult, stage: Stage) -> Picture:
    """Every mounting point, coloured by the score of one station there."""
    index, scores, near = wall_scores(result)
    settings, candidates = result.settings, result.candidates
    unit = OBJECTIVES[settings.plan.objective].unit
    scores = scores if unit else 100 * scores
    scale_of, shown = scores, stage.shows(candidates.positions_m[index])
    index, scores, near = index[shown], scores[shown], near[shown]
    points_m, outward = candidates.positions_m[index], candidates.facing[index]
    several_heights = len(settings.walls.height_m or ()) > 1
    band_m = min(stage.size_m / 25, 6.0)
    if several_heights:
        steps_m = np.diff(np.unique(settings.walls.height_m or ()))
        band_m = steps_m.min(initial=settings.walls.height_step_m)
    width_m = min(result.summary.spacing_m, 8.0)
    bands_m = wall_quads(points_m, outward, width_m, band_m)
    # A ledge under each band, which shows from above and where the wall faces away.
    depth_m = 0.0 if several_heights else band_m / 2

    def ledges(start_m: float, end_m: float) -> FloatArray:
        return (
            bands_m[:, [0, 1, 1, 0]]
            + outward[:, None] * np.array([start_m, start_m, end_m, end_m])[:, None]
        )

    stations = result.stations(result.index())
    frames_m = wall_quads(
        points_m - 0.1 * settings.walls.standoff_m * outward, outward, width_m, 1.8 * band_m
    )
    overlay = [
        Layer(
            "walls", np.vstack([bands_m, ledges(0, depth_m)]), values=np.tile(scores, 2), lit=False
        ),
        Layer(
            "near-optimal",
            np.vstack([frames_m[near], ledges(depth_m, depth_m + band_m / 2)[near]]),
            NEAR_OPTIMAL,
            lit=False,
        ),
        *station_layers(stage, stations),
    ]
    if stage.size_m > 300 or stage.storey_m:  # from afar bands are too thin, and ceilings have none
        radius_m = stage.size_m / (90 if stage.storey_m else 300)
        overlay.append(
            Layer("wall points", points_m[:, None], values=scores, radius_m=radius_m, lit=False)
        )
    label = f"{result.goal.capitalize()} ({unit or '%'})"
    scale = Scale.spanning(label, scale_of, "plasma")
    key = [(STATION, "recommended site")]
    key += [(NEAR_OPTIMAL, f"attained {NEAR_OPTIMAL_ATTAINED} or more")] * bool(near.any())
    title = (
        f"{result.scene.name}\nThe {result.goal} with one station at each {result.candidate_noun}"
    )
    return stage.picture(
        overlay,
        scale,
        title,
        key,
        stations.positions_m[stage.shows(stations.positions_m)],
        points_m + outward * depth_m,
    )


def scene_picture(inspection: Inspection) -> Picture:
    """The scene as it was read, with its candidates."""
    scene, points_m = inspection.scene, inspection.candidates_m
    stage = Stage(scene, inspection.area_m)
    if inspection.settings.indoor and len(points_m):
        storey = [*scene.interior.storeys][scene.interior.storey_at(points_m).min()]
        stage = Stage.cut_away(scene, default_area(scene, indoor=True), storey)
    count, points_m = len(points_m), points_m[stage.shows(points_m)]
    overlay = [
        Layer(
            "candidates",
            points_m[:: 1 + len(points_m) // 5000, None],
            STATION,
            radius_m=stage.size_m / 250,
        )
    ]
    title = f"{scene.name}\n{count:,} candidates on {len(inspection.mounts):,} mounts"
    return stage.picture(overlay, None, title, [(STATION, "candidate")], points_m[:0], points_m)


def error_scale(error_db: FloatArray) -> Scale:
    """A scale that is neutral at no error."""
    reach = Scale.spanning("", np.abs(error_db)).high
    return Scale("Error (dB); red is too hopeful", -reach, reach, "RdBu_r")


def error_picture(
    stage: Stage, cells: Cells, error_db: FloatArray, stations: Stations, caption: str
) -> Picture:
    """A model's error on the ground."""
    overlay = [*cell_layers(stage, cells, error_db), *station_layers(stage, stations)]
    meanings = {"stations": (STATION, "station"), "no coverage": (NO_COVERAGE, "no path")}
    meanings["indoors"] = INTERIOR, "indoors, not traced"
    key = [meanings[one.name] for one in overlay if one.name in meanings and len(one.corners_m)]
    title = f"{stage.scene.name}\n{caption}"
    return stage.picture(
        overlay,
        error_scale(error_db),
        title,
        key,
        stations.positions_m,
        cells.points_m[cells.traced],
    )
