"""Where twin keeps things, and how it writes them."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs

from twin.errors import InputError, LimitError


def preset_dir(kind: str) -> Path:
    """The shipped data folder `scenes`, `agents` or `calibration`."""
    package = Path(__file__).parent
    installed = package / "_presets"
    return (installed if installed.is_dir() else package.parent) / kind


def cache_dir() -> Path:
    """The user's cache folder, or `TWIN_CACHE_DIR`."""
    return Path(os.environ.get("TWIN_CACHE_DIR") or platformdirs.user_cache_dir("twin"))


def check_readable(path: Path, max_bytes: int) -> None:
    """Refuse a file that is missing, unreadable, empty or too large, before it is parsed."""
    if not path.is_file():
        raise InputError(f"{path}: {'this is not a file' if path.exists() else 'no such file'}.")
    if not os.access(path, os.R_OK):
        raise InputError(f"{path}: no permission to read this file.")
    size = path.stat().st_size
    if size == 0:
        raise InputError(f"{path}: the file is empty.")
    if size > max_bytes:
        raise LimitError(
            f"{path}: the file has {size / 1e6:,.0f} MB and the limit is {max_bytes / 1e6:,.0f} MB."
            " Export the part that you need."
        )


@contextmanager
def written_atomically(path: Path) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` only once it is written in full."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{uuid.uuid4().hex}{path.suffix}")
    try:
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    """Write UTF-8 text atomically."""
    with written_atomically(path) as scratch:
        scratch.write_text(text, encoding="utf-8")
