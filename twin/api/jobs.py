"""One function for each command that does a whole job."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from twin.api.options import Options, PathLike, SceneOptions, StudyOptions
from twin.api.outputs import Result
from twin.api.parts import scene_settings
from twin.calibration.file import Calibration
from twin.channels.contract import Channel
from twin.errors import InputError
from twin.files import write_csv, write_text
from twin.folders import Folder, check_named_file, claim
from twin.results import storage
from twin.study.maps import Mapper
from twin.study.request import ScenarioLike
from twin.study.study import Study
from twin.table.cluster import connect

if TYPE_CHECKING:
    from twin.calibration.validation import Validation
    from twin.study.inspection import Inspection
    from twin.study.sweep import Sweep
    from twin.viz.offscreen import Painter


def _folder(
    out: PathLike | None, job: str, names: Sequence[str], overwrite: bool, inputs: Sequence[Path]
) -> AbstractContextManager[Folder | None]:
    return nullcontext() if out is None else claim(Path(out), job, names, overwrite, inputs)


def _painter(wanted: bool) -> AbstractContextManager["Painter | None"]:
    """A painter that loads PyVista while the job works."""
    if not wanted:
        return nullcontext()
    from twin.viz.offscreen import Painter

    return Painter()


def run(
    scenario: ScenarioLike = "guc",
    *,
    out: PathLike | None = None,
    overwrite: bool = False,
    render: bool = True,
    cache: bool = True,
    cluster: str | None = None,
    **options: Unpack[Options],
) -> Result:
    """Place stations with each agent, and say how near to optimal each answer is.

    Args:
        scenario: A preset's name, a TOML file or `Settings`.
        out: A folder to save in. Unset: nothing is saved or drawn.
        overwrite: Whether to replace what the same kind of job wrote there.
        render: Whether to draw the pictures and `report.html` there.
        cache: Whether to reuse and keep gain tables.
        cluster: The address of a Dask scheduler to trace on.
        **options: Settings to lay over it: a flag's name (`sites=3`), a table
            (`users={"count": 100}`) or a dotted key. `scene`, `channel` and the entries of
            `agents` may be objects as well as names.

    Returns:
        The result. With `out`, it is saved before anything is drawn.

    Examples:
        >>> result = twin.run("guc", channel="raytrace", agents=["exhaustive"], sites=2)
        >>> len(result.best.sites), result.best.gap
        (2, 0.0)
    """
    from twin.study import run as running

    request, agents = running.prepare(scenario, options)
    render = render and out is not None
    names = storage.file_names(any(entry.makes_policy for entry in agents.values()), render)
    with _folder(out, "run", names, overwrite, request.settings.files) as folder:
        with connect(cluster) as client:
            study = Study.of(request, cache, client, mapped=render)
            found = running.run(study, agents)
        if folder:
            storage.write(found, folder)
        if folder and render:
            from twin.viz.offscreen import Painter

            with Painter() as painter:  # not sooner, since learners need the cores
                from twin.reports.run_report import report_run

                mapper = Mapper(found, study.channel)
                storage.write(found := mapper.mapped(), folder)
                with folder.writing() as stage:
                    report_run(painter, mapper, stage)
    return Result._of(found, channel=study.channel, folder=folder and folder.path)


def inspect(
    source: PathLike,
    *,
    out: PathLike | None = None,
    write_scenario: PathLike | None = None,
    export_xml: PathLike | None = None,
    overwrite: bool = False,
    **options: Unpack[SceneOptions],
) -> "Inspection":
    """Say what a scene file holds, how it was read, and what would stop a run.

    Args:
        source: A scene file, a preset's name or a scenario's TOML file.
        out: A folder in which to draw `scene.png` in 3D and `plan.png` from above.
        write_scenario: A TOML file to write, with every setting as a comment.
        export_xml: A Mitsuba scene to write, which stock Sionna loads.
        overwrite: Whether to replace what an earlier inspection wrote.
        **options: The keys of `[scene]`, and any other setting as for `run`.

    Returns:
        The scene, its `materials`, `walls`, `candidates_m` (C, 3) and `problems`.

    Examples:
        >>> found = twin.inspect("guc", walls={"spacing_m": 5})
        >>> len(found.walls), found.candidates_m.shape, found.problems
        (3, (38, 3), [])
    """
    from twin.exports.mitsuba import check_destination, write_mitsuba
    from twin.scenes.materials import FOLIAGE
    from twin.settings.describe import SCENARIO_MARK, commented_scenario
    from twin.study import inspection

    settings = scene_settings(source, options)
    inputs = [Path(source), *settings.files]
    if write_scenario:
        check_named_file(Path(write_scenario), "inspect", SCENARIO_MARK.encode(), overwrite, inputs)
    if export_xml:
        check_destination(Path(export_xml), overwrite, inputs)
    with (
        _folder(out, "inspect", ["scene.png", "plan.png"], overwrite, inputs) as folder,
        _painter(out is not None) as painter,
    ):
        found = inspection.inspect(settings)
        if write_scenario:
            path = Path(write_scenario)
            named = {
                m.name: m.itu for m in found.scene.materials if m.itu and FOLIAGE not in m.basis
            }
            write_text(path, commented_scenario(settings, named, path.parent))
        if export_xml:
            write_mitsuba(found.scene, found.materials, Path(export_xml))
        if folder and painter:
            from twin.viz.show import draw_inspection

            with folder.writing(["scene.png", "plan.png"]) as stage:
                draw_inspection(painter, found, stage)
    return found


def validate(
    scenario: ScenarioLike = "guc",
    *,
    model: str | Channel = "analytic",
    reference: str | Channel = "raytrace",
    measurements: PathLike | None = None,
    transmitters: PathLike | None = None,
    out: PathLike | None = None,
    overwrite: bool = False,
    render: bool = True,
    cache: bool = True,
    cluster: str | None = None,
    **options: Unpack[StudyOptions],
) -> "Validation":
    """Compare a model with a reference on the same links, and say what trusting it costs.

    Args:
        scenario: A preset's name, a TOML file or `Settings`.
        model: The channel under test. A `calibration` applies to this one.
        reference: The channel that is taken as true.
        measurements: A survey to take as true in its place, as for `calibrate`.
        transmitters: A table of the sites that were measured; it goes with `measurements`.
        out: A folder to save in. Unset: nothing is saved or drawn.
        overwrite: Whether to replace what the same kind of job wrote there.
        render: Whether to draw the pictures and `report.html` there.
        cache: Whether to reuse and keep gain tables.
        cluster: The address of a Dask scheduler to trace on.
        **options: Settings to lay over it: a flag's name (`sites=3`), a table
            (`users={"count": 100}`) or a dotted key.

    Returns:
        The content of `validation.json`: the `verdict`, `regret`, `bias_db` and `rmse_db`.

    Examples:
        >>> twin.validate("guc").bias_db < -10  # the paper's exponent is too steep in the open
        True
    """
    from twin.study.field_trial import against_survey
    from twin.study.validate import compare, pair_of_requests, pair_of_studies

    render, names = render and out is not None, ["validation.json", "arrays.npz"]
    survey = _survey(measurements, transmitters)
    requests = pair_of_requests(scenario, options, model, reference)
    inputs = [*requests[0].settings.files, *survey]
    names += ["report.html"] * render
    with _folder(out, "validate", names, overwrite, inputs) as folder, _painter(render) as painter:
        with connect(cluster) as client:
            comparison = (
                against_survey(requests[0], *survey)
                if survey
                else compare(*pair_of_studies(*requests, cache, client, mapped=render))
            )
        if folder:
            comparison.save(folder)
        if folder and painter:
            from twin.reports.model_reports import report_validation

            with folder.writing() as stage:
                report_validation(painter, comparison, stage)
    return comparison.validation


def _survey(measurements: PathLike | None, transmitters: PathLike | None) -> list[Path]:
    """Both of a survey's tables, or neither."""
    if (measurements is None) != (transmitters is None):
        raise InputError("--measurements and --transmitters go together.")
    return [Path(table) for table in (measurements, transmitters) if table is not None]


def calibrate(
    scenario: ScenarioLike = "guc",
    *,
    measurements: PathLike | None = None,
    transmitters: PathLike | None = None,
    out: PathLike | None = None,
    overwrite: bool = False,
    render: bool = True,
    cache: bool = True,
    cluster: str | None = None,
    **options: Unpack[StudyOptions],
) -> Calibration:
    """Fit models to ray tracing or to measurements, and rank them on held-out links.

    Args:
        scenario: A preset's name, a TOML file or `Settings`.
        measurements: A table of RSRP, received power or path loss. Unset: fit to ray tracing.
        transmitters: A table of the sites that were measured; it goes with `measurements`.
        out: A folder to save in. Unset: nothing is saved or drawn.
        overwrite: Whether to replace what the same kind of job wrote there.
        render: Whether to draw the pictures and `report.html` there.
        cache: Whether to reuse and keep gain tables.
        cluster: The address of a Dask scheduler to trace on.
        **options: Settings to lay over it: a flag's name (`sites=3`), a table
            (`users={"count": 100}`) or a dotted key.

    Returns:
        The models, the best first. Pass its folder or file as `calibration` to use it.

    Examples:
        >>> coarse = {"walls": {"spacing_m": 8}}
        >>> twin.calibrate("guc-obstructed", **coarse, out="fitted", render=False).models[0].name
        'los-nlos'
    """
    from twin.study import calibrate as calibrating
    from twin.study.validate import pair_of_requests

    survey = _survey(measurements, transmitters)
    names = ["calibration.json", "arrays.npz", *["report.html"] * render]
    requests = pair_of_requests(scenario, options, "analytic", "raytrace")
    with (
        _folder(out, "calibrate", names, overwrite, requests[0].settings.files) as folder,
        _painter(render and out is not None) as painter,
    ):
        if survey:
            ranking = calibrating.to_measurements(requests[0], *survey)
        else:
            with connect(cluster) as client:
                ranking = calibrating.to_ray_tracing(requests, cache, client)
        if folder:
            ranking.save(folder)
        if folder and painter:
            from twin.reports.model_reports import report_calibration

            with folder.writing() as stage:
                report_calibration(painter, ranking, stage)
    return ranking.calibration


def sweep(
    study: PathLike, out: PathLike, *, cluster: str | None = None, cache: bool = True
) -> "Sweep":
    """Run every combination of a study file's settings, and write `sweep.csv` and `sweep.png`.

    Args:
        study: A TOML file with the tables `[vary]` and `[set]`, or `paper` for the shipped one.
        out: The folder to save in. Runs that it holds already are not made again.
        cluster: The address of a Dask scheduler to send the runs to.
        cache: Whether to reuse and keep gain tables.

    Returns:
        The table's `rows`, and their `intervals()` over seeds.

    Examples:
        >>> _ = Path("seeds.toml").write_text("[vary]\\nagent = ['corners']\\nseed = [0, 1, 2]")
        >>> done = twin.sweep("seeds.toml", "seeds")
        >>> len(done.rows), list(done.intervals())
        (3, ['corners'])
    """
    from twin.reports.model_reports import plot_sweep
    from twin.study.sweep import run_sweep

    with claim(Path(out), "sweep", ["sweep.csv", "sweep.png"], overwrite=True) as folder:
        with connect(cluster) as client:
            done = run_sweep(Path(study), folder.path / "runs", cache, client)
        with folder.writing() as stage:
            write_csv(stage / "sweep.csv", done.rows)
            plot_sweep(done, stage)
    return done
