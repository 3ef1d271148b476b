"""The commands."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Annotated, Any

import typer

import twin
from twin.cli import options as o

app = typer.Typer(
    help="Where on this building should the mmWave base stations go?",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def _show_version(is_asked: bool) -> None:
    if is_asked:
        print(f"twin {twin.__version__}")
        raise typer.Exit


@app.callback()
def _before_any_command(
    _: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


@contextmanager
def _arguments(given: dict[str, Any], kind: str) -> Iterator[dict[str, Any]]:
    """A command's flags as the arguments of the function with its name, with an `out`."""
    from twin.folders import numbered
    from twin.settings.sources import parse_assignment

    arguments = {name: value for name, value in given.items() if value is not None}
    assignments = dict(map(parse_assignment, arguments.pop("set_", ())))
    if "agent" in arguments:
        arguments["agents"] = ",".join(arguments.pop("agent"))
    with nullcontext(arguments["out"]) if "out" in arguments else numbered(kind) as out:
        yield arguments | assignments | {"out": out}


@app.command()
def run(
    scenario: o.Scenario = "guc",
    channel: o.Channel = None,
    scene: o.Scene = None,
    units: o.Units = None,
    up: o.Up = None,
    terrain: o.Terrain = None,
    trees: o.Trees = None,
    users: o.Users = None,
    radio: o.Radio = None,
    indoor: o.Indoor = None,
    mount: o.Mount = None,
    candidates: o.Candidates = None,
    area: o.Area = None,
    agent: o.Agent = None,
    objective: o.Objective = None,
    sites: o.Sites = None,
    evaluations: o.Evaluations = None,
    interference: o.Interference = None,
    target_percent: o.TargetPercent = None,
    budget: o.Budget = None,
    threshold_mbps: o.ThresholdMbps = None,
    robustness: o.Robustness = None,
    fading: o.Fading = None,
    calibration: o.Calibration = None,
    seed: o.Seed = None,
    set_: o.Set = None,
    out: o.Out = None,
    overwrite: o.Overwrite = False,
    render: o.Render = True,
    cache: o.Cache = True,
    cluster: o.Cluster = None,
) -> None:
    """Place stations, and say how near to optimal each answer is."""
    with _arguments(locals(), "run") as arguments:
        result = twin.run(**arguments)
    from twin.cli import output

    output.show_result(result)


@app.command()
def view(
    folders: Annotated[
        list[Path], typer.Argument(metavar="DIR...", help="Results, shown side by side.")
    ],
    agent: o.Shown = None,
    quantity: Annotated[
        str, typer.Option(help="rate, snr, gain, sinr, server, margin, delay-spread or k-factor.")
    ] = "rate",
    layer: Annotated[
        str, typer.Option(help='ground, facades, a mapped height such as "5.5 m", or a storey.')
    ] = "ground",
    user: Annotated[int | None, typer.Option(help="Whose strongest paths to draw, from 1.")] = None,
    camera: Annotated[
        str | None, typer.Option(metavar="BEARING,ELEVATION[,ZOOM]", help="Where to look from.")
    ] = None,
    screenshot: Annotated[
        Path | None, typer.Option(help="Write this PNG, or the plan as PDF or SVG.")
    ] = None,
) -> None:
    """Show saved results in a 3D window."""
    twin.view(
        *folders,
        agent=agent,
        quantity=quantity,
        layer=layer,
        user=user,
        camera=camera,
        screenshot=screenshot,
    )


@app.command()
def export(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A result.")],
    formats: Annotated[
        str | None,
        typer.Option(
            "--format",
            help="Any of csv,vtk,gltf,geojson,kml,geotiff, which are the default where they suit; "
            "and pdf,svg,cir,qd.",
        ),
    ] = None,
    agent: o.Shown = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Unset: export/ in the result.")
    ] = None,
    overwrite: o.Overwrite = False,
) -> None:
    """Write a result for spreadsheets, ParaView, 3D viewers, GIS, papers and simulators."""
    print(f"Saved in {twin.export(folder, formats, out=out, agent=agent, overwrite=overwrite)}")


@app.command()
def inspect(
    source: Annotated[
        str, typer.Argument(metavar="FILE", help="A scene file, a preset or a scenario.")
    ],
    units: o.Units = None,
    up: o.Up = None,
    terrain: o.Terrain = None,
    trees: o.Trees = None,
    area: o.Area = None,
    indoor: o.Indoor = None,
    mount: o.Mount = None,
    candidates: o.Candidates = None,
    set_: o.Set = None,
    write_scenario: Annotated[
        Path | None, typer.Option(metavar="FILE.toml", help="Write a commented scenario.")
    ] = None,
    export_xml: Annotated[
        Path | None, typer.Option(metavar="FILE.xml", help="Write the scene for stock Sionna.")
    ] = None,
    out: o.Out = None,
    overwrite: o.Overwrite = False,
    render: o.Render = True,
) -> None:
    """Say what a scene file holds and how it was read, and draw it."""
    with _arguments(locals(), "inspect") as arguments:
        arguments["out"] = arguments["out"] if arguments.pop("render") else None
        found = twin.inspect(**arguments)
    from twin.cli import output

    output.show_inspection(found, arguments["out"])


@app.command()
def validate(
    scenario: o.Scenario = "guc",
    model: Annotated[str, typer.Option(help="The channel under test.")] = "analytic",
    reference: Annotated[str, typer.Option(help="The channel taken as true.")] = "raytrace",
    measurements: o.Measurements = None,
    transmitters: o.Transmitters = None,
    scene: o.Scene = None,
    units: o.Units = None,
    up: o.Up = None,
    terrain: o.Terrain = None,
    trees: o.Trees = None,
    users: o.Users = None,
    radio: o.Radio = None,
    indoor: o.Indoor = None,
    mount: o.Mount = None,
    candidates: o.Candidates = None,
    area: o.Area = None,
    objective: o.Objective = None,
    fading: o.Fading = None,
    calibration: o.Calibration = None,
    seed: o.Seed = None,
    set_: o.Set = None,
    out: o.Out = None,
    overwrite: o.Overwrite = False,
    render: o.Render = True,
    cache: o.Cache = True,
    cluster: o.Cluster = None,
) -> None:
    """Test a channel against ray tracing or against measurements."""
    with _arguments(locals(), "validate") as arguments:
        validation = twin.validate(**arguments)
    from twin.cli import output

    output.show_validation(validation, arguments["out"])


@app.command()
def calibrate(
    scenario: o.Scenario = "guc",
    measurements: o.Measurements = None,
    transmitters: o.Transmitters = None,
    scene: o.Scene = None,
    units: o.Units = None,
    up: o.Up = None,
    terrain: o.Terrain = None,
    trees: o.Trees = None,
    users: o.Users = None,
    radio: o.Radio = None,
    indoor: o.Indoor = None,
    mount: o.Mount = None,
    candidates: o.Candidates = None,
    area: o.Area = None,
    objective: o.Objective = None,
    seed: o.Seed = None,
    set_: o.Set = None,
    out: o.Out = None,
    overwrite: o.Overwrite = False,
    render: o.Render = True,
    cache: o.Cache = True,
    cluster: o.Cluster = None,
) -> None:
    """Fit models to ray tracing or to measurements, and rank them on held-out data."""
    with _arguments(locals(), "calibrate") as arguments:
        calibration = twin.calibrate(**arguments)
    from twin.cli import output

    output.show_calibration(calibration, arguments["out"])


@app.command()
def sweep(
    study: Annotated[str, typer.Argument(help="A TOML file, or paper for the shipped example.")],
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Where to save or resume. Unset: results/sweep-NAME."),
    ] = None,
    cache: o.Cache = True,
    cluster: o.Cluster = None,
) -> None:
    """Run every combination of scenarios, channels, agents, seeds or any setting."""
    from twin.cli import output

    out = out or Path("results", f"sweep-{Path(study).stem}")
    output.show_sweep(twin.sweep(study, out, cluster=cluster, cache=cache), out)


@app.command()
def cache(
    clear: Annotated[bool, typer.Option("--clear", help="Remove every cached table.")] = False,
) -> None:
    """List or clear the cached gain tables."""
    from twin.cli import output

    output.show_cache(twin.cache(clear))


@app.command()
def doctor(
    fix: Annotated[bool, typer.Option("--fix", help="Fetch LLVM now if it is needed.")] = False,
) -> None:
    """Say what this machine can do, and how to mend what it cannot."""
    from twin.cli import output

    output.show_findings(twin.doctor(fix))
