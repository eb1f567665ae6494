"""From a calibrated rig's images to metres and views."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from lf_perception.errors import InputError
from lf_perception.geometry.clouds import MIN_CONFIDENCE, depth_from_inverse
from lf_perception.geometry.rectification import Rectifier
from lf_perception.geometry.rig import Rig
from lf_perception.geometry.selection import grid_positions
from lf_perception.imaging.files import read_image
from lf_perception.imaging.pictures import colour_disparity, refocus
from lf_perception.inference.backends import open_backend, with_reason
from lf_perception.inference.model_folder import open_model
from lf_perception.pipeline import arguments
from lf_perception.pipeline.frame import Views
from lf_perception.pipeline.synthesizer import Rendering
from lf_perception.pipeline.validity import DisparityMaps, filter_validity

MARGIN_PX = 4.0
"""The search goes this far past each end of the range, so that a surface just outside it is seen to be."""
_DEFAULT_SIDE = 7


@dataclass(frozen=True)
class Options:
    """Choices that are fixed at start-up."""

    preset: str = "fast"
    backend: str = "auto"
    reference: str = ""
    size: tuple[int, int] | None = None
    grid: tuple[int, int] = (0, 0)
    """Columns and rows of the light field. 0 is ``side``, or 1 in a direction that the cameras do not span."""
    side: int = _DEFAULT_SIDE
    mask: str = ""
    """An image of the reference view that is black where depth should be unknown."""
    register: bool = True
    """Whether a focal camera's planes are registered from their images."""
    steady: bool = True
    """Whether an array's disparity is averaged over frames where the picture is still."""
    check_aperture: bool = True
    """Whether a focal camera's aperture is checked against its images. A simulation of the same rig needs no check."""


@dataclass(frozen=True)
class Depth:
    """One frame from the reference. Maps are (H, W)."""

    depth_m: NDArray[np.float32]
    confidence: NDArray[np.float32]
    """The probability that ``min_confidence`` is compared with: see ``DisparityMaps.valid_probability``."""


def grid_shape(positions: NDArray[np.float64], wanted: tuple[int, int], side: int = _DEFAULT_SIDE) -> tuple[int, int]:
    """Columns and rows, with each 0 in ``wanted`` replaced by its default."""
    span = np.ptp(positions, axis=0)
    columns, rows = (
        count or (side if length > 0.05 * span.max() else 1) for count, length in zip(wanted, span, strict=True)
    )
    return columns, rows


def _read_mask(path: str, size: tuple[int, int]) -> NDArray[np.bool_]:
    kept = read_image(Path(path).expanduser()).any(2)
    height, width = kept.shape
    if abs(width * size[1] / (height * size[0]) - 1) > 0.02:
        raise InputError(
            f"The mask {path} is {width}x{height}, not the shape of {size[0]}x{size[1]}. "
            "Paint it over color/image_rect."
        )
    return np.asarray(cv2.resize(np.asarray(kept, np.float32), size, interpolation=cv2.INTER_AREA) > 0.999)


class RigPipeline(ABC):
    """Depth and views each work on their own copy of a frame, so a slow light field holds up no depth."""

    baseline_px_m: float
    """The parallax at one metre, across the longest baseline or the aperture."""
    rectifies_on_device = False

    def __init__(self, rig: Rig, options: Options, kind: str) -> None:
        self.rig = rig
        self.rectifier = Rectifier(rig, options.reference, options.size and arguments.image_size(options.size))
        self.pinhole = self.rectifier.pinhole
        valid = self.rectifier.valid & (_read_mask(options.mask, self.pinhole.size) if options.mask else True)
        self._valid = None if valid.all() else valid.astype(np.float32)
        self._focal = np.array([self.pinhole.fx, self.pinhole.fy])
        self._model = open_model(options.preset, kind)
        self._backend, reason = open_backend(options.backend)
        self.backend, self.backend_and_reason = self._backend.name, with_reason(self._backend.name, reason)
        self.problem = ""
        """Why the loaded frame has no depth, if the pipeline has found a cause."""
        self.warning = ""
        """Why the loaded frame's depth is less certain than usual, if it is."""

    def _lay_out(
        self, spanned_m: NDArray[np.float64], options: Options, limits: tuple[float, float], reach: float
    ) -> NDArray[np.float64]:
        """Set the grid over these places, and how far views may be from the cameras. Returns the grid's targets."""
        self.grid, self._reach = grid_shape(spanned_m, options.grid, options.side), reach
        self.grid_positions_m = grid_positions(spanned_m, *self.grid)
        """(rows * columns, 2) from the reference, in the rectified frame."""
        places = self.grid_positions_m * self._focal
        return arguments.targets(places, self.rectifier.positions_px_m, self.pinhole.size, limits[1] - limits[0])

    @property
    @abstractmethod
    def network_s(self) -> float:
        """The time that ``depth`` has spent in the network so far."""

    @abstractmethod
    def load(self, views: Views) -> None:
        """Set the frame for ``depth`` and ``colour``: the rectified views of the cameras that work."""

    @abstractmethod
    def _maps(self) -> DisparityMaps:
        """Inverse depth and confidence of the loaded frame."""

    def depth(self, min_confidence: float = MIN_CONFIDENCE) -> Depth:
        """Return the loaded frame's depth, with NaN wherever the validity filter rejects it."""
        maps = self._maps()
        valid, probability = filter_validity(maps, self.baseline_px_m, min_confidence, self._valid)
        return Depth(depth_from_inverse(maps.disparity, valid, self.rig.depth_range_m), probability)

    def unknown_depth(self) -> Depth:
        """For a frame that cannot be trusted."""
        shape = self.pinhole.size[::-1]
        return Depth(np.full(shape, np.nan, np.float32), np.zeros(shape, np.float32))

    @abstractmethod
    def colour(self) -> NDArray[np.uint8]:
        """The loaded frame from the reference, registered to its depth."""

    def picture(self, depth_m: NDArray[np.float32]) -> NDArray[np.uint8]:
        """Depth in colours that are fixed to the rig's range. Too near is the nearest colour."""
        near_m, far_m = self.rig.depth_range_m
        return colour_disparity(np.reciprocal(depth_m.clip(near_m)), 1 / far_m, 1 / near_m)

    @abstractmethod
    def hold(self, views: Views) -> None:
        """Set the frame that ``light_field`` and ``view`` render. Finish or abandon their steps first."""

    @abstractmethod
    def _synthesizer(self, target: tuple[float, ...] | None) -> Rendering:
        """Of the held frame, for one target or else for the grid."""

    def light_field(self) -> tuple[NDArray[np.uint8], Iterator[None]]:
        """The grid's views (T, H, W, 3), and the steps that fill them."""
        return self._synthesizer(None).begin()

    def check_view(self, position_m: Sequence[float]) -> None:
        """Refuse a virtual camera that is too far from the real ones to be rendered."""
        arms = self.rectifier.positions_m - arguments.pair(position_m, "The view's position")
        if len(arms) > 1 and np.abs(arms * self._focal).max() > self._reach:
            raise InputError(
                f"A view at {list(position_m)} m is too far outside the rig. Keep it within "
                f"{self._reach / self._focal.max():.3g} m of every camera, along x and along y."
            )

    def view(self, position_m: Sequence[float]) -> tuple[NDArray[np.uint8], Iterator[None]]:
        """One view (1, H, W, 3) from a place relative to the reference, and the steps that fill it."""
        return self._synthesizer(tuple(self._focal * position_m)).begin()

    def refocus(self, field: NDArray[np.uint8], distance_m: float, aperture_m: float) -> NDArray[np.uint8]:
        """Through a disc at the grid's centre. An aperture of 0 takes every view."""
        offsets_m = self.grid_positions_m - self.grid_positions_m.mean(0)
        radii_m = np.linalg.norm(offsets_m, axis=1)
        used = radii_m <= max(aperture_m / 2 or np.inf, radii_m.min()) + 1e-9
        return refocus(field if used.all() else field[used], offsets_m[used] * self._focal, 1 / distance_m)
