"""The lens that a sensor_msgs/CameraInfo describes, from rclpy or a bag."""

import re
from dataclasses import replace
from typing import Any

import numpy as np

from lf_perception.errors import InputError
from lf_perception.geometry.camera import Distortion, Pinhole
from lf_perception.geometry.rig import MAX_PIXELS, Camera

_LENS_TOLERANCE = 0.015
"""How far two lenses may project one ray apart, as a fraction of the image's longer side."""


def _as_published(pinhole: Pinhole, info: Any) -> Pinhole:
    """After the region of interest and the binning."""
    size = info.roi.width or info.width, info.roi.height or info.height
    binning = info.binning_x or 1, info.binning_y or 1
    binned = size[0] // binning[0], size[1] // binning[1]
    if min(binned) < 2 or binned[0] * binned[1] > MAX_PIXELS:
        raise InputError(f"its size is {binned[0]}x{binned[1]}. Set width and height to those of the calibration.")
    whole = binned[0] * binning[0], binned[1] * binning[1]
    cropped = replace(pinhole, size=whole, cx=pinhole.cx - info.roi.x_offset, cy=pinhole.cy - info.roi.y_offset)
    return cropped if whole == binned else cropped.resized(binned)


def is_rectified(camera: Camera) -> bool:
    """Return whether the topic is named as rectified images are, such as image_rect_color or rect/image."""
    return bool(re.search(r"(^|[_/])rect(ified)?($|[_/])", camera.topic))


def _read_lens(camera: Camera, info: Any) -> tuple[Pinhole, Distortion]:
    """Return the full-resolution lens of the topic's images: P if they are rectified, and otherwise K and D."""
    if is_rectified(camera) and info.p[0]:
        matrix, distortion = np.reshape(info.p, (3, 4)), Distortion()
    elif not info.k[0]:
        raise InputError(
            "the camera is not calibrated (k[0] is 0). Run 'lfp calibrate', or give intrinsics in the rig file."
        )
    elif is_rectified(camera) and any(info.d):
        raise InputError(f"P is zero, so the intrinsics of {camera.topic} are unknown. Use the raw image topic.")
    else:
        matrix, model = np.reshape(info.k, (3, 3)), info.distortion_model.lower()
        has_distortion = any(info.d) or (model == "equidistant" and not is_rectified(camera))
        distortion = Distortion(model, tuple(map(float, info.d))) if has_distortion else Distortion()
    return Pinhole((info.width, info.height), *matrix[[0, 1, 0, 1], [0, 1, 2, 2]].tolist()), distortion


def with_info(camera: Camera, info: Any) -> Camera:
    """The camera as its images are published. A lens in the rig file is kept: see ``find_lens_conflict``."""
    if camera.pinhole is not None:
        same_sensor = camera.pinhole.size == (info.width, info.height)
        return replace(camera, pinhole=_as_published(camera.pinhole, info)) if same_sensor else camera
    pinhole, distortion = _read_lens(camera, info)
    pinhole = _as_published(pinhole, info)
    pinhole.check()
    return replace(camera, pinhole=pinhole, distortion=distortion)


def _format_lens(pinhole: Pinhole, distortion: Distortion) -> str:
    intrinsics = ", ".join(f"{value:.5g}" for value in (pinhole.fx, pinhole.fy, pinhole.cx, pinhole.cy))
    coefficients = ", ".join(f"{value:.3g}" for value in distortion.coefficients)
    return f"intrinsics [{intrinsics}] and " + (
        f"distortion [{coefficients}]" if any(distortion.coefficients) else "no distortion"
    )


def find_lens_conflict(camera: Camera, info: Any) -> str:
    """Return a message if the rig file's lens and ``info`` differ by more than two calibrations of one lens would."""
    if camera.pinhole is None:
        return ""
    try:
        pinhole, distortion = _read_lens(camera, info)
        pinhole = pinhole if pinhole.size == camera.pinhole.size else _as_published(pinhole, info)
        pinhole.check()
    except InputError:  # An uncalibrated driver contradicts nothing.
        return ""
    if pinhole.size != camera.pinhole.size:
        return ""
    # A driver that publishes nominal intrinsics leaves D zero, which says nothing about a raw image.
    expected_distortion = distortion if is_rectified(camera) or any(distortion.coefficients) else camera.distortion
    pixels = np.mgrid[0.1:0.9:5j, 0.1:0.9:5j].reshape(2, -1).T * pinhole.size
    errors_px = expected_distortion.project(pinhole, camera.distortion.rays(camera.pinhole, pixels)) - pixels
    # Two calibrations trade the principal point against the orientation, so a common shift counts for less.
    shift_px = errors_px.mean(0)
    if max(np.abs(errors_px - shift_px).max(), np.abs(shift_px).max() / 3) <= _LENS_TOLERANCE * max(pinhole.size):
        return ""
    return (
        f"The rig file gives {camera.name} {_format_lens(camera.pinhole, camera.distortion)}, but "
        f"{'P' if is_rectified(camera) else 'K and D'} in {camera.info_topic} "
        f"{'gives' if is_rectified(camera) else 'give'} {_format_lens(pinhole, distortion)}. Remove the lens from the "
        "rig file, or give the driver the rig file's calibration with 'lfp rig export'."
    )


def info_fields(pinhole: Pinhole, distortion: Distortion | None = None) -> dict[str, Any]:
    """The calibration in a CameraInfo of ours."""
    distortion = distortion or Distortion()
    return {
        "width": pinhole.size[0],
        "height": pinhole.size[1],
        "distortion_model": distortion.model,
        "d": list(distortion.coefficients),
        "k": pinhole.matrix.ravel().tolist(),
        "r": np.eye(3).ravel().tolist(),
        "p": (pinhole.matrix @ np.eye(3, 4)).ravel().tolist(),
    }
