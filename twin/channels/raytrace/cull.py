"""Pairing beams with the receivers that they may reach with enough power to count."""

from collections.abc import Iterator
from dataclasses import dataclass

import drjit as dr
import mitsuba as mi
import numpy as np

from twin.channels.raytrace.arrays import floats, opaque_uint, take
from twin.channels.raytrace.beams import Beams, ahead_of
from twin.channels.raytrace.world import World
from twin.units import FloatArray, IntArray

FAN = 16
_PAIRS_AT_ONCE = 1 << 16
_CURVE_BITS = 10


def compact_order(points_m: FloatArray) -> IntArray:
    """An order along a Hilbert curve, in which consecutive receivers are neighbours."""
    offset = points_m[:, :2] - [points_m[:, 0].min(), points_m[:, 1].min()]
    x, y = (offset.T * ((2**_CURVE_BITS - 1) / max(offset.max(), 1e-9))).astype(
        np.uint16, order="C"
    )
    key = np.zeros(len(x), dtype=np.uint32)
    for bit in reversed(range(_CURVE_BITS)):
        right, top = (x >> bit) & 1, (y >> bit) & 1
        key = key << 2 | (3 * right) ^ top
        flip, swap = -(right & ~top), (top - 1) & (x ^ y)
        x, y = x ^ flip ^ swap, y ^ flip ^ swap
    return np.argsort(key)


@dataclass
class ReceiverTree:
    """Bounding spheres of 1, 16, 256... consecutive receivers, as rows of x, y, z and radius."""

    count: int
    levels: list[mi.Float]  # from the receivers upwards; each is padded to a multiple of FAN
    sizes: list[int]

    @classmethod
    def build(cls, points_m: FloatArray) -> "ReceiverTree":
        """The tree over receivers that are already in compact order."""
        tree, low = cls(len(points_m), [], []), points_m.astype(np.float32)
        high = low
        while not tree.sizes or tree.sizes[-1] > FAN:
            spheres = np.column_stack([(low + high) / 2, np.linalg.norm(high - low, axis=1) / 2])
            if tree.sizes:
                spheres[:, 3] += 1e-3 + 1e-5 * np.abs(spheres).max()
            # NaN fails every test, so padding is never paired.
            padded = np.pad(spheres, ((0, -len(low) % FAN), (0, 0)), constant_values=np.nan)
            tree.levels.append(floats(padded))
            tree.sizes.append(len(padded))
            starts = np.arange(0, len(low), FAN)
            low, high = np.minimum.reduceat(low, starts), np.maximum.reduceat(high, starts)
        return tree

    def receiver(self, index: mi.UInt) -> mi.Vector3f:
        """Positions by index."""
        return mi.Vector3f(dr.gather(mi.Vector4f, self.levels[0], index).xyz)

    def least(self, values: mi.Float, sites: int) -> list[mi.Float]:
        """For (sites × sizes[0]) values, the least under each node of every level."""
        levels = [values]
        for below, size in zip(self.sizes, self.sizes[1:], strict=False):
            blocks = dr.block_reduce(dr.ReduceOp.Min, levels[-1], FAN)
            lane = dr.arange(mi.UInt, sites * size)
            site = lane // opaque_uint(size)
            node, used = lane - site * opaque_uint(size), opaque_uint(below // FAN)
            levels.append(take(blocks, site * used + node, node < used))
        dr.eval(levels)
        return levels


def pairs(
    world: World,
    beams: Beams,
    chosen: mi.UInt,
    tree: ReceiverTree,
    needed: list[mi.Float],
    diffracted: bool,
) -> Iterator[tuple[mi.UInt, mi.UInt]]:
    """Batches of (beam, receiver) whose gain, over that of free space at 1 m, may be `needed`."""

    def descend(beam: mi.UInt, node: mi.UInt, level: int) -> Iterator[tuple[mi.UInt, mi.UInt]]:
        for first in range(0, len(beam), _PAIRS_AT_ONCE):
            part = dr.arange(mi.UInt, min(_PAIRS_AT_ONCE, len(beam) - first)) + opaque_uint(first)
            rows = take(beams, take(beam, part))
            passed = _test_children(world, rows, take(node, part), tree, level, needed, diffracted)
            dr.eval(passed)
            lane = dr.arange(mi.UInt, len(passed) * FAN)
            found = dr.compress((take(passed, lane // FAN) >> (lane % FAN)) & 1 == 1)
            if len(found):
                pair = found // FAN + opaque_uint(first)
                children = take(beam, pair), take(node, pair) * FAN + found % FAN
                if level:
                    dr.eval(children)
                    yield from descend(*children, level - 1)
                else:
                    yield children

    yield from descend(chosen, dr.opaque(mi.UInt, 0, len(chosen)), len(tree.levels) - 1)


def _test_children(
    world: World,
    beam: Beams,
    node: mi.UInt,
    tree: ReceiverTree,
    level: int,
    needed: list[mi.Float],
    diffracted: bool,
) -> mi.UInt:
    """A bit for each child of `node`. No test fails a sphere that holds a point which passes it."""
    sine, cosine = dr.sincos(beam.azimuth)
    ahead, aside = cosine * beam.x + sine * beam.y, cosine * beam.y - sine * beam.x
    sin_half, cos_half = dr.sincos(beam.half_width)
    (sin_low, cos_low), (sin_high, cos_high) = dr.sincos(beam.low), dr.sincos(beam.high)
    boundaries = [dr.sincos(b - beam.azimuth) for b in beam.shadow_boundaries() if diffracted]
    # |D|² ≈ 1 / (2πk δ² sin²β) at an angle δ from a shadow boundary.
    edge_strength = world.wavelength / (4 * np.pi**2 * beam.rho)
    first_needed = beam.site * opaque_uint(tree.sizes[level])

    def test(child: mi.UInt, passed: mi.UInt) -> tuple[mi.UInt, mi.UInt]:
        index = node * FAN + child
        sphere = dr.gather(mi.Vector4f, tree.levels[level], index)
        centre, radius = mi.Vector3f(sphere.xyz), sphere.w + 1e-3
        offset = centre - beam.origin
        x, y, z = dr.dot(offset, ahead), dr.dot(offset, aside), dr.dot(offset, beam.axis)
        rho = dr.sqrt(x * x + y * y)
        run = rho + beam.rho
        inside = dr.abs(y) * cos_half - x * sin_half <= radius
        for plane in [beam.front] if diffracted else [beam.front, *beam.creases]:
            inside &= ahead_of(plane, centre) >= -radius
        inside &= (z * cos_high - run * sin_high <= radius) & (
            run * sin_low - z * cos_low <= radius
        )

        length = dr.maximum(dr.sqrt(run * run + z * z) - radius, 0)
        loss = length
        if diffracted:
            near, far = ((x - rho * c) ** 2 + (y - rho * s) ** 2 for s, c in boundaries)
            off_boundary = dr.maximum(dr.sqrt(dr.minimum(near, far)) - 2 * radius, 0)
            loss = dr.maximum(2 * length, off_boundary**2 / (edge_strength * (rho + radius)))
        inside &= beam.weight >= take(needed[level], first_needed + index, inside) * length * loss
        return child + 1, dr.select(inside, passed | (mi.UInt(1) << child), passed)

    state = dr.zeros(mi.UInt, len(node)), dr.zeros(mi.UInt, len(node))
    return dr.while_loop(state, lambda child, _: child < FAN, test, mode="symbolic")[1]
