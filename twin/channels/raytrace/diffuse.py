"""Single-bounce diffuse scattering, by the effective roughness model with a Lambertian lobe.

A face scatters S² of the power that it would reflect, and reflects the rest (Degli-Esposti et al.,
IEEE Trans. Antennas Propag. 55, 2007). Each of a site's rays leaves a scatterer where it first
lands. A link takes the strong ones as they are, and a fair sample of the weak ones.
"""

from dataclasses import dataclass

import drjit as dr
import mitsuba as mi
import numpy as np
import sionna.rt as rt

from twin.channels.paths import LETTERS
from twin.channels.raytrace.aims import Aims, Radiated
from twin.channels.raytrace.arrays import floats, opaque, opaque_uint, pushed, take, vectors, where
from twin.channels.raytrace.cull import Reach, compact_order
from twin.channels.raytrace.field import vertical
from twin.channels.raytrace.keys import uniform
from twin.channels.raytrace.losses import Leg, Media
from twin.channels.raytrace.rays import leave_surface, towards_horizon
from twin.channels.raytrace.tracing import Arrivals, Lanes
from twin.channels.raytrace.world import FAR_M, World

# Rays a site: so many times the root of the number of planes, within these limits.
_RAYS_A_ROOT, _FEWEST_RAYS, _MOST_RAYS = 512, 2048, 16_384
# Rays that land closer together than this, or than this angle at a receiver, are thinned out.
_LEAST_AREA_M2, _LEAST_SR = 0.1, 5e-4
_NEVER_THINNED = 256  # rays
# Steps of Roberts' sequence R2, of which every first part covers the square evenly.
_STEPS = 0.7548776662466927, 0.5698402909980532


@dataclass
class Scatterers:
    """One a lane. Its gain at a distance d and an angle θ is strength × cos θ / d²."""

    site: mi.UInt
    point: mi.Vector3f
    normal: mi.Vector3f  # on the site's side
    strength: mi.Float  # for the aim that lights it most
    shares: mi.Vector2f  # the strength for a unit field, if that is TE and if it is TM
    area: mi.Float  # of the face that its ray stands for
    lot: mi.Float  # between 0 and 1: it is taken wherever its chance is greater
    depths: list[mi.Float]
    heading: mi.Vector3f  # of its ray

    @property
    def weight(self) -> mi.Float:
        """What culling compares with the needed gain."""
        return self.strength / self.lot

    def strength_for(self, field: mi.Vector3f) -> mi.Float:
        """As in Sionna, a wave keeps its share of vertical polarisation."""
        across = dr.dot(field, rt.transverse_basis_from_normal(self.heading, self.normal))
        te = across**2 / dr.maximum(dr.squared_norm(field), 1e-30)
        return (
            dr.lerp(self.shares.y, self.shares.x, te) * dr.dot(field, vertical(self.heading)) ** 2
        )


class Scattered:
    """Paths from the site to a rough face to the receiver, through no wall."""

    def __init__(self, world: World, media: Media) -> None:
        self._world, self._media = world, media
        self.rays = int(
            np.clip(_RAYS_A_ROOT * np.sqrt(world.plane_count), _FEWEST_RAYS, _MOST_RAYS)
        )
        square = (0.5 + np.outer(np.arange(self.rays), _STEPS)) % 1
        order = compact_order(square)  # rays side by side are quicker to trace
        sine, slope = towards_horizon(2 * square[order, 1] - 1)
        level = np.sqrt(1 - sine**2) * np.exp(2j * np.pi * square[order, 0])
        self._headings = vectors(np.column_stack([level.real, level.imag, sine]))
        self._solid_angles = floats(slope * 4 * np.pi / self.rays)
        self._lots = floats((order + 0.5) / self.rays)
        self._least_kept = opaque(_NEVER_THINNED / self.rays)

    def _share_kept(self, source: Scatterers, distance: mi.Float) -> mi.Float:
        """The share of such scatterers that a receiver so far away takes, at most."""
        least_area = dr.maximum(_LEAST_SR * distance * distance, _LEAST_AREA_M2)
        return dr.clip(source.area / least_area, self._least_kept, 1)

    def scatterers(self, sites: mi.Vector3f, aims: Aims) -> Scatterers:
        """Those of all sites."""
        world, lane = self._world, dr.arange(mi.UInt, dr.width(sites) * self.rays)
        site = lane // opaque_uint(self.rays)
        number = lane - site * opaque_uint(self.rays)
        origin, heading, solid_angle = (
            take(sites, site),
            *take([self._headings, self._solid_angles], number),
        )

        hit = world.intersect(origin, heading, FAR_M, mi.Bool(True))
        normal, _ = world.plane(hit.plane, hit.found)
        facing = dr.dot(heading, normal)

        shares = world.slabs.scattered(world.slab(hit, facing), dr.abs(facing), hit.found)
        point = leave_surface(origin + hit.distance * heading, heading, normal, mi.Bool(True))
        table = Scatterers(
            site,
            point,
            dr.mulsign(normal, -facing),
            dr.zeros(mi.Float, len(lane)),
            mi.Vector2f(shares) * dr.select(hit.found, solid_angle / dr.pi, 0),
            solid_angle * hit.distance**2 / dr.abs(facing),
            take(self._lots, number),
            self._media.after(
                self._media.untouched(),
                Leg(origin, heading, hit.distance, mi.Bool(True), hit.found),
            ),
            heading,
        )

        def greater(sent: Radiated, most: mi.Float) -> mi.Float:
            return dr.maximum(most, table.strength_for(sent.field))

        table.strength = aims.fold(site, heading, hit.found, greater, table.strength)
        return where(table, (table.strength > 0) & (table.lot < self._share_kept(table, 0)))

    def reach(self, source: Scatterers) -> Reach:
        """What is in front of the face. From close by, a scatterer is a disc and no point."""
        disc = source.area / (dr.pi * self._share_kept(source, 0))

        def reach(centre: mi.Vector3f, radius: mi.Float) -> tuple[mi.Bool, mi.Float]:
            offset = centre - source.point
            height = dr.dot(offset, source.normal) + radius
            distance = dr.maximum(dr.norm(offset) - radius, 0)
            inside = (height > 0) & (source.lot < self._share_kept(source, distance))
            return inside, (distance * distance + disc) * dr.maximum(distance / height, 1)

        return reach

    def trace(self, lanes: Lanes) -> Arrivals | None:
        """Each gain is divided by the chance that the scatterer had of being taken."""
        source, links = lanes(None)
        inside, loss = self.reach(source)(links.receiver, mi.Float(0))
        length = dr.norm(links.receiver - source.point)
        heading = (links.receiver - source.point) / length
        seen = self._world.is_clear(source.point, heading, length, inside & (length > 0))
        leg = Leg(source.point, heading, length, links.indoors, seen)
        left = self._media.share_left(self._media.after(source.depths, leg))
        kept = self._share_kept(source, length)

        def gain(field: mi.Vector3f, needed: mi.Float) -> mi.Float:
            own = source.strength_for(field) / loss
            is_taken = own * links.admitted >= needed * source.lot
            return dr.select(is_taken, dr.maximum(own / kept, needed) * left, 0)

        def phase(_: mi.Vector3f) -> mi.Float:
            """Random, and the same for every receiver of one scatterer."""
            return dr.two_pi * uniform(dr.reinterpret_array(mi.UInt, source.lot))

        corners, met = pushed(links.corners, source.point, True), [mi.UInt64(LETTERS.index("S"))]
        return Arrivals(links.index, seen, source.heading, corners, gain, phase, met)
