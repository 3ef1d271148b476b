"""What this machine can do, and how to mend what it cannot."""

import importlib.util
import platform
import subprocess
import sys
from dataclasses import dataclass

import numpy as np

from twin.channels.raytrace import runtime
from twin.errors import install_command
from twin.table import cache as tables

_EXTRAS = {
    "gis": "pyogrio",
    "dxf": "ezdxf",
    "draco": "DracoPy",
    "ifc": "ifcopenshell",
    "geotiff": "rasterio",
    "cluster": "distributed",
}
# In a process of its own, so that a failing back end cannot take the report down with it.
_TRACE = (
    "import twin; from twin.channels.raytrace.runtime import start;"
    "twin.make_channel('raytrace', 'guc').gain([[0, 14.7, 4]], [[0, 0, 1.5]]); print(start())"
)


@dataclass(frozen=True)
class Finding:
    """The outcome of one of `doctor`'s checks."""

    subject: str
    ok: bool
    detail: str


def cache(clear: bool = False) -> list[tables.Entry]:
    """List or clear the cached gain tables.

    Args:
        clear: Whether to remove them all first.

    Returns:
        Each table's `path`, `size_bytes` and `last_used`, the most recently used first.

    Examples:
        >>> twin.cache(clear=True)
        []
    """
    if clear:
        tables.trim(-1)
    return tables.entries()


def doctor(fix: bool = False) -> list[Finding]:
    """Check the ray tracer, the pictures, the extras and the cache on this machine.

    Args:
        fix: Whether to fetch LLVM now, if it is needed.

    Returns:
        For each check its `subject`, whether it is `ok`, and a `detail` that says how to mend it.

    Examples:
        >>> [finding.ok for finding in twin.doctor() if finding.subject == "analytic channel"]
        [True]
    """
    if fix and runtime.find_llvm() is None:
        runtime.fetch_llvm()
    llvm, cuda = runtime.find_llvm(), runtime.gpu_gb() > 0
    fetch = f"none of version {runtime.MIN_LLVM} or newer. The first trace fetches one"
    fetch += "; or run: twin doctor --fix"
    findings = [
        Finding("Python", True, f"{platform.python_version()} on {platform.platform(terse=True)}"),
        Finding("analytic channel", True, "needs neither LLVM nor a GPU"),
        Finding("LLVM", bool(llvm or cuda), str(llvm or ("not needed" if cuda else fetch))),
        Finding(
            "CUDA", cuda, "GPU found" if cuda else "no NVIDIA GPU with OptiX, so the CPU traces"
        ),
        _tracing() if llvm or cuda else Finding("ray tracing", False, "waits for LLVM"),
        _drawing(),
    ]
    for extra, module in _EXTRAS.items():
        there = importlib.util.find_spec(module) is not None
        detail = module if there else f"run: {install_command(extra)}"
        findings.append(Finding(f"extra: {extra}", there, detail))
    return [*findings, Finding("cache", True, tables.describe())]


def _tracing() -> Finding:
    done = subprocess.run([sys.executable, "-P", "-c", _TRACE], capture_output=True, text=True)
    if done.returncode == 0:
        return Finding("ray tracing", True, f"a link was traced on {done.stdout.split()[-1]}")
    return Finding("ray tracing", False, (done.stderr.strip().splitlines() or ["it crashed"])[-1])


def _drawing() -> Finding:
    from twin.viz.layers import Picture
    from twin.viz.offscreen import Painter

    with Painter() as painter:
        painter.start({"test.png": Picture([], [], [], None, np.ones(3), np.zeros(3), "test")})
        drawn = bool(painter.finish())
        return Finding(
            "pictures", drawn, "a PNG was drawn off screen" if drawn else painter.failure
        )
