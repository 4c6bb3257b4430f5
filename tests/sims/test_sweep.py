import dataclasses
import shutil
import socket
import sys
from pathlib import Path

import pandas as pd
import pytest

from engramgate import InputError
from engramgate.sims.model.network import run_model
from engramgate.sims.model.world import World
from engramgate.sims.scenario import Scenario
from engramgate.sims.sweep import runs, sweep, sweep_grid, workers
from engramgate.sims.sweep.journal import read_journal

BASE = Scenario(
    tenants=40, timing="continuous", share_rate=0.3, writes_per_tenant=20, searches_per_tenant=0
).replace(active_days=5, window_days=5, promotion_delay_days=1, topic_skew=1.5)
LEVELS = {"opt_in": [0.3, 1], "share_rate": [0.3], "topic_skew": [1.5], "arrival_rate": [1]}

pytestmark = pytest.mark.long


def small(material, scenario=BASE, **options):
    sizes = {"levels": LEVELS, "by": 15, "replications": 1, "samples": 2}
    where = {} if "cluster" in options else {"workers": 1}
    return sweep(scenario, material, **sizes | where | options)


@pytest.fixture(scope="module")
def first(material, tmp_path_factory):
    journal = tmp_path_factory.mktemp("sweep") / "journal.jsonl"
    result = small(material, journal=journal)
    assert result.runs["tenants"].nunique() > 5  # or equal tables would prove little
    return result, journal


def test_each_cell_holds_the_models_own_paired_runs(material):
    levels = {"opt_in": [0, 0.5, 1]}
    table = sweep_grid(BASE, material, levels=levels, replications=3, seed=4, workers=1)
    cells = table[table["threshold"] == "corroborated.first"].set_index("opt_in")
    for opt_in in (0.5, 1):
        worlds = [World(BASE.replace(opt_in=opt_in), material, 4, r) for r in range(3)]
        found = [run_model(world).thresholds["corroborated.first"] or 99 for world in worlds]
        assert cells.loc[opt_in, "median"] == sorted(found)[1]
    assert cells.loc[0, "censored"] == 3
    assert pd.isna(cells.loc[0, "median"])


def test_arrival_rate_is_varied_only_where_it_matters(material):
    levels = LEVELS | {"arrival_rate": [0.2, 20]}
    medians = small(material, levels=levels).map.groupby("arrival_rate")["median"].sum()
    assert medians[0.2] != medians[20]
    on_join = BASE.replace(timing="on-join")
    result = small(material, on_join, levels=levels)
    assert "Arrival rate cannot matter" in result.notes[0]
    assert "arrival_rate" not in set(result.sensitivity["factor"])
    slow, fast = (
        World(on_join.replace(arrival_rate=r, opt_in=1), material, 0, 0) for r in (0.2, 20)
    )
    assert run_model(slow).thresholds == run_model(fast).thresholds


def test_workers_do_not_change_the_result(material, first):
    pd.testing.assert_frame_equal(small(material, workers=2).runs, first[0].runs)


def test_damaged_lines_are_run_again(material, first, tmp_path):
    lines = first[1].read_bytes().splitlines(keepends=True)
    edited = lines[20].replace(b'"corroborated.ten":null', b'"corroborated.ten":3')
    journal = tmp_path / "journal.jsonl"
    journal.write_bytes(b"".join([*lines[:20], edited, b"\xff\0\n", lines[21][:40]]))
    again = small(material, journal=journal)
    assert again.resumed == 20
    assert again.summary() == first[0].summary()
    assert read_journal(journal) == read_journal(first[1])


@pytest.mark.parametrize("change", ["seed", "scenario", "labels", "vectors", "model"])
def test_another_sweeps_runs_are_not_used(material, first, tmp_path, monkeypatch, change):
    options = {"seed": {"seed": 1}, "scenario": {"scenario": BASE.replace(concentration=3)}}
    if change in ("labels", "vectors"):
        material = dataclasses.replace(material, **{change: getattr(material, change)[::-1].copy()})
    if change == "model":
        monkeypatch.setattr(runs, "model_version", lambda: "edited")
    journal = shutil.copy(first[1], tmp_path)
    assert small(material, journal=journal, **options.get(change, {})).resumed == 0


def test_a_version_1_journal_is_read(tmp_path):
    kept = Path(__file__).parents[1] / "data" / "sweep-journal-v1.jsonl"
    assert len(read_journal(Path(shutil.copy(kept, tmp_path)))) == 2


def test_someone_elses_file_is_not_a_journal(material, tmp_path):
    file = tmp_path / "journal.jsonl"
    file.write_text('{"text": "mine"}')
    with pytest.raises(InputError, match="not a sweep's journal"):
        small(material, journal=file)
    assert file.read_text() == '{"text": "mine"}'


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"levels": {"tenants": [1]}}, "cannot vary 'tenants'"),
        ({"levels": {"opt_in": [30]}}, "opt_in"),
        ({"levels": {"topic_skew": [float("nan")]}}, "topic_skew"),
        ({"levels": {"opt_in": []}}, "values of opt_in"),
        ({"samples": 6}, "power of two"),
        ({"replications": 10**9}, "replications"),
        ({"by": 0}, "by 0 tenants"),
        ({"cluster": "", "workers": 2}, "not both"),
    ],
)
def test_bad_input_is_named(material, options, cause):
    with pytest.raises(InputError, match=cause):
        small(material, **options)


def local_cluster(workers):
    from distributed import LocalCluster

    # The scheduler serves HTTP even without a dashboard, so that too gets a loopback port.
    return LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    )


def test_dask_gives_joblibs_result_and_needs_the_same_model(material, first, monkeypatch):
    with local_cluster(1) as cluster:
        result = small(material, cluster=cluster.scheduler_address)
        assert cluster.scheduler.n_tasks > 4
        monkeypatch.setattr(workers, "model_version", lambda: "edited")
        with pytest.raises(InputError, match="needs the same engramgate"):
            small(material, cluster=cluster.scheduler_address)
    pd.testing.assert_frame_equal(result.runs, first[0].runs)


def test_a_cluster_that_cannot_work_is_named(material, monkeypatch):
    monkeypatch.setattr(workers, "_PATIENCE_SECONDS", 1)
    with local_cluster(0) as cluster, pytest.raises(InputError, match="has no workers"):
        small(material, cluster=cluster.scheduler_address)
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{ours.getsockname()[1]}"
        with pytest.raises(InputError, match="cannot reach a Dask scheduler"):
            small(material, cluster=address)
        monkeypatch.setitem(sys.modules, "distributed", None)
        with pytest.raises(InputError, match=r"\[dask\]"):
            small(material, cluster=address)
