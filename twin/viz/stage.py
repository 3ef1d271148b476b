"""What every picture of a scene shares: buildings, ground, scale bar, north arrow and camera."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from twin.scenes import geo
from twin.scenes.grouping import unit
from twin.scenes.planes import find_planes
from twin.scenes.probe import UP, is_upright
from twin.scenes.scene import Scene
from twin.scenes.wedges import find_wedges
from twin.settings import Box
from twin.study.maps import draped_quads, grid_lines
from twin.units import FloatArray
from twin.viz.picture import INK, VIEW_ANGLE_DEG, WINDOW_SIZE, Label, Layer, Picture, Scale

GROUND_COLOUR = "#eceae5"
_MATERIAL_COLOURS = {
    "glass": "#7d9db5",
    "brick": "#c08f79",
    "metal": "#98a0a8",
    "wood": "#b79b72",
    "marble": "#e6dfd0",
}
_OTHER_MATERIAL = "#dcd9d2"
_MAX_FACES = 400_000


@dataclass(frozen=True, eq=False)
class Stage:
    """The part of a scene in and around an area."""

    scene: Scene
    area_m: Box
    max_faces: int = _MAX_FACES

    @cached_property
    def size_m(self) -> float:
        """The longer side of the area, by which markers are sized."""
        return float(np.subtract(self.area_m[2:], self.area_m[:2]).max())

    @cached_property
    def surroundings_m(self) -> Box:
        """The area with a margin."""
        margin_m, (x0, y0, x1, y1) = min(0.35 * self.size_m, 25 + 0.05 * self.size_m), self.area_m
        return x0 - margin_m, y0 - margin_m, x1 + margin_m, y1 + margin_m

    @cached_property
    def faces(self) -> np.ndarray:
        """The buildings' faces nearby, without the ground; only the largest if there are many."""
        triangles, box = self.scene.triangles_m, self.surroundings_m
        near = (triangles[:, :, :2].max(axis=1) >= box[:2]) & (
            triangles[:, :, :2].min(axis=1) <= box[2:]
        )
        faces = np.flatnonzero(near.all(axis=1))
        middles = triangles[faces].mean(axis=1)
        raised = ~(middles[:, 2] - self.scene.probe.ground_z(middles[:, :2]) < 0.1)
        faces = faces[is_upright(triangles[faces]) | raised]
        return faces[np.argsort(-np.ptp(triangles[faces], axis=1).sum(axis=1))[: self.max_faces]]

    @cached_property
    def ground_m(self) -> FloatArray:
        """(G, 4, 3) the ground, in few cells if it is level."""
        quads_m = draped_quads(self.scene, grid_lines(self.surroundings_m, None, 6000))
        if len(quads_m) and np.ptp(quads_m[:, :, 2]) < 0.01:
            (x0, y0, z), (x1, y1, _) = quads_m.min(axis=(0, 1)), quads_m.max(axis=(0, 1))
            return np.array([[[x0, y0, z], [x1, y0, z], [x1, y1, z], [x0, y1, z]]])
        return quads_m

    @cached_property
    def lift_m(self) -> float:
        """How far above the ground a map floats, so that the two do not flicker."""
        return self.size_m * (0.001 if len(self.ground_m) == 1 else 0.003)

    @cached_property
    def edges_m(self) -> FloatArray:
        """(E, 2, 3) the buildings' sharp edges."""
        if not len(self.faces):
            return np.empty((0, 2, 3))
        centre_m = self.scene.bounds_m.mean(axis=0)
        vertices_m, faces = self.scene.vertices_m - centre_m, self.scene.faces[self.faces]
        wedges = find_wedges(
            vertices_m, faces, np.zeros(len(faces), int), find_planes(vertices_m, faces), False
        )
        ends_m = wedges.start_m + wedges.axis * wedges.length_m[:, None]
        sharp = (wedges.exterior_rad > np.radians(205)) & (wedges.length_m > self.size_m / 500)
        return np.stack([wedges.start_m, ends_m], axis=1)[sharp] + centre_m

    @cached_property
    def buildings(self) -> list[Layer]:
        """One layer for each material."""
        material, triangles_m = (
            self.scene.face_material[self.faces],
            self.scene.triangles_m[self.faces],
        )
        kinds = np.array([m.itu or "custom" for m in self.scene.materials])[material]
        return [
            Layer(
                f"building, {kind}",
                triangles_m[kinds == kind],
                _MATERIAL_COLOURS.get(kind, _OTHER_MATERIAL),
            )
            for kind in np.unique(kinds)
        ]

    @cached_property
    def north(self) -> FloatArray:
        """(3,) true north, or +y where the scene is not georeferenced."""
        if self.scene.crs is None:
            return np.array([0.0, 1, 0])
        middle_m = np.reshape(self.area_m, (2, 2)).mean(axis=0, keepdims=True)
        ahead_m = geo.from_lon_lat(
            geo.to_lon_lat(middle_m, self.scene.crs) + [0, 1e-4], self.scene.crs
        )
        return np.append(unit(ahead_m - middle_m)[0], 0)

    def picture(
        self,
        overlay: list[Layer],
        scale: Scale | None,
        title: str,
        key: list[tuple[str, str]],
        must_see_m: FloatArray,
        should_see_m: FloatArray,
    ) -> Picture:
        """The overlay on this stage, seen from where the given points are least hidden."""
        frame_m = self._frame(must_see_m)
        focus_m = (frame_m.min(axis=0) + frame_m.max(axis=0)) / 2
        eye_m = self._eye(frame_m, focus_m, must_see_m, should_see_m)
        marks, labels = self._scale_and_north(unit((eye_m - focus_m) * [1, 1, 0]), focus_m)
        ground = Layer("ground", self.ground_m, GROUND_COLOUR, lit=len(self.ground_m) > 1)
        backdrop = [ground, *self.buildings, Layer("edges", self.edges_m, "#6b6f75"), *marks]
        return Picture(backdrop, overlay, labels, scale, eye_m, focus_m, title, key)

    def _frame(self, points_m: FloatArray) -> FloatArray:
        """The points that the picture has to hold."""
        box = self.surroundings_m
        level_m = self.ground_m[:, :, 2].mean() if len(self.ground_m) else self.scene.bounds_m[0, 2]
        middle = np.reshape(box, (2, 2)).mean(axis=0)
        corners = [
            [*(middle + 0.9 * (np.array([x, y]) - middle)), level_m]
            for x in box[::2]
            for y in box[1::2]
        ]
        return np.vstack([corners, points_m])

    def _eye(
        self, frame_m: FloatArray, focus_m: FloatArray, must_m: FloatArray, should_m: FloatArray
    ) -> FloatArray:
        should_m = should_m[:: 1 + len(should_m) // 200]
        best, best_merit = focus_m, -np.inf
        for elevation in np.radians([36, 46, 58, 72, 85]):
            for turn in np.radians(np.arange(-165, 180, 30)):
                back = np.array(
                    [
                        np.sin(turn) * np.cos(elevation),
                        -np.cos(turn) * np.cos(elevation),
                        np.sin(elevation),
                    ]
                )
                right = unit(np.cross(UP, back))
                across, upward, near = (
                    np.array([right, np.cross(back, right), back]) @ (frame_m - focus_m).T
                )
                reach = np.maximum(
                    np.abs(across) * WINDOW_SIZE[1] / WINDOW_SIZE[0] * 1.15, np.abs(upward)
                )
                eye_m = (
                    focus_m + back * (near + reach / np.tan(np.radians(VIEW_ANGLE_DEG / 2))).max()
                )
                must, should = (
                    self.scene.probe.sees(p, eye_m + 0 * p).sum() / max(len(p), 1)
                    for p in (must_m, should_m)
                )
                merit = 3 * must + should - 0.45 * elevation - 0.015 * abs(turn - 0.3)
                if merit > best_merit:
                    best, best_merit = eye_m, merit
        return best

    def _scale_and_north(
        self, towards_eye: FloatArray, focus_m: FloatArray
    ) -> tuple[list[Layer], list[Label]]:
        """A bar of a round length and an arrow, on the ground along the area's nearest side."""
        axis = int(np.abs(towards_eye).argmax())
        outward = np.eye(3)[axis] * np.sign(towards_eye[axis])
        along, text_m = np.cross(UP, outward), self.size_m / 30
        half_m = np.subtract(self.area_m[2:], self.area_m[:2]) / 2
        middle_m = np.append(np.add(self.area_m[:2], half_m), 0) + outward * (
            half_m[axis] + 1.2 * text_m
        )
        ground_m = self.scene.probe.ground_z(middle_m[None, :2])[0]
        middle_m[2] = (ground_m if np.isfinite(ground_m) else focus_m[2]) + 2 * self.lift_m
        decade = 10 ** np.floor(np.log10(self.size_m / 3))
        length_m = decade * max(
            step for step in (1, 2, 5) if step * decade <= self.size_m / 3 + 1e-9
        )
        start_m = middle_m - along * min(half_m[1 - axis], self.size_m / 2)
        thick = outward * text_m / 5
        bar = start_m + np.array([0 * thick, thick, thick + along * length_m, along * length_m])
        pivot_m = start_m + along * (length_m + 5 * text_m) + outward * text_m
        north, east = self.north * text_m, np.cross(self.north, UP) * text_m
        arrow = pivot_m + np.array(
            [[1.2 * north, -north + side * 0.7 * east, -0.4 * north] for side in (1, -1)]
        )
        labels = [
            Label(
                f"{length_m:g} m", start_m + along * length_m / 2 + outward * 1.1 * text_m, text_m
            ),
            Label("N" if self.scene.crs else "+y", pivot_m + along * 2.2 * text_m, text_m),
        ]
        return [
            Layer("scale bar", bar[None], INK, lit=False),
            Layer("north", arrow, INK, lit=False),
        ], labels
