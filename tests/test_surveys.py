"""Surveys: reading logs, fits as they are used, and what a plan makes of them."""

import json

import numpy as np
import pytest
import shapely
import surveys
from shapes import QUICK, friis_db, gain_db

import twin
from twin.calibration.measurements import read_survey
from twin.reports.run_facts import facts
from twin.reports.run_words import recommendation
from twin.study.maps import Mapper

SITE_M = np.array([0, 14.7, 4])
SITE = "id,x,y,z\nA,0,14.7,4"
FEW_FOLDS = {"fit": {"folds": 3}}


def free_space(folder, guc, header="id,x,y,path_loss", sites=SITE, level=np.negative):
    rx_m = np.random.default_rng(0).uniform([-28, -48, 1.5], [28, 12, 1.5], (300, 3))
    read = level(friis_db(np.linalg.norm(rx_m - SITE_M, axis=1)))
    rows = [("A", *m[:2], db) for m, db in zip(rx_m, read, strict=True)]
    return surveys.written(folder, guc, sites, header, rows)


@pytest.fixture(scope="module")
def noisy(tmp_path_factory, guc):
    """A folder with a survey of free space, 2 dB weak and with 3 dB of noise, and its fit."""
    folder, noise_db = tmp_path_factory.mktemp("noisy"), np.random.default_rng(1).normal(2, 3, 300)
    files = free_space(folder, guc, level=lambda db: noise_db - db)
    twin.calibrate(**files, **FEW_FOLDS).save(folder / "fit.json")
    return folder / "fit.json", files


def test_free_space_readings_give_free_space(tmp_path, guc):
    fit = twin.calibrate(
        **free_space(tmp_path, guc), **FEW_FOLDS, out=tmp_path / "fit", render=False
    )
    site_m, rx_m = [-29.7, -10, 6], np.array([[0, 0, 1.5], [20, -40, 1.5]])
    for name in ("analytic", "raytrace"):
        found_db = gain_db(twin.make_channel(name, guc, calibration=tmp_path / "fit"), site_m, rx_m)
        assert found_db[0] == pytest.approx(friis_db(np.linalg.norm(rx_m - site_m, axis=1)), abs=1)
    saved = json.loads((tmp_path / "fit" / "calibration.json").read_text())["models"]
    assert [m["name"] for m in saved if not m["transferable"]] == ["raytrace-corrected-local"]
    assert any("isotropic" in note for note in fit.notes)


@pytest.mark.parametrize(("channel", "power"), [("analytic", "tx_power"), ("raytrace", "eirp")])
def test_a_fit_holds_at_sites_that_were_not_measured(tmp_path, channel, power):
    assert surveys.error_as_used_db(tmp_path, 0, channel, True, power) < 1
    found = {model.name: model for model in twin.Calibration.load(tmp_path / "fit.json").models}
    assert not found["log-distance"].transferable and found["log-distance"].channel is None
    used = found["sector" if channel == "analytic" else "raytrace-corrected"]
    assert 2.8 < used.new_site_rmse_db <= used.error_db < 4.5 and used.buffered_rmse_db > 2.8


def test_heights_and_foliage_are_fitted_and_reach_the_plan(tmp_path):
    things = [
        (shapely.box(x, 20, x + 50, 32), {"building": "yes", "name": f"House {x}"})
        for x in (-60, 10)
    ]
    things.append((shapely.box(-60, -30, 60, -20), {"natural": "wood", "height": 25}))
    features = [
        {"type": "Feature", "properties": tags, "geometry": moved.__geo_interface__}
        for shape, tags in things
        for moved in [shapely.transform(shape, lambda xy: xy + [385000, 6672000])]
    ]
    town = {"type": "FeatureCollection", "crs": {"properties": {"name": "EPSG:32635"}}}
    (path := tmp_path / "a.geojson").write_text(json.dumps(town | {"features": features}))
    scene = twin.load_scene(path)
    origin_m = np.append(scene.bounds_m[0, :2] - [-60, 20], 0)
    tall = twin.load_scene(path, heights_m={"House -60": 16})
    truth = twin.make_channel("raytrace", tall, 3.5e9, foliage_factor=1.6)
    rx_m = origin_m + np.random.default_rng(0).uniform([-70, -70, 1.5], [70, 110, 1.5], (700, 3))
    site_m = origin_m + [0, 0, 22]
    rows = np.column_stack([rx_m[:, :2], -gain_db(truth, site_m, rx_m)[0]])
    sites = "x,y,z,beam_width,frequency_ghz\n{},{},{},360,3.5".format(*site_m)
    files = surveys.written(tmp_path, scene, sites, "x,y,path_loss", rows)
    fit = twin.calibrate(**files, fit={"folds": 3, "buffer_share": 0})
    model = fit.best_for("raytrace")
    assert model.heights.each_m == pytest.approx({"House -60": 16, "House 10": 10}, abs=1)
    assert model.tracing["foliage_factor"] == pytest.approx(1.6, abs=0.1)

    fit.save(tmp_path / "fit.json")
    options = {"frequency_hz": 3.5e9, "users": {"count": 9}, "walls": {"spacing_m": 30}}
    twin.run(
        scene=path, calibration=tmp_path / "fit.json", out=tmp_path / "run", render=False,
        radio="paper", **options, **QUICK,
    )  # fmt: skip
    result = twin.Result.load(tmp_path / "run")
    assert result.scene.bounds_m[1, 2] == model.heights.each_m["House -60"]
    error_db = gain_db(Mapper(result).channel, site_m, rx_m) - gain_db(truth, site_m, rx_m)
    assert np.sqrt(np.mean(error_db**2)) < 1


def test_a_plan_takes_its_margin_from_the_fit_and_says_what_was_not_measured(noisy):
    options = {"calibration": noisy[0], "channel": "analytic", "radio": "nr-fr2", **QUICK}
    model = twin.Calibration.load(noisy[0]).best_for("analytic")
    result = twin.run(**options)
    assert result.link_budget.fade_margin_db == pytest.approx(1.2816 * model.error_db, abs=0.01)
    assert model.error_db == pytest.approx(3, abs=0.4) and not result.summary.unmeasured
    high = twin.run(**options, walls={"height_m": 12}, **{"radio.model_error_db": 5})
    assert high.settings.radio.model_error_db == 5
    assert "station heights of 4 m. This plan has 12 m" in " ".join(recommendation(high))
    assert "Calibration" in facts(high).keys() - facts(result).keys()


def test_the_next_measurement_is_where_the_plans_differ(noisy, tmp_path):
    """Either site covers its own users for sure, and only one of them may reach the third group."""
    (tmp_path / "u.csv").write_text("x,y,weight\n-27,0,2\n27,0,3\n-5,0,2")
    (tmp_path / "c.csv").write_text("x,y,height\n-28,0,4\n28,0,4")
    options = {"users": tmp_path / "u.csv", "candidates": tmp_path / "c.csv", "fading": "none"}
    edge_mbps = 20 * np.log2(1 + 10 ** ((23 + 95 - 2 + friis_db(23.5)) / 10))
    result = twin.run(
        calibration=noisy[0], channel="analytic", objective="coverage", threshold_mbps=edge_mbps,
        **options, **QUICK,
    )  # fmt: skip
    survey = result.summary.next_survey
    assert survey.measurements[0].station_m[0] == -28 and survey.measurements[0].user_m[0] == -5
    assert 0.2 < survey.rival_wins < 0.8


def test_validation_against_a_survey_refits_nothing(noisy, tmp_path):
    fit, files = noisy
    plain = twin.validate(**files, analytic={"exponent": 2}, out=tmp_path)
    assert (plain.bias_db, plain.rmse_db) == pytest.approx((2, np.hypot(2, 3)), abs=0.4)
    assert "too hopeful" in (tmp_path / "report.html").read_text() and plain.regret is None
    assert twin.validate(**files, model="raytrace").bias_db > plain.bias_db
    fitted = twin.validate(**files, model="raytrace", calibration=fit)
    assert (fitted.bias_db, fitted.rmse_db) == pytest.approx((0, 3), abs=0.4)


def test_unknown_power_leaves_the_level_untested(tmp_path, guc):
    files = free_space(tmp_path, guc, "id,x,y,SS-RSRP", level=lambda db: db + 7)
    found = twin.validate(**files, analytic={"exponent": 2})
    assert found.bias_db is None and found.rmse_db < 0.01


def read(files):
    return read_survey(
        files["measurements"], files["transmitters"], files["scene"], twin.configure()
    )


def test_eirp_is_power_and_gain(tmp_path, guc):
    first, second = (
        read(
            free_space(
                tmp_path, guc, "id,x,y,rssi", f"id,x,y,z,{names}\nA,0,14.7,4,{dbm}", np.array
            )
        )
        for names, dbm in (("EIRP (dBm)", "40"), ("tx_power,gain (dBi)", "25,15"))
    )
    assert first.level_db == pytest.approx(second.level_db) and not second.has_peak_gain


def test_a_phones_log_reads_like_a_clean_table(tmp_path, guc):
    clean = [f"{x}\t{-x / 2}\t7\t4G\t{-70 - abs(x)}\t200" for x in range(-25, 25)]
    odd = {
        "1\t1\t8\t4G\t-60\t200": "1 of 57 measurements are of cells that t.csv does not list",
        "2\t1\t7\t3G\t-60\t200": "are of another technology (3G)",
        "-\t-\t7\t4G\t-60\t200": "have no position",
        "3\t1\t7\tLTE\t–\t200": "have no level",
        "4\t1\t7\t4G\t2147483647\t200": "2 of 57 measurements have an impossible level",
        "5\t1\t7\t4G\t0\t200": "",
        clean[0]: "",
    }
    header, sites = "X\tY\tCellID\tNetworkTech\tLevel\tAltitude", "cell id,x,y,z\n07,0,14.7,4"
    wanted, logged, still = (
        read(surveys.written(tmp_path, guc, sites, header, [[line] for line in lines]))
        for lines in (clean, [*clean, *odd], clean + clean[:1] * 50)
    )
    for survey in (logged, still):
        assert sorted(survey.level_db) == sorted(wanted.level_db) and not survey.censored.any()
    assert all(reason in " ".join(logged.notes) for reason in odd.values())


def test_levels_without_their_sign_are_refused(tmp_path, guc):
    with pytest.raises(twin.InputError, match="minus sign"):
        read(free_space(tmp_path, guc, "id,x,y,rsrp"))


def test_a_walk_test_names_its_storeys(tmp_path):
    rows = [(x + 5, 7.2, x % 2 + 1, -60 - x) for x in range(22)] * 2
    sites = "x,y,storey,height\n15,7.2,Storey 1,2.5"
    files = surveys.written(tmp_path, twin.load_scene("office"), sites, "x,y,floor,rsrp", rows)
    survey = read(files)
    assert set(survey.rx_m[:, 2].round(2)) == {4.9, 8.3} and survey.tx_m[0, 2] == pytest.approx(5.9)


def test_the_faulty_surveys(inputs, guc):
    def levels(name):
        files = {"measurements": inputs / "faults" / name, "transmitters": inputs / "faults/tx.csv"}
        return read({"scene": guc, **files}).level_db

    for name in ("meas_android.csv", "meas_zero.csv"):
        assert np.isin(levels(name), levels("meas.csv")).mean() > 0.98 and levels(name).max() < -30
    with pytest.raises(twin.InputError, match="sign"):
        levels("meas_pos.csv")
