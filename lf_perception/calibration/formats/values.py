"""The matrices, poses and lenses that all calibration formats have."""

from dataclasses import dataclass, replace

import numpy as np
import yaml
from numpy.typing import NDArray

from lf_perception.errors import InputError
from lf_perception.geometry.camera import Distortion, Pinhole
from lf_perception.geometry.rig import Camera
from lf_perception.geometry.rig_fields import image_size
from lf_perception.geometry.rig_file import topic_for
from lf_perception.geometry.rotations import quaternion_from_matrix
from lf_perception.geometry.yaml_fields import Field

_MAX_COEFFICIENT_COUNT = 8


@dataclass(frozen=True)
class ImportOptions:
    """What some formats leave unsaid."""

    size: tuple[int, int] | None = None
    distortion_model: str | None = None
    unit_m: float | None = None
    """The length of one unit of OpenCV's T."""
    unrectified: bool = False
    """Whether to take KITTI's raw cameras where the file also has the rectified ones."""


def read_array(field: Field, count: int | None = None) -> NDArray[np.float64]:
    """Return the numbers of a list, a list of rows, a mapping's ``data``, or text with spaces between them."""
    if isinstance(field.node, yaml.MappingNode):
        field = field.mapping(["data"], None)["data"]
    if isinstance(field.node, yaml.ScalarNode):
        items = [replace(field, node=yaml.ScalarNode("", word, field.node.start_mark)) for word in field.text().split()]
    else:
        items = [
            item
            for row in field.items()
            for item in (row.items() if isinstance(row.node, yaml.SequenceNode) else [row])
        ]
    if count and len(items) != count:
        raise field.error(f"expected {count} numbers, and there are {len(items)}. Decimals take a point, not a comma.")
    return np.array([item.number() for item in items])


def read_size(field: Field) -> tuple[int, int]:
    """Return width and height."""
    return image_size(field, *read_array(field, 2).tolist())


def require_size(size: tuple[int, int] | None) -> tuple[int, int]:
    """Return the size given for a file that states none."""
    if size is None:
        raise InputError("The calibration states no image size. Give it as --size WIDTHxHEIGHT.")
    return size


def check_rotation(field: Field, rotation: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return ``rotation`` (3, 3), which ``field`` states, if it is one."""
    if np.abs(rotation @ rotation.T - np.eye(3)).max() > 0.01 or np.linalg.det(rotation) < 0:
        raise field.error("this is not a rotation. Calibrate again, or copy the numbers again.")
    return rotation


def read_pose(field: Field) -> NDArray[np.float64]:
    """Return a rigid transform (4, 4)."""
    pose = read_array(field, 16).reshape(4, 4)
    if np.abs(pose[3] - (0, 0, 0, 1)).max() > 1e-9:
        raise field.error("expected four rows, the last being [0, 0, 0, 1].")
    check_rotation(field, pose[:3, :3])
    return pose


def build_pinhole(field: Field, size: tuple[int, int], matrix: NDArray[np.float64]) -> Pinhole:
    """Return the intrinsics of the camera or projection ``matrix`` (3, 3 or 4) that ``field`` states."""
    pinhole = Pinhole(size, *matrix[(0, 1, 0, 1), (0, 1, 2, 2)].tolist())
    if np.abs(matrix[2, :3] - (0, 0, 1)).max() > 1e-6:
        raise field.error(
            "the third row must start 0, 0, 1. If the matrix is transposed, as MATLAB's is, transpose it."
        )
    with field.blamed():
        pinhole.check()
    return pinhole


def read_distortion(field: Field, model: str | None) -> Distortion:
    """Return coefficients in OpenCV's order. Without a ``model``, their number decides it."""
    coefficients = read_array(field).tolist()
    if any(coefficients[_MAX_COEFFICIENT_COUNT:]):
        raise field.error("thin-prism and tilt coefficients are not supported. Calibrate without them.")
    del coefficients[_MAX_COEFFICIENT_COUNT:]
    if model is None and len(coefficients) == 4:
        raise field.error(
            "four coefficients with no model are ambiguous. Give --model equidistant for a fisheye, or add k3 = 0."
        )
    model = model or ("rational_polynomial" if len(coefficients) == _MAX_COEFFICIENT_COUNT else "plumb_bob")
    with field.blamed():
        return Distortion(model, tuple(coefficients))


def build_camera(name: str, rig_from_camera: NDArray[np.float64], pinhole: Pinhole, distortion: Distortion) -> Camera:
    """Return a camera on the topic /NAME/image_raw."""
    position_m, orientation = (rig_from_camera[:3, 3] + 0.0).tolist(), quaternion_from_matrix(rig_from_camera[:3, :3])
    return Camera(name, topic_for(name), tuple(position_m), tuple(orientation), pinhole, distortion)


def invert_pose(pose: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return the inverse of a transform (4, 4)."""
    return np.asarray(np.linalg.inv(pose), np.float64)
