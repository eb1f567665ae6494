"""A set of views with their positions."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class LightField:
    """Rectified views of one scene from places in a plane."""

    views: NDArray[np.uint8]
    """(K, H, W, 3) RGB."""
    positions: NDArray[np.float64]
    """(K, 2), x right and y down."""
    disparity: NDArray[np.float32] | None = None
    """(K, H, W) true disparity in pixels per unit of position; NaN where unknown."""

    def some(self, indices: Iterable[int]) -> "LightField":
        """These of the views, in this order."""
        chosen = list(indices)
        return LightField(
            self.views[chosen], self.positions[chosen], None if self.disparity is None else self.disparity[chosen]
        )

    def at(self, places: NDArray[np.float64]) -> "LightField":
        """The views nearest to these places (N, 2)."""
        return self.some(np.abs(places[:, None] - self.positions).sum(2).argmin(1))
