"""Many runs from one file, resumable, as one tidy table."""

import hashlib
import itertools
import json
import logging
import math
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field

from twin.channels.contract import source_digest
from twin.errors import InputError, LimitError
from twin.files import preset_dir, write_csv, write_text
from twin.progress import log, progress
from twin.scenario.configure import configure, flattened, nested, presets, read_toml
from twin.settings import Section, Settings, validated
from twin.study import run as running
from twin.study.folder import check_free
from twin.study.result import Metrics
from twin.table.cluster import run_jobs

MAX_RUNS = 100_000
_METRICS = ("attained", "score", "gap", "seconds", *Metrics.model_fields)
Row = dict[str, Any]


class StudyFile(Section):
    """A sweep's TOML file."""

    vary: dict[str, Any]
    set: dict[str, Any] = Field(default_factory=dict)
    metric: str = "attained"


@dataclass(frozen=True)
class Sweep:
    """One row for each agent of each run."""

    rows: list[Row]
    varied: list[str]
    metric: str
    ran: int
    kept: int

    def intervals(self) -> dict[str, tuple[float, float, float]]:
        """For each combination, the metric's mean over seeds and its 95 % t interval."""
        from scipy.special import stdtrit

        names = [name for name in dict.fromkeys([*self.varied, "agent"]) if name != "seed"]
        names = [name for name in names if len({str(row[name]) for row in self.rows}) > 1] or [
            "agent"
        ]
        groups = defaultdict(list)
        for row in self.rows:
            label = (
                row[name] if isinstance(row[name], str) else f"{name} {row[name]}" for name in names
            )
            groups[", ".join(label)].append(row[self.metric])
        found = {}
        for name, values in groups.items():
            count, mean = len(values), float(np.mean(values))
            half = (
                float(stdtrit(count - 1, 0.975) * np.std(values, ddof=1) / np.sqrt(count))
                if count > 1
                else 0.0
            )
            found[name] = mean, mean - half, mean + half
        return found


def _one_run(cache: bool, settings: Settings) -> list[Row]:
    level = log.level
    log.setLevel(max(level, logging.WARNING))
    try:
        result = running.run(*running.prepare(settings, {}), cache, None)
    finally:
        log.setLevel(level)
    return [
        {
            "agent": placement.agent,
            **placement.model_dump(include={"score", "attained", "gap", "seconds"}),
            **placement.metrics.model_dump(),
            "sites_m": json.dumps([site.position_m for site in placement.sites]),
        }
        for placement in result.placements
    ]


def _identity(settings: Settings) -> str:
    """Changes with the settings, the content of their files, and the channels' code."""
    digest = hashlib.sha256((settings.model_dump_json() + source_digest()).encode())
    for path in (
        settings.scene.file,
        settings.users.file,
        settings.calibration,
        Path(settings.antenna.pattern),
    ):
        if path and path.is_file():
            with path.open("rb") as stream:
                digest.update(hashlib.file_digest(stream, "sha256").digest())
    return digest.hexdigest()[:24]


def _combinations(study: StudyFile, path: Path) -> list[tuple[Row, Settings]]:
    """Each run's values and its settings, all checked before any is made."""
    axes = {
        key: value if isinstance(value, list) else [value]
        for key, value in flattened(study.vary).items()
    }
    agents = axes.pop("agent", None) or axes.pop("agents", None)  # they share a run and its table
    if (count := math.prod(map(len, axes.values()))) > MAX_RUNS or not count:
        raise LimitError(
            f"{path}: it asks for {count:,} runs, and a sweep has from 1 to {MAX_RUNS:,}."
        )
    runs = []
    for values in itertools.product(*axes.values()):
        own = dict(zip(axes, values, strict=True))
        options = {**study.set, "agents": agents or study.set.get("agents"), **own}
        scenario = str(options.pop("scenario", "guc"))
        settings = configure(
            scenario if scenario in presets() else path.parent / scenario,
            **nested(options, path.parent),
        )
        running.prepare(settings, {})
        runs.append((own, settings))
    return runs


def _saved_rows(path: Path) -> list[Row] | None:
    try:
        return list(json.loads(path.read_bytes()))
    except (OSError, ValueError):
        return None


def run_sweep(path: Path, folder: Path, cache: bool, client: Any) -> Sweep:
    """Make the runs that `folder` does not hold yet, and write `sweep.csv`."""
    if str(path) == "paper":
        path = preset_dir("scenes") / "sweeps" / "paper.toml"
    study = validated(StudyFile, read_toml(path), path)
    if study.metric not in _METRICS:
        raise InputError(
            f'{path}: unknown metric "{study.metric}". The metrics are {", ".join(_METRICS)}.'
        )
    runs = _combinations(study, path)
    check_free(folder, (folder / "runs").is_dir(), ["sweep.csv", "sweep.png"])
    files = [folder / "runs" / f"{_identity(settings)}.json" for _, settings in runs]
    missing = [index for index, file in enumerate(files) if _saved_rows(file) is None]
    with progress("Runs", len(missing)) as advance:
        for index, rows in run_jobs(_one_run, cache, [runs[index][1] for index in missing], client):
            write_text(files[missing[index]], json.dumps(rows))
            advance(1)
    rows = [
        own | row
        for (own, _), file in zip(runs, files, strict=True)
        for row in _saved_rows(file) or ()
    ]
    write_csv(folder / "sweep.csv", rows)
    return Sweep(rows, list(runs[0][0]), study.metric, len(missing), len(runs) - len(missing))
