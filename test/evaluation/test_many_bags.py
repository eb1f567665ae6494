import os
import shutil

import pytest

from lf_perception.evaluation.executors import run_all
from lf_perception.evaluation.simulated_bag import SENSOR


def test_a_job_that_crashes_its_process_stops_no_other():
    results = dict(run_all(eval, ["1 + 1", "__import__('os')._exit(3)", "2 + 2"], processes=2))
    assert [results.pop(job) for job in ("1 + 1", "2 + 2")] == [2, 4]
    assert isinstance(results.popitem()[1], RuntimeError)


def test_one_bad_bag_stops_no_other_and_a_rerun_does_only_what_is_missing(lfp, recording, tmp_path):
    good, bad = (shutil.copytree(recording, tmp_path / day / "run") for day in ("monday", "tuesday"))
    whole = (bad / "run.mcap").read_bytes()
    (bad / "run.mcap").write_bytes(whole[:50])
    command = "evaluate", bad, good, "--truth", SENSOR, "--every", 2, "--out", tmp_path / "out"
    first = lfp(*command)
    assert (first["ok"], first["frames"]) == (False, 2)
    assert "no readable message" in first["inputs"]["tuesday/run"]["error"]
    (bad / "run.mcap").write_bytes(whole)
    second = lfp(*command)
    assert (second["ok"], second["frames"]) == (True, 4)
    assert second["inputs"]["monday/run"] == first["inputs"]["monday/run"]  # Down to its timings.
    assert second["inputs"]["tuesday/run"]["depth"] == first["depth"]
    os.utime(good / "run.mcap", (1, 1))
    assert "other settings, files or software" in lfp(*command)


def test_a_dask_cluster_gives_the_same_figures(lfp, recording, tmp_path):
    distributed = pytest.importorskip("distributed")
    options = "--truth", SENSOR, "--every", 4
    with distributed.LocalCluster(
        n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as cluster:
        there = lfp(
            "evaluate",
            recording,
            tmp_path / "absent",
            *options,
            "--out",
            tmp_path / "a",
            "--cluster",
            cluster.scheduler_address,
        )
    assert there["depth"] == lfp("evaluate", recording, *options, "--out", tmp_path / "b")["depth"]
    assert "does not exist" in there["inputs"]["absent"]["error"]
