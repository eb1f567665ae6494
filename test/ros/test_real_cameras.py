"""Raw images of real stereo cameras, over DDS to the node."""

import cv2
import numpy as np
import yaml
from sensor_msgs.msg import CameraInfo

from lf_perception.imaging.files import read_image

from support.ros import Probe, fresh_namespace, node_command, pixels, running

BOARD_CORNERS, SQUARE_M = (8, 6), 0.108


def stream_pairs(rig_path, pairs):
    """Return the node's depth, colour image and camera matrix for each pair of image files."""
    namespace, rig, results = fresh_namespace(), yaml.safe_load(rig_path.read_text()), []
    for index, camera in enumerate(rig["cameras"]):
        camera["topic"] = f"{namespace}/cam{index}/image_raw"
    rig_path.write_text(yaml.safe_dump(rig))
    topics = ("depth/image_rect", "color/image_rect", "depth/camera_info")
    with running(node_command("camera_array_node", namespace, rig=rig_path)), Probe(namespace) as probe:
        probe.add_cameras(5, 5)
        probe.listen(topics[0])
        probe.listen(topics[1])
        probe.listen(topics[2], CameraInfo)
        for paths in pairs:
            images, seconds = [read_image(path) for path in paths], []

            def send_pair(images=images, seconds=seconds):
                probe.send(images)
                seconds.append(probe.last_second)

            def get_outputs(seconds=seconds):
                messages = probe.together(*topics)
                return messages and messages[0].header.stamp.sec in seconds and messages

            depth, color, info = probe.until(get_outputs, send_pair, period_s=1)
            results.append((pixels(depth), pixels(color), np.reshape(info.k, (3, 3))))
    return results


def test_a_real_checkerboard_is_at_the_distance_that_its_corners_give_or_unknown(lfp, data, tmp_path):
    directory = data / "calibration/wide"
    lfp("calibrate", directory, "--board", "8x6", "--square", SQUARE_M, "--out", tmp_path / "rig.yaml")
    pairs = zip(*(sorted(directory.glob(f"{side}*.png")) for side in ("left", "right")), strict=True)
    corners_m = np.array([(x, y, 0) for y in range(BOARD_CORNERS[1]) for x in range(BOARD_CORNERS[0])]) * SQUARE_M
    relative_errors = []
    for depth_m, color, camera_matrix in stream_pairs(tmp_path / "rig.yaml", pairs):
        _, corners_px = cv2.findChessboardCornersSB(color[..., 1].copy(), BOARD_CORNERS)
        _, rotation, translation_m = cv2.solvePnP(corners_m, corners_px, camera_matrix, None)
        expected_m = corners_m @ cv2.Rodrigues(rotation)[0][2] + translation_m[2]
        columns, rows = np.rint(corners_px).astype(int).reshape(-1, 2).T
        relative_errors.append(np.abs(depth_m[rows, columns] / expected_m - 1))
    assert np.mean(np.array(relative_errors) < 0.03) > 0.5
    assert np.mean(np.array(relative_errors) > 0.1) < 0.01


def test_a_drones_raw_images_give_the_depth_of_a_room(lfp, data, tmp_path):
    cameras = [data / "stereo/euroc" / name for name in ("cam0", "cam1")]
    lfp("rig", "import", *(camera / "sensor.yaml" for camera in cameras), "--out", tmp_path / "rig.yaml")
    pairs = zip(*(sorted((camera / "data").iterdir())[:2] for camera in cameras), strict=True)
    for depth_m, _, _ in stream_pairs(tmp_path / "rig.yaml", pairs):
        assert np.isfinite(depth_m).mean() > 0.85
        assert not np.isinf(depth_m).any()
        assert 0.8 < np.nanquantile(depth_m, 0.01) < np.nanquantile(depth_m, 0.99) < 10
