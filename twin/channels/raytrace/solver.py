"""The batched image method: discover beams, pair them with receivers, march, add up power."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import drjit as dr
import mitsuba as mi
import numpy as np

from twin.channels.raytrace.arrays import joined, opaque, opaque_uint, take, vectors
from twin.channels.raytrace.beams import Beams, site_beams
from twin.channels.raytrace.cull import ReceiverTree, compact_order, pairs
from twin.channels.raytrace.discovery import discover, site_cells, wedge_cells
from twin.channels.raytrace.edges import lit_wedges
from twin.channels.raytrace.field import Pattern, path_gain, radiate
from twin.channels.raytrace.march import Traced, trace_diffracted, trace_specular
from twin.channels.raytrace.world import World
from twin.units import FloatArray, free_space_gain_at_1m

# A path is skipped where its upper estimate is below this share of what its link already has.
_SPECULAR_SHARE, _DIFFRACTED_SHARE = 2e-3, 2e-3
_FLOOR = 1e-17  # and a path that is both diffracted and reflected, where it is below this gain
_RECEIVERS_AT_ONCE, _LINKS_AT_ONCE = 1 << 18, 1 << 21
_BEAMS_AT_ONCE, _MAX_SITES_AT_ONCE = 600_000, 512

# Called with the site, receiver, gain and description of each batch of paths.
PathSink = Callable[[np.ndarray, np.ndarray, np.ndarray, Traced], None]


@dataclass
class _Stage:
    """Beams that are traced together, once the stronger kinds before them have been added up."""

    beams: Beams
    chosen: mi.UInt
    diffracted: bool
    floor: float


class BatchedSolver:
    """A link's gain depends on its two ends alone, however links are ordered or batched."""

    def __init__(
        self, world: World, pattern: Pattern | None, peak_gain: float, absorption_per_m: float
    ) -> None:
        self._world, self._pattern, self._peak_gain = world, pattern, peak_gain
        self._absorption_per_m = opaque(absorption_per_m)
        self._at_1m = free_space_gain_at_1m(world.frequency_hz)
        # Beams a site, as last seen. They size batches and tables, and never change a result.
        self._specular_beams = self._diffracted_beams = 0.0

    def gain(
        self, tx_m: FloatArray, orientation: FloatArray, rx_m: FloatArray, sink: PathSink | None
    ) -> FloatArray:
        """(T, R) sums of path gains, for sites turned by (T, 3) angles."""
        tx_m, rx_m = self._world.local(tx_m), self._world.local(rx_m)
        order = compact_order(rx_m)
        blocks = np.array_split(order, -(-len(order) // _RECEIVERS_AT_ONCE))
        trees = [ReceiverTree.build(rx_m[block]) for block in blocks]
        gain = np.empty((len(tx_m), len(rx_m)), dtype=np.float32)
        first = 0
        while first < len(tx_m):
            sites = np.arange(first, min(first + self._batch_size(trees[0]), len(tx_m)))
            stages = list(self._stages(tx_m[sites]))
            angles = vectors(orientation[sites])
            for block, tree in zip(blocks, trees, strict=True):
                total = dr.opaque(mi.Float64, 0, len(sites) * tree.sizes[0])
                for stage in stages:
                    for site, receiver, power, path in self._trace(stage, tree, angles, total, sink):
                        if sink:
                            sink(sites[site.numpy()], block[receiver.numpy()], power.numpy(), path)
                summed = mi.Float(total).numpy().reshape(len(sites), -1)
                gain[sites[0] : sites[-1] + 1, block] = summed[:, : tree.count]
            first += len(sites)
        return gain

    def _batch_size(self, tree: ReceiverTree) -> int:
        beams = self._specular_beams + self._diffracted_beams
        by_beams = int(_BEAMS_AT_ONCE / beams) if beams else 8
        return max(1, min(by_beams, _LINKS_AT_ONCE // tree.sizes[0], _MAX_SITES_AT_ONCE))

    def _stages(self, tx_m: FloatArray) -> Iterator[_Stage]:
        world, settings, count = self._world, self._world.settings, len(tx_m)
        sites = site_beams(vectors(tx_m), settings.max_depth)
        guess = int(count * (self._specular_beams or 10_000))
        found = discover(world, sites, site_cells(sites), guess)
        specular = joined(found.levels)
        self._specular_beams = len(specular) / count
        yield from self._by_bounces(specular, diffracted=False)
        if not (settings.diffraction and found.parents and world.wedges):
            return

        starts = np.cumsum([0, *map(len, found.levels)])
        parent = np.concatenate([p + start for p, start in zip(found.parents, starts, strict=False)])
        emitters = lit_wedges(world, specular, parent, specular.mirrors[0].numpy()[count:])
        if emitters is None:
            return
        levels = [emitters]
        if settings.reflection:
            guess = int(count * self._diffracted_beams) or 8 * len(emitters)
            levels = discover(world, emitters, wedge_cells(world, emitters), guess).levels
        diffracted = joined(levels)
        self._diffracted_beams = len(diffracted) / count
        yield from self._by_bounces(diffracted, diffracted=True)

    def _by_bounces(self, beams: Beams, diffracted: bool) -> Iterator[_Stage]:
        bounces = np.minimum(beams.bounces.numpy(), 2)
        for level in range(3 if self._world.settings.reflection else 1):
            if len(chosen := np.flatnonzero(bounces == level).astype(np.uint32)):
                yield _Stage(beams, mi.UInt(chosen), diffracted, _FLOOR * (diffracted and level > 0))

    def _trace(
        self,
        stage: _Stage,
        tree: ReceiverTree,
        angles: mi.Vector3f,
        total: mi.Float64,
        sink: PathSink | None,
    ) -> Iterator[tuple[mi.UInt, mi.UInt, mi.Float, Traced]]:
        """Add the stage's paths into `total`. Double precision makes their order immaterial."""
        world = self._world
        share = _DIFFRACTED_SHARE if stage.diffracted else _SPECULAR_SHARE
        needed = dr.maximum(mi.Float(total) * opaque(share / self._peak_gain), opaque(stage.floor))
        needed = needed * opaque(1 / self._at_1m)
        dr.eval(needed)
        least = tree.least(needed, dr.width(angles))
        trace = trace_diffracted if stage.diffracted else trace_specular
        for index, receiver in pairs(world, stage.beams, stage.chosen, tree, least, stage.diffracted):
            beam = take(stage.beams, index)
            valid, path = trace(world, beam, tree.receiver(receiver), sink is not None)
            dr.eval(valid, path, beam.site, receiver)
            if not len(kept := dr.compress(valid)):
                continue
            path, site, receiver = take([path, beam.site, receiver], kept)
            wave = radiate(path.departure, self._pattern, take(angles, site))
            power = path_gain(world, wave, path, stage.diffracted) * opaque(self._at_1m)
            power *= dr.exp(-self._absorption_per_m * path.length)
            link = site * opaque_uint(tree.sizes[0]) + receiver
            dr.scatter_add(total, mi.Float64(power), link, mode=dr.ReduceMode.Direct)
            dr.eval([power, site, receiver, path] if sink else total)
            yield site, receiver, power, path
