"""A result's plan and charts, for a paper."""

from pathlib import Path

from twin.files import write_bytes
from twin.study.maps import Mapper

NAMES = "plan", "rates", "cost", "learning"


def write_figures(kind: str, mapper: Mapper, folder: Path, index: int) -> None:
    """Those of `NAMES` that the result has, as `pdf` or `svg`."""
    from twin.viz import charts, figures, pictures

    result, coverage = mapper.result, pictures.Coverage.of(mapper, index)
    picture = pictures.coverage_picture(result, pictures.stage_of(result), coverage)
    drawn = (
        charts.plan(picture, result.frame_m),
        charts.rate_distributions(result),
        charts.cost_curve(result),
        charts.learning_curves(result).get(result.placements[index].agent),
    )
    for name, axes in zip(NAMES, drawn, strict=True):
        if axes:
            write_bytes(folder / f"{name}.{kind}", figures.encoded(axes, kind))
