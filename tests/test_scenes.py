"""Materials, ground and walls."""

import numpy as np
import paper
import pytest
from hypothesis import given
from hypothesis import strategies as st
from shapes import QUICK, box, building, candidates, ground, quad, subdivided, turned, write_obj

import twin
from twin.mounts.candidates import partition
from twin.mounts.mount import Mount
from twin.mounts.registry import MOUNTS
from twin.scenes.materials import map_materials


@pytest.mark.parametrize(
    ("name", "itu"),
    [
        ("mat-itu_concrete.002", "concrete"),
        ("BRICK", "brick"),
        ("Ziegel.002", "brick"),
        ("itu_very_dry_ground", "very_dry_ground"),
        ("WindowGlass", "glass"),
        ("Plywood panel", "plywood"),
        ("Stahlbeton", "concrete"),
        ("Material.001", "marble"),
        ("background", "marble"),
    ],
)
def test_names_map_to_itu_materials(name, itu):
    (material,) = map_materials([name], {}, {}, "marble")
    assert (material.itu, material.basis == "the default") == (itu, itu == "marble")


def test_overrides_and_bands(tmp_path):
    path = write_obj(tmp_path / "a.obj", {"Ziegel.002": building(), "wet_ground": ground()})
    with pytest.raises(twin.InputError, match=r"Ziegel.002.* 1 to 40 .*60 GHz.*\[materials\]"):
        twin.make_channel("raytrace", path, frequency_hz=60e9)
    with pytest.raises(twin.InputError, match="has only"):
        twin.load_scene(path, materials={"roof": "metal"})
    custom = {"ziegel": {"permittivity": 4.0, "conductivity_s_m": 0.1, "thickness_m": 0.3}}
    summary = paper.run(
        scene=path, channel="raytrace", frequency_hz=60e9, materials=custom, **QUICK
    ).summary
    assert summary.scene.materials[0].physics == (None, 0.3, 4.0, 0.1, 0.0)
    assert [(m.name, m.itu) for m in summary.scene.substitutions] == [("wet_ground", "concrete")]
    assert any("in place of wet_ground" in note for note in summary.notes)


def test_the_c_building_has_the_papers_three_walls():
    scenario = twin.Scenario.of(twin.configure())
    assert [len(part) for part in scenario.candidates.partitions] == [65, 60, 65]
    assert np.array([wall.point_m(0.5) for wall in scenario.candidates.mounts]) == pytest.approx(
        np.array([[-29.7, -17.5, 4], [0, 14.7, 4], [29.7, -17.5, 4]])
    )
    assert (np.abs(scenario.users.positions_m - [0, -17.5, 1.5]) <= [30, 32.5, 0]).all()


def test_only_a_mesh_without_ground_gets_one(tmp_path):
    closed = np.concatenate([box(0, 0, 10, 10), ground(5) + [5, 5, 0]])
    for triangles, added in (
        (building(), True),
        (closed, True),
        (np.concatenate([building(), ground(40)]), False),
    ):
        names = [
            material.name
            for material in twin.load_scene(write_obj(tmp_path / "a.obj", triangles)).materials
        ]
        assert ("added ground" in names) == added


def test_a_podium_is_no_ground(tmp_path):
    path = write_obj(
        tmp_path / "a.obj", np.concatenate([box(0, 0, 60, 60, 8), box(20, 20, 40, 40, 30, 8)])
    )
    assert set(candidates(path)[:, 2]) == {4}


def test_heights_follow_a_slope(tmp_path):
    slope = ground(60)
    slope[:, :, 2] = 0.1 * slope[:, :, 0]
    path = write_obj(tmp_path / "a.obj", np.concatenate([slope, box(0, 0, 30, 10, 15, -2)]))
    arrays = paper.run(scene=path, **QUICK).arrays
    for name, height_m in (("candidates_m", 4), ("users_m", 1.5)):
        assert arrays[name][:, 2] - 0.1 * arrays[name][:, 0] == pytest.approx(height_m, abs=0.01)
    assert len(arrays["candidates_m"]) == 80


def ground_z(path, *points, **options):
    return twin.load_scene(path, **options).probe.ground_z(np.array(points, float))


@pytest.mark.parametrize(
    ("shapes", "level_m"),
    [
        ([box(0, 0, 20, 20, 10, -6)], 0),
        ([box(0, 0, 20, 20, 10, -6), box(40, 0, 60, 20)], 0),
        ([box(0, 0, 20, 20, 5, -5)], -5),
        ([box(0, 0, 20, 20), ground(3) + [50, 0, 4]], 0),
        ([box(0, 0, 20, 20), box(50, -3, 56, 3, 4.3, 4)], 0),
        ([box(0, 0, 20, 20), quad([49, -1, 2], [51, 1, 2], [51, 1, 4], [49, -1, 4])], 0),
    ],
    ids=["basement", "one of two", "centred on the origin", "canopy", "slab", "sign"],
)
def test_an_added_ground_is_level_with_the_ground_floor(tmp_path, shapes, level_m):
    path = write_obj(tmp_path / "a.obj", np.concatenate(shapes))
    assert ground_z(path, [10, 10], [-3, 5], [52, 0], [200, 0]).tolist() == [level_m] * 4
    assert ground_z(path, [10, 10], [-3, 5], ground_z_m=-2).tolist() == [-2, -2]


@pytest.mark.parametrize("times", [0, 2])
def test_an_added_ground_follows_the_feet_of_one_buildings_walls(tmp_path, times):
    house = box(-20, -10, 20, 10, 13)
    house[..., 2] += 0.15 * house[..., 0] * (house[..., 2] == 0)
    path, x = write_obj(tmp_path / "a.obj", subdivided(house, times)), np.arange(-18, 19, 6)
    for y in (-25, -10.3, 0, 12):
        assert ground_z(path, *zip(x, 0 * x + y, strict=True)) == pytest.approx(0.15 * x, abs=0.2)
    assert ground_z(path, [-35, 0], [35, 0]) == pytest.approx([-3, 3], abs=0.01)


@pytest.mark.parametrize(
    ("walls", "heights_m"),
    [
        ({"height_m": [2.8, 9.8], "height_step_m": 3.5}, {2.8, 6.3, 9.8}),
        ({"height_m": "9, 2.5, 3"}, {2.5, 3, 9}),
    ],
)
def test_a_range_or_a_list_of_heights(tmp_path, walls, heights_m):
    assert (
        set(candidates(write_obj(tmp_path / "a.obj", building()), walls=walls)[:, 2]) == heights_m
    )


def test_a_solid_block_of_ground_is_stood_on(tmp_path):
    path = write_obj(tmp_path / "a.obj", np.concatenate([box(-40, -40, 40, 40, 0, -3), building()]))
    assert set(candidates(path)[:, 2]) == {4}


def test_shared_and_glass_walls_carry_no_station(tmp_path):
    pane = quad([0, 10, 0], [10, 10, 0], [10, 10, 10], [0, 10, 10])
    first = box(0, 0, 10, 10)
    first = first[~(first[:, :, 1] == 10).all(axis=1)]
    path = write_obj(
        tmp_path / "a.obj", {"brick": np.concatenate([first, box(10, 0, 20, 10)]), "glass": pane}
    )
    assert len(candidates(path)) == 50
    assert len(candidates(path, walls={"forbid_materials": []})) == 60
    assert set(candidates(path, walls={"allow_materials": "glass"})[:, 1]) == {10.3}
    assert (
        len(candidates(path, walls={"allow_m": [[-1, -1, 10, 0]], "forbid_m": [[0, -1, 4, 0]]}))
        == 6
    )
    indoor = candidates(path, walls={"side": "indoor"}, indoor=False)
    assert len(indoor) == 70 and ((indoor[:, :2] > 0) & (indoor[:, :2] < [20, 10])).all()
    assert set(candidates(path, walls={"height_m": [3, 7]})[:, 2]) == {3, 5, 7}


def test_a_low_building_gets_a_lower_height(tmp_path):
    assert set(candidates(write_obj(tmp_path / "a.obj", box(0, 0, 9, 9, 3)))[:, 2]) == {2.5}


def test_a_round_wall_is_one_wall(tmp_path):
    angles = np.linspace(0, 2 * np.pi, 500, endpoint=False)
    found = twin.inspect(
        write_obj(
            tmp_path / "a.obj", building(10 * np.column_stack([np.cos(angles), np.sin(angles)]))
        )
    )
    assert (len(found.walls), len(found.candidates_m)) == (1, 63)
    assert np.linalg.norm(found.candidates_m[:, :2], axis=1) == pytest.approx(10.3, abs=0.01)


@given(st.floats(0, 360))
def test_a_turned_building_keeps_its_candidates(tmp_path_factory, degrees):
    path = tmp_path_factory.getbasetemp() / "turned.obj"
    upright = candidates(write_obj(path, building()))
    back = turned(candidates(write_obj(path, turned(building(), degrees))), -degrees)
    assert len(back) == len(upright)
    assert np.linalg.norm(back[:, None] - upright, axis=2).min(axis=1).max() < 0.01


@given(st.lists(st.integers(1, 99), min_size=1, max_size=40), st.integers(1, 8))
def test_partitions_are_bounded_and_cover_every_wall(sizes, most):
    groups = partition(sizes, most)
    assert len(groups) == min(most, len(sizes))
    assert np.concatenate(groups).tolist() == list(range(len(sizes)))


def test_an_area_limits_candidates_and_users_but_not_the_scene(tmp_path):
    city = np.concatenate(
        [box(x, y, x + 20, y + 20) for x in range(0, 900, 30) for y in range(0, 900, 30)]
    )
    path = write_obj(tmp_path / "city.obj", city)
    small = paper.run(scene=path, area="295,295,355,355", **QUICK)
    assert len(small.arrays["candidates_m"]) == 320 and len(small.scene.faces) == len(city) + 2
    assert (np.abs(small.arrays["users_m"][:, :2] - 325) <= 30).all()
    assert not (small.arrays["users_m"][:, :2] % 30 < 20).all(axis=1).any()
    assert twin.inspect(path, users={"count": 60}).spacing_m == 36
    assert len(twin.inspect(path).candidates_m) > 600


def test_a_station_inside_a_solid_is_refused():
    with pytest.raises(twin.InputError, match="inside a solid"):
        paper.run(plan={"fixed_m": [[-40, 0, 6]]})


def test_the_written_scenario_runs_from_another_folder(tmp_path, monkeypatch):
    path = write_obj(tmp_path / "a.obj", {'odd "name" #1': 1000 * building()})
    found = twin.inspect(path, units="mm", write_scenario=tmp_path / "plans" / "a.toml")
    assert "is taken as concrete" in found.problems[0]
    monkeypatch.chdir(tmp_path.parent)
    assert np.array_equal(
        paper.run(tmp_path / "plans" / "a.toml", **QUICK).arrays["candidates_m"], found.candidates_m
    )
    with pytest.raises(twin.InputError, match="overwrite"):
        twin.inspect(path, units="mm", write_scenario=tmp_path / "plans" / "a.toml")


class Ceiling(Mount):
    kind = "ceiling"

    def describe(self, u, number, north_deg):
        return {"description": f"under lamp {number}"}


def test_a_new_kind_of_mount_needs_only_its_entry(tmp_path, monkeypatch):
    def find(scene, settings, area_m):
        down = np.array([[0, 0, -1.0]])
        return [Ceiling(np.array([[x, -15.0, 9]]), down, cost=3) for x in (-25, 0)], 1.0

    monkeypatch.setitem(MOUNTS, "ceiling", find)
    options = {"mount": "wall,ceiling", "walls": {"spacing_m": 10}}
    assert paper.make_problem(**options).candidates.cost[-3:].tolist() == [1, 3, 3]
    paper.run(**options, robustness=True, out=tmp_path)
    result = twin.Result.load(tmp_path)
    for site in (placement.sites[0] for placement in result.placements):
        assert (site.mount, site.position_m, site.tilt_deg) == ("ceiling", (0, -15, 9), 90)
    assert result.candidates.facing[-1].tolist() == [0, 0, -1]
    assert "Mount the station under lamp 2" in (tmp_path / "report.html").read_text()
