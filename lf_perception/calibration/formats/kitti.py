"""KITTI's calib_cam_to_cam.txt, and the calib.txt of its odometry and object benchmarks."""

import re
from collections.abc import Sequence

import numpy as np

from lf_perception.calibration.formats import values
from lf_perception.calibration.formats.values import ImportOptions
from lf_perception.errors import InputError
from lf_perception.geometry.camera import Distortion
from lf_perception.geometry.rig import Camera
from lf_perception.geometry.rotations import pose_matrix
from lf_perception.geometry.yaml_fields import Field

_PROJECTION_KEY = r"p(?:_rect_)?(\d+)"
_INTRINSICS_KEY = r"k_(\d\d)"
CAMERA_KEY = f"{_PROJECTION_KEY}|{_INTRINSICS_KEY}"


def _read_rectified_camera(fields: dict[str, Field], key: str, number: str, options: ImportOptions) -> Camera:
    """P = K [I | t] projects from the rectified frame of camera 0, so the camera's centre is -t."""
    size_field, projection = fields.get(f"s_rect_{number}"), values.read_array(fields[key], 12).reshape(3, 4)
    size = values.read_size(size_field) if size_field else values.require_size(options.size)
    pinhole = values.build_pinhole(fields[key], size, projection)
    pose = pose_matrix(np.eye(3), -np.linalg.solve(pinhole.matrix, projection[:, 3]))
    return values.build_camera(f"image_{number}", pose, pinhole, Distortion())


def _read_raw_camera(document: Field, number: str) -> Camera:
    """R and T map points from camera 0 into this camera."""
    keys = [f"{letter}_{number}" for letter in "skdrt"]
    size, matrix, distortion, rotation, translation = map(document.mapping(keys, None).__getitem__, keys)
    camera_from_rig = pose_matrix(
        values.check_rotation(rotation, values.read_array(rotation, 9).reshape(3, 3)), values.read_array(translation, 3)
    )
    pinhole = values.build_pinhole(matrix, values.read_size(size), values.read_array(matrix, 9).reshape(3, 3))
    return values.build_camera(
        f"image_{number}", values.invert_pose(camera_from_rig), pinhole, values.read_distortion(distortion, "plumb_bob")
    )


def import_kitti(documents: Sequence[Field], options: ImportOptions) -> list[Camera]:
    """Return the rectified cameras, whose images most of KITTI distributes, or else the raw ones."""
    if len(documents) > 1:
        raise InputError(f"{documents[0].path} holds a whole rig. Give it alone.")
    fields = documents[0].mapping(optional=None)
    projections, intrinsics = (
        [match for key in sorted(fields) if (match := re.fullmatch(pattern, key))]
        for pattern in (_PROJECTION_KEY, _INTRINSICS_KEY)
    )
    if projections and not options.unrectified:
        return [_read_rectified_camera(fields, match[0], match[1], options) for match in projections]
    if not intrinsics:
        raise InputError(f"{documents[0].path} has only rectified cameras. Leave out --unrectified.")
    return [_read_raw_camera(documents[0], match[1]) for match in intrinsics]
