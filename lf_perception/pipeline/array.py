"""The Python interface to camera arrays."""

import os
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lf_perception.inference.model_folder import open_model
from lf_perception.pipeline import arguments
from lf_perception.pipeline.array_method import ArrayMethod
from lf_perception.pipeline.reconstructor import Reconstructor
from lf_perception.pipeline.validity import filter_validity


@dataclass(frozen=True)
class Result:
    """One frame's outputs. The arrays are the caller's: no later call changes them."""

    disparity: NDArray[np.float32]
    """(H, W) from the reference, in pixels per unit of position. Dense, so partly a guess."""
    confidence: NDArray[np.float32]
    """(H, W): the chance that the disparity is within a pixel of the truth on the longest baseline."""
    views: NDArray[np.uint8]
    """(T, H, W, 3) RGB, in the order of the targets. T is 0 without targets."""
    valid: NDArray[np.bool_]
    """(H, W): the pixels to which a node gives a distance by default."""
    valid_probability: NDArray[np.float32]
    """(H, W): what a node compares with ``min_confidence``. ``valid`` is where it reaches 0.75."""


class ArrayReconstructor(Reconstructor):
    """Disparity, confidence and new views from rectified cameras in one plane.

    Args:
        positions: 1 to 16 camera positions (x, y), x right and y down, in any one unit.
        size: The images' (width, height).
        disparity_range: Least and greatest disparity, in pixels per unit of position.
        targets: Positions of the views to synthesize, or None for depth alone.
        reference: Where disparity is seen from, or None for the first camera.
        preset: "fast", "quality", "paper", "epinet" (33 to 81 positions) or a model folder.
        backend: "auto", "cpu", "cpu-fp32", "cuda", "cuda-fp32", "tensorrt" or "tensorrt-fp32".
        steady: For video: where the picture has not changed since earlier calls, average disparity with theirs.

    Raises:
        InputError: An argument is unusable; the message says which and why.
        BackendError: The backend cannot start, or computes wrong numbers.
    """

    def __init__(
        self,
        positions: ArrayLike,
        size: tuple[int, int],
        disparity_range: tuple[float, float],
        targets: ArrayLike | None = None,
        reference: ArrayLike | None = None,
        preset: str | os.PathLike[str] = "fast",
        backend: str = "auto",
        steady: bool = False,
    ) -> None:
        model = open_model(preset)
        self.positions, size = (
            arguments.camera_positions(positions, model.most_cameras),
            arguments.image_size(size),
        )
        self.disparity_range = low, high = arguments.disparity_limits(disparity_range, self.positions)
        self.reference = self.positions[0] if reference is None else arguments.pair(reference, "reference")
        arguments.viewpoints(self.reference[None], "reference", self.positions, high - low)
        super().__init__(self.positions, size, high - low, targets, backend)
        method = ArrayMethod(self.positions, self.size, self.disparity_range, model, self._backend, steady)
        self._matcher, self._maps = method.matcher, method.viewpoint(self.reference)
        self._synthesizer = method.synthesizer(self.targets) if len(self.targets) else None

    def __call__(self, views: NDArray[np.uint8] | Sequence[NDArray[np.uint8]]) -> Result:
        """Reconstruct from ``views``: uint8, (K, H, W, 3) RGB or (K, H, W) grey, in the order of the positions."""
        images = arguments.frame(views, len(self.positions), self.size)
        with self._lock:
            self._matcher.load(dict(enumerate(images)))
            maps = self._maps()
            validity = filter_validity(maps, float(np.ptp(self.positions, axis=0).max()))
            return Result(maps.disparity, maps.confidence, self._views(), *validity)
