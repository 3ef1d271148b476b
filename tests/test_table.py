"""The gain table, its cache and the cluster."""

import errno
import os
import signal
import socket
import time

import numpy as np
import paper
import pytest
import zarr
from shapes import QUICK

import twin
from twin.radio.stations import Stations
from twin.table import cache, gain_table
from twin.table.gain_table import GainTable

RNG = np.random.default_rng(0)
STATIONS, USERS_M = (
    Stations(RNG.uniform(-20, 20, (300, 3)), np.zeros((300, 2))),
    RNG.uniform(-20, 20, (40, 3)),
)


class Counting:
    cache_key = "counting"

    def __init__(self, fail_after=np.inf):
        self.sites, self.fail_after = 0, fail_after

    def gain(self, tx_m, rx_m):
        if self.sites >= self.fail_after:
            raise KeyboardInterrupt
        self.sites += len(tx_m)
        return 1 / (1 + ((tx_m[:, None] - rx_m) ** 2).sum(axis=2))


EXPECTED = Counting().gain(STATIONS.positions_m, USERS_M).astype(np.float32)


def traced(**options):
    """How many sites it takes to get the right table."""
    table = GainTable(channel := Counting(), STATIONS, USERS_M, **options)
    assert np.array_equal(np.vstack([block for _, block in table.blocks()]), EXPECTED)
    return channel.sites


def test_a_table_is_traced_once_and_is_plain_zarr(empty_cache):
    assert [
        traced(use_cache=False),
        len(cache.entries()),
        traced(),
        traced(),
        traced(use_cache=False),
    ] == [300, 0, 300, 0, 300]
    assert np.array_equal(zarr.open_array(cache.entries()[0].path)[:], EXPECTED)


@pytest.mark.parametrize(
    "damage",
    [lambda data: data[:-9], lambda data: data[:50] + b"\xff" + data[51:], lambda data: b""],
)
@pytest.mark.parametrize(("file", "sites"), [("c/0/0", 128), ("c/2/0", 44), ("zarr.json", 0)])
def test_only_what_is_damaged_is_traced_again(empty_cache, damage, file, sites):
    traced()
    path = cache.entries()[0].path / file
    path.write_bytes(damage(path.read_bytes()))
    assert [traced(), traced()] == [sites, 0]


def test_an_interrupted_table_resumes(empty_cache):
    with pytest.raises(KeyboardInterrupt):
        GainTable(Counting(fail_after=256), STATIONS, USERS_M)
    assert traced() == 44


def test_a_full_disk_loses_no_finished_block(empty_cache, monkeypatch):
    write = cache.BlockStore.write

    def one_block_fits(store, block, values):
        if block:
            raise OSError(errno.ENOSPC, "No space left on device")
        write(store, block, values)

    with monkeypatch.context() as patch:
        patch.setattr(cache.BlockStore, "write", one_block_fits)
        assert traced() == 300
        patch.setattr(gain_table, "IN_MEMORY_LINKS", 0)
        with pytest.raises(twin.SetupError, match="finished blocks are kept"):
            traced()
    assert traced() == 172


@pytest.mark.parametrize("use_cache", [True, False])
def test_a_table_that_stays_on_disk_plans_the_same(empty_cache, monkeypatch, use_cache):
    expected = paper.run(sites=2, **QUICK).best
    monkeypatch.setattr(gain_table, "IN_MEMORY_LINKS", 0)
    assert paper.run(sites=2, cache=use_cache, **QUICK).best.sites == expected.sites


def test_a_table_on_disk_survives_the_cache_being_cleared(empty_cache, monkeypatch):
    monkeypatch.setattr(gain_table, "IN_MEMORY_LINKS", 0)
    table = GainTable(Counting(), STATIONS, USERS_M)
    assert twin.cache(clear=True) == []
    assert np.array_equal(table.row(299), EXPECTED[299])


def test_everything_that_shapes_gains_changes_the_key(guc):
    thicker = twin.load_scene("guc", materials={"glass": {"thickness_m": 0.02}})
    changes = [
        {},
        {"frequency_hz": 26e9},
        {"max_depth": 2},
        {"diffraction": False},
        {"antenna": "dipole"},
        {"antenna": {"rows": 2}},
    ]
    keys = [twin.make_channel("raytrace", guc, **change).cache_key for change in changes]
    assert len({*keys, twin.make_channel("raytrace", thicker).cache_key}) == 7
    assert twin.make_channel("raytrace", "guc").cache_key == keys[0]


def test_the_cache_drops_the_least_recently_used(empty_cache, monkeypatch):
    traced()
    os.utime(cache.entries()[0].path, (0, 0))
    monkeypatch.setenv("TWIN_CACHE_GB", "0.0001")
    GainTable(Counting(), STATIONS, USERS_M + 1)
    assert (len(cache.entries()), traced()) == (1, 300)


def test_two_runs_share_a_cache(empty_cache, cli):
    from concurrent.futures import ThreadPoolExecutor

    flags = ["run", "--agent", "exhaustive", "--no-render", "--set", "walls.spacing_m=0.1", "--out"]
    runs = list(ThreadPoolExecutor().map(lambda name: cli(*flags, name), "ab"))
    assert [run.returncode for run in runs] == [0, 0] and len(cache.entries()) == 2  # and its check
    assert twin.make_problem(walls={"spacing_m": 0.1}).table.traced_blocks == 0


@pytest.fixture(scope="module")
def cluster():
    from distributed import LocalCluster

    with LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as cluster:
        yield cluster


def test_a_cluster_gives_the_same_result(cluster, empty_cache, tmp_path):
    options = {"channel": "raytrace", "cache": False, **QUICK}
    here, there = paper.run(**options), paper.run(cluster=cluster.scheduler_address, **options)
    assert np.array_equal(here.arrays["candidate_scores"], there.arrays["candidate_scores"])
    (tmp_path / "s.toml").write_text('[set]\nseed = 1\n[vary]\nagent = ["dqn", "random"]')
    local, remote = (
        twin.sweep(tmp_path / "s.toml", tmp_path / str(n), cluster=c)
        for n, c in enumerate([None, cluster.scheduler_address])
    )
    assert [row["score"] for row in local.rows] == [row["score"] for row in remote.rows]


class Fatal(Counting):
    """Kills the worker that is first to reach the second block."""

    def __init__(self, marker):
        super().__init__()
        self.marker, self.parent = marker, os.getpid()

    def gain(self, tx_m, rx_m):
        assert os.getpid() != self.parent
        if np.array_equal(tx_m[0], STATIONS.positions_m[128]) and not self.marker.exists():
            self.marker.touch()
            time.sleep(0.3)
            os.kill(os.getpid(), signal.SIGKILL)
        return super().gain(tx_m, rx_m)


def test_a_killed_worker_loses_nothing(cluster, tmp_path):
    with cluster.get_client() as client:
        table = GainTable(
            Fatal(tmp_path / "killed"), STATIONS, USERS_M, use_cache=False, client=client
        )
    assert (tmp_path / "killed").exists() and np.array_equal(table.in_memory, EXPECTED)


def test_an_unreachable_cluster_fails_clearly():
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        with pytest.raises(twin.InputError, match="no Dask scheduler answers"):
            paper.run(cluster=f"tcp://127.0.0.1:{silent.getsockname()[1]}", **QUICK)


def test_a_cache_that_cannot_be_written_is_still_read(empty_cache, monkeypatch):
    def read_only(*_):
        raise OSError(errno.EROFS, "Read-only file system")

    traced()
    monkeypatch.setattr(cache, "write_bytes", read_only)
    monkeypatch.setattr(cache.BlockStore, "write", read_only)
    assert traced() == 0
    assert GainTable(Counting(), STATIONS, USERS_M + 1).traced_blocks == 3
