"""The ways of showing a result: a window, a notebook cell, or a PNG file."""

import html
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from twin.errors import InputError, SetupError
from twin.files import write_bytes
from twin.folders import check_named_file
from twin.study.inspection import Inspection
from twin.study.maps import Mapper
from twin.viz import pictures
from twin.viz.layers import MARK, Camera, Picture
from twin.viz.offscreen import Painter


@dataclass(frozen=True)
class Choice:
    """What to show of a result."""

    agent: str | None
    quantity: str
    layer: str
    user: int | None
    camera: Camera | None = None

    def picture(self, mapper: Mapper) -> Picture:
        """The coverage picture of a result under this choice."""
        result = mapper.result
        layer = pictures.layer_number(result, self.layer)
        coverage = pictures.Coverage.of(mapper, result.index(self.agent), layer, self.user)
        stage = pictures.stage_of(result, layer, self.camera)
        return pictures.coverage_picture(result, stage, coverage, self.quantity)


def in_window(mappers: list[Mapper], choice: Choice) -> None:
    """Open the interactive view, and return when it is closed."""
    from twin.viz.viewer import Viewer

    viewer = Viewer(mappers, **vars(choice))
    viewer.warm_up()
    viewer.plotter.show()


def in_notebook(mappers: list[Mapper], choice: Choice) -> Any:
    """A rotatable view of each result, which stays in the saved notebook."""
    from IPython.display import HTML

    from twin.viz import web

    panes = (
        f'<div style="flex:1">{html.escape(picture.title)}<iframe srcdoc="'
        f'{html.escape(web.page(picture))}" '
        'style="width:100%;height:560px;border:0"></iframe></div>'
        for picture in map(choice.picture, mappers)
    )
    return HTML(f'<div style="display:flex;white-space:pre-line">{"".join(panes)}</div>')


def as_file(mappers: list[Mapper], choice: Choice, path: Path) -> Path:
    """Write the picture of one result: in 3D as PNG, or from above as PDF or SVG."""
    if len(mappers) > 1 or path.suffix.lower() not in (".png", ".pdf", ".svg"):
        raise InputError("a screenshot is of one result, and its name ends in .png, .pdf or .svg.")
    if path.suffix.lower() != ".png":
        from twin.viz import charts, figures

        area_m = mappers[0].result.frame_m
        return figures.save(charts.plan(choice.picture(mappers[0]), area_m), path)
    check_named_file(path, "view", MARK.encode(), overwrite=True)
    with Painter() as painter:
        painter.start({"view.png": choice.picture(mappers[0])})
        if not (drawn := painter.finish()):
            raise SetupError(painter.failure)
    write_bytes(path, drawn["view.png"])
    return path


def draw_inspection(painter: Painter, inspection: Inspection, folder: Path) -> None:
    """Write `scene.png` and `plan.png`."""
    painter.start({"scene.png": pictures.scene_picture(inspection)})
    from twin.viz.site_plan import site_plan

    write_bytes(folder / "plan.png", site_plan(inspection))
    painter.save(folder)
