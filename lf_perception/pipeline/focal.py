"""The Python interface to focal stacks."""

import os
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lf_perception.inference.model_folder import FOCAL_STACK, open_model
from lf_perception.pipeline import arguments
from lf_perception.pipeline.array import Result
from lf_perception.pipeline.huang import open_stack
from lf_perception.pipeline.reconstructor import Reconstructor
from lf_perception.pipeline.stack import Optics
from lf_perception.pipeline.synthesizer import Synthesizer
from lf_perception.pipeline.validity import filter_validity


@dataclass(frozen=True)
class FocalResult(Result):
    """One stack's outputs, all seen from the aperture's centre on the pixels of the nearest-focused plane."""

    all_in_focus: NDArray[np.uint8]
    """(H, W, 3) RGB, as bright as the brightest plane."""
    problem: str
    """Empty, or why the planes could not be brought together. Confidence is then 0 everywhere."""


class FocalReconstructor(Reconstructor):
    """Disparity, confidence, a sharp image and views across the aperture, from images focused at several distances.

    Args:
        focus: The disparity at which each of 2 to 32 planes is sharp, in any order.
        size: The images' (width, height).
        disparity_range: Least and greatest disparity, in pixels per unit of position.
        aperture_width: In units of position. A point is blurred over this times its disparity from the focus.
        aperture_shape: "square" or "disc".
        targets: Positions of the views to synthesize, from the aperture's centre, or None for none.
        preset: "fast", "quality", "paper" or a model folder.
        backend: "auto", "cpu", "cpu-fp32", "cuda", "cuda-fp32", "tensorrt" or "tensorrt-fp32".
        register: Whether to find and undo breathing and camera shake between the planes.

    Raises:
        InputError: An argument is unusable; the message says which and why.
        BackendError: The backend cannot start, or computes wrong numbers.
    """

    def __init__(
        self,
        focus: ArrayLike,
        size: tuple[int, int],
        disparity_range: tuple[float, float],
        aperture_width: float = 9.0,
        aperture_shape: str = "square",
        targets: ArrayLike | None = None,
        preset: str | os.PathLike[str] = "fast",
        backend: str = "auto",
        register: bool = True,
    ) -> None:
        size = arguments.image_size(size)
        self.aperture_width, self.aperture_shape = arguments.aperture(aperture_width, aperture_shape)
        self.focus, self.disparity_range = arguments.focus_and_range(focus, disparity_range, self.aperture_width)
        model, (low, high) = open_model(preset, FOCAL_STACK), self.disparity_range
        super().__init__(np.zeros((1, 2)), size, high - low, targets, backend)
        optics = Optics(self.focus, self.aperture_width, self.aperture_shape, np.ones(len(self.focus)))
        self._stack = open_stack(optics, self.size, self.disparity_range, model, self._backend, register)
        self._stack.solve(())
        self._synthesizer = Synthesizer(self._stack, self.targets) if len(self.targets) else None

    def __call__(self, planes: NDArray[np.uint8] | Sequence[NDArray[np.uint8]]) -> FocalResult:
        """Reconstruct from ``planes``: uint8, (N, H, W, 3) RGB or (N, H, W) grey, in the order of ``focus``."""
        images = arguments.frame(planes, len(self.focus), self.size, "planes", "focus")
        with self._lock:
            self._stack.load(dict(enumerate(images)))
            maps, sharp, problem = self._stack.maps(), self._stack.all_in_focus(), self._stack.problem
            validity = filter_validity(maps, self.aperture_width)
            return FocalResult(maps.disparity, maps.confidence, self._views(), *validity, sharp, problem)
