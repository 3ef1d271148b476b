"""What the commands print."""

from collections.abc import Iterable
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import rich.box
import rich.console
import rich.table

from twin.phrases import position, some_of
from twin.reports import model_words, run_tables
from twin.reports import run_words as words
from twin.reports.table import Table
from twin.results.result import RunResult
from twin.table import cache

if TYPE_CHECKING:
    from twin.api.machine import Finding
    from twin.calibration.file import Calibration
    from twin.calibration.validation import Validation
    from twin.study.inspection import Inspection
    from twin.study.sweep import Sweep

_MATERIALS_LISTED = 12
_WALLS_LISTED = 12


def _show(*parts: Table | Iterable[str] | None) -> None:
    """Tables and paragraphs. Text is never read as markup, and a table is never cut to fit."""
    console = rich.console.Console(markup=False, highlight=False, emoji=False, width=1000)
    for part in parts:
        if isinstance(part, Table):
            table = rich.table.Table(
                box=rich.box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True, show_edge=False
            )
            for heading, is_numeric in zip(part.headings, part.numeric, strict=True):
                table.add_column(heading, justify="right" if is_numeric else "left")
            for row in part.rows:
                table.add_row(*row)
            console.print("", part.title, table, sep="\n")
        elif part:
            console.print("", *part, sep="\n", soft_wrap=True)


def show_result(result: RunResult) -> None:
    """The tables, then the recommendation."""
    tables = run_tables.tables(result, with_budget=result.settings.radio.equipment != "paper")
    _show(*tables, words.recommendation(result), [f"Saved in {result.folder}"])


def show_inspection(found: "Inspection", folder: Path | None) -> None:
    """Size, units, materials, walls and problems."""
    scene, (low, high) = found.scene, found.scene.bounds_m
    about = [
        f"{scene.name}: {len(scene.faces):,} triangles",
        "Size: {:,.1f} × {:,.1f} × {:,.1f} m".format(*(high - low))
        + f", from ({position(low)}) to ({position(high)})",
        f"Coordinate system: {scene.crs or 'none declared':.120}",
        *found.notes,
    ]
    counts = np.bincount(scene.face_material, minlength=len(scene.materials))
    groups: dict[object, list[int]] = {}
    for n, material in enumerate(found.materials):
        is_long = len(found.materials) > _MATERIALS_LISTED
        groups.setdefault(material.describe() if is_long else n, []).append(n)
    rows = []
    for group in groups.values():
        names = [found.materials[n].name for n in sorted(group, key=lambda n: -counts[n])]
        read_as = found.materials[group[0]].describe()
        rows.append([some_of(names), f"{counts[group].sum():,}", read_as])
    materials = Table(
        f"Materials at {found.settings.radio.frequency_hz / 1e9:g} GHz",
        ["name", "triangles", "read as"],
        rows,
    )
    longest = sorted(found.walls, key=lambda wall: -np.ptp(wall.along_m))[:_WALLS_LISTED]
    rows = [
        [
            str(wall.number),
            str(len(wall.points_m)),
            f"{wall.height_m:g}",
            *map(position, wall.points_m[[0, -1]]),
        ]
        for wall in sorted(longest, key=lambda wall: wall.number)
    ]
    title = (
        f"{len(found.walls):,} walls with {len(found.candidates_m):,} candidates, about "
        f"{found.spacing_m} m apart"
    )
    title += "; the longest:" if len(found.walls) > _WALLS_LISTED else ""
    walls = Table(title, ["wall", "candidates", "height (m)", "from", "to"], rows) if rows else None
    problems = [f"Problem: {problem}" for problem in found.problems] or ["No problems found."]
    pictures = [f"{folder}/{name}" for name in ("plan.png", "scene.png") if folder]
    drawn = " and ".join(name for name in pictures if Path(name).exists())
    _show(about, materials, walls, problems, [f"Drawn in {drawn}"] if drawn else None)


def show_validation(validation: "Validation", folder: Path) -> None:
    """The decision first, then the errors."""
    _show(
        model_words.validation_lead(validation),
        model_words.errors_table(validation),
        validation.notes,
        [f"Saved in {folder}"],
    )


def show_calibration(calibration: "Calibration", folder: Path) -> None:
    """The models, the best first."""
    lead, table = model_words.calibration_lead(calibration), model_words.models_table(calibration)
    saved = [f"Saved in {folder}. Use it with --calibration {folder}"]
    _show(lead, table, *model_words.parameter_tables(calibration), calibration.notes, saved)


def show_sweep(sweep: "Sweep", folder: Path) -> None:
    """Each group's mean and interval."""
    rows = [
        [label, *("-" if np.isnan(value) else f"{value:.4g}" for value in values)]
        for label, values in sweep.intervals().items()
    ]
    table = Table(
        f"{sweep.metric}: mean and 95% interval over seeds", ["", "mean", "low", "high"], rows
    )
    lacking = ["An interval takes two seeds or more."] * any(row[-1] == "-" for row in rows)
    _show(
        table,
        lacking,
        [f"{sweep.ran} runs made and {sweep.kept} kept from before. Saved in {folder}"],
    )


def show_cache(entries: list[cache.Entry]) -> None:
    """The tables and the total."""
    rows = [
        [
            e.path.name,
            f"{e.size_bytes / 1e6:,.2f}",
            f"{datetime.fromtimestamp(e.last_used):%Y-%m-%d %H:%M}",
        ]
        for e in entries
    ]
    _show(
        Table("Cached gain tables", ["table", "MB", "last used"], rows) if rows else None,
        [cache.describe()],
    )


def show_findings(findings: "list[Finding]") -> None:
    """One line for each check."""
    _show(
        [
            f"{finding.subject:<18}{'yes' if finding.ok else 'no':<5}{finding.detail}"
            for finding in findings
        ]
    )
