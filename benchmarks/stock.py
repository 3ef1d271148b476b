"""Sionna's own solvers, as a hand-written script would call them."""

import numpy as np

import twin


class Stock:
    """A stock Sionna scene with the same triangles and materials as twin's.

    It scatters only where `effects` says so, which spares it time.
    """

    def __init__(self, scene, effects):
        channel = twin.make_channel(
            "raytrace", scene, solver="sionna", diffuse=effects.get("diffuse", False)
        )
        self.scene, self.origin_m = channel.sionna_scene, channel.origin_m
        import sionna.rt

        self.rt = sionna.rt
        self.effects = {
            "refraction": effects.get("transmission", True),
            "diffraction": effects.get("diffraction", True),
            "diffuse_reflection": effects.get("diffuse", False),
        }
        array = self.rt.PlanarArray(num_rows=1, num_cols=1, pattern="iso", polarization="V")
        self.scene.tx_array = self.scene.rx_array = array
        self.path_solver, self.map_solver = self.rt.PathSolver(), self.rt.RadioMapSolver()

    def put(self, tx_m, rx_m=()):
        for name in [*self.scene.transmitters, *self.scene.receivers]:
            self.scene.remove(name)
        for kind, points_m in ((self.rt.Transmitter, tx_m), (self.rt.Receiver, rx_m)):
            for number, point_m in enumerate(points_m):
                self.scene.add(kind(f"{kind.__name__}{number}", (point_m - self.origin_m).tolist()))

    def radio_maps(self, tx_m, area_m, cell_m=1.0, together=1, rays=10**6):
        """(T, cells) gains."""
        maps = []
        low, high = np.reshape(area_m, (2, 2))
        centre = np.append((low + high) / 2, 1.5) - self.origin_m
        for part in np.array_split(tx_m, -(-len(tx_m) // together)):
            self.put(part)
            plane = {
                "center": centre.tolist(),
                "orientation": [0, 0, 0],
                "size": (high - low).tolist(),
            }
            found = self.map_solver(
                self.scene,
                **plane,
                cell_size=[cell_m] * 2,
                samples_per_tx=rays,
                max_depth=3,
                **self.effects,
            )
            maps.append(found.path_gain.numpy().reshape(len(part), -1))
        return np.vstack(maps)

    def paths(self, rays=10**6, max_depth=3, **options):
        """The paths between the devices that were put in place, and their powers."""
        paths = self.path_solver(
            self.scene, max_depth=max_depth, samples_per_src=rays, **self.effects, **options
        )
        return paths, sum(part.numpy().astype(float) ** 2 for part in paths.a)
