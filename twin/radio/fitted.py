"""The calibration file."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from twin.files import read_versioned, write_text
from twin.settings import validated

FORMAT = 1
FREQUENCY_TOLERANCE = 0.05  # how far from its frequency a fit still holds


class Record(BaseModel):
    """A part of a saved file."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)


class Estimate(Record):
    """A fitted number, and its 95 % interval where the data give one."""

    value: float
    low: float | None = None
    high: float | None = None

    def __str__(self) -> str:
        interval = "" if self.low is None else f" [{self.low:.4g}, {self.high:.4g}]"
        return f"{self.value:.4g}{interval}"


class Model(Record):
    """Gain in dB as a sum of `terms`, each a named feature of the link times its coefficient."""

    name: str
    held_out_rmse_db: float
    channel: Literal["analytic", "raytrace"] | None = None  # which channel can use it
    terms: dict[str, float] = Field(default_factory=dict)
    parameters: dict[str, Estimate] = Field(default_factory=dict)
    nearest_m: float = 0.0  # nearer than this, the gain changes as in free space
    sigma_db: float | None = None
    materials: dict[str, str] = Field(
        default_factory=dict
    )  # ITU materials that replace the scene's, by name
    note: str = ""


class Calibration(Record):
    """Models for one scene at one frequency, the best on held-out data first."""

    format: int = FORMAT
    against: Literal["raytrace", "measurements"]
    scene: str
    scene_digest: str
    frequency_hz: float
    links: int
    split: str
    models: list[Model]
    regret_before: float | None = None
    regret_after: float | None = None
    notes: list[str] = Field(default_factory=list)
    settings: dict[str, object] = Field(default_factory=dict)

    @classmethod
    def load(cls, path: Path) -> "Calibration":
        """Read `calibration.json`, or the folder that holds it."""
        path = path / "calibration.json" if path.is_dir() else path
        return validated(cls, read_versioned(path, FORMAT, "calibration"), path)

    def save(self, path: Path) -> None:
        """Write the file atomically."""
        write_text(path, self.model_dump_json(indent=1, exclude_none=True) + "\n")

    def best_for(self, channel: str) -> Model | None:
        """The best model that a channel can use."""
        return next((model for model in self.models if model.channel == channel), None)
