"""The content of the report's explorable plan, which plan.js draws."""

from typing import Any

import numpy as np

from twin.arrays import evenly, group_rows, largest
from twin.phrases import percent, position, rate
from twin.reports.run_words import score_of
from twin.reports.weak_spots import Patch, Served
from twin.results.maps import GROUND, storey_layers
from twin.results.quantities import measure
from twin.results.result import RunResult
from twin.scenes import geo
from twin.scenes.grids import map_lines, on_grid
from twin.scenes.probe import is_upright
from twin.study.maps import Mapper
from twin.units import FloatArray
from twin.viz import pictures
from twin.viz.layers import INK
from twin.viz.stage import Stage
from twin.viz.web import Json, colouring, typed

_SWITCHES = {
    "rate": "Link rate",
    "sinr": "SINR",
    "server": "Server",
    "margin": "Margin",
    "uncovered": "Uncovered area",
}
_MAPPED = [*_SWITCHES][:-1]
_MOST_LINES, _MOST_POINTS, _MOST_WALL_NAMES, _MOST_ROOM_NAMES = 400, 10_000, 12, 40


def plan_data(mapper: Mapper, stages: dict[int, Stage], patches: list[Patch]) -> Json:
    """For the recommended placement, with a stage for each layer that is a storey or the ground."""
    result, gain = mapper.result, mapper.gain(mapper.result.index())
    names = {layer: name for name, layer in storey_layers(result.scene, result.settings).items()}
    values = {quantity: measure(result, gain, quantity) for quantity in _MAPPED}
    on_floors, served = np.isin(mapper.cells.layer, [*stages]), Served.of(result)
    low_m, high_m = corners_m = np.reshape(stages[GROUND].area_m, (2, 2))
    ranges_m = (corners_m + 0.06 * (high_m - low_m).max() * np.array([[-1], [1]])).T.tolist()
    return {
        "storeys": [
            {"name": names.get(layer, "ground")}
            | _maps(mapper, layer, values)
            | _drawing(result, stage, names.get(layer))
            | _people(result, stage, served)
            | {"patches": _patches([one for one in patches if one.layer == layer])}
            for layer, stage in stages.items()
        ],
        "colouring": {
            quantity: colouring(pictures.scale_for(quantity, own[on_floors], len(gain)))
            for quantity, own in values.items()
        },
        "switches": _SWITCHES,
        "key": _key(result, served, patches),
        "servers": served.servers,
        "north_deg": float(geo.north_deg(corners_m.mean(axis=0)[None], result.scene.crs)[0]),
        **dict(zip(("x_range", "y_range"), ranges_m, strict=True)),
    }


def _key(result: RunResult, served: Served, patches: list[Patch]) -> list[tuple[str, str, str]]:
    """A symbol, its colour in plan.js, and its meaning, for what this plan has."""
    candidate = f"{result.candidate_noun}: the darker, the better"
    entries = {
        ("★", pictures.STATION, "new station"): len(result.best.sites),
        ("■", "#1f6fd0", "existing station"): len(result.summary.fixed),
        ("●", "#d6006e", candidate): len(result.best.sites),
        ("•", INK, "user"): served.is_covered.sum(),
        ("●", pictures.PATH, "weakest covered user"): served.is_covered.sum(),
        ("✕", INK, "uncovered user"): (~served.is_covered).sum(),
        ("✕", INK, "uncovered patch"): len(patches),
        ("■", "#dfe2e8", "no usable signal"): 1,
        ("■", "#b9b5ad", "indoors, not traced"): not result.settings.indoor,
    }
    return [entry for entry, count in entries.items() if count]


def _maps(mapper: Mapper, layer: int, values: dict[str, FloatArray]) -> Json:
    result, cells = mapper.result, mapper.cells
    lines_m, own = map_lines(result.summary.area_m, result.settings), cells.layer == layer
    step = 1 + max(map(len, lines_m)) // _MOST_LINES
    x_m, y_m = (((line[1:] + line[:-1]) / 2)[::step].tolist() for line in lines_m)

    def grid(each: np.ndarray) -> Json:
        return typed(on_grid(lines_m, cells.points_m[own], each[own])[::step, ::step])

    maps = {quantity: grid(each) for quantity, each in values.items()}
    return {"x": x_m, "y": y_m, "traced": grid(cells.traced), "maps": maps}


def _points(points_m: FloatArray, words: list[str], labels: list[str] | None = None) -> Json:
    x_m, y_m = np.round(points_m[:, :2], 2).T.tolist()
    return {"x": x_m, "y": y_m, "customdata": words, "text": labels or []}


def _patches(patches: list[Patch]) -> Json:
    words = [f"Patch {one.letter}: {one.area_m2:,.1f} m² are not covered." for one in patches]
    spots_m = np.reshape([one.spot_m for one in patches], (-1, 2))
    return _points(spots_m, words, [one.letter for one in patches])


def _drawing(result: RunResult, stage: Stage, storey: str | None) -> Json:
    """Walls, names, and the candidates."""
    upright_m = stage.faces_m[is_upright(stage.faces_m), :, :2].round(1)
    order = np.argsort(upright_m @ [1, 0.618], axis=1)[:, [0, -1], None]
    ends_m = np.unique(np.take_along_axis(upright_m, order, axis=1), axis=0).tolist()
    x_m, y_m = ([v for a, b in ends_m for v in (a[axis], b[axis], None)] for axis in (0, 1))
    rooms = [room for room in result.summary.rooms or () if room.storey_name == storey]
    room_names = [
        {"text": room.name[:24]}
        | dict(zip("xy", room.room.outline.representative_point().coords[0], strict=True))
        for room in rooms * (len(rooms) <= _MOST_ROOM_NAMES)
    ]
    named = {"wall_names": _wall_names(result, stage), "room_names": room_names}
    return {"walls": {"x": x_m, "y": y_m}, "candidates": _candidates(result, stage)} | named


def _wall_names(result: RunResult, stage: Stage) -> list[Json]:
    """The walls that the text names, and the others too if they are few."""
    candidates, names = result.candidates, list[Json]()
    is_wall = (candidates.kind == "wall") & stage.shows(candidates.positions_m)
    numbers = np.unique(candidates.mount[is_wall]).tolist()
    if len(numbers) > _MOST_WALL_NAMES:
        numbers = sorted({site.wall for site in result.best.sites} & {*numbers}, key=str)
    for number in numbers:
        own = is_wall & (candidates.mount == number)
        behind_m = candidates.positions_m[own] - 0.06 * stage.size_m * candidates.facing[own]
        x_m, y_m, _ = behind_m[len(behind_m) // 2]
        names.append({"x": x_m, "y": y_m, "text": f"wall {number}"})
    return names


def _candidates(result: RunResult, stage: Stage) -> Json:
    """The best aim and height at each spot, with what it would give against the recommendation."""
    candidates, best = result.candidates, result.best
    assert candidates.swaps is not None and candidates.kind is not None
    rows = np.flatnonzero(np.isfinite(candidates.swaps[:, 1]) & stage.shows(candidates.positions_m))
    spot = group_rows(np.round(100 * candidates.positions_m[rows, :2]).astype(int))[0]
    rows = rows[largest(spot, candidates.swaps[rows, 1])]
    rows, words = rows[evenly(len(rows), _MOST_POINTS)], []
    of = "of the points that were searched" if result.users.sampled else "of the users"
    for row in rows:
        moved, score, mean_mbps, least_mbps, coverage = candidates.swaps[row]
        kind, metrics = candidates.kind[row], best.metrics
        mount = f"wall {candidates.mount[row]}" if kind == "wall" else f"a {kind}"
        station = f"station {moved + 1:.0f}" if len(best.sites) > 1 else "the station"
        least = f" and {rate(least_mbps)} at the least ({rate(metrics.min_mbps)})"
        words.append(
            f"With {station} at {position(candidates.positions_m[row])} m, on {mount}: "
            f"{percent(coverage)} {of} are covered (recommended: {percent(metrics.coverage)}), at "
            f"{rate(mean_mbps)} Mbit/s on average ({rate(metrics.mean_mbps)})"
            f"{least * (not result.users.sampled)}."
            + f" The {result.goal} is {score_of(result, score)} ({score_of(result, best.score)})."
            * (result.settings.plan.objective not in ("coverage", "max-min"))
        )
    rank = np.argsort(np.argsort(candidates.swaps[rows, 1])) / max(len(rows), 1)
    return _points(candidates.positions_m[rows], words) | {"score": typed(rank**3)}


def _people(result: RunResult, stage: Stage, served: Served) -> Json:
    """The stations, and the users unless demand is an area."""
    found: dict[str, Any] = {}
    sites_m, count = result.stations(result.index()).positions_m, len(result.best.sites)
    shown = np.flatnonzero(stage.shows(sites_m))
    for name, own in (("stations", shown[shown < count]), ("existing", shown[shown >= count])):
        sharing = [[m for m in own if (sites_m[m] == sites_m[n]).all()] for n in own]
        labels = [", ".join(str(m + 1) for m in group) for group in sharing]
        words = [
            f"{' and '.join(served.servers[m] for m in group).capitalize()}, at "
            f"{position(sites_m[group[0]])} m."
            for group in sharing
        ]
        found[name] = _points(sites_m[own], words, labels)
    users_m, listed = served.users_m, set(served.listed.tolist())
    is_listed = np.isin(np.arange(len(users_m)), served.listed)
    for name, kept in {
        "users": served.is_covered & ~is_listed,
        "weakest": served.is_covered & is_listed,
        "uncovered": ~served.is_covered,
    }.items():
        own = np.flatnonzero(kept & stage.shows(users_m))[:_MOST_POINTS]
        labels = [f"user {user + 1}" * (user in listed) for user in own.tolist()]
        found[name] = _points(users_m[own], [*map(served.words, own)], labels)
    return found
