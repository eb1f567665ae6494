"""ROS camera YAMLs, and the oST text that camera_calibration writes with the same content."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from lf_perception.calibration.formats import values
from lf_perception.calibration.formats.values import ImportOptions
from lf_perception.geometry.rectification import Rectifier
from lf_perception.geometry.rig import Camera
from lf_perception.geometry.rig_fields import image_size
from lf_perception.geometry.rig_file import topic_for
from lf_perception.geometry.rotations import pose_matrix
from lf_perception.geometry.yaml_fields import Field, yaml_text

_MIN_TX = 2.0
"""Less would be under two pixels of parallax at one metre."""


def _read_distortion_model(fields: dict[str, Field]) -> str | None:
    stated = {key: fields[key].text().lower() for key in ("distortion_model", "camera_model") if key in fields}
    model = stated.get("distortion_model") or ("fisheye" if stated.get("camera_model") == "fisheye" else None)
    return "equidistant" if model == "fisheye" else model


def _read_position_m(field: Field) -> tuple[float, ...]:
    """Return the camera's centre from its projection matrix, where Tx = -fx * x and Ty = -fy * y."""
    projection = values.read_array(field, 12).reshape(3, 4)
    if min(projection[0, 0], projection[1, 1]) <= 0:
        raise field.error("its focal lengths must be above 0. Calibrate the cameras together.")
    position_m = -projection[:2, 3] / projection.diagonal()[:2]
    if 1e-6 < np.abs(projection[:2, 3]).max() < _MIN_TX:
        raise field.error(
            f"Tx = {projection[0, 3]:g} puts this camera {np.hypot(*position_m) * 1000:.2g} mm from the first. It "
            f"looks like metres, but Tx is -fx times the baseline: {projection[0, 3] * projection[0, 0]:g}."
        )
    return (*position_m.tolist(), 0.0)


def _read_camera(document: Field, options: ImportOptions) -> Camera:
    keys = ["camera_matrix", "distortion_coefficients", "rectification_matrix", "projection_matrix"]
    fields = document.mapping(["image_width", "image_height", *keys], None)
    matrix, distortion, rectification, projection = (fields[key] for key in keys)
    size = image_size(fields["image_width"], fields["image_width"].number(), fields["image_height"].number())
    rotation = values.check_rotation(rectification, values.read_array(rectification, 9).reshape(3, 3))
    return values.build_camera(
        fields["camera_name"].text() if "camera_name" in fields else document.path.stem,
        pose_matrix(rotation, _read_position_m(projection)),
        values.build_pinhole(matrix, size, values.read_array(matrix, 9).reshape(3, 3)),
        values.read_distortion(distortion, options.distortion_model or _read_distortion_model(fields)),
    )


def import_ros(documents: Sequence[Field], options: ImportOptions) -> list[Camera]:
    """Return a camera for each document, in their common rectified frame."""
    cameras = [_read_camera(document, options) for document in documents]
    if len({camera.name for camera in cameras}) == len(cameras):
        return cameras
    # Calibrators give every camera one default name.
    names = [document.path.stem for document in documents]
    return [replace(camera, name=name, topic=topic_for(name)) for camera, name in zip(cameras, names, strict=True)]


def format_ros_yaml(rectifier: Rectifier, index: int) -> str:
    """Return one camera's file, with R and P such that image_proc rectifies it as we do."""
    camera = rectifier.rig.cameras[index]
    assert camera.pinhole is not None

    def format_matrix(array: NDArray[np.float64]) -> dict[str, object]:
        return {"rows": array.shape[0], "cols": array.shape[1], "data": (array.ravel() + 0.0).tolist()}

    ideal = rectifier.pinhole.resized(camera.pinhole.size)
    document = {
        "image_width": camera.pinhole.size[0],
        "image_height": camera.pinhole.size[1],
        "camera_name": camera.name,
        "camera_matrix": format_matrix(camera.pinhole.matrix),
        "distortion_model": camera.distortion.model,
        "distortion_coefficients": format_matrix(np.array([camera.distortion.coefficients])),
        "rectification_matrix": format_matrix(rectifier.rectified_from_camera[index]),
        "projection_matrix": format_matrix(
            ideal.matrix @ np.column_stack([np.eye(3), [*-rectifier.positions_m[index], 0]])
        ),
    }
    return yaml_text(document)
