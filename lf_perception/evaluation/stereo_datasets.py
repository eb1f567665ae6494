"""Discovery and loading of the KITTI, ETH3D and Middlebury 2014 stereo data sets, in their distributed layouts."""

import math
import re
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from lf_perception.errors import InputError
from lf_perception.imaging.files import read_alike, read_map

_KITTI_LAYOUTS = (
    ("KITTI 2015", "image_2", "image_3", "disp_noc_0"),
    ("KITTI 2012", "colored_0", "colored_1", "disp_noc"),
    ("KITTI 2012", "image_0", "image_1", "disp_noc"),
)
"""The data set's name, and its subdirectories of left images, right images and non-occluded ground truth."""
_KITTI_RANGE_PX, _KITTI_LEVELS_PER_PX, _ETH3D_RANGE_PX = 192, 256, 64
_FULL_SIZE_MIN_WIDTH_PX, _QUARTER_SIZE_FACTOR = 2000, 4
_MAX_SEARCH_DEPTH = 5
_MASK_NAME, _CALIBRATION_NAME, _RIGHT_DISPARITY_NAME = "mask0nocc.png", "calib.txt", "disp1.pfm"
EXPECTED_LAYOUTS = (
    "image_2, image_3 and disp_noc_0 (KITTI 2015); colored_0, colored_1 and disp_noc (KITTI 2012); or scenes with "
    "im0.png, im1.png, calib.txt and disp0GT.pfm or disp0.pfm (ETH3D, Middlebury 2014)"
)


@dataclass(frozen=True)
class ErrorThreshold:
    """A disparity is bad if its error exceeds both ``absolute_px`` and ``relative`` times the ground truth."""

    absolute_px: float
    relative: float = 0.0

    def find_bad_pixels(self, disparity: NDArray[np.float32], ground_truth: NDArray[np.float32]) -> NDArray[np.bool_]:
        """Return a mask with the shape of the arguments. A NaN disparity is bad."""
        return ~(np.abs(disparity - ground_truth) <= np.maximum(self.absolute_px, self.relative * ground_truth))


D1, ONE_PIXEL, TWO_PIXELS = ErrorThreshold(3, 0.05), ErrorThreshold(1), ErrorThreshold(2)


@dataclass(frozen=True)
class StereoSample:
    """A rectified pair in memory, with the protocol that scores it."""

    name: str
    dataset: str
    images: NDArray[np.uint8]
    """(2, H, W, 3) RGB: left, then right."""
    ground_truth: NDArray[np.float32]
    """(H, W) disparity of the left image in pixels; NaN where it is unknown or occluded."""
    range_px: int
    bad_threshold: ErrorThreshold
    downsample_factor: int = 1


@dataclass(frozen=True)
class SceneFiles:
    """The paths of one scene. Only ``ground_truth`` is certain to exist."""

    name: str
    left: Path
    right: Path
    ground_truth: Path
    kitti_version: str = ""

    def list_existing_paths(self) -> list[Path]:
        """Return every file that ``load_sample`` may read."""
        optional = (self.ground_truth.with_name(name) for name in (_MASK_NAME, _RIGHT_DISPARITY_NAME))
        paths = (self.left, self.right, self.ground_truth, self.left.with_name(_CALIBRATION_NAME), *optional)
        return [path for path in paths if path.is_file()]


def _find_kitti_scenes(directory: Path) -> list[SceneFiles]:
    for version, left, right, ground_truth in _KITTI_LAYOUTS:
        if (directory / left).is_dir() and (paths := sorted((directory / ground_truth).glob("[!.]*.png"))):
            return [
                SceneFiles(path.stem, directory / left / path.name, directory / right / path.name, path, version)
                for path in paths
            ]
    return []


def _find_single_scene(directory: Path) -> list[SceneFiles]:
    """ETH3D's ground truth is a separate archive, which is often extracted to a sibling ``two_view_training_gt``."""
    if not (directory / "im0.png").is_file():
        return []
    siblings = (Path(f"{directory.parent}{suffix}", directory.name) for suffix in ("_gt", "_GT"))
    candidates = (parent / name for parent in (directory, *siblings) for name in ("disp0GT.pfm", "disp0.pfm"))
    path = next(filter(Path.is_file, candidates), None)
    return [SceneFiles(directory.name, directory / "im0.png", directory / "im1.png", path)] if path else []


def _list_subdirectories(directory: Path) -> list[Path]:
    try:
        return sorted(path for path in directory.iterdir() if path.is_dir() and not path.name.startswith("."))
    except OSError:  # Not a directory, or unreadable like lost+found.
        return []


def find_scenes(path: Path) -> list[SceneFiles]:
    """Return the scenes with ground truth in a set's directory, a scene's directory, or for one KITTI image file."""
    if path.is_file():
        return [scene for scene in _find_kitti_scenes(path.parent.parent) if scene.ground_truth.name == path.name]
    return (
        _find_kitti_scenes(path)
        or _find_single_scene(path)
        or [scene for directory in _list_subdirectories(path) for scene in _find_single_scene(directory)]
    )


def find_datasets(path: Path, max_depth: int = _MAX_SEARCH_DEPTH) -> list[Path]:
    """Return the paths at or below ``path`` for which ``find_scenes`` has results, with no scene in two of them."""
    if _find_single_scene(path):
        return [path]
    subdirectories = [child for child in _list_subdirectories(path) if max_depth and not _find_single_scene(child)]
    nested = [dataset for child in subdirectories for dataset in find_datasets(child, max_depth - 1)]
    return list({dataset.resolve(): dataset for dataset in [path] * bool(find_scenes(path)) + nested}.values())


def _read_ndisp(path: Path) -> float:
    if not path.is_file():
        raise InputError(f"{path} is missing. It gives the disparity range: extract it from the data set's archive.")
    match = re.search(r"(?im)^\s*ndisp\s*=\s*(\d+(?:\.\d*)?)\s*$", path.read_text("utf-8-sig", "replace"))
    if not (match and float(match[1])):
        raise InputError(f"{path} has no line such as ndisp=64 with a positive number. Restore the original file.")
    return float(match[1])


def _read_matching_map(path: Path, images: NDArray[np.uint8]) -> NDArray[np.float32]:
    values, (height, width) = read_map(path), images.shape[1:3]
    if values.shape != (height, width):
        raise InputError(
            f"{path} is {values.shape[1]}x{values.shape[0]}, but the images are {width}x{height}. "
            "Use the ground truth of the same resolution."
        )
    return values


def _find_non_occluded(
    scene: SceneFiles, disparity: NDArray[np.float32], images: NDArray[np.uint8]
) -> NDArray[np.bool_]:
    """The full Middlebury scenes have no mask, so apply MiddEval3's definition: a left-right check within 1 px."""
    mask_path, right_path = (scene.ground_truth.with_name(name) for name in (_MASK_NAME, _RIGHT_DISPARITY_NAME))
    if mask_path.is_file():
        return _read_matching_map(mask_path, images) == 255
    if not right_path.is_file():
        raise InputError(
            f"{mask_path.parent} has neither {_MASK_NAME} nor {_RIGHT_DISPARITY_NAME}, so occlusions are unknown. "
            "Extract the whole ground truth archive."
        )
    right_columns = np.rint(np.arange(disparity.shape[1]) - np.nan_to_num(disparity)).astype(int)
    right_disparity = np.take_along_axis(_read_matching_map(right_path, images), right_columns.clip(0), 1)
    return (right_columns >= 0) & (np.abs(disparity - right_disparity) <= 1)


def _downsample(
    images: NDArray[np.uint8], disparity: NDArray[np.float32], factor: int
) -> tuple[NDArray[np.uint8], NDArray[np.float32]]:
    """Average the images over blocks. Sample the disparity, since a mean across a discontinuity is on no surface."""
    height, width = (side // factor for side in disparity.shape)
    cropped = images[:, : height * factor, : width * factor]
    resized = np.array([cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA) for image in cropped])
    return resized, disparity[factor // 2 :: factor, factor // 2 :: factor][:height, :width] / np.float32(factor)


def load_sample(scene: SceneFiles, downsample_factor: int = 0) -> StereoSample:
    """Read a scene. With ``downsample_factor`` 0, full-size Middlebury is reduced to quarter size, and nothing else."""
    images = read_alike([scene.left, scene.right])
    disparity, width, default_factor = _read_matching_map(scene.ground_truth, images), images.shape[2], 1
    disparity[~(np.isfinite(disparity) & (disparity > 0))] = np.nan
    if scene.kitti_version:
        dataset, range_px, threshold = scene.kitti_version, float(_KITTI_RANGE_PX), D1
        disparity /= _KITTI_LEVELS_PER_PX
    else:
        range_px = _read_ndisp(scene.left.with_name(_CALIBRATION_NAME))
        disparity[~_find_non_occluded(scene, disparity, images)] = np.nan
        # Both sets have the same file names. ETH3D states no real range: its ndisp is the image width.
        if range_px >= width:
            dataset, range_px, threshold = "ETH3D", _ETH3D_RANGE_PX, ONE_PIXEL
        else:
            dataset, threshold = "Middlebury 2014", TWO_PIXELS
            if width >= _FULL_SIZE_MIN_WIDTH_PX or scene.left.parent.parent.name == "trainingF":
                default_factor = _QUARTER_SIZE_FACTOR
    factor = downsample_factor or default_factor
    if factor > min(disparity.shape):
        raise InputError(f"--downsample {factor} leaves no pixel of {scene.left}. Give a smaller factor.")
    images, disparity = _downsample(images, disparity, factor)
    if np.isnan(disparity).all():
        raise InputError(f"{scene.ground_truth} has no known, non-occluded pixel. Replace it, or remove the scene.")
    return StereoSample(scene.name, dataset, images, disparity, math.ceil(range_px / factor), threshold, factor)
