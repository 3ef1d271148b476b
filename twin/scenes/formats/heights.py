"""How tall a footprint is: the column that says so, and OpenStreetMap's Simple 3D Buildings."""

import re
from dataclasses import dataclass

import numpy as np
import shapely

from twin.errors import InputError
from twin.scenes import geo
from twin.scenes.extrusion import ROOF_SHAPES, Roof
from twin.scenes.formats.features import Features
from twin.scenes.formats.tags import UNITS_M, Tags, amount, is_set, plain_key, word
from twin.settings import SceneSettings

STOREY_M = 3.0
_TALLEST_M = 1000.0
_CANOPY_M, _CANOPY_DEPTH_M, _BRIDGE_CLEARANCE_M = 4.5, 0.3, 4.5
_USUAL_PITCH_DEG = 30.0
_HEIGHT_KEYS = ("height", "building_height", "height_m", "render_height", "measuredheight")
_LIKE_A_HEIGHT = r"heig|hgt|(^|_)ht?($|_)|hoe?he|höhe|hauteur|altura|altezza|hoogte"
_ANOTHER_HEIGHT = (
    r"min|base|ground|grnd|elev|abs|sea|source|src|date|stor|floor|conf|^roof_|^maxheight"
)
_COMPASS = "n nne ne ene e ese se sse s ssw sw wsw w wnw nw nnw"


@dataclass(frozen=True)
class Profile:
    """A building or part from its underside to its top, above the ground."""

    base_m: float
    top_m: float
    roof: Roof | None
    is_guess: bool


@dataclass(frozen=True)
class Heights:
    """The keys that hold a file's heights, and the metres in a number that has no unit."""

    keys: tuple[str, ...]
    bare_m: float
    default_m: float

    @classmethod
    def of(cls, buildings: Features, settings: SceneSettings) -> "Heights":
        """Find the column by its usual names, and its unit. Ask where either is in doubt."""
        columns = {key for tags in buildings.tags for key in tags}
        keys = [key for key in _HEIGHT_KEYS if key in columns]
        if settings.height_column:
            keys = [plain_key(settings.height_column)]
            if keys[0] not in columns:
                raise InputError(
                    f'it has no values under "{settings.height_column}". Its columns are '
                    f"{', '.join(sorted(columns)):.600}."
                )
        elif not keys and not buildings.is_osm:
            alike = (key for key in sorted(columns) if re.search(_LIKE_A_HEIGHT, key))
            keys = [key for key in alike if not re.search(_ANOTHER_HEIGHT, key)]
            keys = [key for key in keys if any(amount(tags, key) for tags in buildings.tags)]
            if len(keys) > 1:
                raise InputError(
                    "which column is the height above the ground? Choose with "
                    f"--set scene.height_column=NAME from: {', '.join(keys)}."
                )
        return cls((*keys,), _bare_m(buildings, keys, settings), settings.default_height_m)

    def describe(self) -> str:
        """What was chosen."""
        named = ", else ".join(f'"{key}"' for key in self.keys)
        own = f"{named}, in {'metres' if self.bare_m == 1 else 'feet'}, else " * bool(self.keys)
        return f"Heights are from {own}levels of {STOREY_M:g} m."

    def are_given(self, tags: Tags) -> bool:
        """Whether tags say how tall their building is."""
        return bool(amount(tags, *self.keys, "building_levels"))

    def profile(self, tags: Tags, outline: shapely.Geometry) -> Profile:
        """A height includes the roof, and levels count from the ground to the eaves."""
        given_m = amount(tags, *self.keys, bare=self.bare_m)
        levels = amount(tags, "building_levels")
        given_m = given_m * (given_m < _TALLEST_M)
        levels = levels * (levels < _TALLEST_M / STOREY_M)
        shape = re.sub(r"\W", "_", word(tags, "roof_shape"))
        stated_m = amount(tags, "roof_height", bare=self.bare_m)
        stated_m = stated_m or STOREY_M * amount(tags, "roof_levels")
        roof_m = stated_m or (_rise_m(shape, tags, outline) if shape in ROOF_SHAPES else 0)
        storey_m = (given_m - stated_m) / levels if given_m > stated_m and levels else STOREY_M
        base_m = amount(tags, "min_height", bare=self.bare_m)
        base_m = base_m or storey_m * amount(tags, "building_min_level")
        kind = {word(tags, key) for key in ("building", "building_part", "class", "type")}
        is_open = bool(kind & {"roof", "carport"}) or word(tags, "wall") == "no"
        is_open |= word(tags, "man_made") == "canopy"
        if "bridge" in kind and not base_m:
            base_m = min(_BRIDGE_CLEARANCE_M, given_m / 2 or np.inf)

        top_m = given_m or (levels and STOREY_M * levels + roof_m)
        if not top_m and is_open:
            top_m = (base_m + _CANOPY_DEPTH_M if base_m else _CANOPY_M) + roof_m
        elif not top_m:
            own_m = stated_m or STOREY_M
            top_m = base_m + own_m if base_m else max(self.default_m, STOREY_M + stated_m)
        elif top_m <= base_m:  # measured from its own underside, as mappers often do
            top_m += base_m
        if is_open and not base_m:
            base_m = max(top_m - roof_m - _CANOPY_DEPTH_M, top_m / 2)
        roof_m = min(roof_m, (top_m - base_m) / (1 if stated_m or is_open else 2))
        across, roof = word(tags, "roof_orientation") == "across", None
        if shape in ROOF_SHAPES:
            roof = Roof(shape, roof_m, across, _direction_deg(word(tags, "roof_direction")))
        return Profile(base_m, top_m, roof, not given_m and not levels)


def is_underground(tags: Tags) -> bool:
    """Whether nothing of a building shows above the ground."""
    if is_set(tags, "underground") or "underground" in (
        word(tags, "location"),
        word(tags, "parking"),
    ):
        return True
    below = word(tags, "layer", "level").startswith("-") or is_set(
        tags, "building_levels_underground"
    )
    stated = "building_levels" in tags or word(tags, "layer", "level").startswith("-")
    return below and stated and not amount(tags, "building_levels", *_HEIGHT_KEYS)


def _bare_m(buildings: Features, keys: list[str], settings: SceneSettings) -> float:
    if settings.height_unit:
        return UNITS_M[settings.height_unit]
    if not keys or keys[0].endswith("_m"):
        return 1.0
    if re.search(r"(ft|feet)$", keys[0]):
        return UNITS_M["ft"]
    crs = buildings.crs
    if not crs or geo.unit_m(crs) in (None, 1) or geo.vertical_unit_m(crs):
        return (crs and geo.vertical_unit_m(crs)) or 1.0
    if all(amount(tags, *keys) == amount(tags, *keys, bare=2) for tags in buildings.tags):
        return 1.0  # each has its unit
    raise InputError(
        f'its x and y are in feet, and "{keys[0]}" could be in feet or metres. Say which with '
        "--set scene.height_unit=ft or m."
    )


def _rise_m(shape: str, tags: Tags, outline: shapely.Geometry) -> float:
    """The height of a roof that gives none: by its angle, else a usual one's up to a storey."""
    corners_m = shapely.get_coordinates(shapely.oriented_envelope(outline))[:3]
    sides_m = np.linalg.norm(np.diff(corners_m, axis=0), axis=1)
    width_m = sides_m.max() if word(tags, "roof_orientation") == "across" else sides_m.min()
    run_m, angle_deg = width_m / (1 if shape == "skillion" else 2), amount(tags, "roof_angle")
    if 0 < angle_deg < 85:
        return float(run_m * np.tan(np.radians(angle_deg)))
    usual_m = min(run_m * np.tan(np.radians(_USUAL_PITCH_DEG)), STOREY_M)
    return float(run_m if shape in ("dome", "onion") else usual_m)


def _direction_deg(value: str) -> float | None:
    if value in _COMPASS.split():
        return 22.5 * _COMPASS.split().index(value)
    return float(value) if re.fullmatch(r"\d+(\.\d*)?", value) else None
