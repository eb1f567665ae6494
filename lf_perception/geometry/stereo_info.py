"""The camera poses that the R and P matrices of sensor_msgs/CameraInfo define, checked against a rig file's.

R rotates a camera's frame into its rectified frame. The cameras of a stereo pair share the rectified orientation and
the intrinsics in P, and a camera at ``c`` in that frame has ``P[:, 3] = -P[:, :3] @ c``.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lf_perception.geometry.camera_info import is_rectified
from lf_perception.geometry.rig import Camera
from lf_perception.geometry.rotations import matrix_from_quaternion, quaternion_from_matrix

_BASELINE_TOLERANCE = 0.03
_DIRECTION_TOLERANCE_DEG = 10.0
_ROTATION_TOLERANCE_DEG = 1.5


@dataclass(frozen=True)
class _Rectification:
    rectified_from_camera: NDArray[np.float64]
    intrinsics: NDArray[np.float64]
    """fx and fy of P."""
    position_m: NDArray[np.float64]
    """In the rectified frame."""


def _read_rectification(info: Any) -> _Rectification | None:
    rotation, projection = np.reshape(info.r, (3, 3)).astype(float), np.reshape(info.p, (3, 4)).astype(float)
    if not np.isfinite(projection).all() or np.linalg.det(projection[:, :3]) <= 0:
        return None
    is_rotation = np.allclose(rotation @ rotation.T, np.eye(3), atol=0.01)  # Many drivers leave R zero.
    position_m = -np.linalg.solve(projection[:, :3], projection[:, 3])
    return _Rectification(rotation if is_rotation else np.eye(3), projection.diagonal()[:2], position_m)


def _find_stereo_pairs(cameras: Sequence[Camera], rectifications: Mapping[int, _Rectification]) -> dict[int, int]:
    """Return the first camera of each pair, by its second. Of several candidates, the one that fits the rig file."""
    pairs = {}
    for second, own in rectifications.items():
        distances_m = {
            index: float(np.linalg.norm(other.position_m))
            for index, other in rectifications.items()
            if np.allclose(other.intrinsics, own.intrinsics, rtol=1e-3)
        }
        mismatches_m = {
            first: np.linalg.norm(np.subtract(cameras[second].position_m, cameras[first].position_m) - offset_m)
            for first, distance_m in distances_m.items()
            if distance_m == min(distances_m.values()) < distances_m[second]
            and np.linalg.norm(offset_m := own.position_m - rectifications[first].position_m) > 1e-4
        }
        if mismatches_m:
            pairs[second] = min(mismatches_m, key=lambda first: mismatches_m[first])
    return pairs


def _format_vector(vector_m: NDArray[np.float64]) -> str:
    return f"({', '.join(f'{value:.4g}' for value in vector_m.round(4) + 0.0)}) m"


def _find_position_conflict(first: Camera, second: Camera, offset_m: NDArray[np.float64]) -> str:
    stated_m = np.subtract(second.position_m, first.position_m)
    stated_length_m, length_m = np.linalg.norm(stated_m), np.linalg.norm(offset_m)
    is_parallel = stated_m @ offset_m >= np.cos(np.radians(_DIRECTION_TOLERANCE_DEG)) * stated_length_m * length_m
    if is_parallel and abs(stated_length_m / length_m - 1) <= _BASELINE_TOLERANCE:
        return ""
    return (
        f"The rig file puts {second.name} at {_format_vector(stated_m)} from {first.name}, but P in "
        f"{second.info_topic} gives {_format_vector(offset_m)}. Correct its position in the rig file, or the "
        "driver's calibration."
    )


def _find_rotation_conflict(first: Camera, second: Camera, rig_from_second: NDArray[np.float64]) -> str:
    rig_from_first, stated = (matrix_from_quaternion(camera.orientation) for camera in (first, second))
    if np.degrees(np.arccos(min(1, (np.trace(stated.T @ rig_from_second) - 1) / 2))) <= _ROTATION_TOLERANCE_DEG:
        return ""
    values = [
        np.round(quaternion_from_matrix(rig_from_first.T @ each), 4).tolist() for each in (stated, rig_from_second)
    ]
    return (
        f"The rig file rotates {second.name} by the quaternion {values[0]} from {first.name}, but R in "
        f"{second.info_topic} gives {values[1]}. Correct its orientation in the rig file, or the driver's calibration."
    )


def apply_stereo_infos(cameras: Sequence[Camera], infos: Mapping[int, Any]) -> tuple[list[Camera], dict[int, str]]:
    """Return the rig file's ``cameras`` with the poses of their published images, and each camera's conflict.

    A camera without intrinsics in the rig file is calibrated by its camera_info. Within a stereo pair it takes its
    pose from there too, as the rig file's is only a ruler's. A camera with intrinsics keeps its pose.
    """
    rectifications = {index: found for index, info in infos.items() if (found := _read_rectification(info))}
    # Equal orientations say only that the published images look the same way.
    has_orientations = len({camera.orientation for camera in cameras}) > 1
    posed, conflicts = list(cameras), {}

    def get_rectified_from_image(index: int) -> NDArray[np.float64]:
        return np.eye(3) if is_rectified(cameras[index]) else rectifications[index].rectified_from_camera

    def get_rig_from_rectified(index: int) -> NDArray[np.float64]:
        is_raw_pose = has_orientations and cameras[index].pinhole is None
        rotation = rectifications[index].rectified_from_camera if is_raw_pose else get_rectified_from_image(index)
        return np.asarray(matrix_from_quaternion(cameras[index].orientation) @ rotation.T)

    for index in rectifications:
        if has_orientations and is_rectified(cameras[index]) and cameras[index].pinhole is None:
            posed[index] = replace(
                posed[index], orientation=tuple(quaternion_from_matrix(get_rig_from_rectified(index)))
            )
    for second, first in _find_stereo_pairs(cameras, rectifications).items():
        rig_from_rectified = get_rig_from_rectified(first)
        offset_m = rig_from_rectified @ (rectifications[second].position_m - rectifications[first].position_m)
        conflict = _find_position_conflict(cameras[first], cameras[second], offset_m)
        if cameras[second].pinhole is None:
            if has_orientations:
                rig_from_second = rig_from_rectified @ rectifications[second].rectified_from_camera
                conflict = conflict or _find_rotation_conflict(cameras[first], cameras[second], rig_from_second)
            orientation = tuple(quaternion_from_matrix(rig_from_rectified @ get_rectified_from_image(second)))
            position_m = tuple((cameras[first].position_m + offset_m).tolist())
            posed[second] = replace(cameras[second], position_m=position_m, orientation=orientation)
        if conflict:
            conflicts[second] = conflict
    return posed, conflicts
