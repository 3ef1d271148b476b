"""Pictures for a browser. Plotly draws them, from a copy of its script that the page holds."""

import base64
import gzip
import json
from functools import cache
from importlib.resources import files
from typing import Any

import numpy as np
from matplotlib.colors import to_hex

from twin.viz.layers import INK, PAPER, VIEW_ANGLE_DEG, Layer, Picture, Scale, welded

Json = dict[str, Any]
# Plotly's view is 45° high, so its eye stands nearer than a picture's for the same frame.
_NEARER = 1.08 * np.tan(np.radians(VIEW_ANGLE_DEG / 2)) / np.tan(np.radians(45 / 2))


def typed(values: Any, kind: str = "f4") -> Json:
    """An array as `unpack` in web.js revives it."""
    data = np.ascontiguousarray(values, dtype=f"<{kind}").tobytes()
    return {"typed": kind, "bytes": base64.b64encode(data).decode()}


def _packed(data: bytes) -> str:
    return base64.b64encode(gzip.compress(data, 4, mtime=0)).decode()


@cache
def _plotly() -> str:
    return _packed(files("plotly").joinpath("package_data/plotly.min.js").read_bytes())


def scripts(data: Json, more: str = "") -> str:
    """The elements that bring a page to life. Users' text is packed, so it is never markup."""
    own = "".join(
        files(__package__).joinpath(name).read_text("utf-8") for name in ("web.js", "view.js")
    )
    return (
        f'<script id="plotly" type="application/gzip">{_plotly()}</script>\n'
        f'<script id="data" type="application/gzip">{_packed(json.dumps(data).encode())}</script>\n'
        f'<script type="module">{own}{more}</script>'
    )


def page(picture: Picture) -> str:
    """A page that holds only the rotatable view."""
    box = '<div id="view" data-open><p class="controls"></p><div class="canvas"></div></div>'
    style = "<style>.canvas { height: 490px; }</style>"
    return f'<!doctype html><meta charset="utf-8">{style}{box}{scripts({"view": view(picture)})}'


def colouring(scale: Scale) -> Json:
    """Plotly's colour axis for a scale."""
    colours, count = scale.colour_map(), scale.classes
    stops = [[at, to_hex(colours(at))] for at in np.linspace(0, 1, 11).tolist()]
    bar: Json = {"title": {"text": scale.title, "side": "top"}, "orientation": "h", "thickness": 12}
    if count:
        stops = [[(n + end) / count, to_hex(colours(n))] for n in range(count) for end in (0, 1)]
        bar |= {"tick0": 1, "dtick": 1 + count // 16}
    return {"cmin": scale.low, "cmax": scale.high, "colorscale": stops, "colorbar": bar}


def view(picture: Picture) -> Json:
    """The traces and the layout of a picture in 3D."""
    layers = [one for one in picture.backdrop + picture.overlay if len(one.corners_m)]
    origin_m = picture.origin_m
    parts_m = [one.corners_m.reshape(-1, 3) for one in layers]
    corners_m = np.vstack(parts_m + [one.centre_m for one in picture.labels]) - origin_m
    half_m = np.abs(corners_m).max(axis=0) + 1  # of a box about the focus, which the view turns on
    size_m = 2 * half_m.max()
    traces = [_trace(layer, origin_m, size_m) for layer in layers]
    traces += [
        {"type": "scatter3d", "mode": "text", "text": [one.text], "textfont": {"color": INK}}
        | {"textposition": "bottom center"}
        | _xyz((one.centre_m - origin_m)[None])
        for one in picture.labels
    ]
    ratio, eye = half_m / half_m.max(), _NEARER * (picture.eye_m - origin_m) / size_m
    scene: Json = {
        f"{axis}axis": {"visible": False, "range": [-m, m]}
        for axis, m in zip("xyz", half_m.tolist(), strict=True)
    }
    scene |= {"aspectratio": dict(zip("xyz", ratio.tolist(), strict=True)), "dragmode": "turntable"}
    scene |= {"camera": {"eye": dict(zip("xyz", eye.tolist(), strict=True))}, "hovermode": False}
    layout = {"scene": scene, "paper_bgcolor": PAPER, "showlegend": False}
    return {
        "traces": traces,
        "layout": layout,
        "colouring": picture.scale and colouring(picture.scale),
    }


def _xyz(points_m: np.ndarray) -> Json:
    # Rounded to a power of two, the numbers pack into half the space.
    return dict(zip("xyz", map(typed, np.round(points_m.T * 128) / 128), strict=True))


def _trace(layer: Layer, origin_m: np.ndarray, size_m: float) -> Json:
    corners_m, sides = layer.corners_m - origin_m, layer.corners_m.shape[1]
    pixels = 1200 * layer.radius_m / size_m
    if sides == 1:
        marker: Json = {"color": layer.colour, "size": max(pixels / 1.5, 2)}
        if layer.values is not None:
            marker |= {"color": typed(layer.values), "coloraxis": "coloraxis"}
        return {"type": "scatter3d", "mode": "markers", "marker": marker} | _xyz(corners_m[:, 0])
    if sides == 2:
        broken_m = np.pad(corners_m, ((0, 0), (0, 1), (0, 0)), constant_values=np.nan)
        line = {"color": layer.colour, "width": max(pixels, 1.5)}
        return {"type": "scatter3d", "mode": "lines", "line": line} | _xyz(broken_m.reshape(-1, 3))
    points_m, faces = welded(corners_m)
    # Points in the order in which they are first used, so that the indices pack well.
    order = np.argsort(np.unique(faces, return_index=True)[1])
    fan = np.argsort(order)[faces][:, [[0, n, n + 1] for n in range(1, sides - 1)]].reshape(-1, 3)
    light = {"ambient": 0.65, "diffuse": 0.45} if layer.lit else {"ambient": 1, "diffuse": 0}
    light |= {"specular": 0, "fresnel": 0, "facenormalsepsilon": 0}
    trace = {"type": "mesh3d", "flatshading": True, "color": layer.colour, "lighting": light}
    trace |= {name: typed(own, "u4") for name, own in zip("ijk", fan.T, strict=True)}
    if layer.values is not None:
        values = np.repeat(layer.values.astype(np.float16), sides - 2)
        trace |= {"intensity": typed(values), "intensitymode": "cell", "coloraxis": "coloraxis"}
    return trace | _xyz(points_m[order])
