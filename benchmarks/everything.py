"""Every command and public function on a small and a large input, cold and warm; and loading."""

import sys

import numpy as np
import trimesh
from common import command, heading, row, scene_file, scratch, timed
from offices import write_office

import twin
from twin.scenes.extrusion import prism
from twin.study.maps import Mapper
from twin.viz.viewer import Viewer

LARGE = {
    "scene": scene_file("etoile"),
    "area": "0,-150,200,50",
    "walls.spacing_m": 4,
    "users.count": 300,
    "radio": "paper",
}


def commands(folder):
    """Cold is with an empty table cache. Each is a new process."""
    heading("command", "small: cold, s", "warm", "large: cold", "warm")
    large = [text for key, value in LARGE.items() for text in ("--set", f"{key}={value}")]
    quick = "--channel raytrace --agent exhaustive"
    (folder / "s.toml").write_text('[set]\nagents = ["exhaustive"]\n[vary]\nseed = [0, 1, 2]')
    for line in (
        "run --channel analytic",
        "run --channel raytrace",
        f"run {quick} --no-render",
        f"run {quick} --no-render --sites 3 --objective coverage",
        f"run {quick}",
        "validate",
        "calibrate",
    ):
        seconds = []
        for size, flags in (("small", []), ("large", large)):
            twin.cache(clear=True)
            arguments = (
                *line.split(),
                *flags,
                "--out",
                folder / size / line.split()[0],
                "--overwrite",
            )
            seconds += [command(*arguments)[0] for _ in range(2)]
        row(f"`{line}`", *seconds)
    heading("command", "small, s", "large")
    runs = [folder / size / "run" for size in ("small", "large")]
    row(
        "`inspect`",
        *(
            command("inspect", scene, "--out", folder, "--overwrite")[0]
            for scene in ("guc", LARGE["scene"])
        ),
    )
    row(
        "`view --screenshot`",
        *(command("view", run, "--screenshot", folder / "v.png")[0] for run in runs),
    )
    row("`export`", *(command("export", run)[0] for run in runs))
    for kind in ("cir", "qd", "pdf"):
        row(f"`export --format {kind}`", *(command("export", r, "--format", kind)[0] for r in runs))
    row("`sweep`, 3 runs", command("sweep", folder / "s.toml", "--out", folder / "sweep")[0], "")
    for line in ("--help", "cache", "doctor"):
        row(f"`{line}`", command(line)[0], "")
    return runs


def functions(runs):
    """The first call and the second, in one process."""
    heading("function", "small: cold, s", "warm", "large: cold", "warm")
    seconds = {}
    for options, run in zip(({}, LARGE), runs, strict=True):
        twin.cache(clear=True)
        for name, call in calls(options, run).items():
            seconds.setdefault(name, []).extend(timed(call) for _ in range(2))
    for name, values in seconds.items():
        row(f"`{name}`", *values)


def calls(options, run):
    source = options.get("scene", "guc")
    result = twin.Result.load(run)
    traced = {"channel": "raytrace", **options}
    channel, site = twin.make_channel("raytrace", result.scene), result.stations(0)
    viewer = Viewer([Mapper(result)], off_screen=True)
    viewer.plotter.show(auto_close=False)
    outward = result.candidates.facing[5]
    return {
        "load_scene": lambda: twin.load_scene(source),
        "inspect": lambda: twin.inspect(source),
        "gain, one site": lambda: channel.gain(site.positions_m, result.users.positions_m),
        "check_channel": lambda: twin.check_channel(channel),
        "make_problem": lambda: twin.make_problem(**traced),
        "make_env": lambda: twin.make_env(**traced),
        "run": lambda: twin.run(**traced),
        "validate": lambda: twin.validate(**options),
        "calibrate": lambda: twin.calibrate(**options),
        "Result.load": lambda: twin.Result.load(run),
        "a click on a wall": lambda: viewer.try_site(
            result.candidates.positions_m[5] - 0.3 * outward, outward
        ),
    }


def features(folder):
    """Plans that a planner asks for. Each is a new process, with its report."""
    heading("job", "cold, s", "peak GB", "warm, s")
    office = write_office(folder / "office.ifc")
    large = ("--scene", LARGE["scene"], "--area", LARGE["area"])
    for label, flags in {
        "an area, small": ("--scene", scene_file("simple_street_canyon"), "--target-percent", 95),
        "an area, large": (*large, "--target-percent", 90),
        "… with `screen`": (*large, "--target-percent", 90, "--agent", "screen"),
        "… from walls and roofs, on a budget": (*large, "--mount", "wall,roof", "--budget", 5),
        "indoors, the preset `office`": ("office", "--target-percent", 95),
        "indoors, the large IFC office": ("--scene", office, "--indoor", "--target-percent", 95),
    }.items():
        twin.cache(clear=True)
        cold, warm = (
            command("run", *flags, "--out", folder / "f", "--overwrite") for _ in range(2)
        )
        row(label, *cold, warm[0])


def loading(folder):
    heading("triangles", "OBJ: load and find walls, s", "STL", "GLB")
    for count in (100_000, 1_000_000):
        side, rng = int(np.ceil(np.sqrt(count / 46))), np.random.default_rng(0)
        angles = np.arange(16) * np.pi / 8
        ring = np.column_stack([np.cos(angles), np.sin(angles)])
        towers = [
            prism([ring * rng.uniform(6, 11, (16, 1)) + 30 * np.array(at)], 0, rng.uniform(8, 30))
            for at in np.ndindex(side, side)
        ]
        mesh, seconds = trimesh.Trimesh(**trimesh.triangles.to_kwargs(np.concatenate(towers))), []
        for kind in ("obj", "stl", "glb"):
            mesh.export(path := folder / f"city.{kind}")
            seconds.append(timed(lambda path=path: twin.inspect(path, up="z")))
        row(len(mesh.faces), *seconds)


if __name__ == "__main__":
    with scratch() as folder:
        parts = {
            "commands": lambda own: functions(commands(own)),
            "features": features,
            "loading": loading,
        }
        for name in sys.argv[1:] or parts:
            parts[name](folder)
