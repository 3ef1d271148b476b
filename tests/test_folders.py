"""Nothing is lost: overwriting, interrupted saves, and jobs side by side."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import numpy as np
import paper
import pytest
from shapes import QUICK

import twin

BARE = {"render": False, **QUICK}


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


@pytest.fixture
def drawn(saved, tmp_path):
    return shutil.copytree(saved, tmp_path / "drawn")


@pytest.mark.parametrize("name", ["report.html", "walls.png", "policy.npz"])
def test_a_users_own_file_is_never_replaced_or_removed(drawn, name):
    (drawn / name).write_text("mine")
    paper.run(out=drawn, overwrite=True, **BARE)
    assert contents(drawn).keys() == {"result.json", "arrays.npz", name}
    with pytest.raises(twin.InputError, match=f"{name}: it was written by someone else"):
        paper.run(out=drawn, overwrite=True, agents=["policy"])
    assert (drawn / name).read_text() == "mine"


@pytest.mark.parametrize("listed", [True, False], ids=["as saved", "with no list of files"])
@pytest.mark.parametrize("job", [twin.validate, twin.calibrate])
def test_a_run_is_replaced_by_a_run_and_by_no_other_job(drawn, job, listed):
    if not listed:
        shutil.rmtree(drawn / ".twin")
    before = contents(drawn)
    with pytest.raises(twin.InputError, match="written by twin run"):
        job(out=drawn, overwrite=True)
    assert contents(drawn) == before
    paper.run(out=drawn, overwrite=True, **BARE)
    assert contents(drawn).keys() == {"result.json", "arrays.npz"}


def test_an_input_is_never_replaced(tmp_path):
    twin.export(paper.run(**QUICK), "csv", out=tmp_path)
    twin.export(paper.run(seed=1, **QUICK), "csv", out=tmp_path, overwrite=True)
    twin.inspect("guc", write_scenario=tmp_path / "a.toml", export_xml=tmp_path / "a.xml")
    before = contents(tmp_path)
    again = paper.run(users=tmp_path / "users.csv", **QUICK)
    for job in (
        lambda: twin.export(again, "csv", out=tmp_path, overwrite=True),
        lambda: twin.inspect(tmp_path / "a.xml", export_xml=tmp_path / "a.xml", overwrite=True),
        lambda: twin.inspect(
            tmp_path / "a.toml", write_scenario=tmp_path / "a.toml", overwrite=True
        ),
    ):
        with pytest.raises(twin.InputError, match="an input"):
            job()
    assert contents(tmp_path) == before


def test_a_named_file_of_the_users_is_not_replaced(saved, tmp_path):
    for name in ("a.png", "a.toml", "sweep.csv"):
        (tmp_path / name).write_text("mine")
    (tmp_path / "runs").mkdir()
    for job in (
        lambda: twin.view(saved, screenshot=tmp_path / "a.png"),
        lambda: twin.inspect("guc", write_scenario=tmp_path / "a.toml", overwrite=True),
        lambda: twin.sweep("paper", tmp_path),
    ):
        with pytest.raises(twin.InputError, match="someone else"):
            job()
    assert set(contents(tmp_path).values()) == {b"mine"}


def test_saving_a_loaded_result_keeps_its_pictures_and_policy(tmp_path):
    small = {"users": {"count": 4}, "walls": {"spacing_m": 20}, "map_cell_m": 4}
    paper.run(agents=["policy"], **small, out=tmp_path / "a")
    before, result = contents(tmp_path / "a"), twin.Result.load(tmp_path / "a")
    result.save(tmp_path / "a", overwrite=True)
    result.save(tmp_path / "b")
    after = contents(tmp_path / "a")
    assert after.keys() == before.keys() >= {"report.html", "policy.npz"}
    assert after["report.html"] == before["report.html"]
    for name in "ab":
        policy = twin.Policy.load(tmp_path / name / "policy.npz")
        assert tuple(policy(result.arrays["users_m"])) == result.best.sites[0].position_m


@pytest.mark.parametrize("older", [True, False], ids=["format 1", "today's"])
def test_a_save_that_is_cut_short_leaves_the_old_the_new_or_a_message(
    drawn, tmp_path, monkeypatch, older
):
    source = Path(__file__).with_name("format-1") if older else drawn
    old, new, outcomes = twin.Result.load(source), paper.run(seed=9, **QUICK), []
    rename = Path.replace
    for allowed in range(7):
        folder, left = shutil.copytree(source, tmp_path / str(allowed)), [None] * allowed
        with monkeypatch.context() as patch:
            patch.setattr(Path, "replace", lambda *ends, left=left: (left.pop(), rename(*ends)))
            with suppress(IndexError):  # the renames have run out
                new.save(folder, overwrite=True)
        try:
            found = twin.Result.load(folder)
            whole = new if found.best == new.best else old
            assert np.array_equal(found.user_rates_mbps(), whole.user_rates_mbps())
            outcomes.append("new" if whole is new else "old")
        except twin.InputError as error:
            outcomes.append("damaged" if "damaged" in str(error) else error)
        new.save(folder, overwrite=True)
        assert twin.Result.load(folder).best == new.best
    assert list(dict.fromkeys(outcomes)) == ["old", "damaged", "new"]


def test_runs_at_once_get_a_folder_each(cli, tmp_path):
    flags = "run", "--agent", "exhaustive", "--no-render", "--seed"
    runs = ThreadPoolExecutor(3).map(lambda seed: cli(*flags, seed), range(3))
    assert [run.returncode for run in runs] == [0, 0, 0]
    seeds = [twin.Result.load(tmp_path / f"results/run-{n}").settings.seed for n in (1, 2, 3)]
    assert sorted(seeds) == [0, 1, 2]


def test_a_folder_in_use_is_refused_before_any_work(cli, tmp_path):
    def second_run(problem, rng):
        done = cli("run", "--out", "out", "--overwrite")
        assert done.returncode == 2 and "another job is writing" in done.stderr
        return twin.Answer([0])

    paper.run(agents=[second_run], out=tmp_path / "out", render=False)
    assert twin.Result.load(tmp_path / "out").best.agent == "second_run"
