"""The ray tracer against closed forms."""

import exact
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from shapes import (
    box,
    building,
    friis_db,
    gain_db,
    ground,
    mesh,
    quad,
    subdivided,
    tracer,
    turned,
    write_obj,
    write_xml,
)

import twin
from twin.radio.antenna import NAMED_PATTERNS
from twin.units import from_db, to_db

SPECK = {"metal": quad([900, 0, 0], [900, 0.01, 0], [900, 0.01, 0.01], [900, 0, 0.01])}
WALL = quad([0, -200, -200], [0, 200, -200], [0, 200, 200], [0, -200, 200])


def test_free_space_follows_friis(tmp_path):
    rx = np.array([[1, 0, 0], [3, 40, 5], [0, 0, 250], [0, 0, -7]], float)
    assert gain_db(tracer(tmp_path, SPECK), [0, 0, 0], rx)[0] == pytest.approx(
        friis_db(np.linalg.norm(rx, axis=1)), abs=0.002
    )


def test_ground_gives_the_two_ray_power_sum(tmp_path):
    x = np.array([8, 20, 60, 150.0])
    direct, bounced = np.hypot(x, 8.5), np.hypot(x, 11.5)
    r_tm = np.array([exact.wall(c, (*exact.CONCRETE, 0.1))[1] for c in 11.5 / bounced])
    expected = to_db(from_db(friis_db(direct)) + abs(r_tm) ** 2 * from_db(friis_db(bounced)))
    found = gain_db(
        tracer(tmp_path, {"concrete": ground()}),
        [0, 0, 10],
        np.column_stack([x, 0 * x, 1.5 + 0 * x]),
    )
    assert found[0] == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("thickness_m", [0.01, 0.15])
def test_a_wall_passes_what_the_slab_formula_says(tmp_path, thickness_m):
    material = {
        "materials": {
            "glass": {"permittivity": 4, "conductivity_s_m": 0.1, "thickness_m": thickness_m}
        }
    }
    t_te = exact.wall(0.8, (4, 0.1, thickness_m))[2]
    found = gain_db(tracer(tmp_path, {"glass": WALL}, material), [-4, -3, 0], [4, 3, 0])
    assert found[0, 0] == pytest.approx(friis_db(10) + to_db(abs(t_te) ** 2), abs=0.01)
    assert (
        tracer(tmp_path, {"glass": WALL}, material, transmission=False).gain(
            [[-4, -3, 0]], [[4, 3, 0]]
        )
        == 0
    )


@pytest.mark.parametrize("far_corner", [[0, -40], [20, -40]], ids=["right", "obtuse"])
@pytest.mark.parametrize("depth", [1, 3])
def test_the_field_halves_at_a_shadow_boundary(tmp_path, far_corner, depth):
    """PathSolver loses this path behind an obtuse corner."""
    block = building([[0, 0], [-40, 0], [-40, -40], far_corner], 100)
    channel = tracer(tmp_path, {"metal": block}, max_depth=depth)
    found = gain_db(channel, [-20, 10, 50], [20, -10.01, 50])
    assert found[0, 0] == pytest.approx(friis_db(np.hypot(40, 20)) - 6.02, abs=0.3)


def test_a_metal_floor_mirrors_a_diffracted_path(tmp_path):
    """PathSolver makes the diffracted and then reflected path too long, and so too weak."""
    tx, rx = np.array([-20, 10, 4.0]), np.array([10, -20, 1.5])
    alone = tracer(tmp_path, {"metal": box(-40, -40, 0, 0, 100, -100)}).gain(
        [tx], [rx, rx * [1, 1, -1]]
    )
    floored = tracer(
        tmp_path, {"metal": np.concatenate([box(-40, -40, 0, 0, 100, -100), ground()])}
    )
    assert gain_db(floored, tx, rx)[0, 0] == pytest.approx(to_db(alone.sum()), abs=0.05)


def test_oxygen_takes_15_db_a_kilometre_at_60_ghz(tmp_path):
    channel = tracer(tmp_path, SPECK, frequency_hz=60e9, absorption=True)
    assert friis_db(1000, 60e9) - gain_db(channel, [0, 0, 0], [0, 1000, 0])[0, 0] == pytest.approx(
        14.8, abs=0.3
    )


@pytest.mark.parametrize("pattern", NAMED_PATTERNS)
def test_both_channels_apply_the_same_antenna(tmp_path, pattern):
    antenna, aim = {"pattern": pattern, "rows": 4, "columns": 2}, [[70.0, 0.0]]
    traced = tracer(tmp_path, SPECK, antenna=antenna)
    free = twin.make_channel("analytic", traced.scene, exponent=2, antenna=antenna)
    rx = np.random.default_rng(0).normal(0, 20, (30, 3))
    assert gain_db(traced, [0, 0, 0], rx, aim_deg=aim) == pytest.approx(
        gain_db(free, [0, 0, 0], rx, aim_deg=aim), abs=0.01
    )


def test_an_array_faces_out_of_its_wall_with_azimuth_and_tilt(tmp_path):
    antenna = {"pattern": "tr38901", "rows": 8, "columns": 8, "azimuth_deg": 30, "tilt_deg": 20}
    channel = tracer(tmp_path, {"concrete": WALL}, antenna=antenna, reflection=False)
    boresight = turned(np.array([np.cos(np.radians(20)), 0, -np.sin(np.radians(20))]), -30)
    found = gain_db(channel, [0.3, 0, 0], [0.3, 0, 0] + 50 * boresight)
    assert found[0, 0] == pytest.approx(friis_db(50) + 8 + to_db(64), abs=0.01)


def test_an_msi_file_gives_its_cuts_back(tmp_path):
    angles = np.arange(360)
    level, upright = (
        np.minimum(angles, 2 * (360 - angles)) / 12,
        np.minimum(angles, 360 - angles) / 12,
    )
    rows = [f"{a} {loss}" for cut in (level, upright) for a, loss in enumerate(cut)]
    text = [
        "NAME test",
        "GAIN 7.85 dBd",
        "HORIZONTAL 360",
        *rows[:360],
        "VERTICAL 360",
        *rows[360:],
    ]
    (tmp_path / "a.msi").write_text("\r\n".join(text))
    rx = 10 * np.array([[0, 1, 0], [1, 0, 0], [-1, 0, 0], [0, np.cos(np.pi / 6), -0.5]])
    found = gain_db(
        tracer(tmp_path, SPECK, antenna=tmp_path / "a.msi"), [0, 0, 0], rx, aim_deg=[[0, 0]]
    )
    assert found[0] - friis_db(10) == pytest.approx([10, 2.5, -5, 7.5], abs=0.05)
    (tmp_path / "a.msi").write_text("\n".join(text[:500]))
    with pytest.raises(twin.InputError, match="truncated"):
        tracer(tmp_path, SPECK, antenna=tmp_path / "a.msi")


def test_diffraction_does_not_depend_on_the_file_or_its_triangles(tmp_path):
    block, tx, rx = box(0, 0, 20, 12), [[-6, 5, 4]], [[9, 15, 1.5], [14, -2, 1.5]]
    uneven = np.concatenate([subdivided(block[:3], 2), block[3:6], subdivided(block[6:])])
    mesh(block).export(tmp_path / "box.stl")
    files = [
        write_obj(tmp_path / "box.obj", block),
        tmp_path / "box.stl",
        write_xml(tmp_path / "box.xml", {"concrete": np.concatenate([block, ground(1000)])}),
        write_obj(tmp_path / "uneven.obj", uneven[:, ::-1]),
    ]
    gains = [
        gain_db(twin.make_channel("raytrace", file, transmission=False), tx, rx) for file in files
    ]
    assert np.isfinite(gains).all()
    assert np.ptp(gains, axis=0).max() < 0.01


@pytest.fixture(scope="module")
def obstructed():
    return twin.load_scene("guc-obstructed")


@given(st.integers(0, 1000), st.integers(1, 59))
def test_gains_do_not_depend_on_order_or_batching(obstructed_tracer, seed, cut):
    rng = np.random.default_rng(seed)
    tx, rx = (
        rng.uniform([-40, -60, 1], [40, 30, 9], (2, 3)),
        rng.uniform([-40, -60, 1], [40, 30, 9], (60, 3)),
    )
    whole = obstructed_tracer.gain(tx, rx)
    assert ((whole >= 0) & (whole <= 1)).all()
    assert np.array_equal(obstructed_tracer.gain(tx[1:], rx[:cut][::-1])[0, ::-1], whole[1, :cut])


@pytest.fixture(scope="module")
def obstructed_tracer(obstructed):
    return twin.make_channel("raytrace", obstructed)


def test_one_thread_gives_the_gains_of_two(obstructed_tracer, sionna):
    import drjit as dr

    tx, rx = [[0, 14.7, 4]], np.random.default_rng(0).uniform([-30, -50, 1], [30, 15, 2], (5000, 3))
    threads = dr.thread_count()
    try:
        dr.set_thread_count(2)
        together = obstructed_tracer.gain(tx, rx)
        dr.set_thread_count(1)
        assert np.array_equal(obstructed_tracer.gain(tx, rx), together)
    finally:
        dr.set_thread_count(threads)


def test_paths_add_up_to_the_gain(obstructed_tracer):
    tx, rx = [[0, 14.7, 4], [29.7, -20, 4]], [[0, -30, 1.5], [12, 3, 1.5]]
    paths = obstructed_tracer.paths(tx, rx)
    assert np.bincount(2 * paths.site + paths.receiver, paths.gain) == pytest.approx(
        obstructed_tracer.gain(tx, rx).ravel(), rel=1e-5
    )
    lengths_m = np.linalg.norm(np.diff(paths.points_m, axis=1), axis=2).sum(axis=1)
    assert (to_db(paths.gain) <= friis_db(lengths_m) + 0.01).all()


def test_nothing_leaks_into_a_metal_box(tmp_path):
    channel = tracer(tmp_path, {"metal": np.concatenate([box(0, 0, 10, 10), ground()])})
    # On a face, on a corner, just inside the face, near both, and on the diagonals of faces.
    tx = [
        [0, 5, 5],
        [0, 0, 4],
        [0.002, 5, 4],
        [-0.05, 5, 4],
        [-0.05, -0.05, 4],
        [-5, 5, 5],
        [-5, -5, 5],
        [5, 5, 15],
    ]
    grid = np.stack(np.meshgrid(*[np.arange(1.0, 10)] * 3), axis=-1).reshape(-1, 3)
    assert not channel.gain(tx, grid).any()
    outside = channel.gain(tx[:7], [[-9, 5, 1.5], [-5, 5, 5]])
    assert ((outside > 0) & (outside <= 1)).all()


def test_a_finely_curved_wall_is_traced(tmp_path):
    angles = np.linspace(0, 2 * np.pi, 3000, endpoint=False)
    tower = building(8 * np.column_stack([np.cos(angles), np.sin(angles)]), 20)
    channel = tracer(tmp_path, {"concrete": np.concatenate([tower, ground()])})
    x = np.linspace(14, 60, 50)
    over_friis_db = gain_db(channel, [8.3, 0, 4], np.column_stack([x, x / 3, 1.5 + 0 * x]))[
        0
    ] - friis_db(np.hypot(np.hypot(x - 8.3, x / 3), 2.5))
    assert ((over_friis_db > -0.01) & (over_friis_db < 3)).all()


def test_a_slightly_warped_wall_reflects_once(tmp_path):
    """PathSolver counts this reflection once for each triangle."""
    flat = quad([0, -20, -10], [0, 20, -10], [0, 20, 10], [0, -20, 10])
    warped = flat + 2e-3 * (flat == [0, -20, 10]).all(axis=2, keepdims=True) * [1, 0, 0]
    for wall in (flat, warped):
        found = gain_db(tracer(tmp_path, {"metal": wall}), [3, 0, -4], [3, 8, -4])
        expected = to_db(from_db(friis_db(8)) + from_db(friis_db(10)))
        assert found[0, 0] == pytest.approx(expected, abs=0.01)


def test_a_new_loss_needs_only_its_entry(tmp_path, monkeypatch, sionna):
    from twin.channels.raytrace import losses

    class Fog:
        def depth(self, leg):
            return leg.length

        def loss_db(self, depth):
            return 0.1 * depth

    monkeypatch.setattr(losses, "LOSSES", [*losses.LOSSES, lambda world: Fog()])
    found = gain_db(tracer(tmp_path, {"metal": WALL}), [3, 0, 0], [3, 8, 0])
    assert found == pytest.approx(
        to_db(from_db(friis_db(8) - 0.8) + from_db(friis_db(10) - 1)), abs=0.01
    )
