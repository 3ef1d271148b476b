"""What this machine can do, and how to mend what it cannot."""

import importlib.util
import platform
import subprocess
import sys
from dataclasses import dataclass

import numpy as np

from twin.channels.raytrace import runtime
from twin.table import cache
from twin.viz.offscreen import Painter
from twin.viz.picture import Picture

_EXTRAS = {"ifc": "ifcopenshell", "geotiff": "rasterio", "cluster": "distributed"}
# In a process of its own, so that a failing back end cannot take the report down with it.
_TRACE = (
    "import twin; from twin.channels.raytrace.runtime import start;"
    "twin.make_channel('raytrace', 'guc').gain([[0, 14.7, 4]], [[0, 0, 1.5]]); print(start())"
)


@dataclass(frozen=True)
class Finding:
    """One check."""

    subject: str
    ok: bool
    detail: str


def examine(fix: bool) -> list[Finding]:
    """Check the ray tracer, the pictures, the extras and the cache."""
    if fix and runtime.find_llvm() is None:
        runtime.fetch_llvm()
    llvm, cuda = runtime.find_llvm(), runtime.has_cuda_driver()
    fetch = (
        f"none of version {runtime.MIN_LLVM} or newer. The first trace fetches one; or run: twin "
        "doctor --fix"
    )
    findings = [
        Finding("Python", True, f"{platform.python_version()} on {platform.platform(terse=True)}"),
        Finding("analytic channel", True, "needs neither LLVM nor a GPU"),
        Finding("LLVM", llvm is not None, str(llvm or fetch)),
        Finding("CUDA", cuda, "driver found" if cuda else "no NVIDIA driver, so the CPU traces"),
        _tracing() if llvm else Finding("ray tracing", False, "waits for LLVM"),
        _drawing(),
    ]
    for extra, module in _EXTRAS.items():
        there = importlib.util.find_spec(module) is not None
        findings.append(
            Finding(
                f"extra: {extra}",
                there,
                module if there else f'in twin\'s folder: pip install ".[{extra}]"',
            )
        )
    return [*findings, Finding("cache", True, cache.describe())]


def _tracing() -> Finding:
    done = subprocess.run([sys.executable, "-P", "-c", _TRACE], capture_output=True, text=True)
    if done.returncode == 0:
        return Finding("ray tracing", True, f"a link was traced on {done.stdout.split()[-1]}")
    return Finding("ray tracing", False, (done.stderr.strip().splitlines() or ["it crashed"])[-1])


def _drawing() -> Finding:
    with Painter() as painter:
        painter.start({"test.png": Picture([], [], [], None, np.ones(3), np.zeros(3), "test")})
        drawn = bool(painter.finish())
        return Finding(
            "pictures", drawn, "a PNG was drawn off screen" if drawn else painter.failure
        )
