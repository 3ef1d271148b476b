"""A run's report, and the pictures beside it."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from matplotlib.axes import Axes

from twin.reports import run_tables
from twin.reports import run_words as words
from twin.reports.page import PAGE_FACES, Page, publish
from twin.reports.run_facts import facts
from twin.reports.run_plan import plan_data
from twin.reports.weak_spots import Patch, Served, uncovered_patches, weak_table
from twin.results.maps import GROUND, storey_layers
from twin.results.result import RunResult
from twin.study.maps import Mapper
from twin.viz import charts, pictures
from twin.viz.layers import Picture
from twin.viz.offscreen import Painter
from twin.viz.stage import Stage


def report_run(painter: Painter, mapper: Mapper, folder: Path) -> None:
    """`coverage.png`, `walls.png` and `report.html`."""
    result, storeys = mapper.result, storey_layers(mapper.result.scene, mapper.result.settings)
    stages = {layer: pictures.stage_of(result, layer) for layer in storeys.values() or [GROUND]}
    covered = {layer: pictures.Coverage.of(mapper, result.index(), layer) for layer in stages}
    drawn = {n: pictures.coverage_picture(result, stages[n], covered[n]) for n in stages}
    light, view = dict(stages), drawn[GROUND]
    if len(stages[GROUND].faces_m) > PAGE_FACES:
        light[GROUND] = replace(stages[GROUND], max_faces=PAGE_FACES)
        view = pictures.coverage_picture(result, light[GROUND], covered[GROUND])

    def make_page() -> Page:
        patches = uncovered_patches(mapper)
        tables = [weak_table(mapper, patches), *run_tables.tables(result, with_budget=True)]
        return Page(
            "Where to mount",
            result.scene.name,
            words.recommendation(result),
            dict(_charts(result)),
            [table for table in (*tables, run_tables.rooms_table(result)) if table],
            [*_assumptions(result), *result.summary.notes],
            "twin run scenario.toml",
            result.summary.settings,
            facts(result),
            plan_data(mapper, light, patches),
            dict(_plans(result, light, covered, drawn | {GROUND: view}, patches)),
        )

    stills = {
        "coverage.png": drawn[GROUND],
        "walls.png": pictures.walls_picture(result, stages[GROUND]),
    }
    stills |= {f"{name}, cut away": drawn[n] for name, n in storeys.items() if n != GROUND}
    publish(painter, folder, view, stills, make_page)


def _plans(
    result: RunResult,
    stages: dict[int, Stage],
    covered: dict[int, pictures.Coverage],
    drawn: dict[int, Picture],
    patches: list[Patch],
) -> Iterator[tuple[str, Axes]]:
    """What stands in for the explorable plan on paper. Crosses mark what the first table lists."""
    served, storeys = Served.of(result), storey_layers(result.scene, result.settings)
    for name, layer in (storeys or {"": GROUND}).items():
        rooms = [room for room in result.summary.rooms or () if room.storey_name == name]
        users = served.listed[stages[layer].shows(served.users_m[served.listed])]
        spots_m = {one.letter: one.spot_m for one in patches if one.layer == layer}
        spots_m |= {str(user + 1): served.users_m[user] for user in users}
        plan = charts.plan(_without_paths(drawn[layer]), result.frame_m, rooms)
        yield (
            f"{name}, from above" if name else "Link rate from above",
            charts.marked(plan, spots_m),
        )
    if not storeys and len(covered[GROUND].stations) > 1:
        overlay, scale = pictures.coverage_overlay(
            result, stages[GROUND], covered[GROUND], "server"
        )
        servers = _without_paths(replace(drawn[GROUND], overlay=overlay, scale=scale))
        yield "Which station serves where", charts.plan(servers, result.frame_m)


def _without_paths(picture: Picture) -> Picture:
    overlay = [layer for layer in picture.overlay if layer.name != "paths"]
    key = [entry for entry in picture.key if entry[0] != pictures.PATH]
    return replace(picture, overlay=overlay, key=key)


def _charts(result: RunResult) -> Iterator[tuple[str, Axes]]:
    yield "Link rates under each agent's placement", charts.rate_distributions(result)
    if curve := charts.cost_curve(result):
        yield f"The {result.goal} against cost", curve
    for agent, chart in charts.learning_curves(result).items():
        yield f"Learning curve of {agent}, exploration included", chart


def _assumptions(result: RunResult) -> list[str]:
    settings, radio = result.settings, result.settings.radio
    return [
        f"The {settings.channel} channel at {radio.frequency_hz / 1e9:g} GHz, with "
        f"{radio.tx_power_dbm:.1f} dBm of power and {radio.noise_dbm:.1f} dBm of noise over "
        f"{radio.bandwidth_hz / 1e6:g} MHz. Fading: {radio.fading}.",
        "A link rate is that of a user who has a station to itself. Attained is 1 for the best "
        "known placement and 0 for a random one. The gap is measured from an upper bound.",
        "A spot's margin is how far its SINR, and the uplink's if that counts, lie above what the "
        "threshold needs, after the fade margin.",
        "Bearings are from true north." if result.scene.crs else "Bearings take +y as north.",
    ]
