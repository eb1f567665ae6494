import importlib.util
import re
import shlex

import numpy as np
import pytest
from PIL import Image

from lf_perception.cli.main import parser
from lf_perception.evaluation.scores import psnr_y
from lf_perception.geometry.clouds import POINT
from lf_perception.imaging.files import read_image, read_map, write_image
from lf_perception.simulation.render import Snapshot, pinhole_slopes
from lf_perception.simulation.rig import SimulatedRig

from support.scenes import ROOT, make_rig, steps, wall


@pytest.fixture
def grid(tmp_path):
    """5x5 views 2 cm apart with zero disparity at 2 m, laid out as HCI's are."""
    folder, snapshot = tmp_path / "views", Snapshot(steps())
    folder.mkdir()
    for index in range(25):
        at = (np.array(divmod(index, 5))[::-1] - 2) * 0.02
        write_image(
            folder / f"input_Cam{index:03}.png", snapshot.view((*at, 0), pinhole_slopes((200, 150), 250) - at / 2)[0]
        )
    optics = "[intrinsics]\nfocal_length_mm=25\nsensor_size_mm=20\n[extrinsics]\nbaseline_mm=20\nfocus_distance_m=2\n"
    (folder / "parameters.cfg").write_text(optics)
    return folder


def test_reconstruct_finds_the_range_and_writes_views_metres_and_pictures(lfp, grid, tmp_path):
    out = tmp_path / "out"
    summary = lfp("reconstruct", grid, "--out", out, "--grid", "5x3")
    assert summary["inputs"] == [f"input_Cam{index:03}.png" for index in (0, 4, 20, 24)]
    assert summary["disparity_range"][0] < -1.25 < 2.5 < summary["disparity_range"][1]
    assert psnr_y(read_image(out / "views/view_01_03.png")[None], read_image(grid / "input_Cam013.png")[None]) > 28
    depth_m = read_map(out / "depth.pfm")
    assert depth_m[[70, 100, 20], [75, 155, 160]] == pytest.approx([1, 2, 4], rel=0.02)
    header, body = (out / "points.ply").read_bytes().split(b"end_header\n")
    x, _, z = np.frombuffer(body, POINT)["xyz"].T
    assert f"element vertex {len(z)}\n".encode() in header
    assert np.median(x[z < 1.1]) == pytest.approx(-0.13 + 0.04, abs=0.008)
    with Image.open(out / "parallax.gif") as parallax, Image.open(out / "refocus.gif") as refocus:
        assert (parallax.n_frames, refocus.n_frames) == (12, 18)


def test_without_optics_nothing_is_passed_off_as_metres(lfp, grid, tmp_path):
    (grid / "parameters.cfg").unlink()
    summary = lfp(
        "reconstruct", grid, "--out", tmp_path / "out", "--inputs", "2,2", "0,2", "--range", "-2e0", 3, "--grid", "2x1"
    )
    assert not summary["metric"]
    assert {path.name for path in (tmp_path / "out").glob("*.p[fl][my]")} == {"disparity.pfm", "relative_points.ply"}
    assert read_map(tmp_path / "out/disparity.pfm")[62, 67] == pytest.approx(2.5, abs=0.15)


def test_reconstruct_takes_a_rigs_raw_images(lfp, tmp_path):
    for index, image in enumerate(SimulatedRig(make_rig(tmp_path), wall(2)).capture()):
        write_image(tmp_path / f"CAM{index}.png", image)
    assert lfp("reconstruct", tmp_path, "--rig", tmp_path / "rig.yaml", "--out", tmp_path / "out", "--grid", "1x1")[
        "metric"
    ]
    assert np.nanmedian(read_map(tmp_path / "out/depth.pfm")) == pytest.approx(2, rel=0.01)


def test_nothing_is_overwritten_unasked_and_no_stale_view_stays(lfp, grid, tmp_path):
    command = "reconstruct", grid, "--range", -2, 3, "--inputs", "0,0", "4,0", "--out"
    assert "holds other files" in lfp(*command, grid, "--force")
    lfp(*command, tmp_path / "out", "--grid", "2x1")
    assert "add --force" in lfp(*command, tmp_path / "out")
    lfp(*command, tmp_path / "out", "--grid", "1x1", "--force")
    assert [path.name for path in (tmp_path / "out/views").iterdir()] == ["view_00_00.png"]


def test_the_demo_scores_itself(lfp, tmp_path):
    summary = lfp("demo", "--out", tmp_path / "out", "--grid", "2x2")
    assert summary["mean_depth_error_percent"] < 2
    assert summary["known_percent"] > 80


def test_build_on_the_cpu_checks_the_rig(lfp, tmp_path):
    make_rig(tmp_path)
    assert lfp("build", "--rig", tmp_path / "rig.yaml", "--backend", "cpu")["backend"] == "cpu (chosen by name)"


def test_bench_sets_our_depth_beside_sgbms(lfp, data):
    figures = lfp("bench", "--only", "depth", "--data", data)["depth"]
    assert figures["cones"]["sgbm_bad_percent"] == pytest.approx(7.7, abs=0.3)
    assert 0 < figures["times_sgbm"] < 1


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (("reconstruct", "absent"), "absent is not a folder"),
        (("reconstruct", "views", "--inputs", "9,9"), "no view at column,row (9, 9)"),
        (("reconstruct", "views", "--range", 3, -3), "low below high"),
        (("demo", "--preset", "best"), "neither epinet nor fast nor fast_multiview nor paper nor quality"),
        (("build", "--rig", "absent.yaml"), "cannot be read"),
        (("bench", "--data", "absent"), "public data is not in absent"),
    ],
)
def test_an_error_is_one_line(lfp, grid, monkeypatch, words, message):
    monkeypatch.chdir(grid.parent)
    [line] = lfp(*words).splitlines()
    assert message in line


def test_the_manuals_commands_parse_and_its_python_runs():
    manual = "\n".join(path.read_text() for path in (ROOT / "README.md", *ROOT.glob("docs/*.md"))).replace("\\\n", " ")
    commands = re.findall(r"^(?:lfp|torchrun .* -m lf_perception) (.*)", manual, re.MULTILINE)
    shown = {parser().parse_args(shlex.split(command, comments=True)).run.__module__ for command in commands}
    assert len(shown) == 15
    names = {"views": np.zeros((4, 480, 640, 3), np.uint8), "planes": np.zeros((2, 480, 640, 3), np.uint8)}
    for program in re.findall(r"```python\n(.*?)```", manual, re.DOTALL):
        if "import torch" not in program or importlib.util.find_spec("torch"):
            exec(program, names)
    assert names["result"].disparity.shape == (480, 640)
