"""One frame on the backend: what an array's views and a focal stack's planes have in common."""

import time
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping

import cv2
import numpy as np
from numpy.typing import NDArray

from lf_perception.errors import BackendError
from lf_perception.geometry.sweep import march_steps
from lf_perception.inference.contract import Backend, Buffer, Plan
from lf_perception.inference.model_folder import ModelFolder

Views = Mapping[int, NDArray[np.uint8]]
"""Images by camera or plane."""
Sources = tuple[int, ...]
MAX_BYTES = 16e9
"""The most memory that a job may be expected to take."""


def _padded(side: int) -> int:
    return max(64, -(-side // 32) * 32)


def padded_shape(size: tuple[int, int]) -> tuple[int, int]:
    """The height and width at which the networks run."""
    return _padded(size[1]), _padded(size[0])


def textured_wall(size: tuple[int, int]) -> NDArray[np.uint8]:
    """A texture on which a backend can check a new engine."""
    noise = np.random.default_rng(0).integers(0, 256, (size[1] // 3 + 1, size[0] // 3 + 1, 3), np.uint8)
    return np.asarray(cv2.resize(noise, size, interpolation=cv2.INTER_CUBIC), np.uint8)


class Frame(ABC):
    """Holds the padded images, and tells a ``Synthesizer`` what to render views from."""

    def __init__(
        self,
        count: int,
        size: tuple[int, int],
        disparity_range: tuple[float, float],
        model: ModelFolder,
        backend: Backend,
    ) -> None:
        self.size, self.disparity_range, self.model, self.backend = size, disparity_range, model, backend
        self.shape = padded_shape(size)
        self.views = backend.allocate((count, *self.shape, 3), np.uint8)
        self.gains = backend.allocate((count, 3), np.float32)
        """What evens out each image's exposure and white balance."""
        self.gains.host[...] = 1
        self.edge = backend.constant((2 * np.divide(size, self.shape[::-1]) - 1).astype(np.float32))
        self.network_s = 0.0
        """The time spent in the depth network so far."""

    def _copy_in(self, images: Views) -> None:
        width, height = self.size
        for index, image in images.items():
            padded = self.views.host[index]
            padded[:height, :width] = image if image.shape[2] == 3 else cv2.cvtColor(image, cv2.COLOR_GRAY2RGB)
            padded[:height, width:] = padded[:height, width - 1 : width]
            padded[height:] = padded[height - 1]

    def timed(self, depth: Plan) -> None:
        """Run a depth network, and add to ``network_s``."""
        start_s = time.perf_counter()
        depth()
        self.network_s += time.perf_counter() - start_s

    def cropped(self, *maps: Buffer) -> list[NDArray[np.float32]]:
        """Return a copy of each channel of the ``maps``, without the padding."""
        copies = [np.array(channel[: self.size[1], : self.size[0]]) for buffer in maps for channel in buffer.host[0]]
        if not np.isfinite(sum(copy.sum() for copy in copies)):
            raise BackendError(
                f"The backend {self.backend.name} returned NaN. Delete the engine cache, or choose another backend."
            )
        return copies

    def march(self, reach: float) -> Buffer:
        """The steps of rays towards sources up to ``reach`` away."""
        return self.backend.constant(march_steps(self.disparity_range, reach, self.model.architecture["cell_px"]))

    @abstractmethod
    def sources(self, target: NDArray[np.float64]) -> Sources:
        """What to render ``target`` from."""

    @abstractmethod
    def sight(self, sources: Sources, target: NDArray[np.float64]) -> tuple[NDArray[np.float64], NDArray[np.float32]]:
        """Where the sources are from ``target``, and their log weights."""

    @abstractmethod
    def source_inputs(self, sources: Sources) -> dict[str, Buffer]:
        """The inputs of the model's ``sources`` graph."""

    @abstractmethod
    def solve(self, sources: Iterable[int]) -> None:
        """Make sure that those inputs belong to the current frame."""

    def photograph(self, target: NDArray[np.float64]) -> NDArray[np.uint8] | None:
        """The view from ``target`` if it needs no rendering. Call ``even_out`` first."""
        return None

    def even_out(self, source: int) -> None:  # noqa: B027
        """Set ``gains`` for the current frame, if loading it has not."""
