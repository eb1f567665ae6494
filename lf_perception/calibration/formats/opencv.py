"""The results of OpenCV's stereoCalibrate, in one FileStorage file or several."""

import re
from collections.abc import Sequence

import cv2
import numpy as np

from lf_perception.calibration.formats import values
from lf_perception.calibration.formats.values import ImportOptions
from lf_perception.errors import InputError
from lf_perception.geometry.rig import Camera
from lf_perception.geometry.rig_fields import image_size
from lf_perception.geometry.rotations import pose_matrix
from lf_perception.geometry.yaml_fields import Field

# FileStorage has no fixed keys. These are the ones of OpenCV's sample and of its parameters, in lower case.
_MATRIX, _DISTORTION = "(?:m|k|mtx|camera_?matrix)", "(?:d|dist|dist_?coeffs|distortion(?:_coefficients)?)"
_SIDES = {"1": "(?:1|l|left)", "2": "(?:2|r|right)"}
_KEY_PATTERNS = {
    **{
        f"{letter}{number}": f"{quantity}_?{side}|{side}[_.]?{quantity}"
        for letter, quantity in (("M", _MATRIX), ("D", _DISTORTION))
        for number, side in _SIDES.items()
    },
    "R": "r|rotation",
    "T": "t|translation",
}
_SIZE_PATTERNS = {"size": "(?:image_?)?size", "width": "(?:image_?)?width", "height": "(?:image_?)?height"}
ANY_KEY = "|".join(_KEY_PATTERNS.values())
_MAX_ASSUMED_BASELINE_M = 1.0


def _find_fields(documents: Sequence[Field]) -> dict[str, Field]:
    """Return the values of all files, by the keys of ``_KEY_PATTERNS`` and ``_SIZE_PATTERNS``."""
    found: dict[str, Field] = {}
    for key, field in (item for document in documents for item in document.mapping(optional=None).items()):
        for name, pattern in (_KEY_PATTERNS | _SIZE_PATTERNS).items():
            first = found.setdefault(name, field) if re.fullmatch(pattern, key) else field
            if first is not field and not np.array_equal(values.read_array(first), values.read_array(field)):
                raise field.error(f"it contradicts {first.name} in {first.path}. Keep one of them.")
    if missing := [name for name in _KEY_PATTERNS if name not in found]:
        raise InputError(
            f"There is no {', '.join(missing)} in {', '.join(str(document.path) for document in documents)}. "
            "Give the intrinsics and the extrinsics together."
        )
    return found


def _read_image_size(fields: dict[str, Field], options: ImportOptions) -> tuple[int, int]:
    if "size" in fields:
        return values.read_size(fields["size"])
    if "width" in fields and "height" in fields:
        return image_size(fields["width"], fields["width"].number(), fields["height"].number())
    return values.require_size(options.size)


def import_opencv(documents: Sequence[Field], options: ImportOptions) -> list[Camera]:
    """Return the two cameras, in the first one's frame. R and T map points from the first into the second."""
    fields = _find_fields(documents)
    size, translation = _read_image_size(fields, options), values.read_array(fields["T"], 3)
    if options.unit_m is None and (length := np.linalg.norm(translation)) > _MAX_ASSUMED_BASELINE_M:
        raise fields["T"].error(
            f"the baseline is {length:g}, in the unit of the board's squares, which the file does not state. "
            "Give that unit in metres: --unit 0.001 for millimetres, or --unit 1."
        )
    rotation = values.read_array(fields["R"])
    rotation = np.asarray(cv2.Rodrigues(rotation)[0]) if len(rotation) == 3 else values.read_array(fields["R"], 9)
    right_from_left = pose_matrix(
        values.check_rotation(fields["R"], rotation.reshape(3, 3)), translation * (options.unit_m or 1.0)
    )
    return [
        values.build_camera(
            name,
            pose,
            values.build_pinhole(fields[f"M{number}"], size, values.read_array(fields[f"M{number}"], 9).reshape(3, 3)),
            values.read_distortion(fields[f"D{number}"], options.distortion_model),
        )
        for name, number, pose in (("left", 1, np.eye(4)), ("right", 2, values.invert_pose(right_from_left)))
    ]
