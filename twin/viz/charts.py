"""Plans and charts, each on axes of its own."""

import itertools
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.patches import Patch
from matplotlib.patheffects import withStroke

from twin.phrases import percent
from twin.planning.objectives import OBJECTIVES
from twin.results.records import RoomRecord
from twin.results.result import RunResult
from twin.units import FloatArray
from twin.viz.figures import lettered, new_axes, styled
from twin.viz.layers import INK, Picture
from twin.viz.pictures import INTERIOR, STATION


def draw_plan(axes: Axes, picture: Picture, area_m: Sequence[float]) -> None:
    """A picture from above, with its colour bar."""
    scale = picture.scale
    layers = {layer.name: layer for layer in picture.backdrop + picture.overlay}
    assert scale
    paint = matplotlib.cm.ScalarMappable(
        matplotlib.colors.Normalize(scale.low, scale.high), scale.colour_map()
    )
    for name, layer in layers.items():
        flat: Any = layer.corners_m[:, :, :2]
        colour = layer.colour if layer.values is None else paint.to_rgba(layer.values)
        if not len(flat):
            continue
        if name in ("coverage", "no coverage", "indoors") or name.startswith("building"):
            order = 2 if name.startswith("building") else 1
            axes.add_collection(
                PolyCollection(
                    flat, facecolors=colour, lw=0, antialiased=False, zorder=order, rasterized=True
                )
            )
        elif name in ("edges", "paths"):
            axes.add_collection(
                LineCollection(
                    flat, colors=colour, linewidths=0.4, rasterized=len(flat) > 1000, zorder=3
                )
            )
        elif name.startswith("users"):
            axes.scatter(
                flat[:, 0, 0],
                flat[:, 0, 1],
                s=np.clip(1200 / len(flat), 1, 10),
                c=colour,
                edgecolors="white",
                linewidths=0.4 * (len(flat) < 300),
                zorder=4,
            )
        elif name == "stations":
            axes.scatter(
                flat[:, 0, 0],
                flat[:, 0, 1],
                s=90,
                c=STATION,
                marker="*",
                edgecolors="white",
                linewidths=0.6,
                zorder=5,
            )
            for number, point in zip(layer.numbers, flat[:, 0], strict=False):
                box = {"boxstyle": "round,pad=0.15", "fc": "white", "lw": 0, "alpha": 0.85}
                axes.annotate(
                    str(number),
                    point,
                    (4, 4),
                    textcoords="offset points",
                    color=INK,
                    bbox=box,
                    zorder=6,
                )
    margin_m = 0.08 * max(area_m[2] - area_m[0], area_m[3] - area_m[1])
    axes.set(
        xlim=(area_m[0] - margin_m, area_m[2] + margin_m),
        ylim=(area_m[1] - margin_m, area_m[3] + margin_m),
    )
    axes.set_aspect("equal")
    axes.ticklabel_format(useOffset=False, style="plain")
    axes.locator_params(nbins=5)
    ticks = np.arange(scale.classes) + 1 if scale.classes else None
    axes.figure.colorbar(paint, ax=axes, label=scale.title, shrink=0.8, ticks=ticks)


@styled
def plan(picture: Picture, area_m: Sequence[float], rooms: Sequence[RoomRecord] = ()) -> Axes:
    """The plan view, with the names and the coverage of `rooms`."""
    axes = new_axes("x (m)", "y (m)", *(5.5, 8.4) if rooms else (3.3,))
    draw_plan(axes, picture, area_m)
    # From above, roofs hide what is indoors.
    key = [
        Patch(color=colour, label=meaning) for colour, meaning in picture.key if colour != INTERIOR
    ]
    if key:
        axes.figure.legend(handles=key, loc="outside lower center", ncols=2, fontsize=6)
    size = np.clip(40 / np.sqrt(len(rooms) + 1), 4, 8)
    for one in rooms:
        share = "" if one.coverage is None else f"\n{percent(one.coverage)}"
        backing = {"boxstyle": "round,pad=0.15", "fc": "white", "lw": 0, "alpha": 0.75}
        x_m, y_m = one.room.outline.representative_point().coords[0]
        name = textwrap.fill(one.name, 12, max_lines=3, placeholder="…")
        label = axes.annotate(
            name + share,
            (x_m, y_m),
            (0, -8),
            textcoords="offset points",
            size=size,
            ha="center",
            va="top",
            bbox=backing,
            zorder=4,
        )
        lettered(label)
    return axes


@styled
def marked(axes: Axes, spots_m: Mapping[str, Sequence[float]]) -> Axes:
    """A plan with a labelled cross at each spot."""
    halo = [withStroke(linewidth=1.5, foreground="white")]
    for label, (x_m, y_m, *_) in spots_m.items():
        style: Any = {"color": INK, "path_effects": halo, "zorder": 4.5}
        axes.plot(x_m, y_m, "x", ms=3, mew=0.8, **style)
        axes.annotate(label, (x_m, y_m), (2, 2), textcoords="offset points", size=6, **style)
    return axes


@styled
def lines(curves: Mapping[str, FloatArray], x: str, y: str, marker: str = "") -> Axes:
    """(n, 2) curves by label."""
    axes = new_axes(x, y)
    for number, (label, curve) in enumerate(curves.items()):
        # Later lines are thinner, so that equal curves all show.
        axes.plot(*curve.T, label=label, marker=marker, ms=3, linewidth=max(2 - 0.45 * number, 0.8))
    if marker:
        axes.locator_params(axis="x", integer=True)
    if 1 < len(curves) <= 8:
        axes.legend(fontsize=7)
    return axes


def distribution(values: FloatArray, weights: FloatArray | None = None) -> FloatArray:
    """(n, 2) points of the cumulative distribution, in percent."""
    if not len(values):
        return np.empty((0, 2))
    shares = np.linspace(0, 100, 201)
    return np.column_stack(
        [np.percentile(values, shares, method="inverted_cdf", weights=weights), shares]
    )


def rate_distributions(result: RunResult) -> Axes:
    """Each agent's users, from the slowest to the fastest."""
    weights = result.users.weights.ravel()
    curves = {
        p.agent: distribution(result.user_rates_mbps(p.agent), weights) for p in result.placements
    }
    whom = "Area" if result.users.sampled else "Users"
    return lines(curves, "Link rate (Mbit/s)", f"{whom} at or below (%)")


def cost_curve(result: RunResult) -> Axes | None:
    """The best score found and its bound against cost, for a target or a budget."""
    if not (search := result.summary.target or result.summary.budget):
        return None
    unit = OBJECTIVES[result.settings.plan.objective].unit
    curve = np.array(search.curve, dtype=float) * [1, *[1 if unit else 100] * 2]
    curves = {"found": curve[:, :2]} | ({} if np.isnan(curve).any() else {"bound": curve[:, ::2]})
    return lines(curves, "Cost", f"{result.goal.capitalize()} ({unit or '%'})", "o")


def learning_curves(result: RunResult) -> dict[str, Axes]:
    """A figure for each agent that learnt, of its mean reward while it explores."""
    traced = zip(result.placements, result.traces, strict=True)
    return {
        p.agent: lines(trace.curves, "Step", "Mean reward") for p, trace in traced if trace.curves
    }


@styled
def scatter_over_distance(
    points: Mapping[str, FloatArray], curves: Mapping[str, FloatArray], y: str = "Path loss (dB)"
) -> Axes:
    """Two (n, 2) clouds, and curves, over distance on a logarithmic axis."""
    axes = new_axes("Distance (m)", y)
    # In greys, so that the curves keep the colours that they have in other charts.
    for (label, cloud), grey in zip(points.items(), ("0.7", "0.3"), strict=True):
        if len(some := cloud[:: 1 + len(cloud) // 3000]):
            axes.plot(*some.T, ".", color=grey, ms=1.5, alpha=0.5, label=label, rasterized=True)
    for label, curve in curves.items():
        axes.plot(*curve.T, label=label)
    axes.set_xscale("log")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.xaxis.set_minor_formatter(lambda value, _: f"{value:g}" if f"{value:e}"[0] in "25" else "")
    axes.legend(fontsize=6, markerscale=3)
    return axes


@styled
def intervals(groups: Mapping[str, tuple[float, float, float]], x: str) -> Axes:
    """A mean and its interval for each label."""
    axes = new_axes(x, "", 1 + 0.22 * len(groups), 6)
    mean, low, high = np.array(list(groups.values())).T
    axes.errorbar(mean, np.arange(len(groups)), xerr=[mean - low, high - mean], fmt="o", capsize=3)
    axes.set_yticks(np.arange(len(groups)), list(groups))
    axes.invert_yaxis()
    axes.grid(axis="x", alpha=0.3)
    return axes


@styled
def bands(curves: Mapping[str, Mapping[int, tuple[float, float, float]]], x: str, y: str) -> Axes:
    """By label and x, a mean within its interval."""
    axes = new_axes(x, y)
    for (label, curve), marker in zip(curves.items(), itertools.cycle("osD^vP"), strict=False):
        mean, low, high = np.array([*curve.values()]).T
        (line,) = axes.plot([*curve], mean, marker=marker, ms=3, lw=1, label=label)
        axes.fill_between([*curve], low, high, color=line.get_color(), alpha=0.15, lw=0)
    axes.locator_params(axis="x", integer=True)
    axes.legend(fontsize=7, ncols=2)
    return axes
