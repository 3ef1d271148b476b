"""Finding the plane sequences that leave an emitter: a site, or a lit wedge.

This is the only sampled step. An emitter's directions are cut into cells. A cell gets four times
the rays for as long as it yields sequences that only one ray has met, since their number estimates
how much is still unseen (Good and Turing). Rays depend on the emitter alone, never on receivers
or on the rest of the batch.
"""

from dataclasses import dataclass

import drjit as dr
import mitsuba as mi
import numpy as np

from twin.channels.raytrace.arrays import floats, opaque, opaque_uint, stored, take, uints
from twin.channels.raytrace.beams import Beams, reflect, wrapped
from twin.channels.raytrace.world import World, clearance, leave_surface, mirror_direction

FIRST_RAYS = 16
_MAX_RAYS = 4096
_SITE_AZIMUTHS, _SITE_ELEVATIONS = 24, 12
_SITE_WORTH = 3000.0
_WEDGE_CELLS = 8
_WEDGE_FLOOR = 1e-15  # a wedge's rays are spread over the range at which it still gives this gain
_WEDGE_AREA_M2 = 10.0
_NEGLIGIBLE = 1e-10  # share of the power below which a ray stops
_MAX_PROBES = 64


@dataclass
class Cells:
    """Rectangles of azimuth and sine of elevation."""

    emitter: mi.UInt
    rank: mi.UInt  # among its emitter's cells
    azimuth: mi.Float
    width: mi.Float
    sine: mi.Float
    height: mi.Float
    worth: mi.Float  # the cell is refined while rays² < worth × sequences seen once


def site_cells(sites: Beams) -> Cells:
    """The whole sphere, cut finest near the horizon, where the far walls are."""
    per_site = _SITE_AZIMUTHS * _SITE_ELEVATIONS
    index = dr.arange(mi.UInt, len(sites) * per_site)
    rank = index % per_site
    row, column = mi.Float(rank // _SITE_AZIMUTHS), mi.Float(rank % _SITE_AZIMUTHS)
    bottom, top = (2 * edge / _SITE_ELEVATIONS - 1 for edge in (row, row + 1))
    bottom, top = (v * (0.3 + 0.7 * v * v) for v in (bottom, top))
    width = dr.two_pi / _SITE_AZIMUTHS
    cells = index // per_site, rank, column * width, mi.Float(width), bottom, top - bottom
    return stored(Cells(*cells, opaque(_SITE_WORTH)))


def wedge_cells(world: World, wedges: Beams) -> Cells:
    """Sectors of each lit wedge's Keller cones, worth the area that they can usefully reach."""
    index = dr.arange(mi.UInt, len(wedges) * _WEDGE_CELLS)
    emitter, rank = index // _WEDGE_CELLS, index % _WEDGE_CELLS
    wedge = take(wedges, emitter)
    width = wedge.exterior / _WEDGE_CELLS
    azimuth = mi.Float(rank) * width
    near, far = (dr.abs(wrapped(azimuth + width / 2 - b)) for b in wedge.shadow_boundaries())
    off_boundary = dr.maximum(dr.minimum(near, far), width / 3)
    # The gain s metres from the edge is strength / (s (s + rho)).
    strength = world.wavelength**3 / (64 * np.pi**4) * wedge.weight / (off_boundary**2 * wedge.rho)
    reach = dr.sqrt(wedge.rho**2 / 4 + strength / opaque(_WEDGE_FLOOR)) - wedge.rho / 2
    reach = dr.minimum(reach, 100.0)
    sine, height = dr.sin(wedge.low), dr.sin(wedge.high) - dr.sin(wedge.low)
    worth = width * reach * height * (reach + wedge.rho) / opaque(_WEDGE_AREA_M2)
    worth = dr.select(wedge.spent < world.settings.max_depth, worth, 0)
    return stored(Cells(emitter, rank, azimuth, width, sine, height, worth))


class _Sequences:
    """A hash table on the device. A key is a parent node and a side of a plane."""

    def __init__(self, capacity: int) -> None:
        self.capacity, self._mask = capacity, opaque_uint(capacity - 1)
        self.key = dr.opaque(mi.UInt64, 0, capacity)
        self.rays = dr.opaque(mi.UInt, 0, capacity)
        self.cell = dr.opaque(mi.UInt, 0, capacity)
        self.weight = dr.opaque(mi.UInt, 0, capacity)  # bits of a float, which order as it does
        self.overflow = dr.opaque(mi.UInt, 0, 2)

    def record(
        self, parent: mi.UInt, side: mi.UInt, weight: mi.Float, cell: mi.UInt, active: mi.Bool
    ) -> mi.UInt:
        """Count a ray under its sequence, and return that sequence's slot."""
        key = mi.UInt64(parent + 1) << 32 | mi.UInt64(side)

        def probe(slot: mi.UInt, tries: mi.UInt, searching: mi.Bool) -> tuple:
            held, claimed = dr.scatter_cas(self.key, mi.UInt64(0), key, slot, searching)
            searching = searching & ~claimed & (held != key)
            return dr.select(searching, (slot + 1) & self._mask, slot), tries + 1, searching

        first = _scramble(parent * 0x9E3779B1 + _scramble(side)) & self._mask
        slot, _, lost = dr.while_loop(
            (first, mi.UInt(0), mi.Bool(active)),
            lambda _, tries, searching: searching & (tries < _MAX_PROBES),
            probe,
        )
        dr.scatter(self.overflow, 1, mi.UInt(0), lost)
        dr.scatter(self.cell, cell, slot, active)
        dr.scatter_add(self.rays, 1, slot, active, mode=dr.ReduceMode.Local)
        bits = dr.reinterpret_array(mi.UInt, weight)
        dr.scatter_reduce(dr.ReduceOp.Max, self.weight, bits, slot, active, dr.ReduceMode.Local)
        return slot

    def seen_once(self, cell_count: int) -> mi.Float:
        """For each cell, its sequences with a single ray, the weak ones counting for less."""
        total = dr.opaque(mi.UInt, 0, cell_count)
        amplitude = dr.sqrt(dr.reinterpret_array(mi.Float, self.weight))
        dr.scatter_add(
            total, mi.UInt(1024 * amplitude), self.cell, self.rays == 1, dr.ReduceMode.Direct
        )
        return mi.Float(total) / 1024


def _scramble(value: mi.UInt) -> mi.UInt:
    value = (value ^ (value >> 16)) * 0x7FEB352D
    value = (value ^ (value >> 15)) * 0x846CA68B
    return value ^ (value >> 16)


def _uniform(seed: mi.UInt) -> mi.Float:
    return mi.Float(_scramble(seed) >> 8) * 2.0**-24


@dataclass
class Discovered:
    """Beams by their number of further reflections, and for each what it was reflected from."""

    levels: list[Beams]
    parents: list[np.ndarray]  # parents[k] indexes levels[k], one entry a beam of levels[k + 1]


def discover(world: World, emitters: Beams, cells: Cells, guess: int) -> Discovered:
    """The emitters and the beams that they give by reflection, of which `guess` are expected."""
    capacity = 1 << max(12, (2 * guess).bit_length())
    while (table := _explore(world, emitters, cells, _Sequences(capacity))) is None:
        capacity *= 4

    slots = dr.compress(table.rays > 0)
    if not len(slots):
        return Discovered([emitters], [])
    key = take(table.key, slots).numpy()
    weight = take(table.weight, slots).numpy().view(np.float32)
    node, side = (key >> 32).astype(np.int64) - 1, key.astype(np.uint32)
    own_node = slots.numpy() + len(emitters)
    found = Discovered([emitters], [])
    position = np.full(len(emitters) + capacity, -1, dtype=np.int32)
    latest = np.arange(len(emitters))
    while True:
        position[latest] = np.arange(len(latest))
        parent = position[node]
        position[latest] = -1
        children = np.flatnonzero(parent >= 0)
        if not len(children):
            return found
        children = children[np.argsort(parent[children])]
        sides = uints(side[children])
        beams = take(found.levels[-1], uints(parent[children]))
        beams = reflect(world, beams, sides >> 1, (sides & 1) == 1, floats(weight[children]))
        found.levels.append(stored(beams))
        found.parents.append(parent[children])
        latest = own_node[children]


def _explore(world: World, emitters: Beams, cells: Cells, table: _Sequences) -> _Sequences | None:
    """Shoot rounds of rays until every cell has converged; None if the table fills up."""
    rays, shot = FIRST_RAYS, 0
    unsettled = dr.compress(cells.worth >= 1)
    while len(unsettled) and rays <= _MAX_RAYS:
        _shoot(world, emitters, cells, unsettled, rays, table)
        if table.overflow[0]:
            return None
        shot += rays
        wanted = cells.worth * table.seen_once(len(cells.worth)) > opaque(shot**2)
        unsettled = take(unsettled, dr.compress(take(wanted, unsettled)))
        rays *= 4
    return table


def _shoot(
    world: World, emitters: Beams, cells: Cells, chosen: mi.UInt, rays: int, table: _Sequences
) -> None:
    """Follow `rays` rays from each chosen cell, each reflected or transmitted at random."""
    settings = world.settings
    lane, shift = dr.arange(mi.UInt, len(chosen) * rays), opaque_uint(rays.bit_length() - 1)
    cell_index = take(chosen, lane >> shift)
    cell = take(cells, cell_index)
    emitter = take(emitters, cell.emitter)

    # A Fibonacci lattice in the cell.
    number, seed = lane - (lane >> shift << shift), cell.rank * 16 + shift
    along = (mi.Float(number) + _uniform(seed)) * opaque(1 / rays)
    up = mi.Float((number * 0x9E3779B9 + _scramble(~seed)) >> 8) * 2.0**-24
    sin_azimuth, cos_azimuth = dr.sincos(cell.azimuth + along * cell.width)
    sine = cell.sine + up * cell.height
    cosine = dr.sqrt(dr.maximum(1 - sine * sine, 1e-12))
    direction = cosine * (cos_azimuth * emitter.x + sin_azimuth * emitter.y) + sine * emitter.axis
    origin = emitter.origin + emitter.axis * (emitter.rho * sine / cosine)
    origin += dr.select(emitter.rho > 0, 0.02 + 10 * clearance(origin), 0) * direction
    first_slot = opaque_uint(len(emitters))

    def bounce(
        origin: mi.Vector3f,
        direction: mi.Vector3f,
        node: mi.UInt,
        weight: mi.Float,
        spent: mi.UInt,
        active: mi.Bool,
    ) -> tuple:
        hit = world.intersect(origin, direction, mi.Float(1e30), active)
        normal, _ = world.plane(hit.plane, hit.found)
        facing = dr.dot(direction, normal)
        limit = world.power_limits(hit.surface, dr.abs(facing), hit.found)
        side = 2 * hit.plane + dr.select(facing > 0, mi.UInt(1), mi.UInt(0))
        slot = table.record(node, side, weight * limit.x, cell_index, hit.found)

        reflected = mi.Bool(settings.reflection)
        if settings.reflection and settings.transmission:
            odds = dr.sqrt(dr.sqrt(limit))
            chance = _uniform(_scramble(seed * 8 + spent) + number)
            reflected = chance * (odds.x + odds.y) < odds.x
        elif not settings.reflection and not settings.transmission:
            limit = mi.Vector2f(0)
        weight = weight * dr.select(reflected, limit.x, limit.y)
        return (
            leave_surface(origin + hit.distance * direction, direction, normal, reflected),
            dr.select(reflected, mirror_direction(direction, normal), direction),
            dr.select(reflected, first_slot + slot, node),
            weight,
            spent + 1,
            hit.found & (spent + 1 < settings.max_depth) & (weight > _NEGLIGIBLE),
        )

    active = emitter.spent < settings.max_depth
    state = origin, direction, cell.emitter, emitter.weight, emitter.spent, active
    dr.while_loop(state, lambda *state: state[-1], bounce, mode="symbolic")
    dr.eval()
