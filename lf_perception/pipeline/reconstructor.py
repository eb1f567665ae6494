"""What the two Python interfaces share."""

import threading

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lf_perception.inference.backends import open_backend, with_reason
from lf_perception.pipeline import arguments
from lf_perception.pipeline.synthesizer import Rendering


class Reconstructor:
    """The backend, and the views that are asked for. ``span`` is that of the disparity range."""

    def __init__(
        self,
        positions: NDArray[np.float64],
        size: tuple[int, int],
        span: float,
        targets: ArrayLike | None,
        backend: str,
    ) -> None:
        self.size = size
        self.targets = np.empty((0, 2)) if targets is None else arguments.targets(targets, positions, size, span)
        self._backend, self.backend_reason = open_backend(backend)
        self.backend = self._backend.name
        self.backend_and_reason = with_reason(self.backend, self.backend_reason)
        self._synthesizer: Rendering | None = None
        self._lock = threading.Lock()

    def _views(self) -> NDArray[np.uint8]:
        return self._synthesizer.render() if self._synthesizer else np.empty((0, *self.size[::-1], 3), np.uint8)
