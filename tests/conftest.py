import os
import shutil
import subprocess
import sys
from pathlib import Path

import paper
import pytest
from hypothesis import settings
from shapes import QUICK, building, write_obj
from sights import HOSTILE

import twin
from twin import workers
from twin.channels.raytrace import runtime

settings.register_profile("quick", max_examples=25, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")

INPUTS = Path(__file__).parents[2] / "shared" / "inputs"


@pytest.fixture(scope="session", autouse=True)
def scratch_cache(tmp_path_factory):
    os.environ["TWIN_CACHE_DIR"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session", autouse=True)
def frugal():
    """Workers keep torch loaded, and test processes that share the cores trace on one each."""
    workers._IDLE_S = 3600
    if os.environ.get("PYTEST_XDIST_WORKER"):
        runtime.start()
        import drjit

        drjit.set_thread_count(1)


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TWIN_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture(scope="session")
def sionna():
    runtime.start()
    import sionna.rt

    return sionna.rt


def lacking(reason):
    """Skip a test that this machine cannot run, unless all are required, as in `.ci/run`."""
    (pytest.fail if os.environ.get("TWIN_TEST_EVERYTHING") else pytest.skip)(reason)


@pytest.fixture(scope="session")
def chromium():
    found = map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])
    return next(filter(None, found), None) or lacking("Chromium is not installed")


@pytest.fixture(scope="session")
def opengl():
    # Asked of PyVista itself, so that a fault in twin's drawing fails and does not skip.
    code = (
        "import pyvista as p; v = p.Plotter(off_screen=True); v.add_mesh(p.Cube()); v.screenshot()"
    )
    if subprocess.run([sys.executable, "-c", code], capture_output=True).returncode:
        lacking("OpenGL is not installed (Debian, Ubuntu: libegl1 libgl1-mesa-dri)")


@pytest.fixture(scope="session")
def inputs():
    if not INPUTS.is_dir():
        pytest.skip("the folder of other people's files is absent")
    return INPUTS


@pytest.fixture(scope="session")
def guc():
    return twin.load_scene("guc")


@pytest.fixture(scope="session")
def saved(tmp_path_factory):
    """A drawn, ray-traced run with all four agents."""
    folder = tmp_path_factory.mktemp("run")
    twin.run("guc-obstructed", channel="raytrace", map_heights_m=[5.5], out=folder)
    return folder


@pytest.fixture
def cli(tmp_path):
    def call(*arguments, **env):
        command = [sys.executable, "-m", "twin", *map(str, arguments)]
        return subprocess.run(
            command, cwd=tmp_path, env=os.environ | env, capture_output=True, text=True
        )

    return call


@pytest.fixture(scope="session")
def mapped(tmp_path_factory):
    """Two stations on a georeferenced building whose names try to be markup."""
    folder = tmp_path_factory.mktemp("mapped")
    path = write_obj(folder / "a.obj", {HOSTILE: building() + [349_000, 3_319_000, 260]})
    paper.run(
        scene={"file": path, "crs": "EPSG:32636", "title": HOSTILE},
        channel="raytrace",
        sites=2,
        out=folder,
        **QUICK,
    )
    path.unlink()
    return folder
