"""Output folders, which never lose an earlier result unasked."""

import itertools
import os
from collections.abc import Iterable
from pathlib import Path

from twin.errors import InputError

OUTPUTS = (
    "result.json",
    "validation.json",
    "calibration.json",
    "arrays.npz",
    "report.html",
    "coverage.png",
    "walls.png",
    "policy.npz",
)


def check_free(folder: Path, overwrite: bool, names: Iterable[str] = OUTPUTS) -> None:
    """Refuse, before any work is done, a folder that cannot take a result."""
    existing = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        raise InputError(f"{existing}: this is not a folder that can be written to.")
    if not overwrite and (taken := [name for name in names if (folder / name).exists()]):
        raise InputError(
            f"{folder}: it holds {taken[0]} already. Pick another --out, or pass --overwrite."
        )


def remove_stale(folder: Path, written: set[str]) -> None:
    """Remove what is left of the result that was just overwritten."""
    for name in set(OUTPUTS) - written - {"calibration.json"}:  # a run may be using that one
        (folder / name).unlink(missing_ok=True)


def next_free(kind: str) -> Path:
    """The first of results/KIND-1, results/KIND-2... that does not exist."""
    names = (Path("results", f"{kind}-{number}") for number in itertools.count(1))
    return next(path for path in names if not path.exists())
