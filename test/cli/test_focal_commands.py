import numpy as np
import pytest

from lf_perception.geometry.rig_file import load_rig
from lf_perception.imaging.files import read_map, write_image

from support.scenes import focal_document, poster, through_thin_lens, write_rig

TEXTURE = poster((384, 256))
FOCUS_M = (0.6, 0.7, 0.85, 1.1, 1.5)


def save(folder, planes, names=None):
    folder.mkdir(parents=True)
    for name, plane in zip(names or range(8, 8 + len(planes)), planes, strict=True):
        write_image(folder / f"{name}.png", plane)
    return folder


def two_walls(focus_m):
    near, far = (through_thin_lens(TEXTURE, metres, focus_m) for metres in (0.66, 1.2))
    return np.concatenate([near[:, :128], far[:, 128:]], 1)


@pytest.mark.parametrize("step", [1, -1])
def test_a_folder_without_distances_gives_depth_labelled_relative_and_the_right_way_round(lfp, tmp_path, step):
    summary = lfp(
        "reconstruct", save(tmp_path / "stack", two_walls(FOCUS_M[::step])), "--out", tmp_path / "out", "--grid", "1x1"
    )
    assert not summary["metric"]
    assert summary["depth"].startswith("relative")
    assert summary["blur_across_planes_px"] == pytest.approx(32.6, rel=0.15)
    assert {path.name for path in (tmp_path / "out").glob("*[dep]*.p*")} >= {
        "relative_depth.png",
        "relative_points.ply",
    }
    assert not (tmp_path / "out/depth.pfm").exists()
    assert (tmp_path / "out/all_in_focus.png").exists()
    disparity = read_map(tmp_path / "out/disparity.pfm")
    assert np.nanmedian(disparity[:100]) > np.nanmedian(disparity[156:]) + 0.3


@pytest.mark.parametrize("with_rig", [False, True])
def test_distances_or_a_rig_give_metres(lfp, tmp_path, with_rig):
    known = (
        ("--rig", write_rig(tmp_path, focal_document(focus=FOCUS_M, size=[384, 256])))
        if with_rig
        else ("--focus", *FOCUS_M)
    )
    assert lfp(
        "reconstruct", save(tmp_path / "stack", two_walls(FOCUS_M)), *known, "--out", tmp_path / "out", "--grid", "1x1"
    )["metric"]
    depth_m = read_map(tmp_path / "out/depth.pfm")
    assert (np.nanmedian(depth_m[:100]), np.nanmedian(depth_m[156:])) == pytest.approx((0.66, 1.2), rel=0.03)


def test_a_bad_folder_is_named(lfp, tmp_path):
    planes, out = list(two_walls(FOCUS_M[:3])), ("--out", tmp_path / "out")
    assert "3 different distances" in lfp("reconstruct", save(tmp_path / "a", planes), "--focus", 1, 2, 1, *out)
    assert "has 3 images, and the rig has 2" in lfp(
        "reconstruct", tmp_path / "a", "--rig", write_rig(tmp_path, focal_document()), *out
    )
    assert "10.png is 384x100" in lfp("reconstruct", save(tmp_path / "b", [*planes[:2], planes[2][:100]]), *out)


def test_calibration_finds_each_planes_scale_offset_gain_and_focus(lfp, tmp_path):
    flaws = {"zooms": [0.965, 1], "shifts": [(2.5, -1.5), (0, 0)], "gains": [1, 0.8]}
    for name, distance_m in {"0.5m": 0.5, "800 MM": 0.8, "1.3": 1.3}.items():
        save(
            tmp_path / "shots" / name,
            through_thin_lens(TEXTURE, distance_m, (1.3, 0.64), **flaws),
            ["plane0", "Plane1"],
        )
    stated = write_rig(tmp_path, focal_document(size=[384, 256]))
    lfp("calibrate", tmp_path / "shots", "--rig", stated, "--out", tmp_path / "fitted.yaml")
    far, near = load_rig(tmp_path / "fitted.yaml").planes
    assert (far.focus_m, near.focus_m) == pytest.approx((1.3, 0.64), rel=0.015)
    assert far.scale / near.scale == pytest.approx(0.965, abs=0.001)
    assert far.offset_px == pytest.approx((2.5, -1.5), abs=0.2)
    assert (far.gain, near.gain) == pytest.approx((1, 0.8), abs=0.01)
    (tmp_path / "shots/1.3").rename(tmp_path / "shots/1,3")
    assert "Name it like 0.8m" in lfp(
        "calibrate", tmp_path / "shots", "--rig", stated, "--out", tmp_path / "other.yaml"
    )


def test_the_focal_demo_scores_itself(lfp, tmp_path):
    summary = lfp("demo", "--focal", "--out", tmp_path / "out", "--grid", "2x2")
    assert summary["mean_depth_error_percent"] < 6
    assert summary["known_percent"] > 50
