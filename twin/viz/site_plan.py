"""A scene from above, as a map to choose an area on."""

import io

import numpy as np
import shapely
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.transforms import Bbox

from twin.arrays import in_box
from twin.scenes import geo
from twin.scenes.probe import face_normals, is_upright
from twin.scenes.scene import Scene
from twin.study.inspection import Inspection
from twin.units import FloatArray
from twin.viz.figures import lettered, styled
from twin.viz.layers import INK
from twin.viz.pictures import STATION
from twin.viz.stage import Stage

_TREE, _POLE, _AREA = "#79b473", "#7b3fa0", "#1f6fd0"
_MOST_NAMES, _NAME_LETTERS = 60, 28


@styled
def site_plan(inspection: Inspection) -> bytes:
    """A PNG of the area and its surroundings: heights, names, trees, poles and candidates."""
    scene, stage = inspection.scene, Stage(inspection.scene, inspection.area_m)
    figure, box = Figure(figsize=(10, 9), layout="constrained"), stage.surroundings_m
    axes = figure.add_subplot(xlim=box[::2], ylim=box[1::2], aspect="equal")
    axes.set(xlabel="x (m)", ylabel="y (m)")
    lettered(axes.set_title(scene.name))
    axes.ticklabel_format(useOffset=False, style="plain")
    axes.grid(linewidth=0.3, alpha=0.6)
    _draw_buildings(axes, scene, stage.faces_m)

    key = {}
    if len(tops_m := scene.foliage_m[face_normals(scene.foliage_m)[:, 2] > 0]):
        axes.add_collection(PolyCollection([*tops_m[:, :, :2]], color=_TREE, lw=0.2, zorder=0.5))
        key["trees"] = Line2D([], [], color=_TREE, marker="o", ls="")
    points = {
        "poles and lamps": (
            np.reshape([pole.xy_m for pole in scene.poles], (-1, 2)),
            _POLE,
            "+",
            4,
        ),
        "candidates": (inspection.candidates_m, STATION, ".", 1.5),
    }
    for label, (xy_m, colour, marker, size) in points.items():
        if len(xy_m):
            key[label] = axes.plot(*xy_m.T[:2], marker, color=colour, ms=size, mew=0.8)[0]
    for ring in shapely.get_parts(inspection.area.boundary):
        key["area"] = axes.plot(*ring.xy, "--", color=_AREA, lw=1.2)[0]
    figure.legend(key.values(), key.keys(), loc="outside lower center", ncols=4, markerscale=2)
    _draw_bearings(axes, np.reshape(box, (2, 2)), scene.crs)
    _draw_names(axes, scene, box)
    figure.savefig(stream := io.BytesIO(), format="png", dpi=130)
    return stream.getvalue()


def _draw_buildings(axes: Axes, scene: Scene, triangles_m: FloatArray) -> None:
    """Roofs by their height, the highest on top, and walls as lines."""
    upright = is_upright(triangles_m)
    if len(roofs_m := triangles_m[~upright]):
        middles_m = roofs_m.mean(axis=1)
        height_m = np.nan_to_num(middles_m[:, 2] - scene.probe.ground_z(middles_m[:, :2]))
        order = np.argsort(middles_m[:, 2])
        roofs = PolyCollection([*roofs_m[order, :, :2]], array=height_m[order], antialiased=False)
        roofs.set(cmap="YlOrBr", clim=(0, 1.3 * np.percentile(height_m, 98) + 1), linewidth=0)
        axes.add_collection(roofs)
        axes.figure.colorbar(roofs, ax=axes, label="Height above the ground (m)", shrink=0.5)
    axes.add_collection(LineCollection([*triangles_m[upright, :, :2]], colors=INK, linewidths=0.25))


def _draw_bearings(axes: Axes, corners_m: FloatArray, crs: str | None) -> None:
    """An arrow to true north; and latitude and longitude along the top and right edges."""
    angle = np.radians(geo.north_deg(corners_m.mean(axis=0, keepdims=True), crs)[0])
    tail = -30 * np.array([np.sin(angle), np.cos(angle)])
    arrow = {"arrowstyle": "-|>", "color": INK}
    place = {"xycoords": "axes fraction", "textcoords": "offset points", "ha": "center"}
    axes.annotate("N" if crs else "+y", (0.96, 0.97), tuple(tail), arrowprops=arrow, **place)  # type: ignore[arg-type]
    if crs is None:
        return
    (x0, y0), (x1, y1) = corners_m
    edges = geo.to_lon_lat(np.array([[x0, y1], [x1, y1], [x1, y0]]), crs)
    for make, side, label, ends_m, ends_deg in (
        (axes.secondary_xaxis, "top", "longitude", (x0, x1), edges[[0, 1], 0]),
        (axes.secondary_yaxis, "right", "latitude", (y0, y1), edges[[2, 1], 1]),
    ):
        there = np.poly1d(np.polyfit(ends_m, ends_deg, 1))
        back = np.poly1d([1, -there[0]]) / there[1]
        edge = make(side, functions=(there, back))  # type: ignore[arg-type]
        edge.ticklabel_format(useOffset=False)
        (edge.set_xlabel if side == "top" else edge.set_ylabel)(f"{label} (°)")


def _draw_names(axes: Axes, scene: Scene, box: tuple[float, ...]) -> None:
    """The largest buildings first, as long as their names do not overlap."""
    named = sorted((b for b in scene.buildings if b.name), key=lambda b: -b.outline.area)
    xy_m = shapely.get_coordinates([b.outline.representative_point() for b in named])
    axes.figure.get_layout_engine().execute(axes.figure)  # type: ignore[union-attr, arg-type]
    axes.apply_aspect()
    backing = {"boxstyle": "round,pad=0.1", "fc": "white", "lw": 0, "alpha": 0.7}
    taken = list[Bbox]()
    for n in np.flatnonzero(in_box(xy_m, box))[: 3 * _MOST_NAMES]:
        name = named[n].name
        name = name if len(name) <= _NAME_LETTERS else f"{name[: _NAME_LETTERS - 1]}…"
        x_m, y_m = xy_m[n]
        label = axes.text(x_m, y_m, name, size=7, ha="center", bbox=backing, clip_on=True, zorder=5)
        lettered(label)
        if len(taken) == _MOST_NAMES or (extent := label.get_window_extent()).count_overlaps(taken):
            label.remove()
        else:
            taken.append(extent)
