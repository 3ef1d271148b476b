"""What each face does to a plane wave: layered slabs, solid walls, shells and roughness."""

from collections.abc import Sequence

import drjit as dr
import mitsuba as mi
import numpy as np
from scipy.constants import epsilon_0
from sionna.rt.radio_materials.itu import itu_material

from twin.arrays import group_rows
from twin.channels.raytrace.arrays import floats, opaque, opaque_uint, take
from twin.radio.clutter import entry_loss_db
from twin.scenes.fabric import Fabric
from twin.scenes.materials import ABSORBER, Material, distinct_materials
from twin.settings import RaytraceSettings
from twin.units import SPEED_OF_LIGHT_M_S, FloatArray, from_db

_COSINE_STEPS, _SAMPLES_A_STEP = 32, 16
_OPAQUE = 1e-30  # near the end of single precision, where threads round differently
_AS_DRAWN, _DRAWN_SHELL, _SHELL_WALL, _SHELL_ROOF, _ABSORBING = range(5)


class Slabs:
    """Faces that are built alike share a construction c, which has two rows in the tables here.

    Row 2c is for a wave that travels against its plane's normal, and row 2c + 1 along it.
    """

    def __init__(
        self,
        fabric: Fabric,
        materials: Sequence[Material],
        frequency_hz: float,
        settings: RaytraceSettings,
    ) -> None:
        distinct, kinds = distinct_materials(materials)
        traits = _traits(fabric, distinct, kinds[fabric.scene.face_material], settings)
        self.of_face, example = group_rows(traits)
        self._layer_count = max(len(distinct[k].layers or [0]) for k in traits[example, 0])
        entry = from_db(-entry_loss_db(frequency_hz, settings) / 2)
        # The least and the most amplitude that each role passes. A most over 1 only names it.
        limits_of = {
            _AS_DRAWN: (0, 3),
            _DRAWN_SHELL: (0, 2),
            _SHELL_WALL: (entry, entry),
            _SHELL_ROOF: (0, entry),
            _ABSORBING: (0, 0),
        }
        phase_per_m = 2 * np.pi * frequency_hz / SPEED_OF_LIGHT_M_S
        layers, finishes, paired = [], [], []
        for kind, micrometres, partner, room, role in traits[example]:
            material = distinct[kind]
            stack = [
                [
                    *_permittivity(one, frequency_hz, settings.conductivity_factor),
                    phase_per_m * (micrometres / 1e6 or one.thickness_m),
                    0,
                ]
                for one in material.layers or [material]
            ]
            air, rough = [[1, 0, 0, 0]] * (self._layer_count - len(stack)), material.scattering or 0
            for way in (-1, 1):
                layers.append((stack[::-1] if room == -way else stack) + air)
                outside = partner != -way  # the slab's coefficients already count inner echoes
                finishes.append(
                    [outside * np.sqrt(1 - rough**2), outside * rough, *limits_of[role]]
                )
                paired.append(partner * way)
        self.within_wall = np.array(paired) < 0
        self.scatters = any(finish[1] for finish in finishes)
        self._layers = floats(layers)
        self._finishes = floats(finishes)
        self._paired = floats(paired)
        limits = self._tabulate_limits(len(paired))
        self._limits, self._most_passed = floats(limits), floats(limits[..., 1].max(axis=1))

    def _tabulate_limits(self, rows: int) -> FloatArray:
        samples = _COSINE_STEPS * _SAMPLES_A_STEP
        lane = dr.arange(mi.UInt, rows * samples) + opaque_uint(0)
        cosine = dr.lerp(1e-3, 1, mi.Float(lane % samples) * opaque(1 / (samples - 1)))
        power = mi.Vector4f([*map(power_of, self.specular(lane // samples, cosine, True))]).numpy()
        return power.reshape(2, 2, -1, _SAMPLES_A_STEP).max(axis=(1, 3)).T.reshape(rows, -1, 2)

    def _stack(self, row: mi.UInt, cosine: mi.Float, active: mi.Bool) -> list[mi.Complex2f]:
        """r_te, r_tm, t_te and t_tm of smooth layers in air, by the recursion of ITU-R P.2040."""
        cosine = dr.maximum(cosine, 1e-6)
        air = [mi.Complex2f(cosine, 0)] * 2
        behind, reflected, passed = air, [mi.Complex2f(0)] * 2, [mi.Complex2f(1)] * 2
        for layer in reversed(range(-1, self._layer_count)):
            own, delay = air, mi.Complex2f(1)
            if layer >= 0:
                data = dr.gather(mi.Vector4f, self._layers, row * self._layer_count + layer, active)
                root = dr.sqrt(mi.Complex2f(data.x - 1 + cosine * cosine, data.y))
                own = [root, root / mi.Complex2f(data.x, data.y)]
                delay = dr.exp(mi.Complex2f(-dr.abs(root.imag) * data.z, -root.real * data.z))
            for p in (0, 1):
                total, step = own[p] + behind[p], own[p] - behind[p]
                scale = dr.rcp(total + step * reflected[p])
                passed[p] = passed[p] * 2 * own[p] * scale * delay
                reflected[p] = (step + total * reflected[p]) * scale * delay * delay
            behind = own
        return [*reflected, *passed]

    def specular(self, row: mi.UInt, cosine: mi.Float, active: mi.Bool) -> list[mi.Complex2f]:
        """A face's r_te, r_tm, t_te and t_tm, less what it scatters.

        Each face of a solid wall passes the root of what the wall does, so that a ray which
        cuts a corner still meets one wall's worth.
        """
        r_te, r_tm, *passed = self._stack(row, cosine, active)
        smooth, _, least, most = dr.gather(mi.Vector4f, self._finishes, row, active)
        paired, transmitted = take(self._paired, row, active), []
        for t in passed:
            t = dr.select(power_of(t) > _OPAQUE, t, mi.Complex2f(0))
            size = dr.sqrt(power_of(t))
            t = dr.select((size < least) | (size > most), mi.Complex2f(most, 0), t)
            root = dr.sqrt(dr.clip(size, least, most))
            half = dr.select(paired > 0, t * dr.rcp(root + 1e-12), mi.Complex2f(root, 0))
            transmitted.append(dr.select(paired == 0, t, half))
        return [r_te * smooth, r_tm * smooth, *transmitted]

    def scattered(self, row: mi.UInt, cosine: mi.Float, active: mi.Bool) -> list[mi.Float]:
        """The shares of TE and of TM power that leave diffusely: S² of what is reflected."""
        rough = dr.gather(mi.Vector4f, self._finishes, row, active).y
        return [power_of(r) * rough * rough for r in self._stack(row, cosine, active)[:2]]

    def is_shell(self, row: mi.UInt, active: mi.Bool) -> mi.Bool:
        """Whether a face belongs to a building that is only a shell."""
        return active & (dr.gather(mi.Vector4f, self._finishes, row, active).w < 3)

    def has_entry_loss(self, row: mi.UInt, active: mi.Bool) -> mi.Bool:
        """Whether a face has a building's entry loss in place of its own."""
        return active & (dr.gather(mi.Vector4f, self._finishes, row, active).w < 1)

    def power_limits(self, row: mi.UInt, cosine: mi.Float, active: mi.Bool) -> mi.Vector2f:
        """The most power reflected and transmitted near this angle, in either polarisation."""
        step = dr.minimum(mi.UInt(cosine * _COSINE_STEPS), _COSINE_STEPS - 1)
        return dr.gather(mi.Vector2f, self._limits, row * _COSINE_STEPS + step, active)

    def most_passed(self, row: mi.UInt, active: mi.Bool) -> mi.Float:
        """The most power transmitted at any angle."""
        return take(self._most_passed, row, active)


def power_of(amplitude: mi.Complex2f) -> mi.Float:
    """The squared magnitude."""
    return amplitude.real * amplitude.real + amplitude.imag * amplitude.imag


def _permittivity(material: Material, frequency_hz: float, factor: float) -> tuple[float, float]:
    """The real and imaginary parts, with Sionna's copy of ITU-R P.2040's table."""
    real, siemens_m = material.permittivity or 1.0, material.conductivity_s_m or 0.0
    if material.itu not in (None, ABSORBER):
        real, siemens_m = itu_material(material.itu, frequency_hz)
    return float(real), -factor * float(siemens_m) / (2 * np.pi * frequency_hz * epsilon_0)


def _traits(
    fabric: Fabric, materials: list[Material], kind: np.ndarray, settings: RaytraceSettings
) -> np.ndarray:
    """(F, 5): material, measured micrometres or 0, sides of the partner and the room, and role."""
    traits = np.zeros((len(kind), 5), dtype=int)
    traits[:, 0] = kind
    layered = np.array([bool(m.layers) for m in materials])[kind]
    if layered.any():
        traits[:, 3] = fabric.shells(settings.interiors).room_side * layered
    if not settings.transmission:
        return traits
    if settings.solid_walls:
        traits[:, 1] = _three_digits(np.nan_to_num(fabric.solids.thickness_m) * 1e6) * ~layered
        traits[:, 2] = fabric.solids.side
    shells = fabric.shells(settings.interiors)
    is_metal = np.array([m.itu == "metal" for m in materials])
    # A roof has no windows, nor has a metal wall. They pass no more than their own slab does.
    windowless = shells.is_roof | is_metal[kind]
    standard = np.where(windowless, _SHELL_ROOF, _SHELL_WALL)
    traits[:, 4] = np.where(shells.has_entry_loss, standard, shells.is_shell * _DRAWN_SHELL)
    traits[np.array([m.itu == ABSORBER for m in materials])[kind], 4] = _ABSORBING
    return traits


def _three_digits(values: FloatArray) -> FloatArray:
    """Rounded, so that tapering walls cannot give every face a construction of its own."""
    step = 10 ** (np.floor(np.log10(np.maximum(values, 100))) - 2)
    return np.round(values / step) * step
