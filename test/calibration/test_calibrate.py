import cv2
import numpy as np
import pytest

from lf_perception.calibration.boards import Board, Sighting
from lf_perception.calibration.solver import solve
from lf_perception.errors import InputError
from lf_perception.geometry.rig_file import load_rig
from lf_perception.geometry.rotations import matrix_from_quaternion
from lf_perception.imaging.files import read_image, write_image
from lf_perception.pipeline.pipelines import open_pipeline
from lf_perception.pipeline.rig_pipeline import Options
from lf_perception.simulation.rig import SimulatedRig

from support.bags import write_bag
from support.boards import photograph_board, poses
from support.scenes import make_rig, six_cameras, wall

BOARD = Board((8, 6), 0.03)


def test_real_stereo_pairs_calibrate_to_a_fraction_of_a_pixel(lfp, data, tmp_path):
    figures = lfp(
        "calibrate", data / "calibration/wide", "--board", "8x6", "--square", 0.108, "--out", tmp_path / "wide.yaml"
    )
    assert figures["row_error_px"] < 0.3
    assert figures["baselines_mm"] == {"left to right": pytest.approx(90, abs=1)}
    assert load_rig(tmp_path / "wide.yaml").cameras[1].position_m[0] > 0
    assert read_image(tmp_path / "wide_coverage.png").shape == (360, 960, 3)


def test_six_cameras_calibrated_from_boards_alone_read_a_wall_at_2_m(lfp, tmp_path):
    true_rig = make_rig(tmp_path, six_cameras((400, 300)))
    shots = [(turn, centre_m + np.array([0.065, 0.04, 0])) for turn, centre_m in poses(16, 0.62, (0.13, 0.06))]
    for index, camera in enumerate(true_rig.cameras):
        (tmp_path / "shots" / camera.name).mkdir(parents=True)
        for shot, image in enumerate(photograph_board(camera, BOARD, shots)):
            if shot != index:
                write_image(tmp_path / f"shots/{camera.name}/{shot:02}.png", image)
    command = "calibrate", tmp_path / "shots", "--board", "8x6", "--square", 0.03, "--out"
    figures = lfp(*command, tmp_path / "found.yaml")
    assert figures["baselines_mm"]["cam0 to cam2"] == pytest.approx(130, abs=0.5)

    pipeline = open_pipeline(load_rig(tmp_path / "found.yaml"), Options())
    pipeline.load(
        {i: pipeline.rectifier.rectify(i, image) for i, image in enumerate(SimulatedRig(true_rig, wall(2)).capture())}
    )
    assert np.nanquantile(pipeline.depth().depth_m, (0.05, 0.95)) == pytest.approx([2, 2], rel=0.02)

    before = (tmp_path / "rig.yaml").read_bytes()
    assert "add --force" in lfp(*command, tmp_path / "rig.yaml")
    assert (tmp_path / "rig.yaml").read_bytes() == before


def test_a_row_error_over_the_limit_gives_a_failure_status(lfp, tmp_path):
    rig = make_rig(tmp_path, six_cameras() | {"cameras": six_cameras()["cameras"][:2]})
    for index, camera in enumerate(rig.cameras):
        (tmp_path / "shots" / camera.name).mkdir(parents=True)
        # The board moves by 1.5 mm between the two cameras' exposures.
        board_poses = [
            (rotation, centre_m + np.array([0.03, index * (-1) ** shot * 0.0015, 0]))
            for shot, (rotation, centre_m) in enumerate(poses(10, 0.55, (0.1, 0.06)))
        ]
        for shot, image in enumerate(photograph_board(camera, BOARD, board_poses)):
            write_image(tmp_path / f"shots/{camera.name}/{shot:02}.png", image)
    (tmp_path / "rig.yaml").chmod(0o600)
    board_options = "--board", "8x6", "--square", 0.03, "--rig", tmp_path / "rig.yaml"
    metrics = lfp("calibrate", tmp_path / "shots", *board_options, "--out", tmp_path / "found.yaml")
    assert (metrics["ok"], metrics["row_error_px"] > 0.5) == (False, True)
    assert (tmp_path / "found.yaml").stat().st_mode & 0o777 == 0o600


@pytest.mark.skipif(not hasattr(getattr(cv2, "aruco", None), "CharucoDetector"), reason="ChArUco needs OpenCV 4.7")
def test_fisheyes_from_a_bag_of_a_partly_seen_charuco_board(lfp, tmp_path):
    lens = {
        "size": [480, 360],
        "intrinsics": [230, 231, 243, 178],
        "distortion": {"model": "equidistant", "coefficients": [0.03, -0.01, 0, 0]},
    }
    cameras = [
        lens | {"name": name, "topic": f"/{name}/image_raw", "position": [x, 0, 0], "source": f"/dev/{name}"}
        for name, x in (("a", 0), ("b", 0.07))
    ]
    true_rig = make_rig(tmp_path, {"version": 1, "name": "eyes", "depth_range": [0.5, 5], "cameras": cameras})
    board = Board((7, 5), 0.05, 0.036, "4X4_50")
    images = [photograph_board(camera, board, poses(12, 0.3, (0.15, 0.1))) for camera in true_rig.cameras]
    bag = write_bag(tmp_path / "bag", [{"/a/image_raw": a, "/b/image_raw": b} for a, b in zip(*images, strict=True)])
    command = (
        "calibrate",
        bag,
        "--board",
        "7x5",
        "--square",
        0.05,
        "--marker",
        0.036,
        "--model",
        "equidistant",
        "--out",
        tmp_path / "found.yaml",
    )
    assert "--dictionary must match" in lfp(*command)
    assert lfp(*command, "--dictionary", "4x4_50", "--rig", tmp_path / "rig.yaml")["row_error_px"] < 0.3
    rig = load_rig(tmp_path / "found.yaml")
    assert (rig.name, rig.cameras[1].source) == ("eyes", true_rig.cameras[1].source)
    assert rig.cameras[1].position_m == pytest.approx((0.07, 0, 0), abs=0.001)
    assert rig.cameras[1].pinhole.fx == pytest.approx(230, rel=0.01)


def exact_sightings(rig, shots):
    flat, sightings = BOARD.points_m - BOARD.points_m.mean(0), {}
    for index, camera in enumerate(rig.cameras):
        for shot, (turn, centre_m) in enumerate(shots):
            rays = (flat @ turn.T + centre_m - camera.position_m) @ matrix_from_quaternion(camera.orientation)
            noise = np.random.default_rng([index, shot]).normal(0, 0.05, (48, 2))
            sightings[index, shot] = Sighting(np.arange(48), camera.distortion.project(camera.pinhole, rays) + noise)
    return sightings


def solved(sightings, cameras=3):
    return solve(BOARD, sightings, "abc"[:cameras], [(320, 240)] * cameras, "plumb_bob")


@pytest.fixture
def row(tmp_path):
    return make_rig(tmp_path, six_cameras() | {"cameras": six_cameras()["cameras"][:3]})


def test_flipped_numberings_stray_corners_and_a_moved_board_do_no_harm(row):
    sightings = exact_sightings(row, poses(14, 0.6, (0.1, 0.08)))
    for key in ((1, 0), (1, 3), (2, 3), (0, 5)):
        sightings[key] = Sighting(np.arange(48)[::-1], sightings[key].pixels)
    sightings[1, 7].pixels[:3] += 6
    sightings[2, 9].pixels[:] += 15
    solution = solved({key: value for key, value in sightings.items() if key[0] != key[1] % 5})
    assert solution.rig_from_camera[2][:3, 3] == pytest.approx([0.13, 0, 0], abs=0.001)
    assert (2, 9) not in solution.sightings
    assert len(solution.sightings[1, 7].corners) == 45


def test_boards_that_are_never_tilted_are_refused(row):
    with pytest.raises(InputError, match=r"focal length of . uncertain.*tilted"):
        solved(exact_sightings(row, poses(8, 0.6, (0.1, 0.08), tilt=0.005)))


def test_a_camera_that_shares_no_shot_is_named(row):
    sightings = exact_sightings(row, poses(12, 0.6, (0.1, 0.08)))
    with pytest.raises(InputError, match="c and a, b saw the board together in under 2"):
        solved({key: value for key, value in sightings.items() if (key[0] == 2) == (key[1] < 6)})


def test_a_square_in_millimetres_is_refused():
    with pytest.raises(InputError, match=r"For 25 mm, write 0\.025"):
        Board((8, 6), 25)
