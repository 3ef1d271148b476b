"""Where the recommended plan is weakest: users that are listed, or patches of an area."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from twin.phrases import position, rate
from twin.reports.table import Table
from twin.results.maps import GROUND, storey_layers
from twin.results.quantities import measure
from twin.results.result import RunResult
from twin.scenes.grids import map_lines, on_grid
from twin.study.maps import Mapper
from twin.units import BoolArray, FloatArray, IntArray

_MOST_UNCOVERED, _WEAKEST, _PATCH_LETTERS = 15, 5, "ABCDEFGH"


@dataclass(frozen=True)
class Served:
    """What the K users of the first drop get. An area has none."""

    users_m: FloatArray
    servers: list[str]  # the stations' names, as the text has them
    figures: FloatArray  # (K, 4) server from 1, rate, SINR and margin; NaN with no path

    @classmethod
    def of(cls, result: RunResult) -> "Served":
        """Under the recommended placement."""
        own = slice(0 if result.users.sampled else result.users.weights.shape[1])
        gain, new = result.traces[result.index()].gain[:, own], len(result.best.sites)
        figures = [measure(result, gain, q, -np.inf) for q in ("server", "rate", "sinr", "margin")]
        servers = [f"{'existing ' * (n >= new)}station {n + 1}" for n in range(len(gain))]
        return cls(result.users.positions_m[own], servers, np.column_stack(figures))

    @property
    def is_covered(self) -> BoolArray:
        """(K,) whether each has the threshold's rate."""
        return self.figures[:, 3] >= 0

    @cached_property
    def listed(self) -> IntArray:
        """The uncovered users with least margin, and then the covered ones."""
        order = np.argsort(np.nan_to_num(self.figures[:, 3], nan=-np.inf), kind="stable")
        is_covered = self.is_covered[order]
        return np.append(order[~is_covered][:_MOST_UNCOVERED], order[is_covered][:_WEAKEST])

    def cells(self, user: int) -> list[str]:
        """A user's number, position, server, rate, SINR and margin."""
        server, mbps, sinr_db, margin_db = self.figures[user]
        known = [f"{server:.0f}", rate(mbps), f"{sinr_db:.1f}", f"{margin_db:.1f}"]
        rest = ["no path", "0", "-", "-"] if np.isnan(server) else known
        return [str(user + 1), position(self.users_m[user]), *rest]

    def words(self, user: int) -> str:
        """The same as a sentence."""
        number, place, server, mbps, sinr_db, margin_db = self.cells(user)
        head = (
            f"User {number}, at {place} m: {'covered' if self.is_covered[user] else 'not covered'}."
        )
        if not server.isdigit():
            return f"{head} No path arrives."
        return (
            f"{head} {mbps} Mbit/s from {self.servers[int(server) - 1]}, at an SINR of "
            f"{sinr_db} dB and a margin of {margin_db} dB."
        )


@dataclass(frozen=True)
class Patch:
    """Adjoining cells of a map that are not covered."""

    letter: str
    area_m2: float
    spot_m: tuple[float, float]  # the cell nearest its middle
    layer: int
    storey: str


def uncovered_patches(mapper: Mapper) -> list[Patch]:
    """The largest, where demand is an area."""
    result, cells = mapper.result, mapper.cells
    if not result.users.sampled:
        return []
    from scipy import ndimage

    lacks = cells.traced & ~(measure(result, mapper.gain(result.index()), "margin") >= 0)
    x_m, y_m = lines_m = map_lines(result.summary.area_m, result.settings)
    cell_m2, found = (x_m[1] - x_m[0]) * (y_m[1] - y_m[0]), []
    for name, layer in (storey_layers(result.scene, result.settings) or {"": GROUND}).items():
        own = cells.layer == layer
        labels = ndimage.label(on_grid(lines_m, cells.points_m[own], lacks[own]) == 1)[0]
        sizes = np.bincount(labels.ravel())[1:]
        for label in np.argsort(-sizes, kind="stable")[: len(_PATCH_LETTERS)]:
            row, column = np.nonzero(labels == label + 1)
            middle = (np.hypot(row - row.mean(), column - column.mean())).argmin()
            spot_m = x_m[column[middle] :][:2].mean(), y_m[row[middle] :][:2].mean()
            found.append((sizes[label] * cell_m2, spot_m, layer, name))
    lettered = zip(_PATCH_LETTERS, sorted(found, reverse=True), strict=False)
    return [Patch(letter, *patch) for letter, patch in lettered]


def weak_table(mapper: Mapper, patches: list[Patch]) -> Table | None:
    """The uncovered and the weakest users, or an area's `patches`."""
    if mapper.result.users.sampled:
        width = 4 if mapper.result.settings.indoor else 3
        rows = [[p.letter, f"{p.area_m2:,.1f}", position(p.spot_m), p.storey] for p in patches]
        headings = ["patch", "m²", "around (m)", "storey"]
        title = "The largest patches of the map without coverage"
        return Table(title, headings[:width], [row[:width] for row in rows]) if rows else None
    served = Served.of(mapper.result)
    lacking = int((~served.is_covered).sum())
    title = "The weakest users" if not lacking else "Uncovered users, and the weakest of the rest"
    title += f" ({_MOST_UNCOVERED} of {lacking:,} uncovered)" * (lacking > _MOST_UNCOVERED)
    headings = ["user", "position (m)", "station", "Mbit/s", "SINR (dB)", "margin (dB)"]
    return Table(title, headings, [*map(served.cells, served.listed)])
