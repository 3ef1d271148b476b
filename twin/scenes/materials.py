"""From the material names in a file to ITU-R P.2040 materials."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from twin.errors import InputError
from twin.phrases import some_of
from twin.scenes.constructions import CONSTRUCTIONS
from twin.settings import LayerSettings, MaterialSettings
from twin.units import IntArray

# The frequency ranges, in GHz, for which Sionna holds each material's ITU-R P.2040 coefficients.
ITU_BANDS_GHZ: dict[str, tuple[tuple[float, float], ...]] = {
    "very_dry_ground": ((1, 10),),
    "medium_dry_ground": ((1, 10),),
    "wet_ground": ((1, 10),),
    "asphalt_concrete": ((1, 40),),
    "ceiling_board": ((1, 450),),
    "clear_acrylic": ((110, 330),),
    "vinyl_tile": ((1, 40),),
    "carpet_tile": ((1, 40),),
    "plasterboard": ((1, 400),),
    "floorboard": ((50, 450),),
    "chipboard": ((1, 200),),
    "plywood": ((1, 40), (100, 400)),
    "concrete": ((1, 100), (110, 330)),
    "brick": ((1, 40), (110, 330)),
    "wood": ((0.001, 400),),
    "glass": ((0.1, 450),),
    "marble": ((1, 60), (100, 400)),
    "metal": ((1, 100),),
    "vacuum": ((0.001, 100),),
}
_OTHER_WORDS = {
    "glass": "glas glazing window windows fenster verre vidrio",
    "metal": "steel aluminium aluminum iron copper zinc stahl metall",
    "brick": "bricks masonry ziegel backstein brique ladrillo",
    "wood": "wooden timber oak pine door holz bois madera",
    "plasterboard": "gypsum drywall plaster gips",
    "marble": "stone granite limestone sandstone marmor",
    "asphalt_concrete": "asphalt tarmac road",
    "carpet_tile": "carpet",
    "concrete": "cement beton stahlbeton hormigon",
    "medium_dry_ground": "ground terrain soil grass earth",
}
FOLIAGE = "foliage"  # no surface, but a volume
ABSORBER = "absorber"  # Sionna's: it neither reflects nor passes anything
_FOLIAGE_WORDS = (
    "foliage tree trees leaf leaves crown vegetation plant plants bush bushes shrub hedge forest "
    "woods woodland baum laub arbre arbol"
)
_NOT_FOLIAGE_WORDS = "trunk bark branch pot planter room door"
_INSULATION_WORDS = (
    "wool insulation insulating fibreglass fiberglass glassfibre glassfiber rockwool dämmung "
    "daemmung glaswolle mineralwolle polystyrene styrofoam eps xps"
)
# The laws of ITU-R P.2040, table 3, that leave a gap at 28 or 60 GHz: εr, and σ = c × GHz^d.
_NEAREST_LAW = {
    "brick": (3.91, 0.0238, 0.16),
    "plywood": (2.71, 0.33, 0.0),
    "marble": (7.074, 0.0055, 0.9262),
    "floorboard": (3.66, 0.0044, 1.3515),
    "vinyl_tile": (3.62, 0.0051, 0.8422),
    "carpet_tile": (2.08, 0.0009, 0.82),
    "clear_acrylic": (2.58, 0.0001, 1.6524),
}
_GROUND_SUBSTITUTE = "concrete"
# What a material's `basis` says.
_SET, _DECLARED, _NAMED = "set under [materials]", "declared", "from its name"
BY_DEFAULT = "the default"
_MOST_DESCRIBED = 8
_WHAT_IT_IS = ("itu", "permittivity", "conductivity_s_m")


@dataclass(frozen=True)
class Material:
    """A slab of an ITU material, or of a permittivity and a conductivity; or several as layers."""

    name: str
    itu: str | None
    basis: str  # how it was chosen, for the user to read
    thickness_m: float = 0.1
    permittivity: float | None = None
    conductivity_s_m: float | None = None
    scattering: float | None = None  # None leaves it to the material and the band
    layers: "tuple[Material, ...] | None" = None  # from outside to inside

    @property
    def physics(self) -> tuple[object, ...]:
        """All that a wave can tell about the material."""
        own = self.itu, self.thickness_m, self.permittivity, self.conductivity_s_m
        return *own, self.scattering or 0.0, *(layer.physics for layer in self.layers or ())

    def describe(self) -> str:
        """The material in a few words."""
        slabs = [
            (m.itu or f"εr {m.permittivity:g}, σ {m.conductivity_s_m:g} S/m")
            + f", {m.thickness_m:g} m thick"
            for m in self.layers or [self]
        ]
        rough = f", scattering {self.scattering:.2g}" if self.scattering else ""
        return f"{' + '.join(slabs).replace('vacuum', 'air')}{rough} ({self.basis})"

    def is_called(self, name: str) -> bool:
        """Whether `name` is this material's name in the file, or its ITU material."""
        return _plain(name) in (_plain(self.name), _plain(self.itu or self.name))


def describe_all(materials: Sequence[Material]) -> list[str]:
    """A sentence for each. Of many, those that the file settles are only counted."""
    if len(materials) <= _MOST_DESCRIBED:
        return [f'Material "{one.name}": {one.describe()}.' for one in materials]
    chosen = defaultdict[str, list[str]](list)
    for one in materials:
        if one.basis not in (_DECLARED, _NAMED):
            chosen[one.describe()].append(f'"{one.name}"')
    lines = [f"Material {some_of(names)}: {described}." for described, names in chosen.items()]
    if rest := len(materials) - sum(map(len, chosen.values())):
        lines.append(f"Materials as the file declares or names them: {rest:,}. See twin inspect.")
    return lines


def _plain(name: str) -> str:
    """Lower-case words, less the prefixes and the copy number that Blender's exports add."""
    bare = re.sub(r"^(mat[-_])?(itu[-_])?|\.\d+$", "", name.strip(), flags=re.IGNORECASE)
    return " ".join(re.findall(r"[^\W\d_]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", bare).lower()))


def itu_in(name: str) -> str | None:
    """The ITU material that a name speaks of."""
    words = _plain(name).split()
    joined = {"".join(words[i : i + n]) for i in range(len(words)) for n in (1, 2, 3)}
    named = (itu for itu in ITU_BANDS_GHZ if itu.replace("_", "") in joined)
    implied = (itu for itu, others in _OTHER_WORDS.items() if joined & set(others.split()))
    leafy = joined & set(_FOLIAGE_WORDS.split()) and not joined & set(_NOT_FOLIAGE_WORDS.split())
    if joined & set(_INSULATION_WORDS.split()) and len(words) <= 3:  # nearly all air
        return "vacuum"
    if ABSORBER in words:
        return ABSORBER
    if words == ["air"]:  # in a longer name it is one layer of a wall, or an air conditioner
        return "vacuum"
    return next(named, None) or (FOLIAGE if leafy else next(implied, None))


def _required_itu(name: str) -> str:
    itu = itu_in(name)
    if itu is None:
        known = ", ".join([*ITU_BANDS_GHZ, *CONSTRUCTIONS])
        raise InputError(f'unknown material "{name}". Use one of {known}.')
    return itu


def _with(material: Material, given: LayerSettings, basis: str) -> Material:
    if isinstance(given, MaterialSettings) and _plain(given.itu or "") in CONSTRUCTIONS:
        built = CONSTRUCTIONS[name := _plain(given.itu or "")]
        given, basis = MaterialSettings(layers=built, scattering=given.scattering), f"a {name}"
    changes = given.model_dump(exclude_none=True)
    if given.itu is not None or given.permittivity is not None:
        itu = given.itu and _required_itu(given.itu)
        changes = {"permittivity": None, "conductivity_s_m": None, "layers": None, **changes}
        changes |= {"itu": itu, "basis": basis}
    if isinstance(given, MaterialSettings) and given.layers:
        layers = tuple(_with(Material(material.name, None, basis), x, basis) for x in given.layers)
        if any(layer.itu in (FOLIAGE, ABSORBER) for layer in layers):
            raise InputError(
                f'[materials] gives "{material.name}" a layer of foliage or absorber: no slab.'
            )
        # A layered wall counts as its outer layer.
        material = replace(layers[0], scattering=material.scattering)
        changes |= {"layers": layers, "thickness_m": sum(layer.thickness_m for layer in layers)}
    return replace(material, **changes)


def map_materials(
    names: list[str],
    declared: Mapping[str, MaterialSettings],
    overrides: Mapping[str, MaterialSettings],
    default: str,
) -> tuple[Material, ...]:
    """One material for each name: by the user's table, else the file, the name or the default."""
    default = _required_itu(default)
    materials = []
    for name in names:
        itu = itu_in(name)
        material = Material(name, itu or default, _NAMED if itu else BY_DEFAULT)
        if _plain(name) in CONSTRUCTIONS:
            material = _with(material, MaterialSettings(itu=name), "")
        if name in declared:
            material = _with(material, declared[name], _DECLARED)
        materials.append(material)
    renamed = [_overridden(material, overrides) for material in materials]
    for key in overrides:
        if not any(m.is_called(key) for m in materials) and not any(
            _layers_of(m, key) for m in renamed
        ):
            raise InputError(
                f'[materials] names "{key}", but the scene has only: {", ".join(names)}.'
            )
    return tuple(_with_layers_overridden(material, overrides) for material in renamed)


def _overridden(material: Material, overrides: Mapping[str, MaterialSettings]) -> Material:
    """The more closely a key names the material, the later it applies."""
    ranked = sorted((_plain(k) == _plain(material.name), k == material.name, k) for k in overrides)
    for is_name, _, key in ranked:
        if is_name or (material.is_called(key) and not material.layers):
            material = _with(material, overrides[key], _SET)
    return material


def _with_layers_overridden(
    material: Material, overrides: Mapping[str, MaterialSettings]
) -> Material:
    """An ITU material's entry reaches the layers that are of it, at their own thickness."""
    stack, scattering = [*(material.layers or ())], material.scattering
    for key, given in overrides.items():
        own = _layers_of(material, key) if _plain(key) != _plain(material.name) else []
        what = LayerSettings(**given.model_dump(include={*_WHAT_IT_IS}))
        stack = [_with(layer, what, _SET) if layer in own else layer for layer in stack]
        if own and material.is_called(key) and given.scattering is not None:
            scattering = given.scattering
    if not stack:
        return material
    outer = {name: getattr(stack[0], name) for name in _WHAT_IT_IS}
    return replace(material, layers=(*stack,), scattering=scattering, **outer)


def _layers_of(material: Material, itu: str) -> list[Material]:
    return [layer for layer in material.layers or () if _plain(layer.itu or "") == _plain(itu)]


def distinct_materials(materials: Sequence[Material]) -> tuple[list[Material], IntArray]:
    """The materials that a wave can tell apart, and which of them each given one is."""
    distinct = {material.physics: material for material in materials}
    return [*distinct.values()], np.array([[*distinct].index(m.physics) for m in materials])


def at_frequency(material: Material, frequency_hz: float, is_layer: bool = False) -> Material:
    """The material to trace with: itself, or a substitute for ground outside its ITU band."""
    if material.layers:
        layers = tuple(at_frequency(layer, frequency_hz, True) for layer in material.layers)
        return replace(material, layers=layers, itu=layers[0].itu)
    if material.itu in (None, FOLIAGE, ABSORBER):
        return material
    bands, ghz = ITU_BANDS_GHZ[material.itu], frequency_hz / 1e9
    if any(low <= ghz <= high for low, high in bands):
        return material
    ranges = " and ".join(f"{low:g} to {high:g}" for low, high in bands)
    if material.itu.endswith("ground") or material.itu == "asphalt_concrete":
        basis = f"in place of {material.itu}, which ITU-R P.2040 defines for {ranges} GHz"
        return at_frequency(replace(material, itu=_GROUND_SUBSTITUTE, basis=basis), frequency_hz)
    suggested = ""
    if material.itu in _NEAREST_LAW:
        permittivity, scale, power = _NEAREST_LAW[material.itu]
        key = _plain(material.name) if material.basis == _SET and not is_layer else material.itu
        suggested = (
            f" Its law, carried on to this band, gives: --set 'materials.{key}="
            f"{{permittivity = {permittivity:g}, conductivity_s_m = {scale * ghz**power:.3g}}}'"
        )
    raise InputError(
        f'material "{material.name}" was read as {material.itu}, which ITU-R P.2040 defines for '
        f"{ranges} GHz, not {ghz:g} GHz. Under [materials], map it to another material or give its "
        f"permittivity and conductivity_s_m.{suggested}"
    )
