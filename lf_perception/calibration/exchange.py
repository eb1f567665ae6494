"""Importing other tools' calibrations. A file's keys decide its format, whatever its name."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import yaml

from lf_perception.calibration.formats import kalibr, kitti, opencv, ros
from lf_perception.calibration.formats.documents import read_documents
from lf_perception.calibration.formats.values import ImportOptions
from lf_perception.errors import InputError
from lf_perception.geometry.rig import Camera
from lf_perception.geometry.yaml_fields import Field


@dataclass(frozen=True)
class _Format:
    name: str
    key_pattern: str
    """Matches a top-level key of this format, and none of those after it in ``_FORMATS``."""
    import_cameras: Callable[[Sequence[Field], ImportOptions], list[Camera]]


_FORMATS = (
    _Format("Kalibr camchain", kalibr.CAMERA_KEY, kalibr.import_camchain),
    _Format("EuRoC sensor.yaml", "t_bs|sensor_type", kalibr.import_euroc),
    _Format("ROS camera YAML or oST", "camera_name|rectification_matrix|projection_matrix", ros.import_ros),
    _Format("OpenCV stereo FileStorage", opencv.ANY_KEY, opencv.import_opencv),
    _Format("KITTI calibration", kitti.CAMERA_KEY, kitti.import_kitti),
)
_FORMAT_NAMES = ", ".join(file_format.name for file_format in _FORMATS)


def _detect_format(document: Field) -> _Format:
    keys = document.mapping(optional=None) if isinstance(document.node, yaml.MappingNode) else {}
    for file_format in _FORMATS:
        if any(re.fullmatch(file_format.key_pattern, key) for key in keys):
            return file_format
    raise InputError(f"{document.path} is in no known format.")


def import_cameras(paths: Sequence[Path], options: ImportOptions) -> list[Camera]:
    """Return the cameras of one calibration, which may be spread over several files of one format."""
    try:
        documents = [document for path in paths for document in read_documents(path)]
        file_format, *other_formats = map(_detect_format, documents)
        for document, other_format in zip(documents[1:], other_formats, strict=True):
            if other_format != file_format:
                raise InputError(f"{paths[0]} and {document.path} have different formats. Give one calibration.")
    except InputError as error:
        raise InputError(f"{error} The formats are: {_FORMAT_NAMES}.") from None
    try:
        return file_format.import_cameras(documents, options)
    except InputError as error:
        raise InputError(f"{error} (Read as {file_format.name}.)") from None
