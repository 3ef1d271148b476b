"""Hashing on the device: a set of pairs of numbers, and repeatable random numbers."""

import drjit as dr
import mitsuba as mi

from twin.channels.raytrace.arrays import opaque_uint

_MAX_PROBES = 64


def scramble(value: mi.UInt) -> mi.UInt:
    """Numbers that look unrelated, however alike the values are."""
    value = (value ^ (value >> 16)) * 0x7FEB352D
    value = (value ^ (value >> 15)) * 0x846CA68B
    return value ^ (value >> 16)


def uniform(seed: mi.UInt) -> mi.Float:
    """A number from 0 to 1 for each seed."""
    return mi.Float(scramble(seed) >> 8) * 2.0**-24


class Keys:
    """A hash table with room for about `count` pairs. Any lane may add one."""

    def __init__(self, count: float) -> None:
        self.capacity = 1 << max(12, int(2 * count).bit_length())
        self._mask = opaque_uint(self.capacity - 1)
        self._key = dr.opaque(mi.UInt64, 0, self.capacity)

    def add(self, high: mi.UInt, low: mi.UInt, active: mi.Bool) -> tuple[mi.UInt, mi.Bool, mi.Bool]:
        """Each pair's slot, whether this lane put it there, and whether no room was found."""
        key = mi.UInt64(high + 1) << 32 | mi.UInt64(low)

        def probe(slot: mi.UInt, tries: mi.UInt, _: mi.Bool, searching: mi.Bool) -> tuple:
            held, claimed = dr.scatter_cas(self._key, mi.UInt64(0), key, slot, searching)
            searching = searching & ~claimed & (held != key)
            return (
                dr.select(searching, (slot + 1) & self._mask, slot),
                tries + 1,
                claimed,
                searching,
            )

        first = scramble(high * 0x9E3779B1 + scramble(low)) & self._mask
        slot, _, is_new, lost = dr.while_loop(
            (first, mi.UInt(0), mi.Bool(False), mi.Bool(active)),
            lambda _, tries, __, searching: searching & (tries < _MAX_PROBES),
            probe,
            mode="symbolic",
        )
        return slot, is_new, lost

    def at(self, slot: mi.UInt) -> tuple[mi.UInt, mi.UInt]:
        """The pairs in these slots."""
        key = dr.gather(mi.UInt64, self._key, slot)
        return mi.UInt(key >> 32) - 1, mi.UInt(key)
