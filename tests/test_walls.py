"""Solid and layered walls, shells, and rough faces."""

import exact
import numpy as np
import paper
import pytest
import trials
from shapes import QUICK, box, building, friis_db, gain_db, ground, mesh, quad, tracer, write_obj

import twin
from twin.units import from_db, to_db

BLOCK = building([[0, 0], [40, 0], [40, 40], [0, 40]], 12)


@pytest.mark.parametrize(
    ("trial", "tolerance_db"),
    [(trials.pane, 0.02), (trials.partitions, 0.3), (trials.layers, 0.02), (trials.block, 0.02)],
)
def test_walls_pass_what_their_formula_says(tmp_path, trial, tolerance_db):
    assert np.abs(trial(tmp_path)).max() < tolerance_db


@pytest.mark.parametrize("suffix", ["obj", "stl", "ply"])
def test_a_pane_is_one_slab_in_any_format(tmp_path, suffix):
    mesh(trials.solid(5, 0.012)[:, ::-1]).export(path := tmp_path / f"pane.{suffix}")
    scene = twin.load_scene(path, material="glass", units="m", up="z")
    channel = twin.make_channel(
        "raytrace", scene, reflection=False, diffuse=False, absorption=False
    )
    assert np.abs(trials.through(channel, [(*exact.GLASS, 0.012)])).max() < 0.02


def test_without_solid_walls_each_face_is_a_slab(tmp_path):
    channel = tracer(tmp_path, {"brick": trials.solid(5, 0.3)}, solid_walls=False, reflection=False)
    assert np.abs(trials.through(channel, [(*exact.BRICK, 0.1)], 2)).max() < 0.02


def test_a_solid_wall_reflects_once_as_its_slab(tmp_path):
    found = gain_db(tracer(tmp_path, {"glass": trials.solid(0, 0.012)}), [-3, 0, 0], [-3, 8, 0])
    reflected = abs(exact.wall(0.6, (*exact.GLASS, 0.012))[0]) ** 2 * from_db(friis_db(10))
    assert found == pytest.approx(to_db(from_db(friis_db(8)) + reflected), abs=0.01)


def test_the_first_layer_faces_outdoors(tmp_path):
    parts = {"glass": BLOCK, "vacuum": ground()}
    channel = tracer(tmp_path, parts, trials.LAYERED, interiors="modelled", max_depth=1)
    stack = list(trials.LAYERS.values())
    for x, wall_x, layers in (
        (-3, 0, stack),
        (3, 0, stack[::-1]),
        (37, 40, stack[::-1]),
        (43, 40, stack),
    ):
        paths = channel.paths([[x, 16, 6]], [[x, 24, 6]])
        (gain,) = paths.gain[np.linalg.norm(paths.points_m[:, 1] - [wall_x, 20, 6], axis=1) < 0.01]
        assert to_db(gain / abs(exact.wall(0.6, *layers)[0]) ** 2) == pytest.approx(
            friis_db(10), abs=0.02
        )


def test_layers_survive_a_written_scenario_and_are_refused_by_stock_sionna(tmp_path):
    path = write_obj(tmp_path / "a.obj", {"glass": BLOCK})
    first = twin.inspect(path, **trials.LAYERED, write_scenario=tmp_path / "a.toml")
    assert twin.load_scene(tmp_path / "a.toml").materials == first.scene.materials
    with pytest.raises(twin.InputError, match="no layered walls"):
        twin.inspect(tmp_path / "a.toml", export_xml=tmp_path / "a.xml")
    with pytest.raises(twin.InputError, match="no layered walls"):
        twin.make_channel("raytrace", first.scene, solver="sionna")


def test_inspect_says_which_interior_it_found_and_a_setting_overrides_it(tmp_path):
    partition = quad([20, 0, 0], [20, 40, 0], [20, 40, 12], [20, 0, 12])
    shell = write_obj(tmp_path / "shell.obj", {"brick": BLOCK})
    rooms = write_obj(tmp_path / "rooms.obj", {"brick": BLOCK, "plasterboard": partition})
    for source, mode, words in (
        (shell, "auto", "only a shell in 1 structure"),
        (rooms, "auto", "modelled in 1 structure"),
        ("guc", "auto", "only a shell with windows in 1 structure"),
        (shell, "modelled", "modelled in 1 structure"),
        (rooms, "shell", "only a shell in 1 structure"),
    ):
        assert words in " ".join(twin.inspect(source, raytrace={"interiors": mode}).notes)
    direct = {"max_depth": 0, "absorption": False}
    found = gain_db(twin.make_channel("raytrace", rooms, **direct), [-5, 20, 6], [45, 20, 6])
    slabs = [
        abs(exact.wall(1, (*m, 0.1))[2]) ** 2
        for m in (exact.BRICK, exact.PLASTERBOARD, exact.BRICK)
    ]
    assert found == pytest.approx(friis_db(50) + to_db(np.prod(slabs)), abs=0.02)


def test_a_shell_costs_the_same_whatever_its_masonry(tmp_path):
    path = write_obj(tmp_path / "a.obj", BLOCK)
    brick, concrete, coated = (
        gain_db(
            twin.make_channel(
                "raytrace", twin.load_scene(path, material=m), max_depth=0, entry_loss=e
            ),
            [-5, 20, 2],
            [10, 20, 2],
        )
        for m, e in (("brick", "low"), ("concrete", "low"), ("brick", "high"))
    )
    assert brick == pytest.approx(concrete, abs=0.01)
    assert brick - coated == pytest.approx(37.95 - 17.83, abs=0.02)


def test_a_user_under_a_canopy_is_outdoors(tmp_path):
    canopy = quad([-20, 0, 4], [0, 0, 4], [0, 40, 4], [-20, 40, 4])
    channel = tracer(
        tmp_path, {"brick": np.concatenate([BLOCK, canopy]), "concrete": ground()}, max_depth=0
    )
    assert gain_db(channel, [-18, 2, 2], [-18, 38, 2]) == pytest.approx(friis_db(36), abs=0.01)


def test_a_receiver_on_the_ground_is_above_it(tmp_path):
    x = np.arange(5.0, 50)
    found = gain_db(
        tracer(tmp_path, {"concrete": ground()}, max_depth=0), [0, 0, 6], np.outer(x, [1, 0.3, 0])
    )
    assert found[0] == pytest.approx(friis_db(np.sqrt(1.09 * x**2 + 36)), abs=0.02)


def test_a_rough_wall_scatters_as_lamberts_law_says(tmp_path):
    assert np.abs(trials.rough_wall(tmp_path)).max() < 0.5


@pytest.mark.parametrize("scattering", [0.0, 0.7, 1.0])
def test_scattering_conserves_energy(tmp_path, scattering):
    assert abs(trials.energy(tmp_path, scattering)) < 0.15


def test_roughness_goes_by_material_and_band_unless_it_is_given():
    def coefficients(frequency_hz, **materials):
        scene = twin.load_scene("guc", materials=materials)
        return [m.scattering for m in twin.make_channel("raytrace", scene, frequency_hz).materials]

    assert coefficients(3.5e9) == [0.4, 0.05, 0.4]
    assert coefficients(60e9) == [0.68, 0.05, 0.68]
    assert coefficients(60e9, concrete={"scattering": 0}) == [0, 0.05, 0]


def test_a_saved_result_is_traced_as_its_run_was(tmp_path):
    path = write_obj(tmp_path / "a.obj", {"brick": BLOCK, "tree": box(-12, 5, -6, 30, 8, 1)})
    result = paper.run(scene=path, channel="raytrace", area=(-30, 0, 0, 40), **QUICK)
    result.save(tmp_path / "out")
    assert any("only a shell" in note for note in result.summary.notes)
    assert twin.Result.load(tmp_path / "out").scene.key == twin.load_scene(path).key


def test_layers_replace_a_presets_pane():
    panes = [{"itu": "glass", "thickness_m": 0.004}, {"itu": "air", "thickness_m": 0.012}]
    glass = twin.load_scene("guc", materials={"glass": {"layers": panes}}).materials[1]
    assert [layer.itu for layer in glass.layers] == ["glass", "vacuum"]
