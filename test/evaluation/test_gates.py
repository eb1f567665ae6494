import json
import shutil

import pytest

from lf_perception.cli.main import main
from lf_perception.evaluation.gates import Baseline
from lf_perception.evaluation.simulated_bag import TRUTH

SCORING_OPTIONS = "--truth", TRUTH, "--truth-registered", "--every", "4"
EARLIER = {
    "error": None,
    "frames": 10,
    "depth": {"abs_rel": 0.02, "coverage": 0.8},
    "obstacles": {"missed_cells": 0.0},
    "timing": {"latency_ms": {"p50": 50}},
}


@pytest.mark.parametrize(
    ("changes", "margins", "expected"),
    [
        ({"depth": {"abs_rel": 0.0201, "coverage": 0.9}, "timing": {"latency_ms": {"p50": 99}}}, {}, []),
        ({"depth": {"abs_rel": 0.01, "coverage": 0.7}}, {}, ["depth.coverage"]),
        ({"depth": {"abs_rel": 0.03, "coverage": 0.7}}, {"depth.coverage": 0.15}, ["depth.abs_rel"]),
        ({"obstacles": {"missed_cells": 0.001}, "frames": 9}, {}, ["frames", "obstacles.missed_cells"]),
        ({"depth": {}}, {}, ["depth.coverage", "depth.abs_rel"]),
        ({"timing": {"latency_ms": {"p50": 61}}}, {"timing.latency_ms.p50": 10}, ["timing.latency_ms.p50"]),
        ({}, {"views.ssim": 0}, ["views.ssim"]),
    ],
)
def test_regressions_follow_each_metrics_direction_and_margin(changes, margins, expected):
    messages = Baseline("old", {"inputs": {"bag": EARLIER}}, margins).find_regressions("bag", EARLIER | changes, 1)
    assert [message.split()[0] for message in messages if message] == expected


def test_input_that_the_earlier_run_lacks_fails():
    baseline = Baseline("old", {"inputs": {"bag": EARLIER, "broken": {"error": "unreadable"}}})
    for name in ("other", "broken"):
        assert baseline.find_regressions(name, EARLIER, 2) == ["old has no result for this input to compare with"]


@pytest.fixture(scope="module")
def earlier_directory(recording, tmp_path_factory):
    directory = tmp_path_factory.mktemp("gates") / "earlier"
    assert main(["evaluate", str(recording), *SCORING_OPTIONS, "--bands", "0:2.0", "--out", str(directory)]) == 0
    return directory


def test_band_bounds_apply_to_a_stored_run(lfp, recording, earlier_directory, tmp_path):
    command = "evaluate", recording, *SCORING_OPTIONS, "--out", shutil.copytree(earlier_directory, tmp_path / "out")
    metrics = lfp(*command, "--max", "depth.mae@0:2=0", "--max", "Obstacles.Missed_Cells @ 0.0:2 = 0.2")
    near_mae = metrics["bands"]["0:2"]["depth"]["mae"]
    assert 0 < near_mae < metrics["depth"]["mae"]
    assert metrics["failures"] == [f"run: depth.mae@0:2 is {near_mae:.4g}, and must be at most 0"]
    page = (tmp_path / "out/report.html").read_text()
    assert all(text in page for text in ("0 to 2 m", "Missed obstacles per frame", "costmap: grey found"))


def test_equal_run_passes_and_one_without_depth_fails(lfp, recording, earlier_directory, tmp_path):
    command = "evaluate", recording, *SCORING_OPTIONS, "--no-worse-than", earlier_directory, "--out"
    assert lfp(*command, tmp_path / "same")["ok"]
    failures = lfp(*command, tmp_path / "worse", "--min-confidence", 1)["failures"]
    assert {failure.split()[1] for failure in failures} >= {"valid", "obstacles.missed_cells", "depth.coverage@0:2"}
    earlier_valid = json.loads((earlier_directory / "metrics.json").read_text())["valid"]
    assert failures[0].endswith(f"to be no worse than {earlier_valid:.4g} in earlier")
    assert "--cell-size is 0.2 in this run" in lfp(*command, tmp_path / "other", "--cell-size", 0.2)
    assert "Choose another --out" in lfp(*command, earlier_directory, "--force")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--margin", "valid=0.1"], "--no-worse-than"),
        (["--bands", "1:2"], "--truth"),
        (["--cell-size", 10], "Give both in metres"),
        (["--obstacle-height", 2, 1], "MIN and then a greater MAX"),
    ],
)
def test_inconsistent_options_are_explained(lfp, tmp_path, arguments, message):
    assert message in lfp("evaluate", tmp_path / "bag", "--out", tmp_path / "out", *arguments)


@pytest.mark.parametrize("bound", ["depth.mae@3:1=1", "depth.mae@2=1", "depth.mae@nan:2=1", "views.psnr@1:2=30"])
def test_malformed_band_is_a_usage_error(capsys, bound):
    with pytest.raises(SystemExit):
        main(["evaluate", "bag", "--out", "out", "--max", bound])
    assert "distance band" in capsys.readouterr().err
