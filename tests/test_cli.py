"""The command line, saved results, and sweeps."""

import csv
import json
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from shapes import QUICK, box, ground, write_obj, write_xml

import twin
from twin.study.maps import Mapper

FAST = ["--agent", "exhaustive", "--no-render"]


def test_a_run_saves_what_the_design_promises(saved):
    result = json.loads((saved / "result.json").read_text())
    assert result["format"] == 2 and result["settings"]["channel"] == "raytrace"
    assert "sionna-rt" in result["versions"]
    agents = [placement["agent"] for placement in result["placements"]]
    assert agents == ["exhaustive", "dqn", "ddpg", "corners"]
    assert min(placement["attained"] for placement in result["placements"][:3]) >= 0.99
    with np.load(saved / "arrays.npz", allow_pickle=False) as arrays:
        assert arrays["candidates_m"].shape[1] == 3 and arrays["users_m"].shape == (60, 3)
        users_m = arrays["users_m"]
    for placement in result["placements"]:
        gain = twin.make_channel("raytrace", "guc-obstructed").gain(
            [placement["sites"][0]["position_m"]], users_m
        )
        rates = 20 * np.log2(1 + 10**11.8 * gain.astype(float))
        found = [
            placement["score"],
            *(placement["metrics"][name] for name in ("min_mbps", "mean_mbps", "max_mbps")),
        ]
        assert found == pytest.approx(
            [rates.sum(), rates.min(), rates.mean(), rates.max()], rel=1e-5
        )


def test_a_run_prints_its_table_and_never_overwrites_unasked(cli, tmp_path):
    first = cli("run", *FAST, "--area", "-30,-20,30,15", "--set", "users.count=7")
    assert (
        "attained" in first.stdout
        and "Mount the station on wall" in first.stdout
        and "candidates" in first.stderr
    )
    before = (tmp_path / "results/run-1/result.json").read_bytes()
    refused = cli("run", *FAST, "--out", "results/run-1")
    assert refused.returncode == 2 and "--overwrite" in refused.stderr
    assert (tmp_path / "results/run-1/result.json").read_bytes() == before
    again = "--channel", "analytic", "--out", "results/run-1", "--overwrite"
    assert cli("run", *FAST, *again).returncode == 0
    assert len(twin.Result.load(tmp_path / "results/run-1").arrays["users_m"]) == 60


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("run --channel psychic", "analytic, raytrace"),
        ("run --objective fastest", "max-min"),
        ("run --agent genius", "exhaustive"),
        ("run --set users.cuont=3", 'did you mean "count"'),
        ("run --set radio.bandwidth_hz=-1", "greater than 0"),
        ("run --set out=3", "unknown setting"),
        ("run --set nonsense", "KEY=VALUE"),
        ("run --area 1,2,3", "area"),
        ("run --sites 500", "fit 500 stations"),
        ("run --scene missing.obj", "no such file"),
        ("run --scene flat.obj", "no wall"),
        ("run flat.obj", "--scene"),
        ("run broken.toml", "not valid TOML"),
        ("run --out flat.obj/out", "not a folder"),
        ("run --channel raytrace --set map_cell_m=0.001", "Raise map_cell_m"),
        ("view nowhere", "no such file"),
        ("calibrate --measurements m.csv", "go together"),
    ],
)
def test_bad_input_gives_one_message_and_status_2(cli, tmp_path, arguments, cause):
    write_obj(tmp_path / "flat.obj", ground(20))
    (tmp_path / "broken.toml").write_text("[users\n")
    done = cli(*arguments.split())
    assert done.returncode == 2 and "Traceback" not in done.stderr
    assert "Gain table" not in done.stderr or "500" in arguments
    assert cause in done.stderr.splitlines()[-1] and not (tmp_path / "results").exists()


def test_ctrl_c_stops_a_long_table(tmp_path):
    command = [
        sys.executable,
        "-m",
        "twin",
        "run",
        "--channel",
        "raytrace",
        "--set",
        "walls.spacing_m=0.002",
        *FAST,
    ]
    # A suite that runs in the background has inherited a deaf ear for Ctrl-C.
    hears = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    with subprocess.Popen(
        command, cwd=tmp_path, stderr=subprocess.PIPE, text=True, **hears
    ) as process:
        estimate = next(line for line in process.stderr if "estimated" in line)
        process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.communicate(timeout=60)[1]
    assert process.returncode == 130 and "GB of memory" in estimate


def test_doctor_inspect_and_cache(cli, empty_cache, sionna):
    assert "a link was traced on" in cli("doctor").stdout
    assert "3 walls with 190 candidates" in cli("inspect", "guc", "--no-render").stdout
    twin.run(**QUICK)
    assert "2 tables" in cli("cache").stdout and "0 tables" in cli("cache", "--clear").stdout


def test_the_version_is_printed(cli):
    assert cli("--version").stdout == f"twin {twin.__version__}\n"


def test_a_missing_extra_names_its_packages(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "ezdxf", None)
    (tmp_path / "plan.dxf").write_text("0")
    with pytest.raises(twin.SetupError, match=r'Run: pip install "ezdxf>=[\d.]+"$'):
        twin.load_scene(tmp_path / "plan.dxf")


def test_of_many_materials_a_run_names_those_that_it_had_to_choose(tmp_path):
    names = [*(f"brick {n}" for n in range(8)), "thing"]
    parts = {name: box(10 * n, 0, 10 * n + 5, 5) for n, name in enumerate(names)}
    options = {"radio": "paper", "users": {"count": 3}, "walls": {"spacing_m": 10}}
    notes = twin.run(scene=write_obj(tmp_path / "a.obj", parts), **options, **QUICK).summary.notes
    said = [note for note in notes if note.startswith("Material")]
    assert len(said) == 3 and "(the default)" in said[0] and "names them: 8." in said[2]


def holds(opened, stored):
    """Whether every stored value is there unchanged. A migration may add others."""
    if isinstance(stored, dict):
        return all(holds(opened[key], value) for key, value in stored.items())
    if isinstance(stored, list):
        return all(holds(*pair) for pair in zip(opened, stored, strict=True))
    return opened == stored


def test_a_result_cannot_be_changed(saved):
    result = twin.Result.load(saved)
    with pytest.raises(AttributeError):
        result.summary = None
    for array in (result.traces[0].gain, result.candidates.scores, result.users.positions_m):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 0


def test_files_of_format_1_open_whole(tmp_path):
    """`tests/format-1` is never written again: every later release has to read it."""
    folder = Path(__file__).with_name("format-1")
    result, calibration = twin.Result.load(folder), twin.Calibration.load(folder)
    stored = json.loads((folder / "result.json").read_text()) | {"format": 2}
    assert holds(json.loads(result.summary.model_dump_json()), stored)
    with np.load(folder / "arrays.npz") as arrays:
        assert result.arrays.keys() == arrays.keys()
        assert all(np.array_equal(result.arrays[name], arrays[name]) for name in arrays)
    assert result.best.agent == "exhaustive" and result.best.sites[0].description.startswith(
        "on wall"
    )
    result.save(tmp_path / "again")
    assert twin.Result.load(tmp_path / "again").summary == result.summary
    stored = json.loads((folder / "calibration.json").read_text())
    stored["models"] = [model | {"transferable": True, "tracing": {}} for model in stored["models"]]
    assert json.loads(calibration.model_dump_json(exclude_none=True)) == stored
    assert Mapper(result).channel.gain(
        result.stations(0).positions_m, result.arrays["users_m"]
    ) == pytest.approx(result.arrays["gain_0"], rel=1e-5)
    assert twin.run(calibration=folder, **QUICK).summary.calibration == calibration

    shutil.copytree(folder, tmp_path, dirs_exist_ok=True)
    (tmp_path / "result.json").write_text('{"format": 3}')
    with pytest.raises(twin.InputError, match="newer release"):
        twin.Result.load(tmp_path)


def test_a_sweep_resumes_and_gives_a_tidy_table(tmp_path):
    study = (
        '[vary]\nobjective = ["sum-rate", "max-min"]\nagent = ["exhaustive", '
        '"corners"]\nusers.count = [20]\nscene.title = ["=1+1"]\nseed = '
    )
    (path := tmp_path / "study.toml").write_text(study + "[0, 1]")
    assert twin.sweep(path, tmp_path / "out").ran == 4
    path.write_text(study + "[0, 1, 2]")
    sweep = twin.sweep(path, tmp_path / "out")
    rows = list(csv.DictReader((tmp_path / "out/sweep.csv").open()))
    assert (sweep.ran, sweep.kept, len(rows), rows[0]["scene.title"]) == (2, 4, 12, "'=1+1")
    assert (
        float(rows[-1]["score"])
        == twin.run(objective="max-min", seed=2, users={"count": 20}, agents="corners").best.score
    )
    values = [
        float(row["attained"])
        for row in rows
        if (row["objective"], row["agent"]) == ("max-min", "corners")
    ]
    mean, _, high = sweep.intervals()["max-min, corners"]
    assert (mean, high - mean) == pytest.approx(
        (np.mean(values), 4.3027 * np.std(values, ddof=1) / np.sqrt(3)), rel=1e-4
    )
    assert (tmp_path / "out/sweep.png").read_bytes().startswith(b"\x89PNG")


def test_a_sweep_runs_again_when_anything_behind_it_changes(tmp_path, monkeypatch):
    def ran(settings):
        (tmp_path / "s.toml").write_text(
            f'[set]\nagents = "exhaustive"\n{settings}\n[vary]\nseed = [0, 0]'
        )
        return twin.sweep(tmp_path / "s.toml", tmp_path / "out")

    for top, runs in ((10, 1), (10, 0), (12, 1)):  # the XML file stays the same
        write_xml(tmp_path / "a.xml", {"brick": box(0, 0, 9, 9, top), "concrete": ground()})
        assert ran('scene = "a.xml"').ran == runs
    fit = twin.Calibration.load(Path(__file__).with_name("format-1"))
    for models, runs in ((fit.models, 1), (fit.models, 0), (fit.models[1:], 1)):
        fit.model_copy(update={"models": models}).save(tmp_path / "fit" / "calibration.json")
        assert ran('calibration = "fit"').ran == runs
    shutil.copytree(Path(twin.__file__).parent / "agents", code := tmp_path / "twin" / "agents")
    (code / "baselines.py").write_text("changed = True")
    monkeypatch.setattr("twin.study.sweep.PACKAGE", code.parent)
    sweep = ran('calibration = "fit"')
    mean, *interval = sweep.intervals()["exhaustive"]
    assert (sweep.ran, mean) == (1, 1) and np.isnan(interval).all()
