"""The polarised field along a path, with Sionna's slab coefficients and transition function."""

from collections.abc import Callable
from dataclasses import dataclass

import drjit as dr
import mitsuba as mi
import numpy as np
import sionna.rt as rt

from twin.channels.raytrace.arrays import NONE, floats, take
from twin.channels.raytrace.march import DIFFRACTION, Traced
from twin.channels.raytrace.world import WedgeTable, World, mirror_direction
from twin.radio.antenna import Antenna
from twin.units import from_db

Pattern = Callable[[mi.Float, mi.Float], mi.Complex2f]  # field over zenith angle and azimuth


@dataclass
class Wave:
    """A complex electric field in world axes, and the direction that it travels in."""

    real: mi.Vector3f
    imag: mi.Vector3f
    k: mi.Vector3f

    def along(self, axis: mi.Vector3f) -> mi.Complex2f:
        """The field's component along a unit vector."""
        return mi.Complex2f(dr.dot(self.real, axis), dr.dot(self.imag, axis))

    def components(self, s: mi.Vector3f) -> tuple[mi.Complex2f, mi.Complex2f]:
        """The field in the transverse basis (s, k × s)."""
        return self.along(s), self.along(dr.cross(self.k, s))


def _compose(k: mi.Vector3f, s: mi.Vector3f, first: mi.Complex2f, second: mi.Complex2f) -> Wave:
    """The wave along k with these components in the basis (s, k × s)."""
    p = dr.cross(k, s)
    return Wave(first.real * s + second.real * p, first.imag * s + second.imag * p, k)


def _vertical(k: mi.Vector3f) -> mi.Vector3f:
    """The unit vector θ̂ of a direction."""
    level = dr.sqrt(k.x * k.x + k.y * k.y)
    theta_hat = mi.Vector3f(k.x * k.z / level, k.y * k.z / level, -level)
    return dr.select(level > 1e-6, theta_hat, mi.Vector3f(1, 0, 0))


def element_pattern(antenna: Antenna) -> Pattern | None:
    """Sionna's pattern of that name, or a lookup in a file's; None for an isotropic element."""
    if not antenna.is_directional:
        return None
    if antenna.cuts_dbi is None:
        return getattr(rt.antenna_pattern, f"v_{antenna.pattern}_pattern")
    rows, columns = antenna.table_db.shape
    table = floats(np.sqrt(from_db(antenna.table_db)))

    def pattern(theta: mi.Float, phi: mi.Float) -> mi.Complex2f:
        down = dr.clip(dr.rad2deg(theta), 0, rows - 1.001)
        left = dr.clip(dr.rad2deg(phi) + 180, 0, columns - 1.001)
        first = mi.UInt(down) * columns + mi.UInt(left)
        upper, lower = (
            dr.lerp(take(table, row), take(table, row + 1), left - dr.floor(left))
            for row in (first, first + columns)
        )
        return mi.Complex2f(dr.lerp(upper, lower, down - dr.floor(down)), 0)

    return pattern


def radiate(k: mi.Vector3f, pattern: Pattern | None, orientation: mi.Vector3f) -> Wave:
    """The wave from a vertically polarised antenna, turned by Sionna's three angles."""
    if pattern is None:
        return Wave(_vertical(k), mi.Vector3f(0), k)
    to_world = rt.rotation_matrix(orientation)
    k_local = mi.Vector3f(to_world.T @ k)
    amplitude = pattern(*rt.theta_phi_from_unit_vec(k_local))
    polarisation = mi.Vector3f(to_world @ _vertical(k_local))
    return Wave(amplitude.real * polarisation, amplitude.imag * polarisation, k)


def _meet_slab(
    world: World, wave: Wave, surface: mi.UInt, normal: mi.Vector3f, reflected: mi.Bool
) -> Wave:
    """Reflection from a slab, or transmission through it (ITU-R P.2040)."""
    r_te, r_tm, t_te, t_tm = world.slab(surface, dr.abs(dr.dot(wave.k, normal)), True)
    s = rt.transverse_basis_from_normal(wave.k, normal)
    te, tm = wave.components(s)
    k = dr.select(reflected, mirror_direction(wave.k, normal), wave.k)
    te, tm = te * dr.select(reflected, r_te, t_te), tm * dr.select(reflected, r_tm, t_tm)
    return _compose(k, s, te, tm)


def _diffract(world: World, wave: Wave, wedge: WedgeTable, path: Traced) -> Wave:
    """The uniform theory of diffraction for a lossy wedge, in the form that Sionna uses."""
    edge, normal_0 = wedge.axis, dr.cross(wedge.axis, wedge.tangent)
    sine, cosine = dr.sincos(wedge.exterior)
    normal_n = sine * wedge.tangent - cosine * normal_0

    def azimuth(k: mi.Vector3f) -> mi.Float:
        angle = dr.atan2(dr.dot(k, normal_0), dr.dot(k, wedge.tangent))
        # The cut lies inside the wedge, so that a ray along a face keeps to its side.
        return dr.select(angle < wedge.exterior / 2 - dr.pi, angle + dr.two_pi, angle)

    phi_in, phi_out = azimuth(-wave.k), azimuth(path.onward)
    n, wavenumber = wedge.exterior / dr.pi, dr.two_pi / world.wavelength
    sin_beta = dr.norm(dr.cross(wave.k, edge))
    kl = wavenumber * path.to_wedge * (1 - path.to_wedge / path.length) * sin_beta**2

    def term(sign: int, angle: mi.Float) -> mi.Complex2f:
        turns = dr.round((angle + sign * dr.pi) / (2 * wedge.exterior))
        a = 2 * dr.cos(wedge.exterior * turns - angle / 2) ** 2
        return rt.cot_times_f_utd((dr.pi + sign * angle) / (2 * n), kl * a, n, kl)

    # The factor common to all terms has its phase left out, since only power is kept.
    scale = dr.rcp(2 * n * dr.sqrt(dr.two_pi * wavenumber) * sin_beta)
    d_0 = scale * (term(1, phi_out - phi_in) - term(-1, phi_out + phi_in))
    d_n = scale * (term(-1, phi_out - phi_in) - term(1, phi_out + phi_in))

    def edge_fixed(wave: Wave) -> tuple[mi.Complex2f, mi.Complex2f]:
        return wave.components(dr.normalize(dr.cross(edge, wave.k)))

    from_0, from_n = (
        edge_fixed(_meet_slab(world, wave, wedge.surface, normal, mi.Bool(True)))
        for normal in (normal_0, normal_n)
    )
    face_n_is_dark = wedge.exterior > dr.pi + phi_in
    first, second = (
        d_0 * face_0 + d_n * dr.select(face_n_is_dark, direct, face_n)
        for face_0, face_n, direct in zip(from_0, from_n, edge_fixed(wave), strict=True)
    )
    return _compose(path.onward, dr.normalize(dr.cross(edge, path.onward)), first, second)


def _pass_slabs(world: World, wave: Wave, events: list[mi.UInt]) -> tuple[Wave, list[mi.UInt]]:
    """Apply events up to the path's end or its wedge; also return those that remain."""

    def step(wave: Wave, events: list[mi.UInt]) -> tuple[Wave, list[mi.UInt]]:
        surface = events[0] >> 1
        normal, _ = world.plane(world.plane_of(surface))
        wave = _meet_slab(world, wave, surface, normal, (events[0] & 1) == 1)
        return wave, [*events[1:], mi.UInt(NONE)]

    if not events:
        return wave, events
    return dr.while_loop((wave, events), lambda _, e: e[0] < DIFFRACTION, step, mode="symbolic")


def path_gain(world: World, wave: Wave, path: Traced, diffracted: bool) -> mi.Float:
    """Power at a vertically polarised isotropic receiver, over that of free space at 1 m."""
    wave, events = _pass_slabs(world, wave, path.events)
    spreading = path.length**2
    if diffracted:
        assert world.wedges is not None
        wave = _diffract(world, wave, take(world.wedges[0], path.wedge), path)
        wave, _ = _pass_slabs(world, wave, events[1:])
        spreading = path.to_wedge * (path.length - path.to_wedge) * path.length
    received = wave.along(_vertical(wave.k))
    gain = (received.real**2 + received.imag**2) / dr.maximum(spreading, 1e-12)
    return dr.select(dr.isfinite(gain), gain, 0)
