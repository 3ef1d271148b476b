"""What every picture of a scene shares: buildings, ground, scale bar, north arrow and camera."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from twin.arrays import unit
from twin.scenes import geo
from twin.scenes.grids import draped_quads, grid_lines
from twin.scenes.ground import level_ground
from twin.scenes.interior import Interior
from twin.scenes.planes import find_planes
from twin.scenes.probe import UP, is_upright
from twin.scenes.scene import Scene
from twin.scenes.wedges import find_wedges
from twin.settings import Box
from twin.units import BoolArray, FloatArray
from twin.viz.layers import (
    INK,
    PAPER,
    VIEW_ANGLE_DEG,
    WINDOW_SIZE,
    Camera,
    Label,
    Layer,
    Picture,
    Scale,
    welded,
)

_MATERIAL_COLOURS = {
    "glass": "#7d9db5",
    "brick": "#c08f79",
    "metal": "#98a0a8",
    "wood": "#b79b72",
    "marble": "#e6dfd0",
}
_OTHER_MATERIAL = "#d6d2c9"
_MAX_FACES, _CUT_M = 400_000, 1.3


@dataclass(frozen=True, eq=False)
class Stage:
    """The part of a scene in and around an area."""

    scene: Scene
    area_m: Box
    max_faces: int = _MAX_FACES
    storey_m: tuple[float, float] | None = None  # in a cut-away, the z of this floor and the next
    interior: Interior | None = None  # and the rooms of the whole building
    camera: Camera | None = None  # unset, the view that hides least is chosen

    @classmethod
    def cut_away(cls, scene: Scene, area_m: Box, storey: str) -> "Stage":
        """One storey, with all that is under its floor or over a person's chest taken off."""
        floors_m = [*scene.interior.storeys.values(), np.inf]
        floor_m = scene.interior.storeys[storey]
        parts = [(level_ground(scene.bounds_m, floor_m)[0], len(scene.materials))]
        for material in np.unique(scene.face_material):
            own_m = scene.triangles_m[scene.face_material == material]
            low_m = np.array([-np.inf, -np.inf, floor_m + 0.05])
            high_m = np.array([np.inf, np.inf, floor_m + _CUT_M])
            parts.append((_within(own_m, low_m, high_m), material))
        corners_m = np.concatenate([triangles_m for triangles_m, _ in parts]).reshape(-1, 3)
        cut = Scene(
            scene.name,
            corners_m,
            np.arange(len(corners_m)).reshape(-1, 3),
            np.concatenate([np.full(len(triangles_m), n) for triangles_m, n in parts]),
            (*scene.materials, scene.materials[0]),
            scene.crs,
            ground=(len(scene.materials),),
        )
        storey_m = floor_m, floors_m[floors_m.index(floor_m) + 1]
        return cls(cut, area_m, storey_m=storey_m, interior=scene.interior)

    def shows(self, points_m: FloatArray) -> BoolArray:
        """(N,) whether each point is in the picture.

        A cut-away has those that are level with its storey, and those high up in one of its rooms.
        """
        if not (self.storey_m and self.interior):
            return np.ones(len(points_m), dtype=bool)
        (low_m, high_m), room = self.storey_m, self.interior.room_at(points_m)
        floor_m = np.array([*self.interior.storeys.values()])[self.interior.storey[room]]
        is_level = (points_m[:, 2] >= low_m) & (points_m[:, 2] < high_m)
        return is_level | ((room >= 0) & (floor_m == low_m))

    @cached_property
    def size_m(self) -> float:
        """The longer side of the area, by which markers are sized."""
        return float(np.subtract(self.area_m[2:], self.area_m[:2]).max())

    @cached_property
    def surroundings_m(self) -> Box:
        """The area with a margin."""
        margin_m, (x0, y0, x1, y1) = min(0.35 * self.size_m, 25 + 0.05 * self.size_m), self.area_m
        return x0 - margin_m, y0 - margin_m, x1 + margin_m, y1 + margin_m

    def _near(self, triangles_m: FloatArray) -> FloatArray:
        """The triangles cut off straight at the edge of the surroundings."""
        low_m, high_m = np.reshape(self.surroundings_m, (2, 2))
        return _within(triangles_m, np.append(low_m, -np.inf), np.append(high_m, np.inf))

    @cached_property
    def _faces(self) -> tuple[FloatArray, np.ndarray]:
        """The buildings' triangles nearby, and their materials; the largest if there are many."""
        scene = self.scene
        kinds = np.array([m.itu or "custom" for m in scene.materials])[scene.face_material]
        parts = {kind: self._near(scene.triangles_m[kinds == kind]) for kind in np.unique(kinds)}
        triangles_m = np.concatenate([*parts.values()])
        kinds = np.repeat([*parts], [*map(len, parts.values())])
        middles_m = triangles_m.mean(axis=1)
        raised = ~(middles_m[:, 2] - scene.probe.ground_z(middles_m[:, :2]) < 0.1)
        kept = np.flatnonzero(is_upright(triangles_m) | raised)
        kept = kept[np.argsort(-np.ptp(triangles_m[kept], axis=1).sum(axis=1))[: self.max_faces]]
        return triangles_m[kept], kinds[kept]

    @property
    def faces_m(self) -> FloatArray:
        """(F, 3, 3) the buildings nearby, without the ground."""
        return self._faces[0]

    @cached_property
    def _extent_m(self) -> FloatArray:
        """(2, 2) the low and the high corner of the area, and of all that stands near it."""
        corners_m = np.vstack(
            [np.reshape(self.area_m, (2, 2)), self.faces_m[..., :2].reshape(-1, 2)]
        )
        return np.array([corners_m.min(axis=0), corners_m.max(axis=0)])

    @cached_property
    def ground_m(self) -> FloatArray:
        """(G, 4, 3) the ground, in few cells if it is level."""
        quads_m = draped_quads(self.scene, grid_lines(self.surroundings_m, None, 6000))
        if len(quads_m) and np.ptp(np.percentile(quads_m[:, :, 2], [0, 90])) < 0.01:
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
        if not len(self.faces_m):
            return np.empty((0, 2, 3))
        if self.storey_m:  # where it was cut
            corners_m = self.faces_m
            edges_m = np.stack([corners_m, np.roll(corners_m, 1, axis=1)], axis=2).reshape(-1, 2, 3)
            return edges_m[(edges_m[:, :, 2] > self.storey_m[0] + _CUT_M - 1e-4).all(axis=1)]
        centre_m = self.scene.bounds_m.mean(axis=0)
        vertices_m, faces = welded(self.faces_m - centre_m)
        wedges = find_wedges(
            vertices_m, faces, np.zeros(len(faces), int), find_planes(vertices_m, faces), False
        )
        ends_m = wedges.start_m + wedges.axis * wedges.length_m[:, None]
        sharp = (wedges.exterior_rad > np.radians(205)) & (wedges.length_m > self.size_m / 500)
        return np.stack([wedges.start_m, ends_m], axis=1)[sharp] + centre_m

    @cached_property
    def buildings(self) -> list[Layer]:
        """One layer for each material."""
        triangles_m, kinds = self._faces
        return [
            Layer(
                f"building, {kind}",
                triangles_m[kinds == kind],
                _MATERIAL_COLOURS.get(kind, _OTHER_MATERIAL),
            )
            for kind in np.unique(kinds)
        ]

    @cached_property
    def foliage(self) -> list[Layer]:
        """A layer for the crowns and woods, if there are any."""
        shown_m = self._near(self.scene.foliage_m)
        return [Layer("foliage", shown_m, "#8fa882")] if len(shown_m) else []

    @cached_property
    def north(self) -> FloatArray:
        """(3,) true north, or +y where the scene is not georeferenced."""
        middle_m = np.reshape(self.area_m, (2, 2)).mean(axis=0, keepdims=True)
        (angle,) = np.radians(geo.north_deg(middle_m, self.scene.crs))
        return np.array([np.sin(angle), np.cos(angle), 0])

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
        eye_m, focus_m = self._camera(self._frame(must_see_m), must_see_m, should_see_m)
        marks, labels = self._scale_and_north()
        ground = Layer("ground", self.ground_m, PAPER, lit=len(self.ground_m) > 1)
        backdrop = [
            ground,
            *self.buildings,
            *self.foliage,
            Layer("edges", self.edges_m, "#6b6f75"),
            *marks,
        ]
        return Picture(backdrop, overlay, labels, scale, eye_m, focus_m, title, key)

    def _frame(self, points_m: FloatArray) -> FloatArray:
        """The points that the picture has to hold: the area, room for the scale, and roofs."""
        start_m, outward = self._corner_for_marks(self.size_m / 30)
        marks_m = start_m + np.outer([0, 0.6], np.cross(UP, outward) * self.size_m)
        (x0, y0), (x1, y1) = self._extent_m
        ground_m = draped_quads(self.scene, grid_lines((x0, y0, x1, y1), None, 400)).reshape(-1, 3)
        tops_m = self.faces_m[:: 1 + len(self.faces_m) // 1000].reshape(-1, 3)
        return np.vstack([ground_m, points_m, tops_m, marks_m + 0.07 * self.size_m * outward])

    def _camera(
        self, frame_m: FloatArray, must_m: FloatArray, should_m: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        """The eye and the focus. North is up, and of views that hide as little, a low one wins."""
        if camera := self.camera:
            eye_m, focus_m = _fit_view(frame_m, *np.radians([180 - camera.from_deg, camera.up_deg]))
            return focus_m + (eye_m - focus_m) / camera.zoom, focus_m
        should_m, views = np.random.default_rng(0).permutation(should_m)[:300], []
        for elevation in np.radians([36, 46, 58, 72, 85, 89]):
            for turn in np.radians([-15, 0, 15]):
                eye_m, focus_m = _fit_view(frame_m, turn, elevation)
                must, should = (
                    self.scene.probe.sees(points_m, eye_m + 0 * points_m).sum()
                    / max(len(points_m), 1)
                    for points_m in (must_m, should_m)
                )
                merit = (
                    4 * must
                    + should
                    + 3 * min(should, 0.88)
                    - 0.7 * elevation**2
                    - 0.015 * abs(turn)
                )
                views.append((merit, eye_m, focus_m))
        return max(views, key=lambda view: view[0])[1:]

    def _corner_for_marks(self, text_m: float) -> tuple[FloatArray, FloatArray]:
        """Where the scale starts, and the way out: on the eye's side of all that could hide it."""
        centre_m, half_m = self._extent_m.mean(axis=0), np.ptp(self._extent_m, axis=0) / 2
        from_deg = self.camera.from_deg if self.camera else 180
        axis, sign = ((1, 1), (0, 1), (1, -1), (0, -1))[round(from_deg / 90) % 4]
        outward = np.eye(3)[axis] * sign
        along = np.cross(UP, outward)[:2]
        # Seen from above, roofs lean outwards by up to a quarter of their height.
        out_m = (
            half_m[axis] + 0.8 * text_m + np.ptp(self.faces_m[..., 2], axis=1).max(initial=0) / 4
        )
        start_m = centre_m + outward[:2] * out_m - along * half_m[1 - axis]
        spots_m = start_m + along * text_m * np.arange(1, 18, 2)[:, None]
        level_m = np.nan_to_num(self.scene.probe.ground_z(spots_m), nan=self.scene.bounds_m[0, 2])
        return np.append(start_m, level_m.max() + 2 * self.lift_m), outward

    def _scale_and_north(self) -> tuple[list[Layer], list[Label]]:
        """A bar of a round length and an arrow, on the ground beside the buildings."""
        text_m = self.size_m / 30
        start_m, outward = self._corner_for_marks(text_m)
        along = np.cross(UP, outward)
        third_m, decade_m = self.size_m / 3 + 1e-9, 10 ** np.floor(np.log10(self.size_m / 3))
        length_m = max(step * decade_m for step in (1, 2, 5) if step * decade_m <= third_m)
        thick = outward * text_m / 5
        bar = start_m + np.array([0 * thick, thick, thick + along * length_m, along * length_m])
        pivot_m = start_m + along * (length_m + 5 * text_m) + outward * text_m
        north, east = self.north * text_m, np.cross(self.north, UP) * text_m
        arrow = pivot_m + np.array(
            [[1.2 * north, -north + side * 0.7 * east, -0.4 * north] for side in (1, -1)]
        )
        turn_deg = float(np.degrees(np.arctan2(along[1], along[0])))
        below_bar_m = start_m + along * length_m / 2 + outward * 1.1 * text_m
        labels = [
            Label(f"{length_m:g} m", below_bar_m, text_m, turn_deg),
            Label("N", pivot_m + along * 2.2 * text_m, text_m, turn_deg),
        ]
        return [
            Layer("scale bar", bar[None], INK, lit=False),
            Layer("north", arrow, INK, lit=False),
        ], labels


def _within(triangles_m: FloatArray, low_m: FloatArray, high_m: FloatArray) -> FloatArray:
    """The parts of (N, 3, 3) triangles that lie in a box, whose sides may be at infinity."""
    from trimesh.intersections import slice_faces_plane

    least_m, most_m = triangles_m.min(axis=1), triangles_m.max(axis=1)
    is_inside = ((least_m >= low_m) & (most_m <= high_m)).all(axis=1)
    is_cut = ((most_m > low_m) & (least_m < high_m)).all(axis=1) & ~is_inside
    points_m, faces = triangles_m[is_cut].reshape(-1, 3), np.arange(3 * is_cut.sum()).reshape(-1, 3)
    for normal, offset_m in zip([*np.eye(3), *-np.eye(3)], [*low_m, *-high_m], strict=True):
        if len(faces) and np.isfinite(offset_m):
            points_m, faces, _ = slice_faces_plane(points_m, faces, normal, offset_m * normal)
    return np.concatenate([triangles_m[is_inside], points_m[faces]])


def _fit_view(points_m: FloatArray, turn: float, up: float) -> tuple[FloatArray, FloatArray]:
    """The nearest eye that holds the points, clear of the title and the legend; and its focus.

    It stands `turn` radians from -y towards +x, and `up` above the horizon.
    """
    back = np.cos(up) * np.array([np.sin(turn), -np.cos(turn), 0]) + np.sin(up) * UP
    right = unit(np.cross(UP, back))
    axes = np.array([right, np.cross(back, right), back])
    local = points_m @ axes.T
    half_view = np.array([0.95 * WINDOW_SIZE[0] / WINDOW_SIZE[1], 0.8])
    slopes = np.tan(np.radians(VIEW_ANGLE_DEG / 2)) * half_view
    high, low = ((sign * local[:, :2] + slopes * local[:, 2:]).max(axis=0) for sign in (1, -1))
    middle, depth = (high - low) / 2, ((high + low) / 2 / slopes).max()
    return np.append(middle, depth) @ axes, np.append(middle, local[:, 2].mean()) @ axes
